"""Every key of the chart's values, in the notation of spec/keys.py. `@` names the releases that read it."""

from reconciler.spec.shapes import read_table, read_types

RELEASES = ("1.0", "1.1", "1.2")
DEFAULT_RELEASE = RELEASES[-1]

# The operator drops a field of a container or a pod that Kubernetes does not have, and says nothing.
_TYPES = read_types("""
keyRef: map
  name key: string
  optional: bool
metadata: map
  labels annotations: {string}
image: text-or-map
  repository: string
  tag: any
  digest: string @1.2
resources: map
  requests limits: {quantity}
  claims: [map]

container: map
  image: image
  resources: resources
  imagePullPolicy name workingDir restartPolicy terminationMessagePath terminationMessagePolicy: string
  args command: list
  env envFrom ports volumeMounts volumeDevices resizePolicy restartPolicyRules: [map]
  securityContext lifecycle livenessProbe readinessProbe startupProbe: map
  stdin stdinOnce tty: bool
podSpec: map
  resources: resources
  nodeSelector: {string}
  affinity securityContext dnsConfig os overhead workloadRef schedulingGroup: map
  containers initContainers ephemeralContainers volumes tolerations imagePullSecrets hostAliases: [map]
  topologySpreadConstraints readinessGates schedulingGates resourceClaims: [map]
  priorityClassName runtimeClassName schedulerName serviceAccountName serviceAccount nodeName: string
  dnsPolicy restartPolicy preemptionPolicy hostname hostnameOverride subdomain: string
  hostNetwork hostPID hostIPC hostUsers shareProcessNamespace setHostnameAsFQDN: bool
  automountServiceAccountToken enableServiceLinks: bool
  terminationGracePeriodSeconds activeDeadlineSeconds priority: int
service: map
  metadata: metadata
  spec: map
  port nodePort: int
key: map
  create: bool
  annotations: {string}
  secretRef: keyRef
external: map
  host: string
  port: int

pods: map
  metadata: metadata
  podSpec: podSpec
partition: map
  enabled: bool
  config: string
  configMap: {any}

nodeset: pods
  enabled: bool
  replicas: int
  slurmd logfile: container
  extraConf: string
  extraConfMap: {any}
  partition: partition
  updateStrategy: map
    type: string
    rollingUpdate: map
      maxUnavailable: scalar
    scheduledUpdate: map
  useResourceLimits: bool @1.0
  taintKubeNodes: bool @1.0,1.1
  scalingMode: string @1.1,1.2
  ordinalPadding: int @1.1,1.2
  workloadDisruptionProtection: bool @1.1,1.2
  ssh: map @1.1,1.2
    enabled: bool
    extraSshdConfig: string
  pinToNode oversubscribeNode: bool @1.2
  pruneSlurmNodeRecords: string @1.2
loginset: pods
  enabled: bool
  replicas: int
  login initconf: container
  rootSshAuthorizedKeys extraSshdConfig: string
  service: service
  strategy: map @1.1,1.2
  sssdConf: string @1.0
""")

VALUES = read_table(
    """
nameOverride fullnameOverride namespaceOverride clusterName imagePullPolicy: string
imagePullSecrets: [map]
asciiArt: bool
global: map
configFiles prologScripts epilogScripts prologSlurmctldScripts epilogSlurmctldScripts: {string}
priorityClassName: string @1.0
priorityClass: map @1.1,1.2
  enabled create: bool
  name description preemptionPolicy: string
  value: any
slurmKeyRef jwtHs256KeyRef: keyRef @1.0
slurmKey jwtKey: key @1.1,1.2
jwksKeys: map @1.1,1.2
  enabled: bool
  configMapRef: keyRef
sssd: map @1.1,1.2
  secretRef: keyRef
  conf: string
controller: pods
  external: bool
  externalConfig: external
  slurmctld reconfigure logfile: container
  inplaceReconfigure: bool @1.2
  extraConf: string
  extraConfMap: {any}
  persistence: map
    enabled: bool
    existingClaim storageClassName volumeName volumeMode volumeAttributesClassName: string
    accessModes: [string]
    resources: resources
    selector dataSource dataSourceRef: map
  service: service
  metrics: map
restapi: pods
  replicas: int
  slurmrestd: container
  service: service
  pdb: map @1.2
    enabled: bool
    minAvailable maxUnavailable: scalar
accounting: pods
  enabled external: bool
  externalConfig: external
  slurmdbd: container
  storageConfig: map
    host database username: string
    port: int
    passwordKeyRef: keyRef
  extraConf: string
  extraConfMap: {any}
  service: service
nodesets: {nodeset}
nodesetDefaults: nodeset @1.2
loginsets: {loginset}
loginsetDefaults: loginset @1.2
partitions: {partition}
  nodesets: [string]
vendor: map
  nvidia: map
    dcgm: map
      enabled: bool
      jobMappingDir scriptPriority: string
  google: map @1.2
    a3mega: [map]
extraObjects: list @1.2
""",
    _TYPES,
)
