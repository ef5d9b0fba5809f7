# A change to one file can break a cluster that includes it, so this hook checks every cluster.
- id: slurmcd-check
  name: slurmcd check
  description: Check every cluster in the repository.
  entry: slurmcd check
  language: python
  pass_filenames: false
  always_run: true

- id: slurm-conf
  name: slurmcd check (plain Slurm files)
  description: Check slurm.conf and its siblings in a repository that has no slurmcd clusters.
  entry: slurmcd check
  language: python
  files: (^|/)((slurm|slurmdbd|cgroup|gres|plugstack|topology)\.conf|topology\.yaml)$
