"""The labels that mark what is ours, and Slinky's, by which other tools find Slurm's pods."""

CLUSTER = "slurmcd.io/cluster"
NAME = "app.kubernetes.io/name"
INSTANCE = "app.kubernetes.io/instance"


def of_component(cluster: str, component: str) -> dict[str, str]:
    """Enough to select a component's pods. The component is also the name of their main container."""
    return {NAME: component, INSTANCE: cluster, CLUSTER: cluster}


def selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())
