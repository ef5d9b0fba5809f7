charts:
- name: slurm
  path: charts/stand-in-slurm
- name: sunk
  namespace: old-helm-op
  path: charts/stand-in-sunk
  values:
  - sunk.yaml
target: helm
