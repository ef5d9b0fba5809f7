apiVersion: released.slurmcd.io/v1
kind: StandInCluster
metadata:
  name: {{ .Release.Name }}
spec:
  controllers: {{ .Values.controller.replicas }}
