namespace: staging
resources: [../base]
