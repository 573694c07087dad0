# An account for `moorline preview` of one Kustomization, in namespace shop, that applies objects to that namespace.
# Replace UID with what `kubectl get ks/NAME -n shop -o jsonpath={.metadata.uid}` prints.
apiVersion: v1
kind: ServiceAccount
metadata: {name: preview, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: preview, namespace: shop}
rules:
  - apiGroups: [moorline.dev]
    resources: [kustomizations, gitrepositories]
    verbs: [get, list]
  # The kinds that it applies. A dry run needs the same rights as the write.
  - apiGroups: ["", apps]
    resources: [configmaps, secrets, services, deployments]
    verbs: [get, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: preview, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: preview}
subjects: [{kind: ServiceAccount, name: preview, namespace: shop}]
---
# The inventory, which says what would be pruned.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: preview-shop, namespace: moorline-system}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [inventory-UID]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: preview-shop, namespace: moorline-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: preview-shop}
subjects: [{kind: ServiceAccount, name: preview, namespace: shop}]
---
# RBAC cannot tell a dry run from a write. This can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: preview-shop}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
  matchConditions:
    - name: is-preview
      expression: request.userInfo.username == 'system:serviceaccount:shop:preview'
  validations:
    - expression: request.dryRun
      message: this account may only make dry runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: preview-shop}
spec: {policyName: preview-shop, validationActions: [Deny]}
