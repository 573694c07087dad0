# Printed by `moorline install`, for `kubectl apply --server-side -f -`.
# Remove it with `moorline uninstall`. `kubectl delete -f` would leave finalizers stuck, and delete any Terraform state
# in moorline-system.
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: moorline-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 58e989f08b9599d3f24ea57594f84b76bb1453382a9b8cbb2d1aa95b492a405e
    moorline.dev/version: "0.4.1"
  name: gitrepositories.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: GitRepository
    plural: gitrepositories
    shortNames:
    - gitrepo
    singular: gitrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.artifact.revision
      name: Revision
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Git repository that moorline follows. Each revision becomes one artifact that
          other resources read.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which repository to follow, and how.
            properties:
              accessFrom:
                description: Other namespaces whose resources may read this source.
                nullable: true
                properties:
                  namespaceSelectors:
                    description: A namespace is admitted if it matches any of these.
                    items:
                      description: Selects namespaces by label.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Labels that the namespace must all have. None admits every namespace.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              dependsOn:
                description: >-
                  Resources that must be ready before the first fetch, and before one for a
                  changed spec.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              ignore:
                description: >-
                  Patterns in gitignore syntax for files to leave out. They override
                  `.sourceignore` files.
                nullable: true
                type: string
              include:
                description: Files of other GitRepositories in this namespace, to be laid over this one's.
                items:
                  description: Files of another GitRepository.
                  properties:
                    fromPath:
                      description: A directory or a file of it; by default all.
                      type: string
                    repository:
                      description: The GitRepository.
                      properties:
                        name:
                          description: Name of the object.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: Where that goes; by default a directory with the GitRepository's name.
                      type: string
                  required:
                  - repository
                  type: object
                maxItems: 100
                type: array
              interval:
                default: 1m
                description: How often to ask the remote for changes.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              provider:
                description: How the Secret is used to sign in.
                enum:
                - generic
                - github
                - aws
                - azure
                nullable: true
                type: string
              proxySecretRef:
                description: >-
                  A Secret with the `address` of an HTTP proxy, and perhaps its `username` and
                  `password`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              pullRequests:
                description: Plan the pull requests into its branch, and comment on them.
                nullable: true
                properties:
                  address:
                    description: The repository's address in a browser, if that does not follow from `spec.url`.
                    maxLength: 2048
                    minLength: 1
                    nullable: true
                    type: string
                  authors:
                    description: >-
                      Users whose requests are planned although they may not write to the repository;
                      `*` for anyone.
                    items:
                      maxLength: 256
                      minLength: 1
                      type: string
                    maxItems: 200
                    type: array
                  cluster:
                    description: This cluster's name in the comment and in the status.
                    maxLength: 63
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  forks:
                    default: false
                    description: Plan requests from forks too.
                    type: boolean
                  hideValues:
                    default: false
                    description: >-
                      Have the comment name objects and fields, and leave values and errors to the
                      pages.
                    type: boolean
                  provider:
                    description: The kind of Git host.
                    enum:
                    - github
                    - gitlab
                    - gitea
                    type: string
                  secretRef:
                    description: >-
                      A Secret with a `token`, or the keys of a GitHub App; `ca.crt` for a private
                      authority.
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - provider
                - secretRef
                type: object
              recurseSubmodules:
                default: false
                description: Include submodules.
                type: boolean
              ref:
                description: What to check out; by default the remote's default branch.
                nullable: true
                properties:
                  branch:
                    description: A branch.
                    nullable: true
                    type: string
                  commit:
                    description: A commit, as 40 hexadecimal digits.
                    nullable: true
                    pattern: ^[0-9a-fA-F]{40}$
                    type: string
                  name:
                    description: A full reference such as `refs/pull/7/head`.
                    nullable: true
                    type: string
                  semver:
                    description: >-
                      A version range such as `>=1.2.0 <2.0.0` or `1.x`. The highest matching tag is
                      used.
                    nullable: true
                    type: string
                  tag:
                    description: A tag.
                    nullable: true
                    type: string
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              secretRef:
                description: |-
                  A Secret with credentials. HTTPS: `username` and `password`, or `bearerToken`; `ca.crt`. SSH: `identity`,
                  `known_hosts`, and `password` if the key has a passphrase.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  Its Secrets are read as this service account of its namespace; by default as the daemon's
                  `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sparseCheckout:
                description: Take only what is in these directories.
                items:
                  type: string
                type: array
              suspend:
                default: false
                description: Stop fetching. The last artifact stays in use.
                type: boolean
              timeout:
                default: 1m
                description: Longest time for one fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              url:
                description: |-
                  `https://…`, `http://…`, `ssh://…` or `user@host:path`. A local path works only if it is the daemon's
                  `--repo`, or under `--allow-local-repos`.
                maxLength: 2048
                minLength: 1
                type: string
              verify:
                description: Accept a revision only if a trusted key has signed it.
                nullable: true
                properties:
                  mode:
                    default: HEAD
                    description: "`HEAD` for the commit, `Tag` for the tag that `ref` selects, `TagAndHEAD` for both."
                    enum:
                    - HEAD
                    - head
                    - Tag
                    - TagAndHEAD
                    type: string
                  secretRef:
                    description: "A Secret with the trusted public keys: PGP in keys named `*.asc`, SSH in keys named `*.sshpub`."
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - url
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              artifact:
                description: The last revision that was fetched.
                nullable: true
                properties:
                  commit:
                    description: The commit of the revision.
                    nullable: true
                    properties:
                      author:
                        description: The author's name.
                        type: string
                      emails:
                        description: The addresses of its author, its co-authors and its committer.
                        items:
                          type: string
                        type: array
                      id:
                        description: Its id.
                        type: string
                      subject:
                        description: The first paragraph of the message, on one line.
                        type: string
                      time:
                        description: When it was committed.
                        nullable: true
                        type: string
                      url:
                        description: Its page on the Git host.
                        nullable: true
                        type: string
                    required:
                    - author
                    - subject
                    type: object
                  digest:
                    description: "`sha256:<hex>` over the commit and its files."
                    type: string
                  lastUpdateTime:
                    description: When this revision was first fetched.
                    type: string
                  revision:
                    description: The revision, such as `main@sha1:<hex>`.
                    type: string
                  size:
                    description: Total size of the files, in bytes.
                    format: int64
                    type: integer
                required:
                - digest
                - lastUpdateTime
                - revision
                - size
                type: object
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: GitRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 58c997ea7673ca8d061c6af47303fe0350fbef641b2fa0293bfd1b9810ed67d8
    moorline.dev/version: "0.4.1"
  name: ocirepositories.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: OCIRepository
    plural: ocirepositories
    shortNames:
    - ocirepo
    singular: ocirepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.artifact.revision
      name: Revision
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: "An artifact in an OCI registry that moorline follows: manifests, a module or a chart."
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which artifact to follow, and how.
            properties:
              accessFrom:
                description: Other namespaces whose resources may read this source.
                nullable: true
                properties:
                  namespaceSelectors:
                    description: A namespace is admitted if it matches any of these.
                    items:
                      description: Selects namespaces by label.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Labels that the namespace must all have. None admits every namespace.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              certSecretRef:
                description: A Secret whose `ca.crt` is trusted beside the system's authorities.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              dependsOn:
                description: >-
                  Resources that must be ready before the first fetch, and before one for a
                  changed spec.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              ignore:
                description: >-
                  Patterns in gitignore syntax for files to leave out. They override
                  `.sourceignore` files.
                nullable: true
                type: string
              insecure:
                default: false
                description: >-
                  Let a registry speak plain HTTP, or without `certSecretRef` have a certificate
                  that cannot be verified.
                type: boolean
              interval:
                default: 1m
                description: How often to ask the registry for changes.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              layerSelector:
                description: Which layer has the files; by default the first.
                nullable: true
                properties:
                  mediaType:
                    description: The first layer of this media type is taken.
                    nullable: true
                    type: string
                  operation:
                    default: extract
                    description: "`extract` leaves out ignored files, and `copy` takes all."
                    enum:
                    - extract
                    - copy
                    type: string
                type: object
              provider:
                description: "`aws`, `azure` or `gcp` signs in to that cloud's registry with a cloud identity, unless there is a `secretRef`."
                enum:
                - generic
                - aws
                - azure
                - gcp
                nullable: true
                type: string
              proxySecretRef:
                description: >-
                  A Secret with the `address` of an HTTP proxy, and perhaps its `username` and
                  `password`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              ref:
                description: What to pull; by default the tag `latest`.
                nullable: true
                properties:
                  digest:
                    description: The digest of the manifest.
                    nullable: true
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                  semver:
                    description: >-
                      A version range such as `>=1.2.0 <2.0.0` or `1.x`. The highest matching tag is
                      used.
                    nullable: true
                    type: string
                  semverFilter:
                    description: A regular expression that a tag must also match for `semver`.
                    nullable: true
                    type: string
                  tag:
                    description: A tag alone; a digest belongs in `digest`.
                    nullable: true
                    pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.+]{0,127}$
                    type: string
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              secretRef:
                description: A Secret with `username` and `password`, or for a registry `.dockerconfigjson`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: Stop fetching. The last artifact stays in use.
                type: boolean
              timeout:
                default: 1m
                description: Longest time for one fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              url:
                description: "`oci://host/path`, without a tag or a digest."
                maxLength: 2048
                minLength: 1
                type: string
              verify:
                description: Accept an artifact only if it has a trusted signature.
                nullable: true
                properties:
                  matchOIDCIdentity:
                    description: The trusted signers of keyless signatures.
                    items:
                      description: A keyless signer. Each regular expression must match the whole value.
                      properties:
                        issuer:
                          description: The OIDC issuer in the signer's certificate.
                          maxLength: 2048
                          minLength: 1
                          type: string
                        subject:
                          description: The subject in that certificate, such as an email address or a workflow's URL.
                          maxLength: 2048
                          minLength: 1
                          type: string
                      required:
                      - issuer
                      - subject
                      type: object
                    maxItems: 32
                    type: array
                  provider:
                    default: cosign
                    description: What it was signed with.
                    enum:
                    - cosign
                    type: string
                  secretRef:
                    description: A Secret with the trusted public keys, in keys named `*.pub`.
                    nullable: true
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  trustedRootSecretRef:
                    description: "For a private Sigstore: a Secret with its `trusted_root.json`."
                    nullable: true
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
            required:
            - url
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              artifact:
                description: The last revision that was fetched.
                nullable: true
                properties:
                  commit:
                    description: The commit of the revision.
                    nullable: true
                    properties:
                      author:
                        description: The author's name.
                        type: string
                      emails:
                        description: The addresses of its author, its co-authors and its committer.
                        items:
                          type: string
                        type: array
                      id:
                        description: Its id.
                        type: string
                      subject:
                        description: The first paragraph of the message, on one line.
                        type: string
                      time:
                        description: When it was committed.
                        nullable: true
                        type: string
                      url:
                        description: Its page on the Git host.
                        nullable: true
                        type: string
                    required:
                    - author
                    - subject
                    type: object
                  digest:
                    description: "`sha256:<hex>` over the commit and its files."
                    type: string
                  lastUpdateTime:
                    description: When this revision was first fetched.
                    type: string
                  revision:
                    description: The revision, such as `main@sha1:<hex>`.
                    type: string
                  size:
                    description: Total size of the files, in bytes.
                    format: int64
                    type: integer
                required:
                - digest
                - lastUpdateTime
                - revision
                - size
                type: object
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: OciRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 5d2c2b79eb5c864b15baea3e3c8c12b0c4e0c466d1be319e064e62751356d1dd
    moorline.dev/version: "0.4.1"
  name: helmrepositories.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: HelmRepository
    plural: helmrepositories
    shortNames:
    - helmrepo
    singular: helmrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.artifact.revision
      name: Revision
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A chart repository, or a place in an OCI registry, that HelmReleases take
          charts from.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Where charts are published.
            properties:
              accessFrom:
                description: Other namespaces whose resources may read this source.
                nullable: true
                properties:
                  namespaceSelectors:
                    description: A namespace is admitted if it matches any of these.
                    items:
                      description: Selects namespaces by label.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Labels that the namespace must all have. None admits every namespace.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              certSecretRef:
                description: A Secret whose `ca.crt` is trusted beside the system's authorities.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              dependsOn:
                description: >-
                  Resources that must be ready before the first fetch, and before one for a
                  changed spec.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              insecure:
                default: false
                description: >-
                  Let a registry speak plain HTTP, or without `certSecretRef` have a certificate
                  that cannot be verified.
                type: boolean
              interval:
                default: 1m
                description: How often to ask the server for changes.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              passCredentials:
                default: false
                description: Send the credentials also where the index names another host for a chart.
                type: boolean
              provider:
                description: "`aws`, `azure` or `gcp` signs in to that cloud's registry with a cloud identity, unless there is a `secretRef`."
                enum:
                - generic
                - aws
                - azure
                - gcp
                nullable: true
                type: string
              proxySecretRef:
                description: >-
                  A Secret with the `address` of an HTTP proxy, and perhaps its `username` and
                  `password`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              secretRef:
                description: A Secret with `username` and `password`, or for a registry `.dockerconfigjson`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon. A cloud `provider` uses its cloud identity.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: Stop fetching. The last artifact stays in use.
                type: boolean
              timeout:
                default: 1m
                description: Longest time for one fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              type:
                description: The protocol of a `HelmRepository`.
                enum:
                - default
                - oci
                nullable: true
                type: string
              url:
                description: "`https://…` or `http://…`, where `index.yaml` is; or `oci://host/path`, below which the charts are."
                maxLength: 2048
                minLength: 1
                type: string
            required:
            - url
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              artifact:
                description: The last revision that was fetched.
                nullable: true
                properties:
                  commit:
                    description: The commit of the revision.
                    nullable: true
                    properties:
                      author:
                        description: The author's name.
                        type: string
                      emails:
                        description: The addresses of its author, its co-authors and its committer.
                        items:
                          type: string
                        type: array
                      id:
                        description: Its id.
                        type: string
                      subject:
                        description: The first paragraph of the message, on one line.
                        type: string
                      time:
                        description: When it was committed.
                        nullable: true
                        type: string
                      url:
                        description: Its page on the Git host.
                        nullable: true
                        type: string
                    required:
                    - author
                    - subject
                    type: object
                  digest:
                    description: "`sha256:<hex>` over the commit and its files."
                    type: string
                  lastUpdateTime:
                    description: When this revision was first fetched.
                    type: string
                  revision:
                    description: The revision, such as `main@sha1:<hex>`.
                    type: string
                  size:
                    description: Total size of the files, in bytes.
                    format: int64
                    type: integer
                required:
                - digest
                - lastUpdateTime
                - revision
                - size
                type: object
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: HelmRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 791cd5fed9e4c63876fe0655afe2eaa4c1c7f05c7bf1544f4d262877777139f3
    moorline.dev/version: "0.4.1"
  name: externalartifacts.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: ExternalArtifact
    plural: externalartifacts
    shortNames:
    - ea
    singular: externalartifact
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.artifact.revision
      name: Revision
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A source that is made of other sources' files. It has a new revision only when
          those files change.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which files to take from which sources.
            properties:
              accessFrom:
                description: Other namespaces whose resources may read this source.
                nullable: true
                properties:
                  namespaceSelectors:
                    description: A namespace is admitted if it matches any of these.
                    items:
                      description: Selects namespaces by label.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          default: {}
                          description: Labels that the namespace must all have. None admits every namespace.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              copy:
                description: What to copy, in this order. A later file replaces an earlier one.
                items:
                  description: Files to copy.
                  properties:
                    exclude:
                      description: Patterns for files and directories to leave out.
                      items:
                        type: string
                      maxItems: 100
                      type: array
                    from:
                      description: |-
                        `@alias/file`; `@alias/directory/` for it with its name; `@alias/directory/**` for what is in it; or another
                        pattern, whose matches keep their whole paths. It is an error if there is no such file.
                      maxLength: 1024
                      pattern: ^@[a-z0-9][-a-z0-9_]*/
                      type: string
                    strategy:
                      default: Overwrite
                      description: |-
                        `Overwrite` replaces a file that is there; `Merge` merges YAML into it as Helm merges values; `Extract`
                        unpacks `.tgz` archives.
                      enum:
                      - Overwrite
                      - Merge
                      - Extract
                      type: string
                    to:
                      description: "`@artifact/path`. With a closing slash it is a directory."
                      maxLength: 1024
                      pattern: ^@artifact/
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              revision:
                description: "`@alias`, to have that source's revision in place of a digest of the files."
                nullable: true
                pattern: ^@[a-z0-9][-a-z0-9_]*$
                type: string
              serviceAccountName:
                description: It acts as no one. This is accepted because a parent hands its own down.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sources:
                description: The sources to copy from.
                items:
                  description: A source, and what `copy` calls it.
                  properties:
                    alias:
                      description: What `copy` calls it.
                      maxLength: 63
                      pattern: ^[a-z0-9][-a-z0-9_]*$
                      type: string
                    kind:
                      description: Kind of the source.
                      enum:
                      - GitRepository
                      - OCIRepository
                      type: string
                    name:
                      description: Name of the source.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: |-
                        Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
                        its `accessFrom`.
                      nullable: true
                      type: string
                  required:
                  - alias
                  - kind
                  - name
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              suspend:
                default: false
                description: Stop copying. The last artifact stays in use.
                type: boolean
            required:
            - copy
            - sources
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              artifact:
                description: The last revision that was fetched.
                nullable: true
                properties:
                  commit:
                    description: The commit of the revision.
                    nullable: true
                    properties:
                      author:
                        description: The author's name.
                        type: string
                      emails:
                        description: The addresses of its author, its co-authors and its committer.
                        items:
                          type: string
                        type: array
                      id:
                        description: Its id.
                        type: string
                      subject:
                        description: The first paragraph of the message, on one line.
                        type: string
                      time:
                        description: When it was committed.
                        nullable: true
                        type: string
                      url:
                        description: Its page on the Git host.
                        nullable: true
                        type: string
                    required:
                    - author
                    - subject
                    type: object
                  digest:
                    description: "`sha256:<hex>` over the commit and its files."
                    type: string
                  lastUpdateTime:
                    description: When this revision was first fetched.
                    type: string
                  revision:
                    description: The revision, such as `main@sha1:<hex>`.
                    type: string
                  size:
                    description: Total size of the files, in bytes.
                    format: int64
                    type: integer
                required:
                - digest
                - lastUpdateTime
                - revision
                - size
                type: object
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: ExternalArtifact
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 8083648f0b71960d3ec2717eb5ca3bcb85994e6945dd884bd12f6ae3d16b919f
    moorline.dev/version: "0.4.1"
  name: kustomizations.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: Kustomization
    plural: kustomizations
    shortNames:
    - ks
    singular: kustomization
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      type: string
    - jsonPath: .status.plan.pending
      name: Plan
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A directory of manifests that moorline keeps applied. Every change is a plan
          that passes a gate.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which manifests to apply, and under what gate.
            properties:
              allowInPullRequests:
                description: >-
                  What a pull request may do with this resource's rights before it is merged; by
                  default none of it.
                items:
                  description: >-
                    Something that a pull request may do before it is merged, with the rights of a
                    resource.
                  enum:
                  - modules
                  - lookups
                  - sops
                  - secrets
                  - remoteBases
                  - sources
                  type: string
                maxItems: 6
                type: array
              approval:
                description: Who must approve the plans that wait; by default, any one who may.
                nullable: true
                properties:
                  approvers:
                    description: Whose approval counts; by default, that of whoever may approve.
                    items:
                      description: A user, a group or a Receiver.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        group:
                          description: >-
                            Each member of this group, or of a team of a Git host, such as
                            `github:ORG/TEAM`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                        receiver:
                          description: >-
                            A Receiver of type `approval` in the same namespace. It is one voter, whatever
                            names it claims.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        user:
                          description: >-
                            A user, exactly as the cluster names them, or one of a Git host, such as
                            `github:NAME`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  count:
                    default: 1
                    description: How many different people must approve.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    type: integer
                  emailDomains:
                    description: The domains in which people commit under the address that they sign in with.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  excludeAuthors:
                    default: false
                    description: |-
                      Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                      or `people`, one more approval is needed.
                    type: boolean
                  people:
                    description: People who have several names.
                    items:
                      description: One person's names.
                      properties:
                        aliases:
                          description: >-
                            Their other names in the cluster, the addresses in their commits, and names
                            such as `github:NAME`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 20
                          type: array
                        user:
                          description: Their name in the cluster.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - user
                      type: object
                    maxItems: 500
                    type: array
                  pullRequests:
                    description: >-
                      The reviews of a merged pull request count as approvals, if the plan is the one
                      that they were given for.
                    type: boolean
                  repairDrift:
                    default: false
                    description: >-
                      Going back to what was last applied needs no approval, unless it deletes or
                      replaces something.
                    type: boolean
                type: object
              approvePlan:
                default: auto
                description: |-
                  The gate. `auto` applies; `safe` applies unless something is deleted or replaced; `manual` or empty waits
                  for approval; a plan id is as `manual` and approves that plan; `disable` never writes.
                pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                type: string
              buildMetadata:
                description: Annotations for kustomize to add.
                items:
                  description: Annotations that kustomize adds.
                  enum:
                  - originAnnotations
                  - transformerAnnotations
                  type: string
                type: array
              commonMetadata:
                description: Labels and annotations for every object.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations. They beat an object's own.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels. They beat an object's own.
                    type: object
                type: object
              compatibility:
                description: Whose rules hold where moorline's differ from Flux's.
                enum:
                - Flux
                - Flux2.8
                nullable: true
                type: string
              components:
                description: Directories of kustomize components, relative to `path`.
                items:
                  type: string
                type: array
              decryption:
                description: How to open files that SOPS encrypted. Without it, they are refused.
                nullable: true
                properties:
                  provider:
                    description: What they were encrypted with.
                    enum:
                    - sops
                    type: string
                  secretRef:
                    description: |-
                      A Secret with any of the keys `*.agekey`, `*.asc`, `sops.vault-token`, `sops.vault-allowlist`,
                      `sops.aws-kms`, `sops.azure-kv` and `sops.gcp-kms`. Without one, sops uses a cloud identity.
                    nullable: true
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  serviceAccountName:
                    description: sops gets the cloud identity of this service account, of the same namespace.
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - provider
                type: object
              deletionPolicy:
                default: MirrorPrune
                description: |-
                  What deleting this resource does to its objects. `MirrorPrune` deletes them if `prune` is true, `Delete`
                  and `WaitForTermination` always do, `Orphan` never does.
                enum:
                - MirrorPrune
                - Delete
                - WaitForTermination
                - Orphan
                type: string
              dependsOn:
                description: Resources that must be ready before new desired state is applied.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              driftDetection:
                default:
                  mode: enabled
                description: What to do when the cluster departs from what was applied.
                properties:
                  mode:
                    default: enabled
                    description: "`enabled` plans a repair, `warn` only reports, `disabled` does not look. New commits apply in all three."
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              force:
                default: false
                description: >-
                  Replace an object whose immutable field changed. The replacement is validated
                  first.
                type: boolean
              healthCheckExprs:
                description: Health rules in CEL, in place of the built-in rules for a kind.
                items:
                  description: |-
                    Health rules for one kind. The object's top-level fields are variables. Tried in the order `inProgress`,
                    `failed`, `current`; if none is true, the object is in progress.
                  properties:
                    apiVersion:
                      description: Group and version of the kind. The rule covers every version of the group.
                      type: string
                    current:
                      description: True when the object is healthy.
                      maxLength: 4096
                      type: string
                    failed:
                      description: True when the object has failed.
                      maxLength: 4096
                      nullable: true
                      type: string
                    inProgress:
                      description: True while the object is on its way.
                      maxLength: 4096
                      nullable: true
                      type: string
                    kind:
                      description: The kind.
                      type: string
                  required:
                  - apiVersion
                  - current
                  - kind
                  type: object
                type: array
              healthChecks:
                description: Objects that must be healthy for this resource to be ready.
                items:
                  description: An object whose health counts.
                  properties:
                    apiVersion:
                      default: apps/v1
                      description: Group and version of the object.
                      type: string
                    kind:
                      description: Kind of the object.
                      type: string
                    name:
                      description: Name of the object.
                      minLength: 1
                      type: string
                    namespace:
                      description: >-
                        Namespace of the object; by default the one that a manifest without a namespace
                        gets.
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              ignore:
                description: Fields that are set when an object is created and left alone afterwards.
                items:
                  description: Fields to leave alone.
                  properties:
                    paths:
                      description: JSON pointers, such as `/spec/replicas`.
                      items:
                        type: string
                      type: array
                    target:
                      description: The objects that the rule covers; by default all.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: The same, over annotations.
                          nullable: true
                          type: string
                        group:
                          description: A regular expression for the whole API group.
                          nullable: true
                          type: string
                        kind:
                          description: A regular expression for the whole kind.
                          nullable: true
                          type: string
                        labelSelector:
                          description: A label selector, as kubectl's `-l` takes it.
                          nullable: true
                          type: string
                        name:
                          description: A regular expression for the whole name.
                          nullable: true
                          type: string
                        namespace:
                          description: A regular expression for the whole namespace.
                          nullable: true
                          type: string
                        version:
                          description: A regular expression for the whole API version.
                          nullable: true
                          type: string
                      type: object
                  required:
                  - paths
                  type: object
                type: array
              ignoreMissingComponents:
                description: Leave out those of `components` that do not exist.
                type: boolean
              images:
                description: >-
                  Images to replace. What they set beats the kustomization file's entry of the
                  same name.
                items:
                  description: Replaces a container image.
                  properties:
                    digest:
                      description: The digest to use.
                      nullable: true
                      type: string
                    name:
                      description: The image as the manifests name it, without a tag.
                      type: string
                    newName:
                      description: The name to put in its place.
                      nullable: true
                      type: string
                    newTag:
                      description: The tag to use.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: >-
                  Apply to another cluster. Changing it leaves the objects in the former one as
                  they are.
                nullable: true
                properties:
                  configMapRef:
                    description: |-
                      Or a ConfigMap there, for signing in with a cloud identity. Its keys are `provider`, `cluster`, `address`,
                      `ca.crt`, `audiences` and `serviceAccountName`.
                    nullable: true
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  secretRef:
                    description: >-
                      A Secret in the same namespace with a kubeconfig. One that runs a program or
                      names a file is refused.
                    nullable: true
                    properties:
                      key:
                        description: Its key; by default `value`, or else `value.yaml`.
                        nullable: true
                        type: string
                      name:
                        description: Name of the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
              namePrefix:
                description: Put before every object's name, in place of the kustomization file's own prefix.
                maxLength: 200
                nullable: true
                type: string
              nameSuffix:
                description: Put after every object's name, in place of the kustomization file's own suffix.
                maxLength: 200
                nullable: true
                type: string
              patches:
                description: Patches, applied after the kustomization file's own.
                items:
                  description: A change to rendered objects, made by kustomize.
                  properties:
                    patch:
                      description: A strategic merge patch, or a list of JSON patch operations, as YAML text.
                      type: string
                    target:
                      description: The objects to patch; by default the one that the patch names.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: The same, over annotations.
                          nullable: true
                          type: string
                        group:
                          description: A regular expression for the whole API group.
                          nullable: true
                          type: string
                        kind:
                          description: A regular expression for the whole kind.
                          nullable: true
                          type: string
                        labelSelector:
                          description: A label selector, as kubectl's `-l` takes it.
                          nullable: true
                          type: string
                        name:
                          description: A regular expression for the whole name.
                          nullable: true
                          type: string
                        namespace:
                          description: A regular expression for the whole namespace.
                          nullable: true
                          type: string
                        version:
                          description: A regular expression for the whole API version.
                          nullable: true
                          type: string
                      type: object
                  required:
                  - patch
                  type: object
                type: array
              path:
                description: |-
                  The directory to read; by default the source's root. One with a kustomization file is built by kustomize, and
                  any other is read with all below it.
                type: string
              postBuild:
                description: Values for the `${name}` in the manifests.
                nullable: true
                properties:
                  substitute:
                    additionalProperties:
                      type: string
                    description: Values by name. They beat `substituteFrom`.
                    type: object
                  substituteFrom:
                    description: >-
                      Secrets and ConfigMaps in this resource's namespace whose keys are names. Later
                      ones beat earlier ones.
                    items:
                      description: An object whose keys are variables.
                      properties:
                        kind:
                          description: Kind of the object.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: Name of the object.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          default: false
                          description: It may be missing.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  substituteStrategy:
                    default: WithVariables
                    description: "`WithVariables` leaves the manifests as they are if there is no value at all; `Always` does not."
                    enum:
                    - WithVariables
                    - Always
                    type: string
                type: object
              promotion:
                description: >-
                  Apply only what has been healthy in other resources. The gate then decides as
                  usual.
                nullable: true
                properties:
                  after:
                    description: >-
                      The resources in all of which a revision, or a chart's version, must have been
                      applied and healthy.
                    items:
                      description: A resource that gets each version before this one does.
                      properties:
                        kind:
                          description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                          enum:
                          - Kustomization
                          - HelmRelease
                          - Terraform
                          nullable: true
                          type: string
                        name:
                          description: Its name.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; by default this resource's own.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  soak:
                    default: 0s
                    description: For how long, without a break.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                required:
                - after
                type: object
              prune:
                default: true
                description: Delete objects that were applied and are no longer in the source.
                type: boolean
              pruneGuard:
                default: true
                description: |-
                  Make even `auto` wait before it prunes everything or more than half of ten or more objects, prunes or
                  replaces a Namespace, CRD, PersistentVolume or PersistentVolumeClaim, or loosens a child's gate.
                type: boolean
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              rollback:
                description: When to go back to the last healthy render.
                nullable: true
                properties:
                  onFailure:
                    default: false
                    description: >-
                      When new desired state fails its health checks. The way back is a plan, and
                      holds until the inputs change.
                    type: boolean
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sourceRef:
                description: The source that holds the manifests.
                properties:
                  kind:
                    description: Kind of the source.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name of the source.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: |-
                      Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
                      its `accessFrom`.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
              suspend:
                default: false
                description: "Start nothing new: no apply, no drift repair, no teardown."
                type: boolean
              targetNamespace:
                description: Put every namespaced object into this namespace, which is not created.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              timeout:
                default: 5m
                description: "Longest time for one step: planning, applying, or waiting for health."
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              wait:
                default: false
                description: >-
                  Be ready only once every applied object is healthy. `healthChecks` are checked
                  as well.
                type: boolean
              windows:
                description: >-
                  When writes may happen. Outside them a plan waits, even an approved one, and
                  applies at the next opening.
                items:
                  description: A recurring span of time in which writes are allowed, or denied.
                  properties:
                    duration:
                      description: How long it lasts, in elapsed time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kind:
                      description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
            required:
            - sourceRef
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              decisions:
                description: The decisions on the latest plan that had any, the oldest first.
                items:
                  description: A decision that the daemon has seen.
                  properties:
                    by:
                      description: Who decided, and how, for a person.
                      type: string
                    comment:
                      description: What they had to say.
                      type: string
                    id:
                      description: Tells it from the other decisions.
                      type: string
                    notCounted:
                      description: Why it does not count, if it does not.
                      nullable: true
                      type: string
                    plan:
                      description: The plan that it is about.
                      type: string
                    time:
                      description: When it was made, if that is known.
                      nullable: true
                      type: string
                    verb:
                      description: What was decided.
                      enum:
                      - approve
                      - reject
                      - override
                      type: string
                    verified:
                      description: Whether the name was authenticated.
                      type: boolean
                    withdrawn:
                      description: Its annotation was removed.
                      type: boolean
                  required:
                  - by
                  - id
                  - plan
                  - verb
                  - verified
                  type: object
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              gate:
                description: >-
                  The gate in force, if it has an approval rule. A looser one in the spec takes
                  its place once it has passed this.
                nullable: true
                properties:
                  allowInPullRequests:
                    description: What a pull request may do before it is merged.
                    items:
                      description: >-
                        Something that a pull request may do before it is merged, with the rights of a
                        resource.
                      enum:
                      - modules
                      - lookups
                      - sops
                      - secrets
                      - remoteBases
                      - sources
                      type: string
                    type: array
                  allowWindows:
                    description: >-
                      Each as JSON. Windows are compared as they are written, so an edit to one
                      counts as loosening even if it narrows it.
                    items:
                      type: string
                    type: array
                  approval:
                    description: Who must approve.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    description: Which plans wait.
                    enum:
                    - auto
                    - safe
                    - manual
                    - disable
                    type: string
                  denyWindows:
                    description: Each as JSON.
                    items:
                      type: string
                    type: array
                  promotion:
                    description: Where a version must have been healthy first.
                    nullable: true
                    properties:
                      after:
                        description: >-
                          The resources in all of which a revision, or a chart's version, must have been
                          applied and healthy.
                        items:
                          description: A resource that gets each version before this one does.
                          properties:
                            kind:
                              description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                              enum:
                              - Kustomization
                              - HelmRelease
                              - Terraform
                              nullable: true
                              type: string
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace; by default this resource's own.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      soak:
                        default: 0s
                        description: For how long, without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - after
                    type: object
                  pruneGuard:
                    description: Not set where the kind has no guard, or the manifest leaves it to the default.
                    nullable: true
                    type: boolean
                  reviewsFrom:
                    description: "The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force."
                    items:
                      type: string
                    type: array
                  rollout:
                    description: How a change goes through a ResourceSet's inputs.
                    nullable: true
                    properties:
                      atOnce:
                        description: How many inputs may be changing at one time; by default a whole wave.
                        format: uint32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxUnreachable:
                        default: 0
                        description: >-
                          How many inputs may be unreachable or suspended without holding up the next
                          wave.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      soak:
                        default: 0s
                        description: How long a wave must have been healthy before the next begins.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      waves:
                        description: >-
                          An input is in the first wave that matches it. Those that none matches come
                          last.
                        items:
                          description: A group of inputs.
                          properties:
                            match:
                              description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - match
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  state:
                    description: "For a module with a rule: the Secret of the state that the rule guards."
                    nullable: true
                    type: string
                required:
                - approvePlan
                type: object
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastAppliedRevision:
                description: The last revision that was applied in full and, where asked, found healthy.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: The last revision that was tried.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              notCarried:
                description: Flux's resources among its manifests that are not carried, and why, up to 100.
                items:
                  type: string
                type: array
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              plan:
                description: The plan that waits, and the one applied last.
                nullable: true
                properties:
                  approvals:
                    description: "Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve."
                    nullable: true
                    type: string
                  lastApplied:
                    description: Id of the plan applied last.
                    nullable: true
                    type: string
                  pending:
                    description: Id of the plan that waits for approval or for a window, or was rejected.
                    nullable: true
                    type: string
                  pendingSince:
                    description: Since when that plan has waited.
                    nullable: true
                    type: string
                  started:
                    description: >-
                      Id of an approved plan that is not applied in full. Rejecting it ends the
                      retries.
                    nullable: true
                    type: string
                  summary:
                    description: Counts of the changes that wait or are reported, else of those applied last.
                    nullable: true
                    type: string
                type: object
              promotion:
                description: How versions come to it, and how they have fared in it.
                nullable: true
                properties:
                  current:
                    description: The version that it has applied, or has begun to apply.
                    nullable: true
                    properties:
                      fetchedAt:
                        description: When the source fetched it, which gives revisions their order. A chart has none.
                        nullable: true
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - revision
                    type: object
                  next:
                    description: A later one that is on its way.
                    nullable: true
                    properties:
                      message:
                        description: What it waits for, for a person.
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - message
                    - revision
                    type: object
                  promoted:
                    description: The last `moorline promote`.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  rolledBack:
                    description: The `moorline rollback --to` that stands.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  soaks:
                    description: "For a resource that others come after: what it has run, the latest last."
                    items:
                      description: How one render has fared.
                      properties:
                        appliedAt:
                          description: When it was applied.
                          type: string
                        content:
                          description: A digest of the render.
                          type: string
                        failed:
                          description: It has failed, and has not been healthy since.
                          type: boolean
                        healthyFor:
                          description: For how long it had been healthy when that was last confirmed.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        healthySince:
                          description: Since when it has been healthy. Each pause moves this on by its length.
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when its health has not been known.
                          nullable: true
                          type: string
                        versions:
                          description: The latest versions that gave this render, the oldest first.
                          items:
                            description: A revision of a source, or a version of a published chart.
                            properties:
                              fetchedAt:
                                description: When the source fetched it, which gives revisions their order. A chart has none.
                                nullable: true
                                type: string
                              revision:
                                description: The revision, or the chart's version.
                                type: string
                            required:
                            - revision
                            type: object
                          type: array
                      required:
                      - appliedAt
                      - content
                      - versions
                      type: object
                    type: array
                type: object
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              rollback:
                description: Where a rollback leads, if there is an earlier healthy render.
                nullable: true
                properties:
                  active:
                    description: That render is the desired state, until the inputs change.
                    type: boolean
                  revision:
                    description: >-
                      The revision at which that render was first healthy. Empty if a release is
                      being uninstalled instead.
                    type: string
                required:
                - active
                - revision
                type: object
              skipped:
                description: "The objects that differ from Git and are left so by `moorline.dev/reconcile: disabled`, up to 100."
                items:
                  type: string
                type: array
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              takeOver:
                description: "While its objects are still marked as Flux's: what taking them over changes beyond labels, up to 100."
                items:
                  type: string
                nullable: true
                type: array
              translated:
                description: >-
                  Flux's resources among its manifests, as `KIND/NAMESPACE/NAME`. Flux would
                  prune one that is no longer there.
                items:
                  type: string
                type: array
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Kustomization
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 8fdd1877a2d614abe5a2b55dedf801de641c1408ee12f3830b5de9f73ed99118
    moorline.dev/version: "0.4.1"
  name: helmreleases.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: HelmRelease
    plural: helmreleases
    shortNames:
    - hr
    singular: helmrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      type: string
    - jsonPath: .status.plan.pending
      name: Plan
      type: string
    - jsonPath: .status.chart.version
      name: Chart
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A Helm chart that moorline keeps applied. Every change, and every hook, is a
          plan that passes a gate.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which chart to apply, with what values, and under what gate.
            properties:
              allowInPullRequests:
                description: >-
                  What a pull request may do with this resource's rights before it is merged; by
                  default none of it.
                items:
                  description: >-
                    Something that a pull request may do before it is merged, with the rights of a
                    resource.
                  enum:
                  - modules
                  - lookups
                  - sops
                  - secrets
                  - remoteBases
                  - sources
                  type: string
                maxItems: 6
                type: array
              approval:
                description: Who must approve the plans that wait; by default, any one who may.
                nullable: true
                properties:
                  approvers:
                    description: Whose approval counts; by default, that of whoever may approve.
                    items:
                      description: A user, a group or a Receiver.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        group:
                          description: >-
                            Each member of this group, or of a team of a Git host, such as
                            `github:ORG/TEAM`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                        receiver:
                          description: >-
                            A Receiver of type `approval` in the same namespace. It is one voter, whatever
                            names it claims.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        user:
                          description: >-
                            A user, exactly as the cluster names them, or one of a Git host, such as
                            `github:NAME`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  count:
                    default: 1
                    description: How many different people must approve.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    type: integer
                  emailDomains:
                    description: The domains in which people commit under the address that they sign in with.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  excludeAuthors:
                    default: false
                    description: |-
                      Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                      or `people`, one more approval is needed.
                    type: boolean
                  people:
                    description: People who have several names.
                    items:
                      description: One person's names.
                      properties:
                        aliases:
                          description: >-
                            Their other names in the cluster, the addresses in their commits, and names
                            such as `github:NAME`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 20
                          type: array
                        user:
                          description: Their name in the cluster.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - user
                      type: object
                    maxItems: 500
                    type: array
                  pullRequests:
                    description: >-
                      The reviews of a merged pull request count as approvals, if the plan is the one
                      that they were given for.
                    type: boolean
                  repairDrift:
                    default: false
                    description: >-
                      Going back to what was last applied needs no approval, unless it deletes or
                      replaces something.
                    type: boolean
                type: object
              approvePlan:
                default: auto
                description: |-
                  The gate. `auto` applies; `safe` applies unless something is deleted or replaced or a hook runs; `manual` or
                  empty waits for approval; a plan id is as `manual` and approves that plan; `disable` never writes.
                pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                type: string
              chart:
                description: The chart, by its name in a HelmRepository or its path in another source.
                nullable: true
                properties:
                  metadata:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: Which chart, and where.
                    properties:
                      chart:
                        description: >-
                          Its name in a HelmRepository; in another source, the path of its directory or
                          archive.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      ignoreMissingValuesFiles:
                        default: false
                        description: Leave out those of `valuesFiles` that do not exist.
                        type: boolean
                      interval:
                        description: |-
                          How often to ask an `oci://` HelmRepository for a new version; by default `spec.interval`. Other sources say
                          when they have changed.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      reconcileStrategy:
                        default: Revision
                        description: |-
                          What makes a new release of a chart in Git: `Revision`, any change to its files; `ChartVersion`, only a new
                          version in `Chart.yaml`.
                        enum:
                        - Revision
                        - ChartVersion
                        type: string
                      sourceRef:
                        description: The source that has it.
                        properties:
                          kind:
                            description: Kind of the source.
                            enum:
                            - HelmRepository
                            - GitRepository
                            - OCIRepository
                            type: string
                          name:
                            description: Name of the source.
                            maxLength: 63
                            minLength: 1
                            type: string
                          namespace:
                            description: |-
                              Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
                              its `accessFrom`.
                            nullable: true
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      valuesFiles:
                        description: |-
                          Files that are merged in this order and take the place of the chart's `values.yaml`. Their paths begin at the
                          top of the source, or for an archive at the top of the chart.
                        items:
                          type: string
                        type: array
                      verify:
                        description: Accept a chart from a registry only if it has a trusted signature.
                        nullable: true
                        properties:
                          matchOIDCIdentity:
                            description: The trusted signers of keyless signatures.
                            items:
                              description: A keyless signer. Each regular expression must match the whole value.
                              properties:
                                issuer:
                                  description: The OIDC issuer in the signer's certificate.
                                  maxLength: 2048
                                  minLength: 1
                                  type: string
                                subject:
                                  description: The subject in that certificate, such as an email address or a workflow's URL.
                                  maxLength: 2048
                                  minLength: 1
                                  type: string
                              required:
                              - issuer
                              - subject
                              type: object
                            maxItems: 32
                            type: array
                          provider:
                            default: cosign
                            description: What it was signed with.
                            enum:
                            - cosign
                            type: string
                          secretRef:
                            description: A Secret with the trusted public keys, in keys named `*.pub`.
                            nullable: true
                            properties:
                              name:
                                description: Name of the object.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          trustedRootSecretRef:
                            description: "For a private Sigstore: a Secret with its `trusted_root.json`."
                            nullable: true
                            properties:
                              name:
                                description: Name of the object.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      version:
                        default: "*"
                        description: "For a HelmRepository: a version, or a range such as `>=1.2.0 <2.0.0` or `1.x`. The highest is used."
                        type: string
                    required:
                    - chart
                    - sourceRef
                    type: object
                required:
                - spec
                type: object
              chartRef:
                description: The chart, as an OCIRepository or ExternalArtifact that holds nothing else.
                nullable: true
                properties:
                  kind:
                    description: Kind of the source.
                    enum:
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name of the source.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace of the source; by default this resource's own.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
              commonMetadata:
                description: Labels and annotations for every object.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations. They beat an object's own.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels. They beat an object's own.
                    type: object
                type: object
              compatibility:
                description: Whose rules hold where moorline's differ from Flux's.
                enum:
                - Flux
                - Flux2.8
                nullable: true
                type: string
              dependsOn:
                description: Resources that must be ready before new desired state is applied.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              driftDetection:
                default:
                  mode: enabled
                description: What to do when the cluster departs from what was applied.
                properties:
                  ignore:
                    description: Fields that are set when an object is created and left alone afterwards.
                    items:
                      description: Fields to leave alone.
                      properties:
                        paths:
                          description: JSON pointers, such as `/spec/replicas`.
                          items:
                            type: string
                          type: array
                        target:
                          description: The objects that the rule covers; by default all.
                          nullable: true
                          properties:
                            annotationSelector:
                              description: The same, over annotations.
                              nullable: true
                              type: string
                            group:
                              description: A regular expression for the whole API group.
                              nullable: true
                              type: string
                            kind:
                              description: A regular expression for the whole kind.
                              nullable: true
                              type: string
                            labelSelector:
                              description: A label selector, as kubectl's `-l` takes it.
                              nullable: true
                              type: string
                            name:
                              description: A regular expression for the whole name.
                              nullable: true
                              type: string
                            namespace:
                              description: A regular expression for the whole namespace.
                              nullable: true
                              type: string
                            version:
                              description: A regular expression for the whole API version.
                              nullable: true
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    type: array
                  mode:
                    default: enabled
                    description: "`enabled` plans a repair, `warn` only reports, `disabled` does not look. New releases apply in all three."
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              healthCheckExprs:
                description: Health rules in CEL, in place of the built-in rules for a kind.
                items:
                  description: |-
                    Health rules for one kind. The object's top-level fields are variables. Tried in the order `inProgress`,
                    `failed`, `current`; if none is true, the object is in progress.
                  properties:
                    apiVersion:
                      description: Group and version of the kind. The rule covers every version of the group.
                      type: string
                    current:
                      description: True when the object is healthy.
                      maxLength: 4096
                      type: string
                    failed:
                      description: True when the object has failed.
                      maxLength: 4096
                      nullable: true
                      type: string
                    inProgress:
                      description: True while the object is on its way.
                      maxLength: 4096
                      nullable: true
                      type: string
                    kind:
                      description: The kind.
                      type: string
                  required:
                  - apiVersion
                  - current
                  - kind
                  type: object
                type: array
              install:
                default:
                  createNamespace: false
                  disableHooks: false
                  disableSchemaValidation: false
                  disableWait: false
                  disableWaitForJobs: false
                  remediation:
                    retries: 0
                description: How the first release is made.
                properties:
                  crds:
                    description: What to do with a chart's `crds/`.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    nullable: true
                    type: string
                  createNamespace:
                    default: false
                    description: Create the release's namespace if it is missing. It is never deleted.
                    type: boolean
                  disableHooks:
                    default: false
                    description: Run no hooks.
                    type: boolean
                  disableOpenAPIValidation:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  disableSchemaValidation:
                    default: false
                    description: Do not check the values against the chart's schema.
                    type: boolean
                  disableTakeOwnership:
                    description: >-
                      Refuse an object that exists and is not this release's, in place of taking it
                      over.
                    type: boolean
                  disableWait:
                    default: false
                    description: Do not wait for the objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    default: false
                    description: Wait for all but Jobs.
                    type: boolean
                  remediation:
                    default:
                      retries: 0
                    description: What follows a failed hook or failed health.
                    properties:
                      ignoreTestFailures:
                        description: A test that fails is only a warning. By default as `test.ignoreFailures`.
                        nullable: true
                        type: boolean
                      remediateLastFailure:
                        description: >-
                          Undo the release once no try is left. By default only an upgrade with retries
                          is undone.
                        nullable: true
                        type: boolean
                      retries:
                        default: 0
                        description: How often to try again, `spec.retryInterval` apart; if negative, for ever.
                        format: int64
                        type: integer
                      strategy:
                        description: How a release is undone. Either way is a plan.
                        enum:
                        - rollback
                        - uninstall
                        nullable: true
                        type: string
                    type: object
                  replace:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  serverSideApply:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  skipCRDs:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  strategy:
                    description: Whether a failure is tried again for ever, or as `remediation` says.
                    nullable: true
                    properties:
                      name:
                        description: "`RemediateOnFailure` follows `remediation`; `RetryOnFailure` tries for ever."
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        default: 5m
                        description: The time between the tries of `RetryOnFailure`.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: If it is longer than `spec.timeout`, it takes the place of that, for every step.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: >-
                  Apply to another cluster. Changing it leaves the objects in the former one as
                  they are.
                nullable: true
                properties:
                  configMapRef:
                    description: |-
                      Or a ConfigMap there, for signing in with a cloud identity. Its keys are `provider`, `cluster`, `address`,
                      `ca.crt`, `audiences` and `serviceAccountName`.
                    nullable: true
                    properties:
                      name:
                        description: Name of the object.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  secretRef:
                    description: >-
                      A Secret in the same namespace with a kubeconfig. One that runs a program or
                      names a file is refused.
                    nullable: true
                    properties:
                      key:
                        description: Its key; by default `value`, or else `value.yaml`.
                        nullable: true
                        type: string
                      name:
                        description: Name of the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                type: object
              maxHistory:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              persistentClient:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              postRenderStrategy:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              postRenderers:
                description: Changes to what the chart renders, hooks included, in this order.
                items:
                  description: A change to what a chart renders.
                  properties:
                    kustomize:
                      default: {}
                      description: What kustomize is to do.
                      properties:
                        images:
                          description: Images to replace.
                          items:
                            description: Replaces a container image.
                            properties:
                              digest:
                                description: The digest to use.
                                nullable: true
                                type: string
                              name:
                                description: The image as the manifests name it, without a tag.
                                type: string
                              newName:
                                description: The name to put in its place.
                                nullable: true
                                type: string
                              newTag:
                                description: The tag to use.
                                nullable: true
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        patches:
                          description: Patches.
                          items:
                            description: A change to rendered objects, made by kustomize.
                            properties:
                              patch:
                                description: A strategic merge patch, or a list of JSON patch operations, as YAML text.
                                type: string
                              target:
                                description: The objects to patch; by default the one that the patch names.
                                nullable: true
                                properties:
                                  annotationSelector:
                                    description: The same, over annotations.
                                    nullable: true
                                    type: string
                                  group:
                                    description: A regular expression for the whole API group.
                                    nullable: true
                                    type: string
                                  kind:
                                    description: A regular expression for the whole kind.
                                    nullable: true
                                    type: string
                                  labelSelector:
                                    description: A label selector, as kubectl's `-l` takes it.
                                    nullable: true
                                    type: string
                                  name:
                                    description: A regular expression for the whole name.
                                    nullable: true
                                    type: string
                                  namespace:
                                    description: A regular expression for the whole namespace.
                                    nullable: true
                                    type: string
                                  version:
                                    description: A regular expression for the whole API version.
                                    nullable: true
                                    type: string
                                type: object
                            required:
                            - patch
                            type: object
                          type: array
                      type: object
                  type: object
                type: array
              promotion:
                description: >-
                  Apply only what has been healthy in other resources. The gate then decides as
                  usual.
                nullable: true
                properties:
                  after:
                    description: >-
                      The resources in all of which a revision, or a chart's version, must have been
                      applied and healthy.
                    items:
                      description: A resource that gets each version before this one does.
                      properties:
                        kind:
                          description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                          enum:
                          - Kustomization
                          - HelmRelease
                          - Terraform
                          nullable: true
                          type: string
                        name:
                          description: Its name.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; by default this resource's own.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  soak:
                    default: 0s
                    description: For how long, without a break.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                required:
                - after
                type: object
              pruneGuard:
                default: true
                description: |-
                  Make even `auto` wait before it prunes everything or more than half of ten or more objects, or prunes or
                  replaces a Namespace, CRD, PersistentVolume or PersistentVolumeClaim.
                type: boolean
              releaseName:
                description: "`.Release.Name`; by default this resource's name, after `targetNamespace` and a dash if that is set."
                maxLength: 53
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              rollback:
                default:
                  disableHooks: false
                  disableWait: false
                  disableWaitForJobs: false
                  force: false
                  onFailure: false
                description: When and how to go back to the last healthy release.
                properties:
                  cleanupOnFail:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  disableHooks:
                    default: false
                    description: Run no hooks.
                    type: boolean
                  disableWait:
                    default: false
                    description: Do not wait for the objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    default: false
                    description: Wait for all but Jobs.
                    type: boolean
                  force:
                    default: false
                    description: Replace an object whose immutable field changes on the way back.
                    type: boolean
                  onFailure:
                    default: false
                    description: >-
                      When an upgrade has failed and has no try left. The way back is a plan, and
                      holds until the inputs change.
                    type: boolean
                  recreate:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  serverSideApply:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: If it is longer than `spec.timeout`, it takes the place of that, for every step.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              storageNamespace:
                description: |-
                  Where Helm keeps the record of a release that is to be adopted; by default the release's namespace, or else
                  this resource's.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: "Start nothing new: no apply, no hook, no drift repair, no teardown."
                type: boolean
              targetNamespace:
                description: "`.Release.Namespace`, and that of objects which name none; by default this resource's own."
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              test:
                description: Whether the chart's tests are run.
                nullable: true
                properties:
                  enable:
                    default: false
                    description: Run them as the last hooks of each install and upgrade.
                    type: boolean
                  filters:
                    description: Which tests to run; by default all.
                    items:
                      description: A test to run, or to leave out.
                      properties:
                        exclude:
                          default: false
                          description: Leave it out.
                          type: boolean
                        name:
                          description: The name of its object.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  ignoreFailures:
                    description: A test that fails is only a warning.
                    type: boolean
                  timeout:
                    description: If it is longer than `spec.timeout`, it takes the place of that, for every step.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              timeout:
                default: 5m
                description: "Longest time for one step: rendering, planning, applying, one hook, or waiting for health."
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              uninstall:
                default:
                  disableHooks: false
                description: How it is removed.
                properties:
                  deletionPropagation:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  disableHooks:
                    default: false
                    description: Run no hooks.
                    type: boolean
                  disableWait:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  keepHistory:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: If it is longer than `spec.timeout`, it takes the place of that, for every step.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              upgrade:
                default:
                  disableHooks: false
                  disableSchemaValidation: false
                  disableWait: false
                  disableWaitForJobs: false
                  force: false
                  remediation:
                    retries: 0
                description: How later ones are made.
                properties:
                  cleanupOnFail:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  crds:
                    description: What to do with a chart's `crds/`.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    nullable: true
                    type: string
                  disableHooks:
                    default: false
                    description: Run no hooks.
                    type: boolean
                  disableOpenAPIValidation:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  disableSchemaValidation:
                    default: false
                    description: Do not check the values against the chart's schema.
                    type: boolean
                  disableTakeOwnership:
                    description: >-
                      Refuse an object that exists and is not this release's, in place of taking it
                      over.
                    type: boolean
                  disableWait:
                    default: false
                    description: Do not wait for the objects to be healthy.
                    type: boolean
                  disableWaitForJobs:
                    default: false
                    description: Wait for all but Jobs.
                    type: boolean
                  force:
                    default: false
                    description: >-
                      Replace an object whose immutable field changed. The replacement is validated
                      first.
                    type: boolean
                  preserveValues:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  remediation:
                    default:
                      retries: 0
                    description: What follows a failed hook or failed health.
                    properties:
                      ignoreTestFailures:
                        description: A test that fails is only a warning. By default as `test.ignoreFailures`.
                        nullable: true
                        type: boolean
                      remediateLastFailure:
                        description: >-
                          Undo the release once no try is left. By default only an upgrade with retries
                          is undone.
                        nullable: true
                        type: boolean
                      retries:
                        default: 0
                        description: How often to try again, `spec.retryInterval` apart; if negative, for ever.
                        format: int64
                        type: integer
                      strategy:
                        description: How a release is undone. Either way is a plan.
                        enum:
                        - rollback
                        - uninstall
                        nullable: true
                        type: string
                    type: object
                  serverSideApply:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  strategy:
                    description: Whether a failure is tried again for ever, or as `remediation` says.
                    nullable: true
                    properties:
                      name:
                        description: "`RemediateOnFailure` follows `remediation`; `RetryOnFailure` tries for ever."
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        default: 5m
                        description: The time between the tries of `RetryOnFailure`.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: If it is longer than `spec.timeout`, it takes the place of that, for every step.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              values:
                description: Values. They beat `valuesFrom`, but for its entries with a `targetPath`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: >-
                  Secrets and ConfigMaps in this resource's namespace that hold values. Later
                  ones beat earlier ones.
                items:
                  description: A key of a Secret or ConfigMap that holds values.
                  properties:
                    kind:
                      description: Kind of the object.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    literal:
                      default: false
                      description: "With `targetPath`: the value is text as it stands, even if it reads `true` or `1`."
                      type: boolean
                    name:
                      description: Name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      default: false
                      description: The object may be missing.
                      type: boolean
                    targetPath:
                      description: "Where the value goes, as for Helm's `--set`: `auth.users[0].password`."
                      maxLength: 250
                      nullable: true
                      type: string
                    valuesKey:
                      default: values.yaml
                      description: The key. It holds YAML, or with `targetPath` one value.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              waitStrategy:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              windows:
                description: >-
                  When writes may happen. Outside them a plan waits, even an approved one, and
                  applies at the next opening.
                items:
                  description: A recurring span of time in which writes are allowed, or denied.
                  properties:
                    duration:
                      description: How long it lasts, in elapsed time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kind:
                      description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
            type: object
            x-kubernetes-validations:
            - message: exactly one of chart and chartRef must be set
              rule: has(self.chart) != has(self.chartRef)
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              chart:
                description: The chart of the last release that was completed.
                nullable: true
                properties:
                  appVersion:
                    description: The version of the application in it.
                    nullable: true
                    type: string
                  name:
                    description: Its name.
                    type: string
                  version:
                    description: Its version.
                    type: string
                required:
                - name
                - version
                type: object
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              decisions:
                description: The decisions on the latest plan that had any, the oldest first.
                items:
                  description: A decision that the daemon has seen.
                  properties:
                    by:
                      description: Who decided, and how, for a person.
                      type: string
                    comment:
                      description: What they had to say.
                      type: string
                    id:
                      description: Tells it from the other decisions.
                      type: string
                    notCounted:
                      description: Why it does not count, if it does not.
                      nullable: true
                      type: string
                    plan:
                      description: The plan that it is about.
                      type: string
                    time:
                      description: When it was made, if that is known.
                      nullable: true
                      type: string
                    verb:
                      description: What was decided.
                      enum:
                      - approve
                      - reject
                      - override
                      type: string
                    verified:
                      description: Whether the name was authenticated.
                      type: boolean
                    withdrawn:
                      description: Its annotation was removed.
                      type: boolean
                  required:
                  - by
                  - id
                  - plan
                  - verb
                  - verified
                  type: object
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              gate:
                description: >-
                  The gate in force, if it has an approval rule. A looser one in the spec takes
                  its place once it has passed this.
                nullable: true
                properties:
                  allowInPullRequests:
                    description: What a pull request may do before it is merged.
                    items:
                      description: >-
                        Something that a pull request may do before it is merged, with the rights of a
                        resource.
                      enum:
                      - modules
                      - lookups
                      - sops
                      - secrets
                      - remoteBases
                      - sources
                      type: string
                    type: array
                  allowWindows:
                    description: >-
                      Each as JSON. Windows are compared as they are written, so an edit to one
                      counts as loosening even if it narrows it.
                    items:
                      type: string
                    type: array
                  approval:
                    description: Who must approve.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    description: Which plans wait.
                    enum:
                    - auto
                    - safe
                    - manual
                    - disable
                    type: string
                  denyWindows:
                    description: Each as JSON.
                    items:
                      type: string
                    type: array
                  promotion:
                    description: Where a version must have been healthy first.
                    nullable: true
                    properties:
                      after:
                        description: >-
                          The resources in all of which a revision, or a chart's version, must have been
                          applied and healthy.
                        items:
                          description: A resource that gets each version before this one does.
                          properties:
                            kind:
                              description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                              enum:
                              - Kustomization
                              - HelmRelease
                              - Terraform
                              nullable: true
                              type: string
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace; by default this resource's own.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      soak:
                        default: 0s
                        description: For how long, without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - after
                    type: object
                  pruneGuard:
                    description: Not set where the kind has no guard, or the manifest leaves it to the default.
                    nullable: true
                    type: boolean
                  reviewsFrom:
                    description: "The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force."
                    items:
                      type: string
                    type: array
                  rollout:
                    description: How a change goes through a ResourceSet's inputs.
                    nullable: true
                    properties:
                      atOnce:
                        description: How many inputs may be changing at one time; by default a whole wave.
                        format: uint32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxUnreachable:
                        default: 0
                        description: >-
                          How many inputs may be unreachable or suspended without holding up the next
                          wave.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      soak:
                        default: 0s
                        description: How long a wave must have been healthy before the next begins.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      waves:
                        description: >-
                          An input is in the first wave that matches it. Those that none matches come
                          last.
                        items:
                          description: A group of inputs.
                          properties:
                            match:
                              description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - match
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  state:
                    description: "For a module with a rule: the Secret of the state that the rule guards."
                    nullable: true
                    type: string
                required:
                - approvePlan
                type: object
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastAppliedRevision:
                description: The last revision that was applied in full and, where asked, found healthy.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: The last revision that was tried.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              notCarried:
                description: Flux's resources among its manifests that are not carried, and why, up to 100.
                items:
                  type: string
                type: array
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              plan:
                description: The plan that waits, and the one applied last.
                nullable: true
                properties:
                  approvals:
                    description: "Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve."
                    nullable: true
                    type: string
                  lastApplied:
                    description: Id of the plan applied last.
                    nullable: true
                    type: string
                  pending:
                    description: Id of the plan that waits for approval or for a window, or was rejected.
                    nullable: true
                    type: string
                  pendingSince:
                    description: Since when that plan has waited.
                    nullable: true
                    type: string
                  started:
                    description: >-
                      Id of an approved plan that is not applied in full. Rejecting it ends the
                      retries.
                    nullable: true
                    type: string
                  summary:
                    description: Counts of the changes that wait or are reported, else of those applied last.
                    nullable: true
                    type: string
                type: object
              promotion:
                description: How versions come to it, and how they have fared in it.
                nullable: true
                properties:
                  current:
                    description: The version that it has applied, or has begun to apply.
                    nullable: true
                    properties:
                      fetchedAt:
                        description: When the source fetched it, which gives revisions their order. A chart has none.
                        nullable: true
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - revision
                    type: object
                  next:
                    description: A later one that is on its way.
                    nullable: true
                    properties:
                      message:
                        description: What it waits for, for a person.
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - message
                    - revision
                    type: object
                  promoted:
                    description: The last `moorline promote`.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  rolledBack:
                    description: The `moorline rollback --to` that stands.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  soaks:
                    description: "For a resource that others come after: what it has run, the latest last."
                    items:
                      description: How one render has fared.
                      properties:
                        appliedAt:
                          description: When it was applied.
                          type: string
                        content:
                          description: A digest of the render.
                          type: string
                        failed:
                          description: It has failed, and has not been healthy since.
                          type: boolean
                        healthyFor:
                          description: For how long it had been healthy when that was last confirmed.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        healthySince:
                          description: Since when it has been healthy. Each pause moves this on by its length.
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when its health has not been known.
                          nullable: true
                          type: string
                        versions:
                          description: The latest versions that gave this render, the oldest first.
                          items:
                            description: A revision of a source, or a version of a published chart.
                            properties:
                              fetchedAt:
                                description: When the source fetched it, which gives revisions their order. A chart has none.
                                nullable: true
                                type: string
                              revision:
                                description: The revision, or the chart's version.
                                type: string
                            required:
                            - revision
                            type: object
                          type: array
                      required:
                      - appliedAt
                      - content
                      - versions
                      type: object
                    type: array
                type: object
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              rollback:
                description: Where a rollback leads, if there is an earlier healthy render.
                nullable: true
                properties:
                  active:
                    description: That render is the desired state, until the inputs change.
                    type: boolean
                  revision:
                    description: >-
                      The revision at which that render was first healthy. Empty if a release is
                      being uninstalled instead.
                    type: string
                required:
                - active
                - revision
                type: object
              skipped:
                description: "The objects that differ from Git and are left so by `moorline.dev/reconcile: disabled`, up to 100."
                items:
                  type: string
                type: array
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              takeOver:
                description: "While its objects are still marked as Flux's: what taking them over changes beyond labels, up to 100."
                items:
                  type: string
                nullable: true
                type: array
              translated:
                description: >-
                  Flux's resources among its manifests, as `KIND/NAMESPACE/NAME`. Flux would
                  prune one that is no longer there.
                items:
                  type: string
                type: array
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: HelmRelease
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 4412715481849315d87b472ae091fc7926978dbccbb39f82b2f321ea7e529507
    moorline.dev/version: "0.4.1"
  name: resourcesets.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: ResourceSet
    plural: resourcesets
    shortNames:
    - rset
    singular: resourceset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      type: string
    - jsonPath: .status.plan.pending
      name: Plan
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Objects that are made once for each input. Every change is a plan that passes a
          gate.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which objects to make for which inputs, and under what gate.
            properties:
              allowInPullRequests:
                description: >-
                  What a pull request may do with this resource's rights before it is merged; by
                  default none of it.
                items:
                  description: >-
                    Something that a pull request may do before it is merged, with the rights of a
                    resource.
                  enum:
                  - modules
                  - lookups
                  - sops
                  - secrets
                  - remoteBases
                  - sources
                  type: string
                maxItems: 6
                type: array
              approval:
                description: Who must approve the plans that wait; by default, any one who may.
                nullable: true
                properties:
                  approvers:
                    description: Whose approval counts; by default, that of whoever may approve.
                    items:
                      description: A user, a group or a Receiver.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        group:
                          description: >-
                            Each member of this group, or of a team of a Git host, such as
                            `github:ORG/TEAM`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                        receiver:
                          description: >-
                            A Receiver of type `approval` in the same namespace. It is one voter, whatever
                            names it claims.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        user:
                          description: >-
                            A user, exactly as the cluster names them, or one of a Git host, such as
                            `github:NAME`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  count:
                    default: 1
                    description: How many different people must approve.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    type: integer
                  emailDomains:
                    description: The domains in which people commit under the address that they sign in with.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  excludeAuthors:
                    default: false
                    description: |-
                      Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                      or `people`, one more approval is needed.
                    type: boolean
                  people:
                    description: People who have several names.
                    items:
                      description: One person's names.
                      properties:
                        aliases:
                          description: >-
                            Their other names in the cluster, the addresses in their commits, and names
                            such as `github:NAME`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 20
                          type: array
                        user:
                          description: Their name in the cluster.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - user
                      type: object
                    maxItems: 500
                    type: array
                  pullRequests:
                    description: >-
                      The reviews of a merged pull request count as approvals, if the plan is the one
                      that they were given for.
                    type: boolean
                  repairDrift:
                    default: false
                    description: >-
                      Going back to what was last applied needs no approval, unless it deletes or
                      replaces something.
                    type: boolean
                type: object
              approvePlan:
                default: auto
                description: |-
                  The gate. `auto` applies; `safe` applies unless something is deleted or replaced; `manual` or empty waits
                  for approval; a plan id is as `manual` and approves that plan; `disable` never writes.
                pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                type: string
              commonMetadata:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              deletionPolicy:
                default: MirrorPrune
                description: What deleting this resource does to its objects.
                enum:
                - MirrorPrune
                - Delete
                - WaitForTermination
                - Orphan
                type: string
              dependsOn:
                description: Resources that must be ready before new desired state is applied.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              driftDetection:
                default:
                  mode: enabled
                description: What to do when the cluster departs from what was applied.
                properties:
                  mode:
                    default: enabled
                    description: "`enabled` plans a repair, `warn` only reports, `disabled` does not look. New commits apply in all three."
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              force:
                default: false
                description: Replace an object whose immutable field changed.
                type: boolean
              ignore:
                description: Fields that are set when an object is created and left alone afterwards.
                items:
                  description: Fields to leave alone.
                  properties:
                    paths:
                      description: JSON pointers, such as `/spec/replicas`.
                      items:
                        type: string
                      type: array
                    target:
                      description: The objects that the rule covers; by default all.
                      nullable: true
                      properties:
                        annotationSelector:
                          description: The same, over annotations.
                          nullable: true
                          type: string
                        group:
                          description: A regular expression for the whole API group.
                          nullable: true
                          type: string
                        kind:
                          description: A regular expression for the whole kind.
                          nullable: true
                          type: string
                        labelSelector:
                          description: A label selector, as kubectl's `-l` takes it.
                          nullable: true
                          type: string
                        name:
                          description: A regular expression for the whole name.
                          nullable: true
                          type: string
                        namespace:
                          description: A regular expression for the whole namespace.
                          nullable: true
                          type: string
                        version:
                          description: A regular expression for the whole API version.
                          nullable: true
                          type: string
                      type: object
                  required:
                  - paths
                  type: object
                type: array
              inputStrategy:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              inputs:
                description: Inputs, each with a `name` of its own.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 10000
                type: array
              inputsFrom:
                description: Where to find more.
                items:
                  description: A list of inputs. Exactly one field is set.
                  properties:
                    directories:
                      description: Directories of the source. Each has `name` and `path`.
                      nullable: true
                      properties:
                        exclude:
                          description: Patterns for what to leave out.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 200
                          type: array
                        path:
                          description: A pattern, such as `apps/*`.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    files:
                      description: YAML or JSON files of the source. Each has its own keys, `name` and `path`.
                      nullable: true
                      properties:
                        exclude:
                          description: Patterns for what to leave out.
                          items:
                            maxLength: 1024
                            minLength: 1
                            type: string
                          maxItems: 200
                          type: array
                        path:
                          description: A pattern, such as `apps/*`.
                          maxLength: 1024
                          minLength: 1
                          type: string
                      required:
                      - path
                      type: object
                    kubeConfigs:
                      description: >-
                        Secrets in this namespace. Each has `name` and `labels`, and nothing of its
                        data.
                      nullable: true
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: The labels that they all have.
                          type: object
                      required:
                      - matchLabels
                      type: object
                    pullRequests:
                      description: >-
                        The source's open pull requests. Each has `name`, `number`, `sha`, `title`,
                        `branch`, `author` and `labels`.
                      nullable: true
                      properties:
                        labels:
                          description: The labels that they all have.
                          items:
                            type: string
                          maxItems: 20
                          minItems: 1
                          type: array
                        url:
                          description: The preview's address, for the comment on the request. It may have `${{ … }}`.
                          maxLength: 2048
                          nullable: true
                          type: string
                      required:
                      - labels
                      type: object
                  type: object
                maxItems: 32
                type: array
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              multiplyBy:
                description: A second list. The objects are then made for each pair.
                nullable: true
                properties:
                  as:
                    description: The key under which `inputs` has each of them.
                    maxLength: 63
                    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                    type: string
                  inputs:
                    description: Inputs, each with a `name` of its own.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 10000
                    type: array
                  inputsFrom:
                    description: Where to find more.
                    items:
                      description: A list of inputs. Exactly one field is set.
                      properties:
                        directories:
                          description: Directories of the source. Each has `name` and `path`.
                          nullable: true
                          properties:
                            exclude:
                              description: Patterns for what to leave out.
                              items:
                                maxLength: 1024
                                minLength: 1
                                type: string
                              maxItems: 200
                              type: array
                            path:
                              description: A pattern, such as `apps/*`.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - path
                          type: object
                        files:
                          description: YAML or JSON files of the source. Each has its own keys, `name` and `path`.
                          nullable: true
                          properties:
                            exclude:
                              description: Patterns for what to leave out.
                              items:
                                maxLength: 1024
                                minLength: 1
                                type: string
                              maxItems: 200
                              type: array
                            path:
                              description: A pattern, such as `apps/*`.
                              maxLength: 1024
                              minLength: 1
                              type: string
                          required:
                          - path
                          type: object
                        kubeConfigs:
                          description: >-
                            Secrets in this namespace. Each has `name` and `labels`, and nothing of its
                            data.
                          nullable: true
                          properties:
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: The labels that they all have.
                              type: object
                          required:
                          - matchLabels
                          type: object
                        pullRequests:
                          description: >-
                            The source's open pull requests. Each has `name`, `number`, `sha`, `title`,
                            `branch`, `author` and `labels`.
                          nullable: true
                          properties:
                            labels:
                              description: The labels that they all have.
                              items:
                                type: string
                              maxItems: 20
                              minItems: 1
                              type: array
                            url:
                              description: The preview's address, for the comment on the request. It may have `${{ … }}`.
                              maxLength: 2048
                              nullable: true
                              type: string
                          required:
                          - labels
                          type: object
                      type: object
                    maxItems: 32
                    type: array
                required:
                - as
                type: object
              promotion:
                description: Give its resources only revisions that have been healthy in others.
                nullable: true
                properties:
                  after:
                    description: >-
                      The resources in all of which a revision, or a chart's version, must have been
                      applied and healthy.
                    items:
                      description: A resource that gets each version before this one does.
                      properties:
                        kind:
                          description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                          enum:
                          - Kustomization
                          - HelmRelease
                          - Terraform
                          nullable: true
                          type: string
                        name:
                          description: Its name.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; by default this resource's own.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  soak:
                    default: 0s
                    description: For how long, without a break.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                required:
                - after
                type: object
              prune:
                default: true
                description: Delete objects that were applied and are no longer made.
                type: boolean
              pruneGuard:
                default: true
                description: >-
                  Make even `auto` wait before it prunes all or most objects, deletes data, or
                  loosens a child's gate.
                type: boolean
              resources:
                description: >-
                  The objects to make for each input. `${{ … }}` in a value is CEL, which has the
                  input as `inputs`.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 10000
                type: array
              resourcesTemplate:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              rollout:
                description: Take each change through the inputs in waves.
                nullable: true
                properties:
                  atOnce:
                    description: How many inputs may be changing at one time; by default a whole wave.
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  maxUnreachable:
                    default: 0
                    description: >-
                      How many inputs may be unreachable or suspended without holding up the next
                      wave.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  soak:
                    default: 0s
                    description: How long a wave must have been healthy before the next begins.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  waves:
                    description: >-
                      An input is in the first wave that matches it. Those that none matches come
                      last.
                    items:
                      description: A group of inputs.
                      properties:
                        match:
                          description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                          maxLength: 4096
                          minLength: 1
                          type: string
                      required:
                      - match
                      type: object
                    maxItems: 32
                    type: array
                type: object
              serviceAccountName:
                description: >-
                  Every read and write for this resource is made as this service account of its
                  namespace.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sourceRef:
                description: >-
                  The source of directories, files and pull requests, whose revisions `rollout`
                  and `promotion` hold back.
                nullable: true
                properties:
                  kind:
                    description: Kind of the source.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name of the source.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: |-
                      Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
                      its `accessFrom`.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
              steps:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                default: false
                description: "Start nothing new: no apply, no next wave, no drift repair, no teardown."
                type: boolean
              timeout:
                default: 5m
                description: "Longest time for one step: planning, applying, or waiting for health."
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              wait:
                default: false
                description: Be ready only once every object is healthy. `rollout` implies it.
                type: boolean
              windows:
                description: >-
                  When writes may happen. Outside them a plan waits, even an approved one, and
                  applies at the next opening.
                items:
                  description: A recurring span of time in which writes are allowed, or denied.
                  properties:
                    duration:
                      description: How long it lasts, in elapsed time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kind:
                      description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
            required:
            - resources
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              decisions:
                description: The decisions on the latest plan that had any, the oldest first.
                items:
                  description: A decision that the daemon has seen.
                  properties:
                    by:
                      description: Who decided, and how, for a person.
                      type: string
                    comment:
                      description: What they had to say.
                      type: string
                    id:
                      description: Tells it from the other decisions.
                      type: string
                    notCounted:
                      description: Why it does not count, if it does not.
                      nullable: true
                      type: string
                    plan:
                      description: The plan that it is about.
                      type: string
                    time:
                      description: When it was made, if that is known.
                      nullable: true
                      type: string
                    verb:
                      description: What was decided.
                      enum:
                      - approve
                      - reject
                      - override
                      type: string
                    verified:
                      description: Whether the name was authenticated.
                      type: boolean
                    withdrawn:
                      description: Its annotation was removed.
                      type: boolean
                  required:
                  - by
                  - id
                  - plan
                  - verb
                  - verified
                  type: object
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              gate:
                description: >-
                  The gate in force, if it has an approval rule. A looser one in the spec takes
                  its place once it has passed this.
                nullable: true
                properties:
                  allowInPullRequests:
                    description: What a pull request may do before it is merged.
                    items:
                      description: >-
                        Something that a pull request may do before it is merged, with the rights of a
                        resource.
                      enum:
                      - modules
                      - lookups
                      - sops
                      - secrets
                      - remoteBases
                      - sources
                      type: string
                    type: array
                  allowWindows:
                    description: >-
                      Each as JSON. Windows are compared as they are written, so an edit to one
                      counts as loosening even if it narrows it.
                    items:
                      type: string
                    type: array
                  approval:
                    description: Who must approve.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    description: Which plans wait.
                    enum:
                    - auto
                    - safe
                    - manual
                    - disable
                    type: string
                  denyWindows:
                    description: Each as JSON.
                    items:
                      type: string
                    type: array
                  promotion:
                    description: Where a version must have been healthy first.
                    nullable: true
                    properties:
                      after:
                        description: >-
                          The resources in all of which a revision, or a chart's version, must have been
                          applied and healthy.
                        items:
                          description: A resource that gets each version before this one does.
                          properties:
                            kind:
                              description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                              enum:
                              - Kustomization
                              - HelmRelease
                              - Terraform
                              nullable: true
                              type: string
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace; by default this resource's own.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      soak:
                        default: 0s
                        description: For how long, without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - after
                    type: object
                  pruneGuard:
                    description: Not set where the kind has no guard, or the manifest leaves it to the default.
                    nullable: true
                    type: boolean
                  reviewsFrom:
                    description: "The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force."
                    items:
                      type: string
                    type: array
                  rollout:
                    description: How a change goes through a ResourceSet's inputs.
                    nullable: true
                    properties:
                      atOnce:
                        description: How many inputs may be changing at one time; by default a whole wave.
                        format: uint32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxUnreachable:
                        default: 0
                        description: >-
                          How many inputs may be unreachable or suspended without holding up the next
                          wave.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      soak:
                        default: 0s
                        description: How long a wave must have been healthy before the next begins.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      waves:
                        description: >-
                          An input is in the first wave that matches it. Those that none matches come
                          last.
                        items:
                          description: A group of inputs.
                          properties:
                            match:
                              description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - match
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  state:
                    description: "For a module with a rule: the Secret of the state that the rule guards."
                    nullable: true
                    type: string
                required:
                - approvePlan
                type: object
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastAppliedRevision:
                description: The last revision that was applied in full and, where asked, found healthy.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: The last revision that was tried.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              plan:
                description: The plan that waits, and the one applied last.
                nullable: true
                properties:
                  approvals:
                    description: "Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve."
                    nullable: true
                    type: string
                  lastApplied:
                    description: Id of the plan applied last.
                    nullable: true
                    type: string
                  pending:
                    description: Id of the plan that waits for approval or for a window, or was rejected.
                    nullable: true
                    type: string
                  pendingSince:
                    description: Since when that plan has waited.
                    nullable: true
                    type: string
                  started:
                    description: >-
                      Id of an approved plan that is not applied in full. Rejecting it ends the
                      retries.
                    nullable: true
                    type: string
                  summary:
                    description: Counts of the changes that wait or are reported, else of those applied last.
                    nullable: true
                    type: string
                type: object
              promotion:
                description: How versions come to it, and how they have fared in it.
                nullable: true
                properties:
                  current:
                    description: The version that it has applied, or has begun to apply.
                    nullable: true
                    properties:
                      fetchedAt:
                        description: When the source fetched it, which gives revisions their order. A chart has none.
                        nullable: true
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - revision
                    type: object
                  next:
                    description: A later one that is on its way.
                    nullable: true
                    properties:
                      message:
                        description: What it waits for, for a person.
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - message
                    - revision
                    type: object
                  promoted:
                    description: The last `moorline promote`.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  rolledBack:
                    description: The `moorline rollback --to` that stands.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  soaks:
                    description: "For a resource that others come after: what it has run, the latest last."
                    items:
                      description: How one render has fared.
                      properties:
                        appliedAt:
                          description: When it was applied.
                          type: string
                        content:
                          description: A digest of the render.
                          type: string
                        failed:
                          description: It has failed, and has not been healthy since.
                          type: boolean
                        healthyFor:
                          description: For how long it had been healthy when that was last confirmed.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        healthySince:
                          description: Since when it has been healthy. Each pause moves this on by its length.
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when its health has not been known.
                          nullable: true
                          type: string
                        versions:
                          description: The latest versions that gave this render, the oldest first.
                          items:
                            description: A revision of a source, or a version of a published chart.
                            properties:
                              fetchedAt:
                                description: When the source fetched it, which gives revisions their order. A chart has none.
                                nullable: true
                                type: string
                              revision:
                                description: The revision, or the chart's version.
                                type: string
                            required:
                            - revision
                            type: object
                          type: array
                      required:
                      - appliedAt
                      - content
                      - versions
                      type: object
                    type: array
                type: object
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              rollback:
                description: Where a rollback leads, if there is an earlier healthy render.
                nullable: true
                properties:
                  active:
                    description: That render is the desired state, until the inputs change.
                    type: boolean
                  revision:
                    description: >-
                      The revision at which that render was first healthy. Empty if a release is
                      being uninstalled instead.
                    type: string
                required:
                - active
                - revision
                type: object
              rollout:
                description: The revision that it takes through its resources.
                nullable: true
                properties:
                  content:
                    description: A digest of the objects that go with it.
                    type: string
                  held:
                    description: The resources whose turn has not come, as `KIND/NAMESPACE/NAME`.
                    items:
                      type: string
                    type: array
                  version:
                    description: Those of its resources that read its source apply this, and nothing later.
                    properties:
                      fetchedAt:
                        description: When the source fetched it, which gives revisions their order. A chart has none.
                        nullable: true
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - revision
                    type: object
                required:
                - content
                - version
                type: object
              skipped:
                description: "The objects that differ from Git and are left so by `moorline.dev/reconcile: disabled`, up to 100."
                items:
                  type: string
                type: array
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              takeOver:
                description: "While its objects are still marked as Flux's: what taking them over changes beyond labels, up to 100."
                items:
                  type: string
                nullable: true
                type: array
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: ResourceSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: b825f6b975db6ce631e890b6e08d9586fb6797033680ad1b351177defe53b990
    moorline.dev/version: "0.4.1"
  name: terraforms.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: Terraform
    plural: terraforms
    shortNames:
    - tf
    singular: terraform
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastAppliedRevision
      name: Revision
      type: string
    - jsonPath: .status.plan.pending
      name: Plan
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          An OpenTofu or Terraform module that moorline keeps applied. Every change is a
          plan that passes a gate.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which module to run, with what inputs, and under what gate.
            properties:
              allowInPullRequests:
                description: >-
                  What a pull request may do with this resource's rights before it is merged; by
                  default none of it.
                items:
                  description: >-
                    Something that a pull request may do before it is merged, with the rights of a
                    resource.
                  enum:
                  - modules
                  - lookups
                  - sops
                  - secrets
                  - remoteBases
                  - sources
                  type: string
                maxItems: 6
                type: array
              alwaysCleanupRunnerPod:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              approval:
                description: Who must approve the plans that wait; by default, any one who may.
                nullable: true
                properties:
                  approvers:
                    description: Whose approval counts; by default, that of whoever may approve.
                    items:
                      description: A user, a group or a Receiver.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        group:
                          description: >-
                            Each member of this group, or of a team of a Git host, such as
                            `github:ORG/TEAM`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                        receiver:
                          description: >-
                            A Receiver of type `approval` in the same namespace. It is one voter, whatever
                            names it claims.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        user:
                          description: >-
                            A user, exactly as the cluster names them, or one of a Git host, such as
                            `github:NAME`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  count:
                    default: 1
                    description: How many different people must approve.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    type: integer
                  emailDomains:
                    description: The domains in which people commit under the address that they sign in with.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  excludeAuthors:
                    default: false
                    description: |-
                      Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                      or `people`, one more approval is needed.
                    type: boolean
                  people:
                    description: People who have several names.
                    items:
                      description: One person's names.
                      properties:
                        aliases:
                          description: >-
                            Their other names in the cluster, the addresses in their commits, and names
                            such as `github:NAME`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 20
                          type: array
                        user:
                          description: Their name in the cluster.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - user
                      type: object
                    maxItems: 500
                    type: array
                  pullRequests:
                    description: >-
                      The reviews of a merged pull request count as approvals, if the plan is the one
                      that they were given for.
                    type: boolean
                  repairDrift:
                    default: false
                    description: >-
                      Going back to what was last applied needs no approval, unless it deletes or
                      replaces something.
                    type: boolean
                type: object
              approvePlan:
                default: manual
                description: |-
                  The gate. `manual` or empty waits for approval; a plan id is as `manual` and approves that plan; `safe` applies
                  unless something is destroyed or replaced; `auto` applies; `disable` never writes.
                pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                type: string
              backendConfig:
                description: >-
                  Where the state is. By default in the module's own backend or, if it has none,
                  in the cluster.
                nullable: true
                properties:
                  configPath:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  customConfiguration:
                    description: A `backend` block to use in place of the module's.
                    type: string
                  disable:
                    default: false
                    description: >-
                      Use the module's own backend, even if the cluster has a state under this
                      resource's name.
                    type: boolean
                  inClusterConfig:
                    default: false
                    description: Keep the state in the cluster, even if the module has a backend.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: More labels for the state's Secret and Lease.
                    type: object
                  secretSuffix:
                    description: >-
                      Keep the state in Secret `tfstate-<workspace>-<secretSuffix>`, even if the
                      module has a backend.
                    maxLength: 63
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                type: object
              backendConfigsFrom:
                description: >-
                  Secrets and ConfigMaps whose keys are settings of the backend, as with
                  `-backend-config`.
                items:
                  description: An object whose keys are settings.
                  properties:
                    keys:
                      description: The keys to use; by default all.
                      items:
                        type: string
                      type: array
                    kind:
                      description: Kind of the object.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      default: false
                      description: The object or its keys may be missing.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                type: array
              branchPlanner:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              breakTheGlass:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              cliConfigSecretRef:
                description: A Secret with tofu's CLI configuration, in its one key that ends with `.tfrc`.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: If given, it must be this resource's own.
                    nullable: true
                    type: string
                required:
                - name
                type: object
              cloud:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              dependsOn:
                description: Resources that must be ready before new desired state is applied.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              destroy:
                default: false
                description: Plan to destroy everything. That plan passes the gate like any other.
                type: boolean
              destroyResourcesOnDeletion:
                default: false
                description: >-
                  Deleting this resource destroys what the module made. That plan passes the gate
                  like any other.
                type: boolean
              disableDriftDetection:
                default: false
                description: "The same as `driftDetection.mode: disabled`."
                type: boolean
              driftDetection:
                default:
                  mode: enabled
                description: What to do when the infrastructure departs from what was applied.
                properties:
                  mode:
                    default: enabled
                    description: "`enabled` plans a repair, `warn` only reports, `disabled` does not look. New commits apply in all three."
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              enableInventory:
                default: false
                description: List the module's resources in `status.inventory`.
                type: boolean
              enterprise:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              env:
                description: Environment variables for tofu and its providers. They beat `envFrom`.
                items:
                  description: An environment variable.
                  properties:
                    name:
                      description: Its name.
                      minLength: 1
                      type: string
                    value:
                      description: Its value.
                      nullable: true
                      type: string
                    valueFrom:
                      description: Where to read the value, in place of `value`.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              default: false
                              description: The object or the key may be missing.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: A key of a Secret.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              default: false
                              description: The object or the key may be missing.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: Secrets and ConfigMaps whose keys are environment variables.
                items:
                  description: A Secret or ConfigMap whose keys are environment variables.
                  properties:
                    configMapRef:
                      description: A ConfigMap.
                      nullable: true
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          default: false
                          description: It may be missing.
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Put before each key.
                      type: string
                    secretRef:
                      description: A Secret.
                      nullable: true
                      properties:
                        name:
                          description: Its name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          default: false
                          description: It may be missing.
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                type: array
              fileMappings:
                description: Keys of Secrets that are files while tofu runs.
                items:
                  description: A key of a Secret that is a file while tofu runs.
                  properties:
                    location:
                      description: "`workspace` is the module's directory, and `home` is `$HOME`."
                      enum:
                      - workspace
                      - home
                      type: string
                    path:
                      description: The path below that.
                      maxLength: 1024
                      minLength: 1
                      type: string
                    secretRef:
                      description: The content.
                      properties:
                        key:
                          description: The key.
                          type: string
                        name:
                          description: Name of the Secret.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  required:
                  - location
                  - path
                  - secretRef
                  type: object
                type: array
              force:
                default: false
                description: "The same as `approvePlan: auto`, unless that is `disable` or `planOnly` is set."
                type: boolean
              healthChecks:
                description: Addresses that must answer for this resource to be ready.
                items:
                  description: An address that must answer. `${{ .NAME }}` in it is an output.
                  properties:
                    address:
                      description: "For `tcp`: `host:port`."
                      type: string
                    name:
                      description: What to call it in messages.
                      maxLength: 253
                      minLength: 1
                      type: string
                    timeout:
                      default: 20s
                      description: Longest time for one try.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    type:
                      description: "`tcp` connects to `address`; `http` gets `url` and wants a status from 200 to 399."
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      description: For `http`.
                      type: string
                  required:
                  - name
                  - type
                  type: object
                maxItems: 64
                type: array
              interval:
                default: 10m
                description: How often to plan in order to find drift.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              maxRetryInterval:
                default: 24h
                description: The longest wait under `ExponentialBackoff`.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              parallelism:
                default: 0
                description: How many operations tofu runs at once; 0 leaves that to tofu.
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                type: integer
              path:
                description: The module's directory; by default the source's root.
                type: string
              plan:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              planOnly:
                default: false
                description: "The same as `approvePlan: disable`, whatever that and `force` say."
                type: boolean
              promotion:
                description: >-
                  Apply only what has been healthy in other resources. The gate then decides as
                  usual.
                nullable: true
                properties:
                  after:
                    description: >-
                      The resources in all of which a revision, or a chart's version, must have been
                      applied and healthy.
                    items:
                      description: A resource that gets each version before this one does.
                      properties:
                        kind:
                          description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                          enum:
                          - Kustomization
                          - HelmRelease
                          - Terraform
                          nullable: true
                          type: string
                        name:
                          description: Its name.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: Its namespace; by default this resource's own.
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  soak:
                    default: 0s
                    description: For how long, without a break.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                required:
                - after
                type: object
              readInputsFromSecrets:
                description: Secrets that `values` may refer to.
                items:
                  description: A Secret that `values` may refer to.
                  properties:
                    as:
                      description: What `values` calls it.
                      type: string
                    name:
                      description: Name of the Secret.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - as
                  - name
                  type: object
                type: array
              refreshBeforeApply:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              remediation:
                description: When to stop retrying.
                nullable: true
                properties:
                  retries:
                    description: |-
                      How often to try again after a failure; without limit if absent or negative. After that the resource is stalled
                      until its spec, module or inputs change, or a reconcile is asked for.
                    format: int64
                    nullable: true
                    type: integer
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              retryStrategy:
                default: StaticInterval
                description: "`ExponentialBackoff` doubles that wait with each failure in a row."
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                description: Another place for `env` and `envFrom`. There is no runner Pod.
                nullable: true
                properties:
                  metadata:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    default: {}
                    description: Only `env` and `envFrom` mean anything here.
                    properties:
                      affinity:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        description: As `spec.env`, which beats it.
                        items:
                          description: An environment variable.
                          properties:
                            name:
                              description: Its name.
                              minLength: 1
                              type: string
                            value:
                              description: Its value.
                              nullable: true
                              type: string
                            valueFrom:
                              description: Where to read the value, in place of `value`.
                              nullable: true
                              properties:
                                configMapKeyRef:
                                  description: A key of a ConfigMap.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key.
                                      type: string
                                    name:
                                      description: Name of the object.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    optional:
                                      default: false
                                      description: The object or the key may be missing.
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                                secretKeyRef:
                                  description: A key of a Secret.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key.
                                      type: string
                                    name:
                                      description: Name of the object.
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    optional:
                                      default: false
                                      description: The object or the key may be missing.
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        description: As `spec.envFrom`, which beats it.
                        items:
                          description: A Secret or ConfigMap whose keys are environment variables.
                          properties:
                            configMapRef:
                              description: A ConfigMap.
                              nullable: true
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                optional:
                                  default: false
                                  description: It may be missing.
                                  type: boolean
                              required:
                              - name
                              type: object
                            prefix:
                              description: Put before each key.
                              type: string
                            secretRef:
                              description: A Secret.
                              nullable: true
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                optional:
                                  default: false
                                  description: It may be missing.
                                  type: boolean
                              required:
                              - name
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      image:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      initContainers:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      nodeSelector:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      resources:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      securityContext:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      tolerations:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      volumeMounts:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                      volumes:
                        description: Not supported. Setting it is refused.
                        enum:
                        - (not supported by this version of moorline)
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sourceRef:
                description: The source that holds the module.
                properties:
                  kind:
                    description: Kind of the source.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - ExternalArtifact
                    type: string
                  name:
                    description: Name of the source.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: |-
                      Namespace of the source; by default this resource's own. A source elsewhere must admit this namespace in
                      its `accessFrom`.
                    nullable: true
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                default: false
                description: "Start nothing new: no plan, no apply, no teardown."
                type: boolean
              targets:
                description: Addresses to restrict plans to, as with `-target`.
                items:
                  type: string
                type: array
              tfVarsFiles:
                description: >-
                  Variable files, from the source's root. They beat all other values, and later
                  ones beat earlier ones.
                items:
                  type: string
                maxItems: 99
                type: array
              tfstate:
                description: What to do when the state is locked.
                nullable: true
                properties:
                  forceUnlock:
                    default: "no"
                    description: |-
                      `yes` releases the lock that `lockIdentifier` names. Under all three values a lock that one of this resource's
                      own runs left behind is released, and anyone else's is not.
                    enum:
                    - "no"
                    - "yes"
                    - auto
                    type: string
                  lockIdentifier:
                    description: The id of the lock to release.
                    type: string
                  lockTimeout:
                    default: 0s
                    description: How long a run waits for the lock before it fails; by default not at all.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              timeout:
                default: 1h
                description: Longest time for one run of tofu, or for the wait for health.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              upgradeOnInit:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              values:
                description: >-
                  The value of the variable `values`. `${{ .NAME.KEY }}` in a string is a key of
                  `readInputsFromSecrets`.
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: Values for the module's variables.
                items:
                  description: A value for one of the module's variables.
                  properties:
                    name:
                      description: Name of the variable.
                      minLength: 1
                      type: string
                    value:
                      description: A value of any type.
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Where to read the value, in place of `value`.
                      nullable: true
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              default: false
                              description: The object or the key may be missing.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: A key of a Secret.
                          nullable: true
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: Name of the object.
                              maxLength: 253
                              minLength: 1
                              type: string
                            optional:
                              default: false
                              description: The object or the key may be missing.
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              varsFrom:
                description: >-
                  Secrets and ConfigMaps whose keys are variables. They beat `vars`, and later
                  ones beat earlier ones.
                items:
                  description: An object whose keys are variables.
                  properties:
                    kind:
                      description: Kind of the object.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Name of the object.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      default: false
                      description: The object or its keys may be missing.
                      type: boolean
                    varsKeys:
                      description: The keys to use, each as `key` or `key:variable`; by default all.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                type: array
              version:
                description: |-
                  Which of the daemon's programs to run: a range such as `1.9.x`, perhaps after `tofu` or `terraform`. By default
                  the daemon's `--terraform-program`.
                maxLength: 100
                minLength: 1
                nullable: true
                type: string
              webhooks:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              windows:
                description: >-
                  When applies may start. Outside them a plan waits, even an approved one, and
                  applies at the next opening.
                items:
                  description: A recurring span of time in which writes are allowed, or denied.
                  properties:
                    duration:
                      description: How long it lasts, in elapsed time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kind:
                      description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
              workspace:
                default: default
                description: The workspace. Each has a state of its own.
                maxLength: 63
                minLength: 1
                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                type: string
              writeOutputsToSecret:
                description: A Secret to keep the module's outputs in.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Secret.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the Secret.
                    type: object
                  name:
                    description: Name of the Secret, in this resource's namespace.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  outputs:
                    description: The outputs to write, each as `name` or `name:key`; by default all.
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - sourceRef
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              availableOutputs:
                description: The names of the module's outputs.
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              decisions:
                description: The decisions on the latest plan that had any, the oldest first.
                items:
                  description: A decision that the daemon has seen.
                  properties:
                    by:
                      description: Who decided, and how, for a person.
                      type: string
                    comment:
                      description: What they had to say.
                      type: string
                    id:
                      description: Tells it from the other decisions.
                      type: string
                    notCounted:
                      description: Why it does not count, if it does not.
                      nullable: true
                      type: string
                    plan:
                      description: The plan that it is about.
                      type: string
                    time:
                      description: When it was made, if that is known.
                      nullable: true
                      type: string
                    verb:
                      description: What was decided.
                      enum:
                      - approve
                      - reject
                      - override
                      type: string
                    verified:
                      description: Whether the name was authenticated.
                      type: boolean
                    withdrawn:
                      description: Its annotation was removed.
                      type: boolean
                  required:
                  - by
                  - id
                  - plan
                  - verb
                  - verified
                  type: object
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              gate:
                description: >-
                  The gate in force, if it has an approval rule. A looser one in the spec takes
                  its place once it has passed this.
                nullable: true
                properties:
                  allowInPullRequests:
                    description: What a pull request may do before it is merged.
                    items:
                      description: >-
                        Something that a pull request may do before it is merged, with the rights of a
                        resource.
                      enum:
                      - modules
                      - lookups
                      - sops
                      - secrets
                      - remoteBases
                      - sources
                      type: string
                    type: array
                  allowWindows:
                    description: >-
                      Each as JSON. Windows are compared as they are written, so an edit to one
                      counts as loosening even if it narrows it.
                    items:
                      type: string
                    type: array
                  approval:
                    description: Who must approve.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    description: Which plans wait.
                    enum:
                    - auto
                    - safe
                    - manual
                    - disable
                    type: string
                  denyWindows:
                    description: Each as JSON.
                    items:
                      type: string
                    type: array
                  promotion:
                    description: Where a version must have been healthy first.
                    nullable: true
                    properties:
                      after:
                        description: >-
                          The resources in all of which a revision, or a chart's version, must have been
                          applied and healthy.
                        items:
                          description: A resource that gets each version before this one does.
                          properties:
                            kind:
                              description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                              enum:
                              - Kustomization
                              - HelmRelease
                              - Terraform
                              nullable: true
                              type: string
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace; by default this resource's own.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      soak:
                        default: 0s
                        description: For how long, without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - after
                    type: object
                  pruneGuard:
                    description: Not set where the kind has no guard, or the manifest leaves it to the default.
                    nullable: true
                    type: boolean
                  reviewsFrom:
                    description: "The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force."
                    items:
                      type: string
                    type: array
                  rollout:
                    description: How a change goes through a ResourceSet's inputs.
                    nullable: true
                    properties:
                      atOnce:
                        description: How many inputs may be changing at one time; by default a whole wave.
                        format: uint32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxUnreachable:
                        default: 0
                        description: >-
                          How many inputs may be unreachable or suspended without holding up the next
                          wave.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      soak:
                        default: 0s
                        description: How long a wave must have been healthy before the next begins.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      waves:
                        description: >-
                          An input is in the first wave that matches it. Those that none matches come
                          last.
                        items:
                          description: A group of inputs.
                          properties:
                            match:
                              description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - match
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  state:
                    description: "For a module with a rule: the Secret of the state that the rule guards."
                    nullable: true
                    type: string
                required:
                - approvePlan
                type: object
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              inventory:
                description: The resources in the state, if `spec.enableInventory` is set.
                nullable: true
                properties:
                  entries:
                    default: []
                    description: The first 1,000.
                    items:
                      description: One resource in the state.
                      properties:
                        id:
                          description: Its ARN if it has one, else its id.
                          type: string
                        "n":
                          description: Its name, with its module and its index if it has them.
                          type: string
                        t:
                          description: Its type.
                          type: string
                      required:
                      - id
                      - "n"
                      - t
                      type: object
                    type: array
                  total:
                    description: How many there are.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - total
                type: object
              lastAppliedRevision:
                description: The last revision that was applied in full and, where asked, found healthy.
                nullable: true
                type: string
              lastAttemptedRevision:
                description: The last revision that was tried.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              lock:
                description: The lock on the state that is in the way.
                nullable: true
                properties:
                  pending:
                    description: Its id, for `moorline unlock`.
                    type: string
                required:
                - pending
                type: object
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              plan:
                description: The plan that waits, and the one applied last.
                nullable: true
                properties:
                  approvals:
                    description: "Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve."
                    nullable: true
                    type: string
                  lastApplied:
                    description: Id of the plan applied last.
                    nullable: true
                    type: string
                  pending:
                    description: Id of the plan that waits for approval or for a window, or was rejected.
                    nullable: true
                    type: string
                  pendingSince:
                    description: Since when that plan has waited.
                    nullable: true
                    type: string
                  started:
                    description: >-
                      Id of an approved plan that is not applied in full. Rejecting it ends the
                      retries.
                    nullable: true
                    type: string
                  summary:
                    description: Counts of the changes that wait or are reported, else of those applied last.
                    nullable: true
                    type: string
                type: object
              promotion:
                description: How versions come to it, and how they have fared in it.
                nullable: true
                properties:
                  current:
                    description: The version that it has applied, or has begun to apply.
                    nullable: true
                    properties:
                      fetchedAt:
                        description: When the source fetched it, which gives revisions their order. A chart has none.
                        nullable: true
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - revision
                    type: object
                  next:
                    description: A later one that is on its way.
                    nullable: true
                    properties:
                      message:
                        description: What it waits for, for a person.
                        type: string
                      revision:
                        description: The revision, or the chart's version.
                        type: string
                    required:
                    - message
                    - revision
                    type: object
                  promoted:
                    description: The last `moorline promote`.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  rolledBack:
                    description: The `moorline rollback --to` that stands.
                    nullable: true
                    properties:
                      request:
                        description: The value of the annotation.
                        type: string
                      version:
                        description: What it was found to name, if anything.
                        nullable: true
                        properties:
                          fetchedAt:
                            description: When the source fetched it, which gives revisions their order. A chart has none.
                            nullable: true
                            type: string
                          revision:
                            description: The revision, or the chart's version.
                            type: string
                        required:
                        - revision
                        type: object
                    required:
                    - request
                    type: object
                  soaks:
                    description: "For a resource that others come after: what it has run, the latest last."
                    items:
                      description: How one render has fared.
                      properties:
                        appliedAt:
                          description: When it was applied.
                          type: string
                        content:
                          description: A digest of the render.
                          type: string
                        failed:
                          description: It has failed, and has not been healthy since.
                          type: boolean
                        healthyFor:
                          description: For how long it had been healthy when that was last confirmed.
                          nullable: true
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        healthySince:
                          description: Since when it has been healthy. Each pause moves this on by its length.
                          nullable: true
                          type: string
                        pausedAt:
                          description: Since when its health has not been known.
                          nullable: true
                          type: string
                        versions:
                          description: The latest versions that gave this render, the oldest first.
                          items:
                            description: A revision of a source, or a version of a published chart.
                            properties:
                              fetchedAt:
                                description: When the source fetched it, which gives revisions their order. A chart has none.
                                nullable: true
                                type: string
                              revision:
                                description: The revision, or the chart's version.
                                type: string
                            required:
                            - revision
                            type: object
                          type: array
                      required:
                      - appliedAt
                      - content
                      - versions
                      type: object
                    type: array
                type: object
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              rollback:
                description: Where a rollback leads, if there is an earlier healthy render.
                nullable: true
                properties:
                  active:
                    description: That render is the desired state, until the inputs change.
                    type: boolean
                  revision:
                    description: >-
                      The revision at which that render was first healthy. Empty if a release is
                      being uninstalled instead.
                    type: string
                required:
                - active
                - revision
                type: object
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Terraform
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 593bd1bd77cfdd43317f168287cb8cc33047b776623a7214a08b371d82da6198
    moorline.dev/version: "0.4.1"
  name: managedworkloads.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: ManagedWorkload
    plural: managedworkloads
    shortNames:
    - mw
    singular: managedworkload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.plan.pending
      name: Plan
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Pauses, scales or destroys a Deployment, StatefulSet or CronJob, and keeps Git
          from undoing that.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which workload to pause, scale or destroy, and when.
            properties:
              approval:
                description: Who must approve the plans that wait; by default, any one who may.
                nullable: true
                properties:
                  approvers:
                    description: Whose approval counts; by default, that of whoever may approve.
                    items:
                      description: A user, a group or a Receiver.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        group:
                          description: >-
                            Each member of this group, or of a team of a Git host, such as
                            `github:ORG/TEAM`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                        receiver:
                          description: >-
                            A Receiver of type `approval` in the same namespace. It is one voter, whatever
                            names it claims.
                          maxLength: 63
                          minLength: 1
                          nullable: true
                          type: string
                        user:
                          description: >-
                            A user, exactly as the cluster names them, or one of a Git host, such as
                            `github:NAME`.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                      type: object
                    maxItems: 200
                    type: array
                  count:
                    default: 1
                    description: How many different people must approve.
                    format: int32
                    maximum: 20.0
                    minimum: 1.0
                    type: integer
                  emailDomains:
                    description: The domains in which people commit under the address that they sign in with.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 50
                    type: array
                  excludeAuthors:
                    default: false
                    description: |-
                      Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                      or `people`, one more approval is needed.
                    type: boolean
                  people:
                    description: People who have several names.
                    items:
                      description: One person's names.
                      properties:
                        aliases:
                          description: >-
                            Their other names in the cluster, the addresses in their commits, and names
                            such as `github:NAME`.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 20
                          type: array
                        user:
                          description: Their name in the cluster.
                          maxLength: 256
                          minLength: 1
                          type: string
                      required:
                      - user
                      type: object
                    maxItems: 500
                    type: array
                  pullRequests:
                    description: >-
                      The reviews of a merged pull request count as approvals, if the plan is the one
                      that they were given for.
                    type: boolean
                  repairDrift:
                    default: false
                    description: >-
                      Going back to what was last applied needs no approval, unless it deletes or
                      replaces something.
                    type: boolean
                type: object
              approvePlan:
                default: auto
                description: |-
                  The gate for destroying the workload and deleting its claims; pausing, resuming and scaling pass none. `auto`
                  applies; `safe`, `manual` or empty waits for approval; a plan id approves that plan; `disable` is `dryRun`.
                pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                type: string
              conflictAction:
                default: warn
                description: |-
                  When someone else changes the replicas that this resource has set: `warn` reports it, `enforce` undoes it, and
                  `defer` accepts it.
                enum:
                - warn
                - enforce
                - defer
                type: string
              costTracking:
                description: Prices for the estimate of savings.
                nullable: true
                properties:
                  rates:
                    default: {}
                    description: Each is a number, or one in a string.
                    properties:
                      cpuPerHour:
                        description: For one core; by default 0.031.
                        x-kubernetes-preserve-unknown-fields: true
                      memoryPerHour:
                        description: For one GiB; by default 0.004.
                        x-kubernetes-preserve-unknown-fields: true
                      storagePerMonth:
                        description: For one GiB; by default 0.08.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              dependsOn:
                description: |-
                  Resources that must be ready before it starts to manage the workload. A ManagedWorkload among them also wakes
                  before it and sleeps after it.
                items:
                  description: A moorline resource that must be ready before new desired state is applied.
                  properties:
                    kind:
                      description: Kind of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    name:
                      description: Name of the dependency.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace of the dependency; by default this resource's own.
                      nullable: true
                      type: string
                    readyExpr:
                      description: |-
                        CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                        annotations, the `spec` and the `status` of the two resources.
                      maxLength: 4096
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              desiredState:
                description: A state that a person has chosen.
                enum:
                - Running
                - Paused
                - Destroyed
                nullable: true
                type: string
              destroy:
                description: What happens to its volume claims once it is destroyed.
                nullable: true
                properties:
                  pvcRetention:
                    description: How long they are kept; by default for ever. Removing it cancels their deletion.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  pvcRetentionWarning:
                    description: How long before their deletion to warn; by default as soon as it is scheduled.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              dryRun:
                default: false
                description: Say what would be done, and write nothing to the workload or its claims.
                type: boolean
              idlePolicy:
                description: When the workload counts as idle, and what happens then.
                nullable: true
                properties:
                  action:
                    default: auto
                    description: What happens to an idle workload. `auto` is `pause`.
                    enum:
                    - auto
                    - pause
                    - destroy
                    type: string
                  autoResume:
                    default: false
                    description: Resume it when a query in `signals` no longer holds, or when demand is forecast.
                    type: boolean
                  cpuIdleThreshold:
                    default: 10
                    description: The most CPU that counts as idle, in percent of the requests.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  gracePeriod:
                    default: 30m
                    description: How long it must be idle without a break.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  memoryIdleThreshold:
                    description: >-
                      The same for memory. Unless it is set memory is no signal, since an idle
                      program keeps its heap.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    nullable: true
                    type: integer
                  signals:
                    description: Queries that hold while it is idle.
                    items:
                      description: A condition, asked of the daemon's Prometheus.
                      properties:
                        promQL:
                          description: |-
                            A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                            samples and none is zero.
                          maxLength: 4096
                          minLength: 1
                          type: string
                        source:
                          default: prometheus
                          description: Who is asked.
                          enum:
                          - prometheus
                          type: string
                      required:
                      - promQL
                      type: object
                    maxItems: 16
                    type: array
                type: object
              interval:
                default: 1m
                description: How often to read the signals.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              pause:
                description: What happens after a long pause.
                nullable: true
                properties:
                  expireAction:
                    default: Resume
                    description: "`Resume` or `Destroy`."
                    enum:
                    - Resume
                    - resume
                    - Destroy
                    - destroy
                    type: string
                  expireAfter:
                    description: How long a pause lasts; by default for ever.
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              prediction:
                default:
                  confidence: 85
                  lead: 10m
                description: The forecast of its CPU use.
                properties:
                  confidence:
                    default: 85
                    description: The confidence, in percent, below which the forecast abstains.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  history:
                    description: Start from what Prometheus has recorded, in place of learning for a week.
                    nullable: true
                    properties:
                      lookback:
                        default: 672h
                        description: How far back, up to a year.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      promQL:
                        description: |-
                          One series: the cores in use, averaged over the hour before. By default from cAdvisor's
                          `container_cpu_usage_seconds_total`, for the Pods that are named after the target.
                        maxLength: 4096
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                  lead:
                    default: 10m
                    description: How long before forecast demand `autoResume` resumes the workload.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  timeZone:
                    description: >-
                      The IANA time zone of the workload's days and weeks; by default the schedule's,
                      or UTC.
                    nullable: true
                    type: string
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              scalePolicy:
                description: Sizes it to demand, unless an autoscaler does.
                nullable: true
                properties:
                  down:
                    default:
                      stabilization: 0s
                    description: Limits on scaling down.
                    properties:
                      guard:
                        description: Queries that must all hold.
                        items:
                          description: A condition, asked of the daemon's Prometheus.
                          properties:
                            promQL:
                              description: |-
                                A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                                samples and none is zero.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            source:
                              default: prometheus
                              description: Who is asked.
                              enum:
                              - prometheus
                              type: string
                          required:
                          - promQL
                          type: object
                        maxItems: 16
                        type: array
                      maxStep:
                        description: The most replicas in one step.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      stabilization:
                        default: 0s
                        description: The least time between two steps in this direction.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                  maxReplicas:
                    description: The most replicas.
                    format: int32
                    minimum: 1.0
                    type: integer
                  minReplicas:
                    default: 1
                    description: The fewest replicas.
                    format: int32
                    minimum: 1.0
                    type: integer
                  overrideReplicas:
                    description: >-
                      This many, whatever the demand and the guards say. Bounds, steps and
                      stabilization still hold.
                    format: int32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  targetUtilization:
                    default: 80
                    description: The share of their CPU requests that the replicas are to use, in percent.
                    format: int32
                    maximum: 100.0
                    minimum: 1.0
                    type: integer
                  up:
                    default:
                      stabilization: 0s
                    description: Limits on scaling up.
                    properties:
                      guard:
                        description: Queries that must all hold.
                        items:
                          description: A condition, asked of the daemon's Prometheus.
                          properties:
                            promQL:
                              description: |-
                                A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                                samples and none is zero.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            source:
                              default: prometheus
                              description: Who is asked.
                              enum:
                              - prometheus
                              type: string
                          required:
                          - promQL
                          type: object
                        maxItems: 16
                        type: array
                      maxStep:
                        description: The most replicas in one step.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      stabilization:
                        default: 0s
                        description: The least time between two steps in this direction.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                required:
                - maxReplicas
                type: object
                x-kubernetes-validations:
                - message: minReplicas is above maxReplicas
                  rule: self.minReplicas <= self.maxReplicas
              schedule:
                description: Times at which it sleeps and wakes.
                nullable: true
                properties:
                  holidays:
                    description: Days on which it sleeps from midnight to midnight, such as `2027-01-01`.
                    items:
                      maxLength: 32
                      type: string
                    maxItems: 1000
                    type: array
                  sleep:
                    description: When it is paused, as the five fields of Unix cron.
                    maxLength: 256
                    minLength: 1
                    type: string
                  timeZone:
                    default: UTC
                    description: The IANA time zone of both.
                    maxLength: 64
                    minLength: 1
                    type: string
                  wake:
                    description: When it is resumed, likewise.
                    maxLength: 256
                    minLength: 1
                    type: string
                required:
                - sleep
                - wake
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: Start nothing new. A paused workload stays paused.
                type: boolean
              target:
                description: The workload, in this resource's namespace. It cannot be changed.
                properties:
                  kind:
                    default: Deployment
                    description: Its kind.
                    enum:
                    - Deployment
                    - StatefulSet
                    - CronJob
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: the target cannot be changed; make another ManagedWorkload
                  rule: self == oldSelf
              timeout:
                default: 5m
                description: >-
                  How long a transition may take before it is reported as failed. It is still
                  awaited.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              windows:
                description: When those plans may be applied.
                items:
                  description: A recurring span of time in which writes are allowed, or denied.
                  properties:
                    duration:
                      description: How long it lasts, in elapsed time.
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      type: string
                    kind:
                      description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                      maxLength: 256
                      minLength: 1
                      type: string
                    timeZone:
                      default: UTC
                      description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                      maxLength: 64
                      minLength: 1
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 32
                type: array
            required:
            - target
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              cost:
                description: What is freed, and what that saves.
                nullable: true
                properties:
                  currentMonthCPUHours:
                    description: Core-hours requested in this calendar month, in UTC.
                    format: double
                    type: number
                  currentMonthHours:
                    description: The hours that those cover.
                    format: double
                    type: number
                  currentMonthMemoryHours:
                    description: GiB-hours of memory, likewise.
                    format: double
                    type: number
                  currentMonthSavings:
                    description: What was saved in them.
                    format: double
                    type: number
                  currentMonthStorageHours:
                    description: GiB-hours of storage, likewise.
                    format: double
                    type: number
                  earlierSavings:
                    additionalProperties:
                      format: double
                      type: number
                    description: What was saved in each of up to 36 earlier months, by names such as `2027-01`.
                    type: object
                  estimatedCostWithoutManagement:
                    description: The sum of those two.
                    format: double
                    type: number
                  estimatedMonthlyCost:
                    description: The cost of a month like the next four weeks.
                    format: double
                    type: number
                  estimatedMonthlySavings:
                    description: >-
                      The savings in such a month, by its schedule and its forecast. A dry run has
                      them too.
                    format: double
                    type: number
                  idleShare:
                    default: 0.0
                    description: >-
                      The share of the time outside its schedule's sleep in which it is expected to
                      be paused for being idle.
                    format: double
                    type: number
                  lastAccumulatedAt:
                    description: When these were last brought up to date. What is freed has not changed since.
                    type: string
                  resourceReduction:
                    description: What is freed now.
                    properties:
                      cpuMillis:
                        description: CPU, in thousandths of a core.
                        format: int64
                        type: integer
                      memoryBytes:
                        description: Memory.
                        format: int64
                        type: integer
                      replicas:
                        description: Its replicas.
                        format: int32
                        type: integer
                      storageBytes:
                        description: The size of its claims.
                        format: int64
                        type: integer
                    required:
                    - cpuMillis
                    - memoryBytes
                    - replicas
                    - storageBytes
                    type: object
                  resources:
                    description: What is requested now.
                    properties:
                      cpuMillis:
                        description: CPU, in thousandths of a core.
                        format: int64
                        type: integer
                      memoryBytes:
                        description: Memory.
                        format: int64
                        type: integer
                      replicas:
                        description: Its replicas.
                        format: int32
                        type: integer
                      storageBytes:
                        description: The size of its claims.
                        format: int64
                        type: integer
                    required:
                    - cpuMillis
                    - memoryBytes
                    - replicas
                    - storageBytes
                    type: object
                required:
                - currentMonthCPUHours
                - currentMonthHours
                - currentMonthMemoryHours
                - currentMonthSavings
                - currentMonthStorageHours
                - estimatedCostWithoutManagement
                - estimatedMonthlyCost
                - estimatedMonthlySavings
                - lastAccumulatedAt
                - resourceReduction
                - resources
                type: object
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              decisions:
                description: The decisions on the latest plan that had any, the oldest first.
                items:
                  description: A decision that the daemon has seen.
                  properties:
                    by:
                      description: Who decided, and how, for a person.
                      type: string
                    comment:
                      description: What they had to say.
                      type: string
                    id:
                      description: Tells it from the other decisions.
                      type: string
                    notCounted:
                      description: Why it does not count, if it does not.
                      nullable: true
                      type: string
                    plan:
                      description: The plan that it is about.
                      type: string
                    time:
                      description: When it was made, if that is known.
                      nullable: true
                      type: string
                    verb:
                      description: What was decided.
                      enum:
                      - approve
                      - reject
                      - override
                      type: string
                    verified:
                      description: Whether the name was authenticated.
                      type: boolean
                    withdrawn:
                      description: Its annotation was removed.
                      type: boolean
                  required:
                  - by
                  - id
                  - plan
                  - verb
                  - verified
                  type: object
                type: array
              deferredUntil:
                description: Until when automation leaves alone what someone else has set.
                nullable: true
                type: string
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              destroy:
                description: What was destroyed.
                nullable: true
                properties:
                  claims:
                    description: The workload's own volume claims.
                    items:
                      description: A volume claim of a destroyed workload.
                      properties:
                        deleted:
                          description: Its deletion has passed the gate.
                          type: boolean
                        name:
                          description: Its name.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    type: array
                  destroyedAt:
                    description: When it began.
                    type: string
                  pvcRetentionExpiresAt:
                    description: When the claims are deleted.
                    nullable: true
                    type: string
                  resources:
                    description: What the workload requested before.
                    properties:
                      cpuMillis:
                        description: CPU, in thousandths of a core.
                        format: int64
                        type: integer
                      memoryBytes:
                        description: Memory.
                        format: int64
                        type: integer
                      replicas:
                        description: Its replicas.
                        format: int32
                        type: integer
                      storageBytes:
                        description: The size of its claims.
                        format: int64
                        type: integer
                    required:
                    - cpuMillis
                    - memoryBytes
                    - replicas
                    - storageBytes
                    type: object
                  uid:
                    description: The UID of the workload that is deleted.
                    type: string
                  warnedAt:
                    description: When that was warned of.
                    nullable: true
                    type: string
                required:
                - destroyedAt
                - resources
                - uid
                type: object
              destroysAt:
                description: When it is due to be destroyed, unless something changes first.
                nullable: true
                type: string
              dryRun:
                description: What would be done if this were no dry run.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              gate:
                description: >-
                  The gate in force, if it has an approval rule. A looser one in the spec takes
                  its place once it has passed this.
                nullable: true
                properties:
                  allowInPullRequests:
                    description: What a pull request may do before it is merged.
                    items:
                      description: >-
                        Something that a pull request may do before it is merged, with the rights of a
                        resource.
                      enum:
                      - modules
                      - lookups
                      - sops
                      - secrets
                      - remoteBases
                      - sources
                      type: string
                    type: array
                  allowWindows:
                    description: >-
                      Each as JSON. Windows are compared as they are written, so an edit to one
                      counts as loosening even if it narrows it.
                    items:
                      type: string
                    type: array
                  approval:
                    description: Who must approve.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    description: Which plans wait.
                    enum:
                    - auto
                    - safe
                    - manual
                    - disable
                    type: string
                  denyWindows:
                    description: Each as JSON.
                    items:
                      type: string
                    type: array
                  promotion:
                    description: Where a version must have been healthy first.
                    nullable: true
                    properties:
                      after:
                        description: >-
                          The resources in all of which a revision, or a chart's version, must have been
                          applied and healthy.
                        items:
                          description: A resource that gets each version before this one does.
                          properties:
                            kind:
                              description: Its kind; by default this resource's own, or for a ResourceSet, Kustomization.
                              enum:
                              - Kustomization
                              - HelmRelease
                              - Terraform
                              nullable: true
                              type: string
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              type: string
                            namespace:
                              description: Its namespace; by default this resource's own.
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        minItems: 1
                        type: array
                      soak:
                        default: 0s
                        description: For how long, without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - after
                    type: object
                  pruneGuard:
                    description: Not set where the kind has no guard, or the manifest leaves it to the default.
                    nullable: true
                    type: boolean
                  reviewsFrom:
                    description: "The repositories whose reviews count: those that it followed when `approval.pullRequests` came into force."
                    items:
                      type: string
                    type: array
                  rollout:
                    description: How a change goes through a ResourceSet's inputs.
                    nullable: true
                    properties:
                      atOnce:
                        description: How many inputs may be changing at one time; by default a whole wave.
                        format: uint32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      maxUnreachable:
                        default: 0
                        description: >-
                          How many inputs may be unreachable or suspended without holding up the next
                          wave.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      soak:
                        default: 0s
                        description: How long a wave must have been healthy before the next begins.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      waves:
                        description: >-
                          An input is in the first wave that matches it. Those that none matches come
                          last.
                        items:
                          description: A group of inputs.
                          properties:
                            match:
                              description: CEL that is true for its inputs, such as `inputs.name == 'canary'`.
                              maxLength: 4096
                              minLength: 1
                              type: string
                          required:
                          - match
                          type: object
                        maxItems: 32
                        type: array
                    type: object
                  state:
                    description: "For a module with a rule: the Secret of the state that the rule guards."
                    nullable: true
                    type: string
                required:
                - approvePlan
                type: object
              guarded:
                description: >-
                  The guard against mass deletion has held its destruction. That lasts until it
                  is approved or called off.
                type: boolean
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              holds:
                description: What whoever applies these objects from Git must leave as it is.
                items:
                  description: State of an object in the same namespace that is not Git's to set for now.
                  properties:
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    replicas:
                      description: Its replicas. Without them, the object is to stay absent.
                      format: int32
                      nullable: true
                      type: integer
                  required:
                  - kind
                  - name
                  type: object
                type: array
              idleSince:
                description: When the grace period began.
                nullable: true
                type: string
              lastActedAt:
                description: When it last began to pause, resume, scale or delete something.
                nullable: true
                type: string
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lastTransitionTime:
                description: When the phase last changed.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              outsideReplicas:
                description: The replicas that someone else has set, once that is reported.
                format: int32
                nullable: true
                type: integer
              pause:
                description: The pause that is under way.
                nullable: true
                properties:
                  pausedAt:
                    description: When it began.
                    type: string
                  previousReplicas:
                    description: The replicas to restore.
                    format: int32
                    type: integer
                  reason:
                    description: Why.
                    enum:
                    - Idle
                    - Schedule
                    - DesiredState
                    - Manual
                    type: string
                  releasedAt:
                    description: "When `desiredState: Paused` was removed, or use by hand ended. Expiry then counts from this."
                    nullable: true
                    type: string
                  resources:
                    description: What the workload requested before.
                    properties:
                      cpuMillis:
                        description: CPU, in thousandths of a core.
                        format: int64
                        type: integer
                      memoryBytes:
                        description: Memory.
                        format: int64
                        type: integer
                      replicas:
                        description: Its replicas.
                        format: int32
                        type: integer
                      storageBytes:
                        description: The size of its claims.
                        format: int64
                        type: integer
                    required:
                    - cpuMillis
                    - memoryBytes
                    - replicas
                    - storageBytes
                    type: object
                  restored:
                    description: The replicas are back, and only readiness is awaited.
                    type: boolean
                  scaledObject:
                    description: The KEDA ScaledObject that is paused with it.
                    nullable: true
                    type: string
                  scaledObjectReplicas:
                    description: >-
                      The count at which someone had already paused that ScaledObject. It gets that
                      back.
                    nullable: true
                    type: string
                required:
                - pausedAt
                - previousReplicas
                - reason
                - resources
                type: object
              phase:
                description: Where a workload is in its cycle.
                enum:
                - Creating
                - Running
                - Idle
                - Scaling
                - Pausing
                - Paused
                - Resuming
                - Destroying
                - Destroyed
                nullable: true
                type: string
              plan:
                description: The plan that waits, and the one applied last.
                nullable: true
                properties:
                  approvals:
                    description: "Under an approval rule: how many approvals it has and needs, whose they are, and who could still approve."
                    nullable: true
                    type: string
                  lastApplied:
                    description: Id of the plan applied last.
                    nullable: true
                    type: string
                  pending:
                    description: Id of the plan that waits for approval or for a window, or was rejected.
                    nullable: true
                    type: string
                  pendingSince:
                    description: Since when that plan has waited.
                    nullable: true
                    type: string
                  started:
                    description: >-
                      Id of an approved plan that is not applied in full. Rejecting it ends the
                      retries.
                    nullable: true
                    type: string
                  summary:
                    description: Counts of the changes that wait or are reported, else of those applied last.
                    nullable: true
                    type: string
                type: object
              prediction:
                description: How far the forecast is trusted.
                nullable: true
                properties:
                  dailyConfidence:
                    description: How well it has predicted, in percent.
                    format: int32
                    type: integer
                  dailyPhase:
                    description: Whether the pattern of a day is used.
                    enum:
                    - Observing
                    - Suggesting
                    - Active
                    type: string
                  weeklyConfidence:
                    description: How well it has predicted, in percent.
                    format: int32
                    type: integer
                  weeklyPhase:
                    description: Whether the pattern of a week is used.
                    enum:
                    - Observing
                    - Suggesting
                    - Active
                    type: string
                required:
                - dailyConfidence
                - dailyPhase
                - weeklyConfidence
                - weeklyPhase
                type: object
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              scale:
                description: The last scaling.
                nullable: true
                properties:
                  currentReplicas:
                    description: The replicas since.
                    format: int32
                    type: integer
                  lastDownAt:
                    description: The last step down.
                    nullable: true
                    type: string
                  lastUpAt:
                    description: The last step up.
                    nullable: true
                    type: string
                  previousReplicas:
                    description: The replicas before.
                    format: int32
                    type: integer
                  reached:
                    description: The workload was seen with the new count.
                    type: boolean
                  scaledAt:
                    description: When it began.
                    type: string
                required:
                - currentReplicas
                - previousReplicas
                - scaledAt
                type: object
              sleepsAt:
                description: When it is next paused by the clock.
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
              wakesAt:
                description: When it is resumed by the clock.
                nullable: true
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: ManagedWorkload
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 2f39d54d8479f8a16e47c146cd086eb6c7da27d4eaef301452b0fedb90986453
    moorline.dev/version: "0.4.1"
  name: workloadpolicies.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: WorkloadPolicy
    plural: workloadpolicies
    shortNames:
    - wp
    singular: workloadpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.workloads
      name: Workloads
      type: integer
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Gives each of many workloads a ManagedWorkload, or reports what that would save.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Which workloads to cover, and what to do with them.
            properties:
              cpuIdleThreshold:
                default: 10
                description: "For `suggest`: the most CPU that counts as idle, in percent of the requests."
                format: int32
                maximum: 100.0
                minimum: 0.0
                type: integer
              cpuWastefulThreshold:
                default: 30
                description: "For `suggest`: a workload that uses less of its CPU requests is oversized, in percent."
                format: int32
                maximum: 100.0
                minimum: 0.0
                type: integer
              interval:
                default: 10m
                description: How often `suggest` reads the workloads' use.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              memoryIdleThreshold:
                description: The same for memory. Unless it is set, memory does not count.
                format: int32
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              memoryWastefulThreshold:
                default: 30
                description: The same for memory.
                format: int32
                maximum: 100.0
                minimum: 0.0
                type: integer
              mode:
                default: suggest
                description: "`suggest` only reports. `auto-manage` gives each workload a ManagedWorkload."
                enum:
                - suggest
                - auto-manage
                type: string
              namespaceSelector:
                description: >-
                  The namespaces to cover in place of its own, by their labels. Only a policy
                  that is trusted may set it.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              rightSizeTarget:
                default: 70
                description: "For `suggest`: the share of its requests that a workload of the right size would use at its peak, in percent."
                format: int32
                maximum: 100.0
                minimum: 1.0
                type: integer
              selector:
                default: {}
                description: The workloads to cover, by their labels; by default all.
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              serviceAccountName:
                description: >-
                  The policy and its ManagedWorkloads act as this service account of the policy's
                  namespace.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: >-
                  Cover nothing new, and suspend its ManagedWorkloads. A paused workload stays
                  paused.
                type: boolean
              targetKinds:
                default:
                - Deployment
                - StatefulSet
                - CronJob
                description: The kinds to cover.
                items:
                  description: The kinds that can be managed.
                  enum:
                  - Deployment
                  - StatefulSet
                  - CronJob
                  type: string
                maxItems: 3
                minItems: 1
                type: array
              template:
                default:
                  approvePlan: auto
                  conflictAction: warn
                  dryRun: false
                  interval: 1m
                  prediction:
                    confidence: 85
                    lead: 10m
                  retryInterval: 15s
                  suspend: false
                  timeout: 5m
                description: A ManagedWorkload's spec, without `target` and `serviceAccountName`.
                properties:
                  approval:
                    description: Who must approve the plans that wait; by default, any one who may.
                    nullable: true
                    properties:
                      approvers:
                        description: Whose approval counts; by default, that of whoever may approve.
                        items:
                          description: A user, a group or a Receiver.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            group:
                              description: >-
                                Each member of this group, or of a team of a Git host, such as
                                `github:ORG/TEAM`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                            receiver:
                              description: >-
                                A Receiver of type `approval` in the same namespace. It is one voter, whatever
                                names it claims.
                              maxLength: 63
                              minLength: 1
                              nullable: true
                              type: string
                            user:
                              description: >-
                                A user, exactly as the cluster names them, or one of a Git host, such as
                                `github:NAME`.
                              maxLength: 256
                              minLength: 1
                              nullable: true
                              type: string
                          type: object
                        maxItems: 200
                        type: array
                      count:
                        default: 1
                        description: How many different people must approve.
                        format: int32
                        maximum: 20.0
                        minimum: 1.0
                        type: integer
                      emailDomains:
                        description: The domains in which people commit under the address that they sign in with.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 50
                        type: array
                      excludeAuthors:
                        default: false
                        description: |-
                          Do not count the approval of anyone whose commit is in the plan. If an author is not known by `emailDomains`
                          or `people`, one more approval is needed.
                        type: boolean
                      people:
                        description: People who have several names.
                        items:
                          description: One person's names.
                          properties:
                            aliases:
                              description: >-
                                Their other names in the cluster, the addresses in their commits, and names
                                such as `github:NAME`.
                              items:
                                maxLength: 256
                                minLength: 1
                                type: string
                              maxItems: 20
                              type: array
                            user:
                              description: Their name in the cluster.
                              maxLength: 256
                              minLength: 1
                              type: string
                          required:
                          - user
                          type: object
                        maxItems: 500
                        type: array
                      pullRequests:
                        description: >-
                          The reviews of a merged pull request count as approvals, if the plan is the one
                          that they were given for.
                        type: boolean
                      repairDrift:
                        default: false
                        description: >-
                          Going back to what was last applied needs no approval, unless it deletes or
                          replaces something.
                        type: boolean
                    type: object
                  approvePlan:
                    default: auto
                    description: |-
                      The gate for destroying the workload and deleting its claims; pausing, resuming and scaling pass none. `auto`
                      applies; `safe`, `manual` or empty waits for approval; a plan id approves that plan; `disable` is `dryRun`.
                    pattern: ^(auto|safe|manual|disable|plan-[0-9a-f]{12})?$
                    type: string
                  conflictAction:
                    default: warn
                    description: |-
                      When someone else changes the replicas that this resource has set: `warn` reports it, `enforce` undoes it, and
                      `defer` accepts it.
                    enum:
                    - warn
                    - enforce
                    - defer
                    type: string
                  costTracking:
                    description: Prices for the estimate of savings.
                    nullable: true
                    properties:
                      rates:
                        default: {}
                        description: Each is a number, or one in a string.
                        properties:
                          cpuPerHour:
                            description: For one core; by default 0.031.
                            x-kubernetes-preserve-unknown-fields: true
                          memoryPerHour:
                            description: For one GiB; by default 0.004.
                            x-kubernetes-preserve-unknown-fields: true
                          storagePerMonth:
                            description: For one GiB; by default 0.08.
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                    type: object
                  dependsOn:
                    description: |-
                      Resources that must be ready before it starts to manage the workload. A ManagedWorkload among them also wakes
                      before it and sleeps after it.
                    items:
                      description: A moorline resource that must be ready before new desired state is applied.
                      properties:
                        kind:
                          description: Kind of the dependency; by default this resource's own.
                          nullable: true
                          type: string
                        name:
                          description: Name of the dependency.
                          maxLength: 63
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace of the dependency; by default this resource's own.
                          nullable: true
                          type: string
                        readyExpr:
                          description: |-
                            CEL that says whether it is ready, in place of the usual rule. `dep` and `self` have the `metadata`, without
                            annotations, the `spec` and the `status` of the two resources.
                          maxLength: 4096
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  desiredState:
                    description: A state that a person has chosen.
                    enum:
                    - Running
                    - Paused
                    - Destroyed
                    nullable: true
                    type: string
                  destroy:
                    description: What happens to its volume claims once it is destroyed.
                    nullable: true
                    properties:
                      pvcRetention:
                        description: How long they are kept; by default for ever. Removing it cancels their deletion.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      pvcRetentionWarning:
                        description: How long before their deletion to warn; by default as soon as it is scheduled.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                  dryRun:
                    default: false
                    description: Say what would be done, and write nothing to the workload or its claims.
                    type: boolean
                  idlePolicy:
                    description: When the workload counts as idle, and what happens then.
                    nullable: true
                    properties:
                      action:
                        default: auto
                        description: What happens to an idle workload. `auto` is `pause`.
                        enum:
                        - auto
                        - pause
                        - destroy
                        type: string
                      autoResume:
                        default: false
                        description: Resume it when a query in `signals` no longer holds, or when demand is forecast.
                        type: boolean
                      cpuIdleThreshold:
                        default: 10
                        description: The most CPU that counts as idle, in percent of the requests.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        type: integer
                      gracePeriod:
                        default: 30m
                        description: How long it must be idle without a break.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      memoryIdleThreshold:
                        description: >-
                          The same for memory. Unless it is set memory is no signal, since an idle
                          program keeps its heap.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        nullable: true
                        type: integer
                      signals:
                        description: Queries that hold while it is idle.
                        items:
                          description: A condition, asked of the daemon's Prometheus.
                          properties:
                            promQL:
                              description: |-
                                A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                                samples and none is zero.
                              maxLength: 4096
                              minLength: 1
                              type: string
                            source:
                              default: prometheus
                              description: Who is asked.
                              enum:
                              - prometheus
                              type: string
                          required:
                          - promQL
                          type: object
                        maxItems: 16
                        type: array
                    type: object
                  interval:
                    default: 1m
                    description: How often to read the signals.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  pause:
                    description: What happens after a long pause.
                    nullable: true
                    properties:
                      expireAction:
                        default: Resume
                        description: "`Resume` or `Destroy`."
                        enum:
                        - Resume
                        - resume
                        - Destroy
                        - destroy
                        type: string
                      expireAfter:
                        description: How long a pause lasts; by default for ever.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    type: object
                  prediction:
                    default:
                      confidence: 85
                      lead: 10m
                    description: The forecast of its CPU use.
                    properties:
                      confidence:
                        default: 85
                        description: The confidence, in percent, below which the forecast abstains.
                        format: int32
                        maximum: 100.0
                        minimum: 0.0
                        type: integer
                      history:
                        description: Start from what Prometheus has recorded, in place of learning for a week.
                        nullable: true
                        properties:
                          lookback:
                            default: 672h
                            description: How far back, up to a year.
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            type: string
                          promQL:
                            description: |-
                              One series: the cores in use, averaged over the hour before. By default from cAdvisor's
                              `container_cpu_usage_seconds_total`, for the Pods that are named after the target.
                            maxLength: 4096
                            minLength: 1
                            nullable: true
                            type: string
                        type: object
                      lead:
                        default: 10m
                        description: How long before forecast demand `autoResume` resumes the workload.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      timeZone:
                        description: >-
                          The IANA time zone of the workload's days and weeks; by default the schedule's,
                          or UTC.
                        nullable: true
                        type: string
                    type: object
                  retryInterval:
                    default: 15s
                    description: How long to wait after a failure.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  scalePolicy:
                    description: Sizes it to demand, unless an autoscaler does.
                    nullable: true
                    properties:
                      down:
                        default:
                          stabilization: 0s
                        description: Limits on scaling down.
                        properties:
                          guard:
                            description: Queries that must all hold.
                            items:
                              description: A condition, asked of the daemon's Prometheus.
                              properties:
                                promQL:
                                  description: |-
                                    A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                                    samples and none is zero.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                                source:
                                  default: prometheus
                                  description: Who is asked.
                                  enum:
                                  - prometheus
                                  type: string
                              required:
                              - promQL
                              type: object
                            maxItems: 16
                            type: array
                          maxStep:
                            description: The most replicas in one step.
                            format: int32
                            minimum: 1.0
                            nullable: true
                            type: integer
                          stabilization:
                            default: 0s
                            description: The least time between two steps in this direction.
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            type: string
                        type: object
                      maxReplicas:
                        description: The most replicas.
                        format: int32
                        minimum: 1.0
                        type: integer
                      minReplicas:
                        default: 1
                        description: The fewest replicas.
                        format: int32
                        minimum: 1.0
                        type: integer
                      overrideReplicas:
                        description: >-
                          This many, whatever the demand and the guards say. Bounds, steps and
                          stabilization still hold.
                        format: int32
                        minimum: 1.0
                        nullable: true
                        type: integer
                      targetUtilization:
                        default: 80
                        description: The share of their CPU requests that the replicas are to use, in percent.
                        format: int32
                        maximum: 100.0
                        minimum: 1.0
                        type: integer
                      up:
                        default:
                          stabilization: 0s
                        description: Limits on scaling up.
                        properties:
                          guard:
                            description: Queries that must all hold.
                            items:
                              description: A condition, asked of the daemon's Prometheus.
                              properties:
                                promQL:
                                  description: |-
                                    A comparison such as `sum(rate(requests[5m])) == 0` holds if it gives a sample. Any other query holds if it gives
                                    samples and none is zero.
                                  maxLength: 4096
                                  minLength: 1
                                  type: string
                                source:
                                  default: prometheus
                                  description: Who is asked.
                                  enum:
                                  - prometheus
                                  type: string
                              required:
                              - promQL
                              type: object
                            maxItems: 16
                            type: array
                          maxStep:
                            description: The most replicas in one step.
                            format: int32
                            minimum: 1.0
                            nullable: true
                            type: integer
                          stabilization:
                            default: 0s
                            description: The least time between two steps in this direction.
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                            type: string
                        type: object
                    required:
                    - maxReplicas
                    type: object
                    x-kubernetes-validations:
                    - message: minReplicas is above maxReplicas
                      rule: self.minReplicas <= self.maxReplicas
                  schedule:
                    description: Times at which it sleeps and wakes.
                    nullable: true
                    properties:
                      holidays:
                        description: Days on which it sleeps from midnight to midnight, such as `2027-01-01`.
                        items:
                          maxLength: 32
                          type: string
                        maxItems: 1000
                        type: array
                      sleep:
                        description: When it is paused, as the five fields of Unix cron.
                        maxLength: 256
                        minLength: 1
                        type: string
                      timeZone:
                        default: UTC
                        description: The IANA time zone of both.
                        maxLength: 64
                        minLength: 1
                        type: string
                      wake:
                        description: When it is resumed, likewise.
                        maxLength: 256
                        minLength: 1
                        type: string
                    required:
                    - sleep
                    - wake
                    type: object
                  serviceAccountName:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  suspend:
                    default: false
                    description: Start nothing new. A paused workload stays paused.
                    type: boolean
                  target:
                    description: Not supported. Setting it is refused.
                    enum:
                    - (not supported by this version of moorline)
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    default: 5m
                    description: >-
                      How long a transition may take before it is reported as failed. It is still
                      awaited.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                  windows:
                    description: When those plans may be applied.
                    items:
                      description: A recurring span of time in which writes are allowed, or denied.
                      properties:
                        duration:
                          description: How long it lasts, in elapsed time.
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        kind:
                          description: "`deny` beats `allow`. If there is any `allow` window, the time outside them is closed."
                          enum:
                          - allow
                          - deny
                          type: string
                        schedule:
                          description: "When it begins, as the five fields of Unix cron: minute, hour, day of month, month, day of week."
                          maxLength: 256
                          minLength: 1
                          type: string
                        timeZone:
                          default: UTC
                          description: The IANA time zone of the schedule, such as `Europe/Berlin`.
                          maxLength: 64
                          minLength: 1
                          type: string
                      required:
                      - duration
                      - kind
                      - schedule
                      type: object
                    maxItems: 32
                    type: array
                type: object
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              formerSavings:
                description: What the workloads that it no longer covers have saved.
                items:
                  description: What was saved in one namespace and month.
                  properties:
                    month:
                      description: Such as `2027-01`, in UTC.
                      type: string
                    namespace:
                      description: The namespace.
                      type: string
                    saved:
                      description: The amount.
                      format: double
                      type: number
                  required:
                  - month
                  - namespace
                  - saved
                  type: object
                type: array
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              leftOut:
                description: >-
                  The workloads that its selectors pick and that it does not cover, and why, up
                  to 100.
                items:
                  type: string
                type: array
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              suggestions:
                description: "Under `suggest`: up to 500 workloads, those that would save most first."
                items:
                  description: What one workload would save. Requests and use are over all its replicas.
                  properties:
                    cpuPeakMillis:
                      description: The most CPU that it was seen to use.
                      format: int64
                      nullable: true
                      type: integer
                    cpuRequestMillis:
                      description: The CPU that it requests, in thousandths of a core.
                      format: int64
                      type: integer
                    finding:
                      description: What was found.
                      enum:
                      - Idle
                      - Oversized
                      - Scheduled
                      - NoRequests
                      type: string
                    memoryPeakBytes:
                      description: The most memory that it was seen to use.
                      format: int64
                      nullable: true
                      type: integer
                    memoryRequestBytes:
                      description: The memory that it requests.
                      format: int64
                      type: integer
                    monthlySavings:
                      description: >-
                        What acting on the finding would save in a month, together with the template's
                        schedule.
                      format: double
                      type: number
                    namespace:
                      description: Its namespace.
                      type: string
                    observedSince:
                      description: The first reading that those rest on. It is at most eight days old.
                      nullable: true
                      type: string
                    templateSavings:
                      description: The part of that which the template would save by itself.
                      format: double
                      type: number
                    workload:
                      description: Its kind and name.
                      type: string
                  required:
                  - cpuRequestMillis
                  - finding
                  - memoryRequestBytes
                  - monthlySavings
                  - namespace
                  - templateSavings
                  - workload
                  type: object
                type: array
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
              warnings:
                description: What is wrong with its workloads' annotations, up to 100.
                items:
                  type: string
                type: array
              workloads:
                description: How many workloads it covers.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: WorkloadPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: a2218747e00722cbebede3fcb6a616e05c36025f3068d1d08d81db6cbbfd6f8e
    moorline.dev/version: "0.4.1"
  name: receivers.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: Receiver
    plural: receivers
    shortNames:
    - rcv
    singular: receiver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          A webhook at /hooks/{namespace}/{name}, which has sources fetched or records a
          decision on a plan.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Who may call the hook, and what it may touch.
            properties:
              events:
                description: |-
                  The Git host's events to act on, such as `push` or `Push Hook`; by default all. Not for `generic-hmac` or
                  `approval`.
                items:
                  type: string
                maxItems: 100
                type: array
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              oidcProviders:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              resourceFilter:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              resources:
                description: "The resources that it may touch: for a push, the sources to fetch."
                items:
                  description: One resource, or all of a kind.
                  properties:
                    kind:
                      description: Kind of the resource.
                      type: string
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the resource must all have.
                      type: object
                    name:
                      description: Name of the resource, or `*` for all.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: |-
                        Namespace of the resource; by default the Receiver's. Another needs `--allow-cross-namespace-refs`, and is not
                        for approvals.
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                minItems: 1
                type: array
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              secretRef:
                description: A Secret whose key `token` is shared with the caller.
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                default: false
                description: Refuse every request.
                type: boolean
              type:
                description: >-
                  Who calls, and so how a request is verified. All but `approval` ask for a
                  reconcile.
                enum:
                - github
                - gitlab
                - gitea
                - bitbucket
                - generic-hmac
                - approval
                type: string
            required:
            - resources
            - secretRef
            - type
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Receiver
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 54c08014a769c247cd8209e0aab31e60017ef7741ebd746aeab4d4669a225ca0
    moorline.dev/version: "0.4.1"
  name: notifiers.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: Notifier
    plural: notifiers
    shortNames:
    - ntf
    singular: notifier
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Tells a chat, Alertmanager, a Git host or any HTTP endpoint what happens to
          moorline's resources.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: Where to send news, and which.
            properties:
              address:
                description: |-
                  The webhook's URL, Alertmanager's base URL, or the repository's web URL. A URL that is a secret belongs in
                  the Secret's key `address`, which takes precedence.
                maxLength: 2048
                nullable: true
                type: string
              certSecretRef:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              channel:
                description: "For Slack's `chat.postMessage`, with a bot's token in the Secret: the channel."
                maxLength: 256
                nullable: true
                type: string
              cluster:
                description: >-
                  A name for this cluster, to tell its messages, alerts and commit statuses from
                  those of others.
                nullable: true
                pattern: ^[A-Za-z0-9][-A-Za-z0-9]{0,62}$
                type: string
              commitStatusExpr:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              eventMetadata:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              eventSeverity:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              eventSources:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              exclusionList:
                description: Regular expressions. A notification whose message matches one is not sent.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 100
                type: array
              inclusionList:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              interval:
                default: 10m
                description: >-
                  How often to check when nothing has signalled a change, and to renew firing
                  alerts.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              proxy:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
              proxySecretRef:
                description: >-
                  A Secret with the `address` of an HTTP proxy, and perhaps its `username` and
                  `password`.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              resources:
                description: The resources to report on; by default all in this namespace.
                items:
                  description: Resources to report on.
                  properties:
                    kind:
                      description: Kind of the resource, or `*` for all.
                      type: string
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the resource must all have.
                      type: object
                    name:
                      description: Name of the resource, or `*` for all.
                      maxLength: 63
                      minLength: 1
                      type: string
                    namespace:
                      description: |-
                        Namespace of the resource, or `*` for all; by default the Notifier's. Only a Notifier in `moorline-system`
                        may name another, or under `--allow-cross-namespace-refs` one that acts as no account.
                      maxLength: 63
                      minLength: 1
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
              retryInterval:
                default: 15s
                description: How long to wait after a failure to read the Secret.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              secretRef:
                description: >-
                  A Secret with `address`, `token`, `username` and `password`, `headers`, `proxy`
                  and `ca.crt`, as far as they are needed.
                nullable: true
                properties:
                  name:
                    description: Name of the object.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: |-
                  Every read and write for this resource is made as this service account of its namespace; by default as the
                  daemon's `--default-service-account`, or else as the daemon.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              severity:
                default: info
                description: |-
                  The least severity to report. `error`: failed and recovered. `warning`: also waiting plans and drift. `info`:
                  also applied and rejected plans.
                enum:
                - info
                - warning
                - error
                type: string
              suspend:
                default: false
                description: Send nothing. Once it is resumed, it tells only what still stands.
                type: boolean
              timeout:
                default: 15s
                description: Longest time for one request.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              type:
                description: The service.
                enum:
                - slack
                - teams
                - discord
                - alertmanager
                - generic
                - audit
                - github
                - gitlab
                - gitea
                type: string
              username:
                description: Not supported. Setting it is refused.
                enum:
                - (not supported by this version of moorline)
                x-kubernetes-preserve-unknown-fields: true
            required:
            - type
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Notifier
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    moorline.dev/format: "1"
    moorline.dev/schema-digest: 3a987e1e789ceb58fc2d1f61b5de6214fc9454a038aaddd084e2f57223b8c470
    moorline.dev/version: "0.4.1"
  name: freezes.moorline.dev
spec:
  group: moorline.dev
  names:
    categories:
    - moorline
    kind: Freeze
    plural: freezes
    shortNames:
    - frz
    singular: freeze
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lifecycle
      name: Lifecycle
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.until
      name: Until
      type: string
    - jsonPath: .spec.reason
      name: Why
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: While it is in force, plans are made and can be approved, and none is applied.
        properties:
          metadata:
            properties:
              name:
                description: It is used as a label value.
                maxLength: 63
                type: string
            type: object
          spec:
            description: What is frozen, when and why.
            properties:
              duration:
                description: How long each period of the schedule lasts.
                nullable: true
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              from:
                description: When it begins, such as `2027-12-24T00:00:00Z`; by default at once.
                format: date-time
                nullable: true
                type: string
              interval:
                default: 10m
                description: How often to check when nothing has signalled a change.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              matchLabels:
                additionalProperties:
                  type: string
                description: Labels that a resource must all have to be frozen.
                type: object
              namespaces:
                description: |-
                  The namespaces whose resources are frozen, or `*` for all; by default its own. Only a Freeze in
                  `moorline-system` may name others.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 1000
                type: array
              reason:
                description: Why. It is shown wherever a plan waits.
                maxLength: 500
                minLength: 1
                type: string
              repairDrift:
                default: false
                description: Go on undoing edits to live objects, as far as each resource's gate allows.
                type: boolean
              retryInterval:
                default: 15s
                description: How long to wait after a failure.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              schedule:
                description: >-
                  Five-field Unix cron. It is then in force only for `duration` from each of
                  these times.
                maxLength: 256
                minLength: 1
                nullable: true
                type: string
              suspend:
                default: false
                description: Freeze nothing.
                type: boolean
              timeZone:
                default: UTC
                description: The IANA time zone of the schedule.
                maxLength: 64
                minLength: 1
                type: string
              until:
                description: When it ends; by default when it is deleted.
                format: date-time
                nullable: true
                type: string
            required:
            - reason
            type: object
          status:
            default:
              lifecycle: Pending
              observedGeneration: -1
              state: Pending
            description: What moorline last saw and did.
            nullable: true
            properties:
              audit:
                description: How far the audit log has followed it.
                nullable: true
                properties:
                  applied:
                    description: The entry of its latest apply that was made in full.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                  controls:
                    additionalProperties:
                      type: string
                    description: Its gate, its suspension and what people have asked of it, as the log has them.
                    type: object
                  latest:
                    description: Its latest entry. By this a log is found out whose end is cut off.
                    nullable: true
                    properties:
                      log:
                        description: The log's id.
                        type: string
                      number:
                        description: The entry's number in it, from 1.
                        format: int64
                        type: integer
                    required:
                    - log
                    - number
                    type: object
                type: object
              authors:
                description: "Under `excludeAuthors`: the addresses of those whose commits have changed its spec or inputs since the last apply."
                items:
                  type: string
                type: array
              conditions:
                description: |-
                  `Ready`, and while they hold, `Reconciling`, `Stalled` and `Suspended`. A ManagedWorkload also has `Idle`,
                  `Paused` and `Degraded`.
                items:
                  description: One aspect of a resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              covered:
                description: "For a Freeze with `matchLabels`: the resources that have had those while it is in force. They stay frozen."
                items:
                  type: string
                type: array
              deletedAt:
                description: When deletion was requested.
                nullable: true
                type: string
              format:
                description: >-
                  The version of this status's format. A moorline that does not know it leaves
                  the resource alone.
                type: integer
              history:
                description: The last 32 transitions, approvals and rejections, newest first.
                items:
                  description: A transition, or a decision on a plan.
                  properties:
                    by:
                      description: Who decided on the plan, and how, for a person.
                      nullable: true
                      type: string
                    channel:
                      description: The way that a decision on a plan came in.
                      enum:
                      - annotation
                      - api
                      - cli
                      - commit
                      - pullRequest
                      - spec
                      - webhook
                      nullable: true
                      type: string
                    commit:
                      description: The newest commit up to that revision which touches the resource's inputs.
                      nullable: true
                      properties:
                        author:
                          description: The author's name.
                          type: string
                        emails:
                          description: The addresses of its author, its co-authors and its committer.
                          items:
                            type: string
                          type: array
                        id:
                          description: Its id.
                          type: string
                        subject:
                          description: The first paragraph of the message, on one line.
                          type: string
                        time:
                          description: When it was committed.
                          nullable: true
                          type: string
                        url:
                          description: Its page on the Git host.
                          nullable: true
                          type: string
                      required:
                      - author
                      - subject
                      type: object
                    identity:
                      description: The name of whoever decided, if one was given.
                      nullable: true
                      type: string
                    lastOccurredAt:
                      description: When this failure last happened.
                      nullable: true
                      type: string
                    lastTransitionAt:
                      description: When it first happened.
                      type: string
                    lifecycle:
                      description: The lifecycle from then on.
                      enum:
                      - Pending
                      - Creating
                      - Active
                      - Updating
                      - Error
                      - Deleting
                      type: string
                    message:
                      description: Why, for a person.
                      type: string
                    occurrences:
                      description: How often in a row this failure happened.
                      format: int64
                      nullable: true
                      type: integer
                    plan:
                      description: The plan concerned.
                      nullable: true
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    revision:
                      description: The revision concerned.
                      nullable: true
                      type: string
                    state:
                      description: The state from then on.
                      enum:
                      - Pending
                      - Succeeded
                      - Failed
                      type: string
                    verified:
                      description: Whether the API server authenticated `identity`. If not, it is only claimed.
                      nullable: true
                      type: boolean
                  required:
                  - lastTransitionAt
                  - lifecycle
                  - message
                  - reason
                  - state
                  type: object
                type: array
              lastHandledReconcileAt:
                description: The last value of the `moorline.dev/requested-at` annotation that was acted on.
                nullable: true
                type: string
              lifecycle:
                default: Pending
                description: Where the resource is in its life.
                enum:
                - Pending
                - Creating
                - Active
                - Updating
                - Error
                - Deleting
                type: string
              observedGeneration:
                default: 0
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              requeue:
                description: Which timer runs.
                enum:
                - Immediate
                - RetryInterval
                - Interval
                - Manual
                nullable: true
                type: string
              state:
                default: Pending
                description: The lifecycle in three values, for clients that poll.
                enum:
                - Pending
                - Succeeded
                - Failed
                type: string
              waitingFor:
                description: What it waits for, up to 32 entries.
                items:
                  description: An object or a resource that must change before this resource can go on.
                  properties:
                    group:
                      description: Its API group. Empty for the core group.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace, if it has one.
                      type: string
                    why:
                      description: What is expected of it.
                      enum:
                      - Source
                      - Parent
                      - Dependency
                      - Promotion
                      - Takeover
                      - Recreate
                      - Health
                      - Prune
                      - Contents
                      - Deletion
                      - HandOver
                      - Dependent
                      type: string
                  required:
                  - kind
                  - name
                  - why
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Freeze
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
  namespace: moorline-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
rules:
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - "*"
- nonResourceURLs:
  - "*"
  verbs:
  - "*"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorline
subjects:
- kind: ServiceAccount
  name: moorline
  namespace: moorline-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
  namespace: moorline-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: moorline
      app.kubernetes.io/name: moorline
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: moorline
        app.kubernetes.io/name: moorline
    spec:
      containers:
      - args:
        - run
        env:
        - name: MOORLINE_LISTEN
          value: 0.0.0.0:9797
        - name: MOORLINE_METRICS_LISTEN
          value: 0.0.0.0:9798
        - name: MOORLINE_DATA_DIR
          value: /var/lib/moorline
        image: moorline:0.4.1
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
        name: moorline
        ports:
        - containerPort: 9797
          name: http
        - containerPort: 9798
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
            scheme: HTTP
          timeoutSeconds: 5
        resources:
          limits:
            memory: 4Gi
          requests:
            cpu: 100m
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib/moorline
          name: data
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/moorline/tokens
          name: tokens
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: moorline
      terminationGracePeriodSeconds: 360
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: moorline
            app.kubernetes.io/name: moorline
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: data
      - emptyDir: {}
        name: tmp
      - name: tokens
        secret:
          optional: true
          secretName: moorline-tokens
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
  namespace: moorline-system
spec:
  ports:
  - name: http
    port: 9797
    targetPort: http
  selector:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: moorline
    app.kubernetes.io/name: moorline
  name: moorline
  namespace: moorline-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: moorline
      app.kubernetes.io/name: moorline
  unhealthyPodEvictionPolicy: AlwaysAllow
