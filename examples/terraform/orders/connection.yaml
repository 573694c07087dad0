apiVersion: v1
kind: Secret
metadata:
  name: orders-database
  namespace: default
stringData:
  url: postgres://admin:${password}@${host}/orders
