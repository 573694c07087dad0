# `targetNamespace` renames it.
apiVersion: v1
kind: Namespace
metadata: {name: environment}
