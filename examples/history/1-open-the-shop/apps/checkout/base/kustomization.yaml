resources:
  - deployment.yaml
