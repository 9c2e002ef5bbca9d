apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - deployment.yaml
images:
  # `make image` builds it: see docs/kubernetes.md. Add newName to pull it from a registry.
  - name: leader-election
    newTag: dev
