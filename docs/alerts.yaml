# Prometheus alerting rules for slurmcd. Load this file, or paste its groups into a PrometheusRule.
groups:
  - name: slurmcd
    rules:
      - alert: SlurmDesiredIsNotLive
        expr: >-
          max by (name) (slurmcd_cluster_live) == 0
          unless on (name) slurmcd_cluster_state{state="Suspended"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The branch's newest commit is not live in the Slurm cluster {{ $labels.name }}.
          description: Run `slurmcd status {{ $labels.name }}` for the file and line, or for what it waits on.
      - alert: SlurmcdCannotFollowItsBranch
        expr: slurmcd_source_up == 0 and slurmcd_leader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The repository can't be reached, or its newest commit is not signed. Pushes have no effect.
      - alert: SlurmcdHasNoLeader
        expr: absent(slurmcd_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No slurmcd replica is running passes.
