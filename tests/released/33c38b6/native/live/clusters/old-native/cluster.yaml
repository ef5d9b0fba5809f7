target: native
sunk: '8.2'
qos:
  high:
    Priority: 100
accounts:
  science: {}
  physics:
    parent: science
    config:
      QOS: normal,high
groups:
  admins:
    gid: 3001
    sudo: true
users:
  ada:
    uid: 2001
    groups:
    - admins
    accounts:
    - physics
topology:
  labels:
  - example.com/row
  - example.com/rack
  blockLabel: example.com/rack
