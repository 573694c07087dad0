apiVersion: v1
kind: ConfigMap
metadata:
  name: banner
  namespace: shop
data:
  text: The winter sale is on.
