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
  enabled: true
  resources: &id001
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 512Mi
login:
  enabled: true
  common:
    pod:
      resources: *id001
    service:
      type: ClusterIP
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
      replicas: 2
      resources:
        requests:
          cpu: 10m
          memory: 64Mi
        limits:
          memory: 512Mi
database:
  mysqlCluster:
    image:
      repository: localhost/slurmcd-slurm:lab
    persistence:
      size: 1Gi
    resources: *id001
rest:
  enabled: true
  resources: *id001
