# One Kustomization for each Secret with the label fleet=production.
apiVersion: moorline.dev/v1
kind: ResourceSet
metadata:
  name: production
spec:
  sourceRef: {kind: GitRepository, name: root}
  inputsFrom:
    - kubeConfigs:
        matchLabels: {fleet: production}
  promotion:
    after: [{name: staging}]
    soak: 2h
  rollout:
    waves:
      - match: inputs.labels.wave == 'first'
    soak: 30m
  resources:
    - apiVersion: moorline.dev/v1
      kind: Kustomization
      metadata:
        name: production-${{ inputs.name }}
      spec:
        sourceRef: {kind: GitRepository, name: root}
        path: apps/shop
        targetNamespace: default
        kubeConfig:
          secretRef:
            name: ${{ inputs.name }}
        approvePlan: manual
