resources: [shop.yaml]
configMapGenerator:
  - name: settings
    literals: [CACHE=cache:6379]
