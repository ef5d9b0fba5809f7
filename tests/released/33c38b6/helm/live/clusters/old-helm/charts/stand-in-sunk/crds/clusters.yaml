apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: standinclusters.released.slurmcd.io
spec:
  group: released.slurmcd.io
  scope: Namespaced
  names: {kind: StandInCluster, plural: standinclusters}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                controllers: {type: integer, maximum: 1}
