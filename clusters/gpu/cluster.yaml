# A training cluster: 32 nodes of eight H100s, a few CPU nodes, login pods, accounting and the REST API.
target: native
sunk: "8.2"

groups:
  research: {gid: 3000}
  platform: {gid: 3001, sudo: true}

# Give each user the line of their .pub file, as `sshKeys: [ssh-ed25519 AAAA...]`.
users:
  researcher:
    uid: 2001
    groups: [research]
    home: /mnt/home/researcher
    accounts: [pretraining, evaluation]
  admin:
    uid: 2002
    groups: [platform]
    home: /mnt/home/admin
    shell: /bin/zsh
    accounts: [platform]

accounts:
  research:
    config: {Fairshare: 90, QOS: [normal, scavenger], DefaultQOS: normal}
  pretraining:
    parent: research
    config: {Fairshare: 75, QOS: [normal, scavenger, urgent]}
  evaluation:
    parent: research
    config: {Fairshare: 25, GrpTRES: gres/gpu=64}
  platform:
    config: {Fairshare: 10}

qos:
  normal: {Priority: 100, Preempt: scavenger}
  urgent: {Priority: 1000, Preempt: scavenger, MaxWall: "2-00:00:00"}
  scavenger: {Priority: 1, UsageFactor: 0.1}
  debug: {MaxJobsPerUser: 2, MaxTRESPerUser: gres/gpu=16, Flags: DenyOnLimit}
