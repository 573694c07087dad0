# Two modules and a Kustomization, each fed by the outputs of the one before. docs/terraform.md says how to run it.
apiVersion: moorline.dev/v1
kind: Terraform
metadata:
  name: network
  namespace: moorline-system
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: modules/network
  approvePlan: auto
  destroyResourcesOnDeletion: true
  writeOutputsToSecret: {name: network-outputs}
---
apiVersion: moorline.dev/v1
kind: Terraform
metadata:
  name: database
  namespace: moorline-system
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: modules/database
  dependsOn:
    - name: network
  # Every plan waits for a person: the first, the repair of drift, and the teardown.
  approvePlan: manual
  # Far shorter than is sensible for real infrastructure, so that drift shows at once.
  interval: 5s
  destroyResourcesOnDeletion: true
  varsFrom:
    - kind: Secret
      name: network-outputs
      varsKeys: [domain]
  writeOutputsToSecret: {name: database-outputs}
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata:
  name: orders
  namespace: moorline-system
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: orders
  dependsOn:
    - {kind: Terraform, name: database}
  postBuild:
    substituteFrom:
      - {kind: Secret, name: database-outputs}
