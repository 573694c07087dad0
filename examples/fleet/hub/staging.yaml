apiVersion: v1
kind: Namespace
metadata:
  name: staging
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata:
  name: staging
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: apps/shop
  targetNamespace: staging
  promotion:
    after: [{name: dev}]
    soak: 10m
