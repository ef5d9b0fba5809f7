"""Every key of cluster.yaml and of SUNK's values: its type, and the targets on which it has effect.

A row is `names: type [@targets] [7 | -> path]`, and indented rows are the keys below it.

- type: a kind from shapes.py, a name from TYPES, `[type]` for a list of it or `{type}` for a map of it. A
  `map` with no rows below it is passed on unread, and the name `*` stands for any other key.
- @targets: where the key has effect. Without it, the key has effect wherever its parent has.
- 7: only SUNK 7.x has the key. `-> path` says the same, and loading moves it there (`*` is its own name).

The manual's page is made from these tables: `python -m reconciler.spec.reference > docs/reference/values.md`.
"""

from reconciler.spec.shapes import read_table, read_types

TYPES = read_types("""
image: map
  repository tag digest pullPolicy: string
  name: string @helm
resources: map
  requests limits: {quantity}
  claims: [map]
securityContext: map
  privileged runAsNonRoot allowPrivilegeEscalation readOnlyRootFilesystem: bool
  runAsUser runAsGroup: int
  capabilities: map
    add drop: [string]
  appArmorProfile: text-or-map
  procMount: string
  seccompProfile seLinuxOptions windowsOptions: map
env: [map]
  name value: string
  valueFrom: map
s6: {map}
  type script: string
  timeoutUp: int
  timeoutDown: int @helm
  *: any @helm
service: map
  enabled: bool
  type clusterIP externalName externalTrafficPolicy loadBalancerClass: string
  labels annotations: {string}
  additionalPorts: [map]
  individual: map @helm
slurmClient: map
  poolSize: int
  usePersistentConnection: bool
  protocolVersion: string -> slurmCluster.spec.*
hooks: map
  nodeRebootCondition nodeRebootReason safeNodeRebootCondition safeNodeRebootReason: string
  waitForPodDeletionInterval waitForNodeLockedInterval waitForNodeLockedTimeout: string
placed: map
  labels annotations: {string}
  priorityClassName: string
  affinity podSecurityContext: map
  tolerations: [map]
  nodeSelector: {string}

component: placed
  image: image
  resources: resources
  livenessProbe readinessProbe startupProbe: map
job: placed
  resources: resources
  nodeSelector: map
    affinity: map 7
    *: string

daemon: component
  replicas terminationGracePeriodSeconds: int
  securityContext: securityContext
  volumes volumeMounts: [map]
loginPod: placed
  image: image
  resources: resources
  securityContext: securityContext
  env: env
  containers hostAliases volumes volumeMounts: [map]
  serviceAccountName: string
  automountServiceAccountToken: bool
  terminationGracePeriodSeconds: int

loginPods: map
  pod: loginPod
  service: service
""")

SETTINGS = read_table(
    """
namespace context target sunk slurm: string
fromSunk: bool
extends values removeFiles: names
extraConf trial: string
after ignore: names
soak smoke: string
windows: [map]
clusterDomain: string @native,slinky
backupBeforeUpgrade metrics: bool @native
containers: map @native
  runtime: string
health: map @native
  enabled: bool
  timeout: int
  maxDrained: scalar
  disk: map
    enabled: bool
    full: scalar
    paths: [string]
podConditions: bool @native
autoscale: {map} @native
  min: int
  idle startTimeout: string
podOwners: {map} @native
  users accounts: [string]
topology: map @native,slinky
charts: list @helm
slinky: string @slinky,managed
release: string @slinky
controller provider: string @managed
users: {map} @native,slinky
  uid gid: int
  groups sshKeys accounts: [string]
  home shell: string
  config: {setting}
groups: {map} @native,slinky
  gid: int
  sudo: bool
accounts: {map} @native,slinky
  parent: string
  config: {setting}
qos: {{setting}} @native,slinky
""",
    TYPES,
)

VALUES = read_table(
    """
slurmConfig: map @native,slinky,managed,helm
  *: setting
  cgroupConfig: {setting} @native,slinky,helm
  namespaceConfig: map @native,helm
    enabled: bool
    *: any
clusterName: string @native,slinky,helm
partitions: map @native,slinky,helm
  auto: map
    enabled: bool
    config: {setting}
  *: map
    enabled: bool
    feature: string
    config: {setting}
compute: map @native,slinky,helm
  nodes: {map}
    enabled createPartition automountServiceAccountToken: bool
    replicas terminationGracePeriodSeconds: int
    definitions staticFeatures: [string]
    affinity dnsConfig podSecurityContext livenessProbe readinessProbe startupProbe: map
    securityContext: securityContext
    image: image
    env: env
    resources: resources
    gresGpu initialState initialStateReason dnsPolicy serviceAccountName priorityClassName: string
    runtimeClassName: string @native,slinky
    oversubscribeNode: bool @slinky
    realMemory skuCpu: scalar
    config partitionConfig: {setting}
    tolerations volumes volumeMounts containers ports hostAliases: [map]
    labels annotations: {string}
    dynamicFeatures: {map} @native,helm
      prefix: string
    podNameLabel: string @helm
    nodeSelector: map @none
  labels annotations: {string}
  generateTopology: bool @native,slinky,helm
  initialState initialStateReason: string
  umask: string @native,helm
  maxUnavailable: scalar
  reservedMemory: quantity
  affinity livenessProbe readinessProbe startupProbe: map
  securityContext: securityContext
  ports tolerations volumes volumeMounts: [map]
  plugstackConfig: [string]
  prologConfigMap epilogConfigMap: names
  managedPrologConfig managedEpilogConfig: map @native,helm
  s6: s6 @native,helm
  lowProfileRequests: bool @helm
  cudaVersion externalClusterName: string @helm
  cacheDropper: map @helm
    enabled: bool
    resources: resources
  gpusd: map @helm
    enabled: bool
    version: string
  pyxis: map @native,helm
    enabled: bool
    appArmorProfile: string
    enrootConfig: map
    podSecurityContext: map
      seccompProfile: map
      *: any
    plugstackOptions: [string]
  ssh: map @native,helm
    enabled: bool
  partitions: {string} 7
  partitionBaseConfig: {setting} 7
  autoPartition: map 7
    enabled: bool -> partitions.auto.*
    config: {setting} -> partitions.auto.*
controller: daemon @native,slinky,helm
  etcConfigMap: names
  stateVolume: map
    size: quantity
    storageClassName: string
  watch: map @helm
    enabled: bool @slinky,helm
    interval: int
    livenessProbe readinessProbe startupProbe: map 7
  enabled: bool @helm 7
slurmCluster: map @native,slinky,helm
  spec: map
    affinity: map
    tolerations: [map]
    labels annotations: {string}
    dnsConfig: map
      additionalSearches: [string]
    imagePullSecrets: [text-or-map]
    imagePullPolicy priorityClassName: string
    slurmImage: image
      pullPolicy: string @helm
    sunkImage: image @helm
    protocolVersion version: string @helm
storage: [map] @native,slinky,helm
  name mountPath claimName subPath: string
  readOnly: bool
munge: map @helm
  args: [string]
  resources: resources
  securityContext: securityContext
  livenessProbe readinessProbe startupProbe: map 7
jwt: map @native,slinky,helm
  existingSecret: string
login: map @native,slinky,helm
  enabled: bool
  common: loginPods
  userPods groupPods: loginPods @native,helm
  groups: [map] @native,helm
    name: string
    userPods groupPods: bool
  s6: s6 @native,helm
  sshKeyVolume: map @helm
    enabled: bool
    accessModes: [string]
    size: quantity
    storageClassName: string
  sshdConfig: text-or-map
  topologySpreadConstraints: [map]
  image: image -> login.common.pod.*
  resources: resources -> login.common.pod.*
  env: env -> login.common.pod.*
  securityContext: securityContext -> login.common.pod.*
  containers hostAliases tolerations volumes volumeMounts: [map] -> login.common.pod.*
  affinity podSecurityContext: map -> login.common.pod.*
  labels annotations: {string} -> login.common.pod.*
  priorityClassName serviceAccountName: string -> login.common.pod.*
  automountServiceAccountToken: bool -> login.common.pod.*
  terminationGracePeriodSeconds: int -> login.common.pod.*
  nodeSelector: map -> login.common.pod.*
    affinity: map -> login.common.pod.*
    *: string
  service: service -> login.common.*
    metadata: map
      global common: map
        labels annotations: {string} -> login.common.service.*
      *: map @helm
        labels annotations: {string}
  replicas: int 7
  individualResources: resources -> login.userPods.pod.resources
  sshdLivenessProbe sshdReadinessProbe sshdStartupProbe: map @helm 7
    enabled: bool
    config: map
  updateStrategy loginController directoryCache: map @helm 7
accounting: daemon @native,slinky,helm
  enabled: bool
  config: {setting}
  database: map
    backend: string @native,helm
    existingSecret storageHost storageLoc storageUser: string
    storagePort: int
  externalDB: map 7
    enabled: bool
    existingSecret storageHost storageLoc storageUser: string
  external: map @helm 7
    enabled: bool
    host port user: string
  useExistingSecret: bool @helm 7
database: map @native,helm
  mysqlCluster: map
    resources: resources
    persistence: map
      size: quantity
      storageClassName: string
      accessModes: [string]
    affinity: map
    nodeSelector: {string}
    image: image
    replicas: int @helm
    config: text-or-map @helm
    inodeLockFixer: map @helm
      enabled: bool
      image: image
rest: daemon @native,slinky,helm
  enabled: bool
  args: [string]
  env: env
  containers: [map]
  service: service
cleanupCompleting: job @helm
  enabled deleteInvalidNodes dryRun verbose: bool @native,helm
  intervalSeconds timeoutSeconds: int @native,helm
  image: image
  cronJobSchedule: string @helm 7
  nodeSelector: map
    affinity: map -> cleanupCompleting.*
    *: string
nsscache: job @helm
  enabled: bool @native,helm
  defaultShell existingSecret overrideHomeDirectory: string @native,helm
  fetchInterval: int @native,helm
  groups: list @native,helm
  sudoGroups: [string] @native,helm
  image: image
  nsscacheConfig: map @native,helm
    passwd: map
      scim_default_shell: string -> nsscache.defaultShell
      scim_override_home_directory: string -> nsscache.overrideHomeDirectory
      *: setting
    *: map
      maps: [string]
      ldap_rfc2307bis: int
      *: setting
  nsswitchConfig: {[string]} 7
  slurmUserProvisioning: map @native,helm
    enabled dryRun: bool
    defaultSlurmAccount: string
    interval: int @helm
  cronJobSchedule: string 7
scheduler: component @helm
  enabled: bool @native,helm
  scope: map @native,helm
    type: string
    namespaces: names
  config: map
    slurm: slurmClient
    hooksAPI: hooks
    scheduler: map
      name pollInterval terminationOffset: string @native,helm
      logLevel: string
      maxConcurrentReconciles: int
      gpuTypes: {string} @native,helm
      orphanJobSweep: map @native,helm
        dryRun: bool
        interval: string
  name: string @native,helm -> scheduler.config.scheduler.*
  logLevel: string -> scheduler.config.scheduler.*
  maxConcurrentReconciles: int -> scheduler.config.scheduler.*
  hooksAPI: hooks -> scheduler.config.*
  controllerAddress: string 7
syncer: component @helm
  config: map
    slurm: slurmClient
    hooksAPI: hooks
    syncer: map
      logLevel orphanedPodDelay pollInterval qosInterruptable reconfigureRateLimit: string
      maxConcurrentReconciles: int
      slurmNodeCleanUp: bool
      nodesetUpdateJobPreemption: map @native,helm
        enabled: bool
        method partitions qos timeLimit: string
  logLevel: string -> syncer.config.syncer.*
  maxConcurrentReconciles: int -> syncer.config.syncer.*
  hooksAPI: hooks -> syncer.config.*
  enabled watchAllNodeSets: bool 7
  controllerAddress: string 7
  watchNodeSets: list 7
  nodePermissions: map 7
    enabled: bool
global: map @native,slinky,helm 7
  labels annotations: {string} -> slurmCluster.spec.*
  imagePullPolicy: string -> slurmCluster.spec.*
  dnsConfig: map -> slurmCluster.spec.*
    additionalSearches: [string]
  nodeSelector: map
    affinity: map -> slurmCluster.spec.*
  volumes volumeMounts: [map]
  cks: bool @helm
imagePullSecrets: [text-or-map] @native,slinky,helm -> slurmCluster.spec.*
moco: map @helm 7
  enabled: bool
  priorityClassName: string
  migration: map
    enabled: bool
  mysqlCluster: map
    resources: resources @native,helm -> database.mysqlCluster.*
    persistence: map @native,helm -> database.mysqlCluster.*
      size: quantity
      storageClassName: string
      accessModes: [string]
    affinity: map @native,helm -> database.mysqlCluster.*
    nodeSelector: {string} @native,helm -> database.mysqlCluster.*
    image: image @native,helm -> database.mysqlCluster.*
    config: text-or-map -> database.mysqlCluster.*
    inodeLockFixer: map -> database.mysqlCluster.*
      enabled: bool
      image: image
    auth: map
      existingSecret storageHost storageLoc storageUser: string
directoryService: map @helm 7
  debugLevel negativeCacheTimeout: scalar
  watchInterval: int
  sudoGroups: [string]
  directories: [map]
    enabled ignoreGroupMembers: bool
    name additionalConfig defaultShell fallbackHomeDir ldapUri ldapsCert schema: string
    overrideGidAttr overrideHomeDir overrideUidAttr overrideUserNameAttr: string
    user: map
      bindDn canary existingSecret existingSecretFileName groupSearchBase password searchBase: string
secretJob: job @helm 7
controlPlane: map @helm 7
  enabled: bool
sssdContainer userLookupContainer: map @helm 7
  enabled: bool
  livenessProbe readinessProbe startupProbe: map
mysql slurm-login sunkDevicePlugin: map @helm 7
autoPartition cacheDropper sunkScheduler: map @none 7
""",
    TYPES,
)
