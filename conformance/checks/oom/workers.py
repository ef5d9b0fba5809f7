"""Two workers on cgroup v2, alike but for containment, which offer jobs more memory than they have."""

from conformance.subjects.cgroup_v2 import on_cgroup_v2
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need
from conformance.suite.profiles import Safeguard

CONTAINED, UNCONTAINED = "contained", "bare"
_LIMIT = 160
# In MiB: what fits in the container, and what does not.
MODEST, TOO_MUCH = 48, 2 * _LIMIT


def _prepare(cluster: Reconciled) -> None:
    _limit_memory(cluster)
    off = {"env": [{"name": "SLURMCD_OOM_CONTAINMENT", "value": "off"}]}
    worker = {
        "enabled": True,
        "replicas": 1,
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": None}},
        "config": {"CPUs": 2, "RealMemory": 1024},
        # Each run of SUNK's probe loads Slurm's libraries, which prolongs the thrashing before a kill.
        "readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 120, "timeoutSeconds": 60},
        **on_cgroup_v2(cluster),
    }
    nodes = {
        "cpu": None,
        CONTAINED: worker | (off if Safeguard.CONTAINMENT in cluster.settings.without else {}),
        UNCONTAINED: worker | off,
    }
    # Without the starter's own settings, SUNK's apply: its capabilities, and Slurm's cgroup plugins.
    cluster.values(
        compute={"securityContext": None, "nodes": nodes},
        slurmConfig={
            "cgroupConfig": {"CgroupPlugin": None, "ConstrainSwapSpace": "yes"},
            "SlurmdTimeout": 600,
        },
    )


def _limit_memory(cluster: Reconciled) -> None:
    """By the namespace's default, since slurmcd refuses a set that offers more than its own limit."""
    metadata = {"name": "memory", "namespace": cluster.namespace}
    default = {"type": "Container", "default": {"memory": f"{_LIMIT}Mi"}}
    cluster.kube.store(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": [default]}}
    )


ON_CGROUP_V2 = Scenario("oom", _prepare, needs=(Need.VALUES, Need.ENTRYPOINTS))


def pod_of(cluster: Reconciled, node_set: str) -> str:
    return f"{cluster.name}-{node_set}-0"


def run_hog(cluster: Reconciled, node_set: str, *, asks: int, takes: int) -> str:
    """The job's final state, or CONTAINER_KILLED."""
    pod = pod_of(cluster, node_set)
    before = cluster.incarnations()[pod]
    # It fills one buffer and ends, so it can do no harm where no limit stops it.
    hog = f"exec dd if=/dev/zero of=/dev/null bs={takes}M count=1 iflag=fullblock"
    job = cluster.submit(f"--no-requeue --partition={node_set} --mem={asks}", hog)

    def fate() -> str | None:
        # Slurm goes on calling a job RUNNING for minutes after its container has gone.
        state = cluster.final_state(job)
        return state if cluster.incarnations()[pod] == before else "CONTAINER_KILLED"

    return cluster.eventually(fate, f"job {job} to end", 400)
