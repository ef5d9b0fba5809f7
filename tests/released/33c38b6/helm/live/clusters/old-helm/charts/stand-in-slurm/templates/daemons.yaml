{{- $image := .Values.slurmCluster.spec.slurmImage }}
{{- $server := printf "%s-slurmctld" .Release.Name }}
{{- $commands := dict "slurmctld" "slurmctld -D" "slurmd" (printf "slurmd -D -Z --conf-server %s" $server) }}
{{- range $daemon, $command := $commands }}
{{- $name := printf "%s-%s" $.Release.Name $daemon }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: {{ $name }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations:
        checksum/key: {{ include (print $.Template.BasePath "/key.yaml") $ | sha256sum | quote }}
        {{- if eq $daemon "slurmd" }}
        {{- range $key, $value := $.Values.compute.annotations }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
        {{- end }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: {{ $daemon }}
          image: {{ $image.repository }}:{{ $image.tag }}
          # The first start may be ahead of DNS.
          command: [sh, -c, "mkdir -p /var/spool/{{ $daemon }} /run/slurm /run/slurmctld; until {{ $command }}; do sleep 1; done; sleep infinity"]
          volumeMounts:
            - {name: etc, mountPath: /etc/slurm}
      volumes:
        - name: etc
          projected:
            defaultMode: 0600
            sources:
              - secret: {name: {{ $.Release.Name }}-key}
              {{- if eq $daemon "slurmctld" }}
              - configMap: {name: {{ $.Release.Name }}-config}
              {{- end }}
{{- end }}
