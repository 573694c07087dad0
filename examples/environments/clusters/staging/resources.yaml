apiVersion: moorline.dev/v1
kind: Kustomization
metadata: {name: staging-platform}
spec:
  sourceRef: {kind: GitRepository, name: root}
  path: platform
  targetNamespace: staging
---
apiVersion: moorline.dev/v1
kind: HelmRelease
metadata: {name: staging-cache}
spec:
  dependsOn: [{kind: Kustomization, name: staging-platform}]
  chart:
    spec:
      chart: charts/cache
      sourceRef: {kind: GitRepository, name: root}
  releaseName: cache
  targetNamespace: staging
  values: {maxMemory: 64mb}
---
apiVersion: moorline.dev/v1
kind: Kustomization
metadata: {name: staging-shop}
spec:
  dependsOn: [{kind: HelmRelease, name: staging-cache}]
  sourceRef: {kind: GitRepository, name: root}
  path: apps/shop/staging
  decryption: {provider: sops, secretRef: {name: sops-age}}
  wait: true
  rollback: {onFailure: true}
