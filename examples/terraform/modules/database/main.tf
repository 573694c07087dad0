variable "domain" {
  description = "An output of the network module."
  type        = string
}

variable "directory" {
  description = "A directory that the daemon lets modules write to."
  type        = string
}

resource "random_password" "admin" {
  length  = 24
  special = false
}

# A file stands in for the database.
resource "local_file" "database" {
  filename = "${var.directory}/database.conf"
  content  = "listen = db.${var.domain}\n"
}

output "host" {
  value = "db.${var.domain}"
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
