namespace: staging
resources: [../base, payments.sops.yaml]
replicas: [{name: shop, count: 1}]
images: [{name: nginx, newTag: "1.28"}]
