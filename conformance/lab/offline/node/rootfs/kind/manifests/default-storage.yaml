# Served by conformance/lab/offline/volumes.py.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: slurmcd.io/host-path
volumeBindingMode: WaitForFirstConsumer
