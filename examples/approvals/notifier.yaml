# Tells a Slack channel of waiting plans, applies, failures and drift in this namespace.
# The Secret's key `address` holds the URL of an incoming webhook.
apiVersion: moorline.dev/v1
kind: Notifier
metadata: {name: chat}
spec:
  type: slack
  secretRef: {name: chat}
