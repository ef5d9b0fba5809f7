"""The subject under test: a cluster on Kubernetes that slurmcd runs from a Git repository."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from conformance.driver import Cluster, incarnation
from conformance.operators import operator_named
from conformance.suite.profiles import Safeguard
from conformance.suite.settings import Settings
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import State
from reconciler.workers.pool import node_name

# These are switched off by a flag of the daemon's.
_FLAGS = (Safeguard.PREFLIGHT, Safeguard.PROBE, Safeguard.REPLAY, Safeguard.TRIAL)


class Reconciled(Cluster):
    """The starter spec, on the image and release under test and without the safeguards that are off."""

    def __init__(self, folder: Path, scenario: str, settings: Settings) -> None:
        flags = [f"--no-{each}" for each in settings.without if each in _FLAGS]
        super().__init__(folder, f"{settings.prefix}-{scenario}", flags)
        self.settings, self.operator = settings, operator_named(settings.operator)
        # For what a scenario sets up outside the namespace. It is undone after the cluster has gone.
        self.cleanup = ExitStack()
        self.edit("cluster.yaml", {"slurm": settings.release})
        self.values(
            slurmCluster={"spec": {"slurmImage": {"repository": settings.image, "tag": None}}},
            slurmConfig={"AuthType": f"auth/{settings.auth}", "CredType": f"cred/{settings.auth}"},
        )
        if Safeguard.TOPOLOGY in settings.without:
            self.values(compute={"generateTopology": False})

    def __exit__(self, *_: object) -> None:
        with self.cleanup:
            super().__exit__()

    def values(self, **sections: object) -> None:
        """Merge into values.yaml, for the next commit."""
        self.edit("values.yaml", sections)

    def workers(self) -> dict[str, Object]:
        """Each worker's pod, by the name of its Slurm node."""
        return {node_name(pod): pod for pod in self._pods("slurmd")}

    def pod_of(self, node: str) -> str:
        return str(self.workers()[node]["metadata"]["name"])

    def label(self, ref: Ref, labels: Mapping[str, str | None]) -> None:
        self.kube.patch(ref, {"metadata": {"labels": labels}})

    def replace_pods(self, *names: str) -> None:
        """Delete them, and return once a new pod of each name is ready."""
        before = self.incarnations()
        self.kubectl("delete", "pod", *names, "--wait=false")
        for name in names:
            self._await_successor(name, before[name])

    def restart_container(self, name: str) -> None:
        """End the pod's main container, and return once the next is ready."""
        before = self.incarnations()[name]
        # The shell may go before it can answer.
        self.sh("kill 1", name, check=False)
        self._await_successor(name, before)

    def _await_successor(self, name: str, before: tuple[str, int]) -> None:
        def is_ready() -> bool:
            pod = self.kube.get(Ref("v1", "Pod", self.namespace, name))
            if pod is None or incarnation(pod) == before:
                return False
            # The pod's own condition can lag behind that of its container.
            return all(each["ready"] for each in pod["status"].get("containerStatuses", [{"ready": False}]))

        self.eventually(is_ready, f"{name} to be ready again", 420)

    def loads(self) -> int:
        return self.operator.loads(self)

    def await_idle(self) -> None:
        def are_idle() -> bool:
            return all(node["State"] == "IDLE+DYNAMIC_NORM" for node in self.nodes().values())

        self.eventually(are_idle, "every node to be idle", 300)

    def tidy(self) -> None:
        """Cancel jobs, lift drains and undo any commit that did not go live. What went live stays."""
        status = self.status()
        assert status and status.live_revision, f"The cluster has never been live.\n{self.diagnostics()}"
        self.git("read-tree", "--reset", "-u", status.live_revision)
        self.sh(_EMPTY_THE_QUEUE)
        if status.state is not State.LIVE:
            self.deploy()


_EMPTY_THE_QUEUE = """timeout 120 sh -ec '
    jobs=$(squeue -a -h -o %A)
    # It fails for a job that has ended since, and the loop finds any that it has missed.
    [ -z "$jobs" ] || scancel $jobs || true
    while [ -n "$jobs" ]; do sleep 0.2; jobs=$(squeue -a -h -o %A); done
    drained=$(sinfo -a -h -N -t drain -o %N)
    for node in $(echo "$drained" | sort -u); do
        scontrol update NodeName=$node State=RESUME
    done'
"""
