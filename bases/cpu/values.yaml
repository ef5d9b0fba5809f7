# What every cluster of the example fleet has, small enough for `slurmcd lab run`.
slurmCluster:
  spec:
    # The lab's own image. Elsewhere, remove this to get Slinky's, or name any image that has Slurm.
    slurmImage: {repository: localhost/slurmcd-slurm, tag: lab}

slurmConfig:
  DefMemPerCPU: 64
  MpiDefault: none
  cgroupConfig:
    # The lab may run on cgroup v1. Remove this on real nodes, so that jobs are held to their memory.
    CgroupPlugin: disabled

accounting:
  enabled: false

login:
  enabled: false

controller:
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}
  stateVolume:
    size: 1Gi

compute:
  reservedMemory: 64Mi
  # Not every lab can grant SUNK's default capabilities. Remove this on real nodes, to get OOM containment.
  securityContext:
    capabilities: {add: [SYS_NICE]}
  nodes:
    cpu:
      enabled: true
      replicas: 1
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 512Mi}
