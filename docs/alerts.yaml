# Prometheus alerting rules for slurmcd. Load this file, or paste its groups into a PrometheusRule.
groups:
  - name: slurmcd
    rules:
      - alert: SlurmDesiredIsNotLive
        expr: >-
          max by (name) (slurmcd_cluster_live) == 0
          unless on (name) slurmcd_cluster_state{state=~"Suspended|Waiting"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The branch's newest commit is not live in the Slurm cluster {{ $labels.name }}.
          description: Run `slurmcd status {{ $labels.name }}` for the file and line, or for what it waits on.
      - alert: SlurmRolloutIsBlocked
        expr: max by (name) (slurmcd_cluster_blocked) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Slurm cluster {{ $labels.name }} waits for a change that has failed in a cluster before it.
          description: Run `slurmcd status {{ $labels.name }}` for which, and why.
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
      - alert: SlurmClusterHasLostData
        expr: max by (name, what) (slurmcd_cluster_lost) == 1
        labels: {severity: critical}
        annotations:
          summary: The Slurm cluster {{ $labels.name }} has lost its {{ $labels.what }}, and takes no commit.
      - alert: SlurmControllerIsDown
        expr: max by (name) (slurmcd_cluster_controller_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: slurmctld does not answer in {{ $labels.name }}. Running jobs carry on, and none starts.
      - alert: SlurmDatabaseIsDown
        expr: max by (name) (slurmcd_cluster_database_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: slurmdbd or its database does not answer in {{ $labels.name }}.
      - alert: SlurmDirectoryIsStale
        expr: max by (name) (slurmcd_cluster_directory_age_seconds) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Users who join or leave the directory do not reach {{ $labels.name }}.
      - alert: SlurmNodesAreUnwell
        expr: sum by (name) (slurmcd_cluster_nodes{state=~"invalid|down|unresponsive"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.name }} are down, unresponsive or refused."
      - alert: SlurmHasNoNodeInService
        expr: >-
          sum by (name) (slurmcd_cluster_nodes{state=~"up|asleep"}) == 0
          and sum by (name) (slurmcd_cluster_nodes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.name }} takes a job.
