clusters:
  - name: prod-us
    paths: ["**"]
    region: us-central1
    regional: true
    mode: standard
    version: 1.35.2-gke.1842000
    node_auto_provisioning: true
