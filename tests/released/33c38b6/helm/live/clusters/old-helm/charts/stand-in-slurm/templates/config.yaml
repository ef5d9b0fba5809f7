apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  annotations:
    helm.sh/resource-policy: keep
data:
  cgroup.conf: |
    CgroupPlugin=disabled
  slurm.conf: |
    ClusterName=stand-in
    SlurmctldHost={{ .Release.Name }}-slurmctld-0({{ .Release.Name }}-slurmctld)
    SlurmUser=root
    AuthType=auth/slurm
    CredType=cred/slurm
    SlurmctldParameters=enable_configless
    StateSaveLocation=/var/spool/slurmctld
    MaxNodeCount=8
    ProctrackType=proctrack/linuxproc
    {{- range $key, $value := .Values.slurmConfig }}
    {{ $key }}={{ $value }}
    {{- end }}
    PartitionName=all Nodes=ALL Default=YES
    {{- range $name, $partition := .Values.partitions }}
    PartitionName={{ $name }} Nodes={{ $partition.config.Nodes }}
    {{- end }}
