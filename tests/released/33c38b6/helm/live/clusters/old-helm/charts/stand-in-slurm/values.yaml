slurmCluster:
  spec:
    slurmImage: {repository: localhost/slurmcd-slurm, tag: lab}
controller:
  replicas: 1
compute:
  annotations: {}
slurmConfig: {}
partitions: {}
