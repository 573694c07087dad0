# Every setting of the daemon, for `moorline run --config FILE` and `moorline install --config FILE`.
# Remove the # before one to set it. Flags beat MOORLINE_* variables, which beat this file.
# A value is the default unless its comment gives another.

# --- What to follow. `moorline install` takes these as flags, and not from this file.

# A URL, git@host:path or a local path. Creates a GitRepository and a Kustomization, both named root. Default: none.
#repo: git@example.com:team/infra.git
# Default: the remote's default branch.
#branch: main
# The directory that root applies. Default: the whole repository.
#path: clusters/prod
# A Secret in moorline-system with the repository's credentials. Default: your SSH agent and Git credential helper.
#secret: infra-deploy-key
# The gate of root: auto, safe, manual or disable.
#approve: auto
# The service account in moorline-system that both root resources act as. `moorline install` sets it. Default: as for any resource.
#serviceAccount: moorline

# --- Whom it serves. `moorline install` takes these as flags too.

# Serve the resources labelled moorline.dev/shard=NAME. Default: those without that label.
#shard: blue
# A resource without spec.serviceAccountName acts as this account of its namespace.
# Default: the daemon in a trusted namespace, and elsewhere the account named default.
#defaultServiceAccount: deployer

# --- Where it runs. These are not for `moorline install`.

# The kubeconfig context. Default: the current one, or the Pod's service account.
#context: prod
# Run a control plane on this machine, in place of a cluster.
#local: false
# Exit when nothing moves any more: 0 if all is in sync, 2 if a plan waits, 1 on failure.
#once: false
# Holds the cache, rescued Terraform state and the local control plane. Default: ~/.local/share/moorline.
#dataDir: /var/lib/moorline
# Serves the pages, the API, webhooks, metrics and probes.
#listen: 127.0.0.1:9797
# Where to serve metrics to other machines.
#metricsListen: 0.0.0.0:9798

# --- What it may do.

# Plan everything, and write nothing but moorline's own resources.
#observe: false
# Let a sourceRef name a source in any namespace.
#allowCrossNamespaceRefs: false
# Let any GitRepository name a path on the daemon's machine.
#allowLocalRepos: false
# Let a kustomization name bases and files by URL.
#allowRemoteBases: false
# Read Flux's resources as moorline's own. It turns allowCrossNamespaceRefs and allowRemoteBases on, unless they are set.
#flux: false
# Requests in flight for one resource, from 1 to 256. All together may have twice that.
#concurrency: 16
# How long a leader that has gone silent is waited for, from 1s to 1h.
#leaseDuration: 15s

# --- Other services; by default, none. In a Pod, the keys of the Secret moorline-tokens are in /etc/moorline/tokens.

# How long the audit log keeps an entry.
#auditMaxAge: 9600h
# How much of etcd this shard's audit log may take. The oldest entries go first.
#auditMaxSize: 32Mi
# Is sent each plan just before it is applied, and may refuse it.
#policyUrl: https://policy.example.com/moorline
# The key that signs those requests.
#policyTokenFile: /etc/moorline/tokens/policy
# Answers the queries of ManagedWorkloads.
#prometheusUrl: http://prometheus.monitoring:9090
# A bearer token for it.
#prometheusTokenFile: /etc/moorline/tokens/prometheus
# A proxy that sends this token is believed about who has signed in to the pages.
#proxyTokenFile: /etc/moorline/tokens/proxy

# --- How people reach it.

# Where they reach the listener. Their commands ask there for what they may not read from Secrets. Default: none.
#externalUrl: https://moorline.example.com
# Serve TLS with these. In a Pod, the Secret moorline-tls is in /etc/moorline/tls. Default: plain HTTP.
#tlsCertFile: /etc/moorline/tls/tls.crt
#tlsKeyFile: /etc/moorline/tls/tls.key

# Signing in with OpenID Connect. To set any of these, remove the # before `oidc` too.
#oidc:
  # Default: none.
  #issuer: https://id.example.com
  #clientId: moorline
  # Default: none, for a public client.
  #clientSecretFile: /etc/moorline/tokens/oidc
  # A private certificate authority for the provider. Default: none.
  #caFile: /etc/moorline/tokens/oidc-ca.crt
  #scopes: [email, profile, groups]
  #usernameClaim: email
  #groupsClaim: groups
  # Is put before each user and group.
  #prefix: "oidc:"

# --- Output.

# Print a link that signs in to the pages with the daemon's own rights. It is on with `local`.
#signInLink: false
# text or json.
#logFormat: text
# error, warn, info or debug.
#logLevel: info

# --- Cloud identities. To set any of these, remove the # before `cloud` too.

#cloud:
  # Other addresses for the clouds' services, each NAME=URL. docs/cloud.md has the names. Default: none.
  #endpoints: ["aws-sts=https://sts-fips.{region}.amazonaws.com"]
  # The longest that a token is used before it is renewed, from 1s to 1h.
  #tokenMaxAge: 1h

# --- What sops and helm may use of the daemon's, such as a cloud identity.

# The daemon's variables that each gets. A closing * passes all that begin so.
#sopsAllowEnv: []
#helmAllowEnv: []
# Files and directories that each may read.
#sopsAllowRead: []
#helmAllowRead: []
# Resources that act as a service account get what is allowed to sops, helm and tofu only in these namespaces.
#trustedNamespaces: []
# Let a resource that names no account act as the daemon in every namespace.
#trustAllNamespaces: false

# --- How tofu is run. To set any of these, remove the # before `terraform` too.

#terraform:
  # tofu, terraform, or the path of either.
  #program: tofu
  # Further programs, for modules that ask for one with spec.version.
  #otherProgram: []
  # The memory that all modules together may take. Default: the container's limit, less 512Mi.
  #memory: 3Gi
  # Take providers only from this filesystem_mirror. Default: none.
  #mirror: /usr/share/terraform/providers
  # Paths that trusted modules may read and run.
  #allowRead: []
  # The same, and write.
  #allowWrite: []
  # The daemon's variables that trusted modules get. A closing * passes all that begin so.
  #allowEnv: []
  # Let modules reach all that the daemon can, its credentials included; for kernels without Landlock.
  #unconfined: false
  # How many modules run at once, from 1 to 256.
  #concurrency: 4
  # How long tofu has to end after an interrupt, before it is killed.
  #grace: 5m
