slurmConfig:
  MaxJobCount: 1000000
  SchedulerParameters: [defer, bf_continue]
  DebugFlags: ""
  cgroupConfig:
    ConstrainSwapSpace: yes
partitions:
  auto:
    config: {MaxTime: 12:00:00}
  scratch:
    feature: ssd
    config: {OverSubscribe: YES, PriorityTier: 10}
compute:
  plugstackConfig:
    - optional spank_pyxis.so container_scope=job
  nodes:
    local-disk:
      staticFeatures: [ssd]
    cpu:
      enabled: true
      definitions: [local-disk]
      resources:
        limits: {cpu: 16, memory: 68Gi}
    h100:
      enabled: true
      definitions: [local-disk]
      gresGpu: h100:8
      skuCpu: 128
      resources:
        limits: {memory: 1028Gi, nvidia.com/gpu: 8}
      partitionConfig: {MaxTime: 7-0}
