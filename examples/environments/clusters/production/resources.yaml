apiVersion: moorline.dev/v1
kind: Kustomization
metadata: {name: production-platform}
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: platform
  targetNamespace: production
---
apiVersion: moorline.dev/v1
kind: HelmRelease
metadata: {name: production-cache}
spec:
  dependsOn: [{kind: Kustomization, name: production-platform}]
  chart:
    spec:
      chart: charts/cache
      sourceRef: {kind: GitRepository, name: root}
  releaseName: cache
  targetNamespace: production
  values: {maxMemory: 1gb}
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata: {name: production-shop}
spec:
  dependsOn: [{kind: HelmRelease, name: production-cache}]
  sourceRef: {kind: GitRepository, name: root}
  path: apps/shop/production
  decryption: {provider: sops, secretRef: {name: sops-age}}
  approvePlan: manual
  wait: true
  rollback: {onFailure: true}
