# `moorline run --repo … --path cluster` applies this directory, which declares the rest.
apiVersion: moorline.dev/v1
kind: Kustomization
metadata:
  name: platform
  namespace: moorline-system
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: platform
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata:
  name: shop
  namespace: moorline-system
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: shop
  dependsOn:
    - name: platform
  # Creates and updates go ahead. A plan that deletes or replaces anything waits for a person.
  approvePlan: safe
  # Ready only once the Deployment has rolled out.
  wait: true
