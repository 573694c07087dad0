# A random name stands in for a network.
resource "random_pet" "zone" {}

output "domain" {
  value = "${random_pet.zone.id}.internal"
}
