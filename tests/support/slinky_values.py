"""Values that give every one of Slinky's kinds, with most of their fields."""

from tests.support.specs import load

EVERYTHING = """
jwt: {existingSecret: tokens}
storage: [{name: home, mountPath: /home}]
accounting:
  config: {PurgeJobAfter: 6month}
  database: {storageHost: db, existingSecret: db-password}
rest: {enabled: true, replicas: 2, service: {type: NodePort}}
login:
  sshdConfig: {X11Forwarding: "no"}
  common:
    service: {annotations: {a: b}}
controller:
  labels: {team: hpc}
  annotations: {note: text}
compute:
  initialState: drain
  nodes:
    gpu:
      enabled: true
      replicas: 4
      gresGpu: h100:8
      resources: {limits: {cpu: 100, memory: 900Gi, nvidia.com/gpu: 8}}
    burst: {enabled: true}
"""


def slinky_spec(*layers, release="1.2", settings="", **files):
    return load(*layers, settings=f'target: slinky\nslinky: "{release}"\n{settings}', files=files)
