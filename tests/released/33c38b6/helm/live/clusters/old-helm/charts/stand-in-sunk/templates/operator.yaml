apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-operator
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}-operator}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-operator}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: operator
          image: {{ .Values.image }}
          command: [sh, -c, {{ quote .Values.command }}]
