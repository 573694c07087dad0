# Makes approving a right of its own: the RBAC verb `approve` on moorline's resources. See docs/approvers.md.
# The verb `*` includes it, so the daemon and cluster administrators may approve.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorline-approvals
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [moorline.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: ["*"]
  variables:
    - name: rights
      expression: >-
        authorizer.group('moorline.dev').resource(request.resource.resource).namespace(request.namespace).name(request.name)
    - name: mayApprove
      expression: variables.rights.check('approve').allowed()
    - name: mayOverride
      expression: variables.rights.check('override').allowed()

    # A new resource is compared with the strictest one that still works.
    - name: was
      expression: "oldObject == null ? dyn({'approvePlan': 'manual'}) : oldObject.?spec.orValue({})"
    - name: is
      expression: object.?spec.orValue({})
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: labels
      expression: object.metadata.?labels.orValue({})

    - name: decisions
      expression: >-
        ['moorline.dev/approve', 'moorline.dev/reject', 'moorline.dev/override-window', 'moorline.dev/decided-by',
         'moorline.dev/attestation', 'moorline.dev/deliveries']
    - name: changed
      expression: variables.decisions.filter(key, variables.annotations[?key] != variables.oldAnnotations[?key])
    - name: oldLedger
      expression: variables.oldAnnotations[?'moorline.dev/attestation'].orValue('')
    - name: ledger
      expression: variables.annotations[?'moorline.dev/attestation'].orValue('')
    - name: oldLines
      expression: variables.oldLedger.split('\n')
    - name: lines
      expression: variables.ledger.split('\n')
    - name: strictness
      expression: "{'auto': 0, 'safe': 1, 'disable': 3}"
    # A Terraform's `planOnly` and `force` stand for a mode.
    - name: modes
      expression: >-
        [variables.was, variables.is].map(spec,
          request.resource.resource != 'terraforms' || spec.?approvePlan.orValue('') == 'disable' ? spec.?approvePlan.orValue('')
          : spec.?planOnly.orValue(false) ? 'disable' : spec.?force.orValue(false) ? 'auto' : spec.?approvePlan.orValue(''))
    - name: oldWindows
      expression: variables.was.?windows.orValue([])
    - name: windows
      expression: variables.is.?windows.orValue([])

  validations:
    - expression: >-
        size(variables.changed) == 0 || variables.mayApprove
        || variables.changed.all(key, key == 'moorline.dev/override-window'
          || key == 'moorline.dev/decided-by' && variables.annotations[?key].orValue('override ').startsWith('override '))
          && variables.mayOverride
      message: approving, rejecting or overriding a plan, or withdrawing that, needs the verb approve
      reason: Forbidden

    - expression: >-
        !('moorline.dev/override-window' in variables.changed) || !('moorline.dev/override-window' in variables.annotations)
        || variables.mayOverride
      message: overriding a window or a freeze needs the verb override
      reason: Forbidden

    # The daemon holds a looser rule back until the old one has approved it. A new rule may only add to the gate.
    - expression: >-
        has(variables.was.approval) || !variables.is.?approval.?repairDrift.orValue(false) || variables.mayApprove
      message: turning on spec.approval.repairDrift needs the verb approve
      reason: Forbidden

    - expression: >-
        !has(variables.is.approvePlan)
        || (variables.is.?approvePlan == variables.was.?approvePlan || !variables.is.approvePlan.startsWith('plan-'))
          && variables.strictness[?variables.modes[1]].orValue(2) >= variables.strictness[?variables.modes[0]].orValue(2)
        || variables.mayApprove
      message: spec.approvePlan may only be manual, or become stricter; anything else needs the verb approve
      reason: Forbidden

    - expression: >-
        variables.is.?pruneGuard.orValue(true) || !variables.was.?pruneGuard.orValue(true) || variables.mayApprove
      message: turning off spec.pruneGuard needs the verb approve
      reason: Forbidden

    - expression: >-
        variables.oldWindows.all(window, window.kind != 'deny' || window in variables.windows)
        && (!variables.oldWindows.exists(window, window.kind == 'allow')
          || variables.windows.exists(window, window.kind == 'allow')
            && variables.windows.all(window, window.kind != 'allow' || window in variables.oldWindows))
        || variables.mayApprove
      message: a change to spec.windows that may open them needs the verb approve
      reason: Forbidden

    - expression: >-
        !has(variables.was.promotion) || variables.is.?promotion == variables.was.?promotion || variables.mayApprove
      message: changing or removing spec.promotion needs the verb approve
      reason: Forbidden

    # A rollback to a revision takes the resource out of its promotion until it is cancelled.
    - expression: >-
        variables.mayOverride || ['moorline.dev/promote', 'moorline.dev/rollback'].all(key,
          !(key in variables.annotations) || variables.annotations[?key] == variables.oldAnnotations[?key]
          || key == 'moorline.dev/rollback'
            && !(variables.annotations[key].startsWith('to ')
              && (has(variables.is.promotion) || oldObject != null && oldObject.?status.?promotion.?next.hasValue())))
      message: promoting, or choosing a revision for a resource that is promoted, needs the verb override
      reason: Forbidden

    - expression: >-
        request.resource.resource != 'resourcesets' || variables.mayApprove
        || variables.is.?rollout == variables.was.?rollout || !has(variables.was.rollout)
      message: changing or removing spec.rollout needs the verb approve
      reason: Forbidden

    # A policy gives its template's gate to each workload that it comes to cover.
    - expression: >-
        request.resource.resource != 'workloadpolicies' || variables.mayApprove
        || [variables.is.?template.orValue({})].all(template,
          (oldObject == null
            || ['approvePlan', 'windows', 'approval'].all(field, template[?field] == variables.was.?template[?field]))
          && (variables.is.?mode.orValue('') != 'auto-manage'
            || template.?approvePlan.orValue('auto') in ['manual', 'disable']
            || ['mode', 'selector', 'namespaceSelector', 'targetKinds'].all(field, variables.is[?field] == variables.was[?field])))
      message: >-
        changing the gate in a WorkloadPolicy's template needs the verb approve, and so does having it manage other
        workloads unless that gate is manual
      reason: Forbidden

    # These say whether it only observes, which parent holds it back, and whether it applies itself.
    - expression: >-
        (!('moorline.dev/observe-only' in variables.oldAnnotations) || 'moorline.dev/observe-only' in variables.annotations)
        && ['kind', 'namespace', 'name'].all(part,
          variables.labels[?('moorline.dev/owner-' + part)] == variables.oldLabels[?('moorline.dev/owner-' + part)])
        || variables.mayApprove
      message: removing moorline.dev/observe-only, or changing the moorline.dev/owner labels, needs the verb approve
      reason: Forbidden

    # Whoever has the token of an approval Receiver approves with the daemon's rights.
    - expression: >-
        request.resource.resource != 'receivers' || variables.is.?type.orValue('') != 'approval'
        || oldObject != null && variables.is == variables.was
        || variables.is.resources.all(target, authorizer.group('moorline.dev')
          .resource({'Kustomization': 'kustomizations', 'HelmRelease': 'helmreleases', 'Terraform': 'terraforms',
            'ResourceSet': 'resourcesets',
            'ManagedWorkload': 'managedworkloads'}[?target.kind].orValue('*'))
          .namespace(request.namespace).name(target.name == '*' ? '' : target.name).check('approve').allowed())
      message: a Receiver of type approval needs the verb approve on every resource that it names
      reason: Forbidden

    # These send what is in a Secret to an address, and it could be a Receiver's token.
    - expression: >-
        !(request.resource.resource in ['gitrepositories', 'helmrepositories', 'ocirepositories', 'notifiers'])
        || !has(variables.is.secretRef)
        || ['secretRef', 'type', 'address', 'url', 'passCredentials', 'insecure', 'certSecretRef']
          .all(field, variables.is[?field] == variables.was[?field])
        || authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.is.secretRef.name)
          .check('get').allowed()
      message: choosing spec.secretRef, or where it is sent, needs the verb get on that Secret
      reason: Forbidden

    # A module or a chart is code, and is handed the Secrets that the spec names before any approval.
    - expression: >-
        !(request.resource.resource == 'terraforms'
          ? ['sourceRef', 'path', 'vars', 'varsFrom', 'values', 'readInputsFromSecrets', 'tfVarsFiles', 'env', 'envFrom',
             'runnerPodTemplate', 'fileMappings', 'cliConfigSecretRef', 'workspace', 'backendConfig', 'backendConfigsFrom',
             'writeOutputsToSecret', 'healthChecks']
          : request.resource.resource == 'helmreleases'
          ? ['chart', 'chartRef', 'values', 'valuesFrom', 'postRenderers', 'releaseName', 'targetNamespace', 'storageNamespace']
          : has(variables.is.decryption)
            || variables.is.?postBuild.?substituteFrom.orValue([]).exists(from, from.kind == 'Secret')
          ? ['sourceRef', 'path', 'postBuild', 'decryption', 'patches', 'components', 'images', 'commonMetadata'] : []
        ).exists(field, variables.is[?field] != variables.was[?field])
        || authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()
      message: >-
        choosing a module, a chart or their inputs, decrypting, or substituting from a Secret needs the verb get on the
        namespace's Secrets
      reason: Forbidden

    # Without an account a resource may act as the daemon, which is as much as being any user.
    - expression: >-
        variables.is.?serviceAccountName == variables.was.?serviceAccountName
        || (has(variables.is.serviceAccountName)
          ? authorizer.group('').resource('serviceaccounts').namespace(request.namespace).name(variables.is.serviceAccountName)
          : authorizer.group('').resource('users')).check('impersonate').allowed()
        || has(variables.is.serviceAccountName) && request.userInfo.username
          == 'system:serviceaccount:' + request.namespace + ':' + string(variables.is.serviceAccountName)
      message: choosing spec.serviceAccountName needs the verb impersonate on that account, and removing it on users
      reason: Forbidden

    - expression: >-
        !variables.is.?kubeConfig.?secretRef.hasValue() || variables.is.?kubeConfig == variables.was.?kubeConfig
        || authorizer.group('').resource('secrets').namespace(request.namespace).name(variables.is.kubeConfig.secretRef.name)
          .check('get').allowed()
      message: choosing spec.kubeConfig needs the verb get on its Secret
      reason: Forbidden

    # The ConfigMap may name any account of the namespace.
    - expression: >-
        !variables.is.?kubeConfig.?configMapRef.hasValue() || variables.is.?kubeConfig == variables.was.?kubeConfig
        || authorizer.group('').resource('serviceaccounts').subresource('token').namespace(request.namespace)
          .check('create').allowed()
      message: choosing spec.kubeConfig.configMapRef needs the verb create on the namespace's serviceaccounts/token
      reason: Forbidden

    # An approver needs patch, which by itself would allow any edit.
    - expression: >-
        oldObject == null
        || variables.is == variables.was && variables.labels == variables.oldLabels
          && object.metadata.?finalizers == oldObject.metadata.?finalizers
          && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
          && [variables.annotations, variables.oldAnnotations].all(side, side.all(key,
            key in variables.decisions || key == 'moorline.dev/requested-at'
            || key in ['moorline.dev/promote', 'moorline.dev/steered-by'] && variables.mayOverride
            || variables.annotations[?key] == variables.oldAnnotations[?key]))
        || variables.rights.check('update').allowed()
      message: changing anything but a decision or moorline.dev/requested-at needs the verb update
      reason: Forbidden

    # The daemon looks for this message to learn that such names are verified.
    - expression: >-
        !('moorline.dev/decided-by' in variables.annotations)
        || variables.annotations[?'moorline.dev/decided-by'] == variables.oldAnnotations[?'moorline.dev/decided-by']
        || variables.annotations['moorline.dev/decided-by'].split('\n', 2)[0].split(' ', 3)[?2]
          == optional.of(request.userInfo.username)
      message: moorline.dev/decided-by must name the caller, as VERB PLAN-ID USER
      reason: Forbidden

    # The same for the lines that the moorline command adds: `claim`, the user, each group and JSON, with tabs between.
    # What a parent applies comes from a commit, and is no one's vote.
    - expression: >-
        variables.ledger == variables.oldLedger
        || variables.lines.all(line, !line.startsWith('claim\t') || line in variables.oldLines
          || request.?options.?fieldManager.orValue('') != 'moorline'
            && [line.split('\t', 3)].all(parts, size(parts) == 3 && parts[1] in ['', request.userInfo.username]
              && parts[2].split('\t').all(part, part in request.userInfo.groups || part.startsWith('{'))))
      message: a new line of moorline.dev/attestation must name the caller, and only groups of theirs
      reason: Forbidden

    - expression: >-
        variables.ledger == variables.oldLedger || oldObject == null
        || [oldObject.?status.?plan.?pending.orValue(oldObject.?status.?plan.?started.orValue('none'))].all(plan,
          variables.oldLines.all(line, !line.contains('{"verb":"reject","plan":"' + string(plan) + '"') || line in variables.lines))
      message: a rejection stays in moorline.dev/attestation while its plan waits; an approval may overrule it
      reason: Forbidden

    - expression: >-
        ['moorline.dev/approve', 'moorline.dev/reject', 'moorline.dev/override-window'].all(key,
          !(key in variables.annotations) || variables.annotations[?key] == variables.oldAnnotations[?key]
          || variables.annotations[key] == ''
          || ['moorline.dev/decided-by'].all(name,
            variables.annotations[?name] != variables.oldAnnotations[?name]
            || !variables.annotations[?name].orValue('').startsWith(key.split('/')[1].split('-')[0] + ' ' + variables.annotations[key])
            || variables.annotations[name].split('\n', 2)[0].split(' ', 3)[?2] == optional.of(request.userInfo.username)))
      message: someone else's name is on this plan; remove moorline.dev/decided-by with it
      reason: Forbidden
---
# The rule in force is kept in the status, and ends with the resource. Only who could act as the daemon gets around that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorline-approval-rules
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [moorline.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [helmreleases, kustomizations, managedworkloads, resourcesets, terraforms,
                    helmreleases/status, kustomizations/status, managedworkloads/status, resourcesets/status, terraforms/status]
  matchConditions:
    - name: has-rule
      expression: oldObject.?status.?gate.hasValue()
  validations:
    - expression: >-
        object.?status == oldObject.?status
          && ('moorline.dev/teardown' in object.metadata.?finalizers.orValue([])
            || !('moorline.dev/teardown' in oldObject.metadata.?finalizers.orValue([])))
        || authorizer.group('').resource('secrets').namespace('moorline-system').check('update').allowed()
      message: under an approval rule, only the daemon and administrators may write the status or remove the finalizer
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorline-approval-rules
spec:
  policyName: moorline-approval-rules
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorline-approvals
spec:
  policyName: moorline-approvals
  validationActions: [Deny]
---
# Bind these with a RoleBinding in each namespace where they are to count.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-approver
rules:
  - apiGroups: [moorline.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [moorline.dev]
    resources: [helmreleases, kustomizations, managedworkloads, resourcesets, terraforms]
    verbs: [patch, approve]
---
# For emergencies: lets an approved plan through a closed window or a freeze, and a version past its soak.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-overrider
rules:
  - apiGroups: [moorline.dev]
    resources: [helmreleases, kustomizations, managedworkloads, resourcesets, terraforms]
    verbs: [get, patch, override]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-freezer
rules:
  - apiGroups: [moorline.dev]
    resources: [freezes]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorline-editor
rules:
  - apiGroups: [moorline.dev]
    resources:
      [externalartifacts, gitrepositories, helmreleases, helmrepositories, kustomizations, managedworkloads, notifiers,
       ocirepositories, receivers, resourcesets, terraforms, workloadpolicies]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [moorline.dev]
    resources: [freezes]
    verbs: [get, list, watch]
