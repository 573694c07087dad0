apiVersion: v1
kind: Namespace
metadata:
  name: dev
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata:
  name: dev
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: apps/shop
  targetNamespace: dev
