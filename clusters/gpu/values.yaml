# What is not here is SUNK's default: cgroups, accounting enforcement, JWT and a topology from Node labels.
storage:
  # A ReadWriteMany claim of your own, in this namespace.
  - {name: home, claimName: home, mountPath: /mnt/home}

slurmConfig:
  PreemptType: preempt/qos
  PreemptMode: REQUEUE
  PriorityType: priority/multifactor
  PriorityWeightAge: 1000
  PriorityWeightFairshare: 10000
  PriorityWeightQOS: 100000

partitions:
  all:
    enabled: false
  train:
    enabled: true
    feature: h100
    config: {Default: "YES", MaxTime: "7-00:00:00", DefCpuPerGPU: 16}
  debug:
    enabled: true
    feature: h100
    config: {MaxTime: "01:00:00", QOS: debug, PriorityTier: 2}

compute:
  maxUnavailable: 2
  nodes:
    # A layer that the node sets below build on.
    shared-memory:
      volumes:
        - {name: shm, emptyDir: {medium: Memory}}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
    h100:
      enabled: true
      definitions: [shared-memory]
      replicas: 32
      gresGpu: h100:8
      staticFeatures: [infiniband]
      resources:
        requests: {cpu: 120, memory: 1920Gi}
        limits: {memory: 1920Gi, nvidia.com/gpu: 8}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
    cpu:
      enabled: true
      definitions: [shared-memory]
      replicas: 4
      resources:
        requests: {cpu: 60, memory: 256Gi}
        limits: {memory: 256Gi}

login:
  groups:
    - name: research
    - name: platform
      groupPods: false
      userPods: true

database:
  mysqlCluster:
    persistence: {size: 128Gi}
    resources:
      requests: {cpu: 4, memory: 16Gi}
      limits: {memory: 16Gi}

rest:
  enabled: true
