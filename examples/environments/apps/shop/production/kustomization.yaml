namespace: production
resources: [../base, payments.sops.yaml]
replicas: [{name: shop, count: 3}]
images: [{name: nginx, newTag: "1.27"}]
