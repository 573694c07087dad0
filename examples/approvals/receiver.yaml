# Takes approvals for every Kustomization in this namespace, at /hooks/NAMESPACE/approvals.
# The Secret's key `token` is what callers sign with.
apiVersion: moorline.dev/v1
kind: Receiver
metadata: {name: approvals}
spec:
  type: approval
  secretRef: {name: approvals}
  resources: [{kind: Kustomization, name: "*"}]
