apiVersion: v1
kind: Secret
metadata:
  name: nonce
  annotations: {}
stringData:
  nonce: {{ randAlpha 8 | quote }}
