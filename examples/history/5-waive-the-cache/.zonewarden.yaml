clusters:
  - name: prod-us
    paths: ["**"]
    region: us-central1
    regional: true
    mode: standard
    version: 1.35.2-gke.1842000
    node_auto_provisioning: true
waivers:
  - rule: ha-single-zone
    resource: Deployment/cache
    reason: it is rebuilt from the database
    owner: sre
    expires: 2099-12-31
