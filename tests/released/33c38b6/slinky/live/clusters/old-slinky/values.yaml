slurmCluster:
  spec:
    slurmImage:
      repository: localhost/slurmcd-slurm
      tag: lab
slurmConfig:
  DefMemPerCPU: 64
  MpiDefault: none
  cgroupConfig:
    CgroupPlugin: disabled
accounting:
  enabled: false
login:
  enabled: false
controller:
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 512Mi
  stateVolume:
    size: 1Gi
compute:
  reservedMemory: 64Mi
  securityContext:
    capabilities:
      add:
      - SYS_NICE
  nodes:
    cpu:
      enabled: true
      replicas: 1
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
        limits:
          memory: 512Mi
