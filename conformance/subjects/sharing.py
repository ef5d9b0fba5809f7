"""A cluster whose workers Slurm shares between batch jobs and Kubernetes Pods, and Pods for it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from conformance.driver import Cluster, merged
from reconciler.components.scheduler.pods import JOB_ID, SUNK
from reconciler.kube.pods import annotation
from reconciler.kube.ref import Object, Ref

GUEST = "conformance.slurmcd.io/guest"
# It ends with the code that is written to /tmp/end.
_WAIT = "until [ -s /tmp/end ]; do sleep 0.3 & wait $!; done; exit $(cat /tmp/end)"


def share_workers(cluster: Cluster) -> None:
    """Each worker has one CPU, and so room for one job or one Pod. The partition `urgent` preempts."""
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"slurmcd.io/node-set": "cpu"}},
    }
    apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    workers = {"resources": {"limits": {"cpu": 1}}, "affinity": {"podAntiAffinity": apart}}
    values = {
        "scheduler": {"enabled": True, "scope": {"type": "namespace"}},
        "compute": {"nodes": {"cpu": workers}},
        "slurmConfig": {"PreemptType": "preempt/partition_prio", "PreemptMode": "CANCEL"},
    }
    cluster.edit("values.yaml", values)
    cluster.write({"extra.conf": "PartitionName=urgent Nodes=ALL PriorityTier=10\n"})
    owners = {cluster.namespace: {"users": ["serving"]}}
    cluster.edit("cluster.yaml", {"users": {"serving": {"uid": 2001}}, "podOwners": owners})


class Guests:
    """Pods in the cluster's own namespace, which name its scheduler."""

    def __init__(self, cluster: Cluster, image: str) -> None:
        self._cluster, self._image = cluster, image

    def template(
        self, annotations: Mapping[str, str] | None = None, *, is_slow: bool = False, **spec: Any
    ) -> Object:
        """One that `is_slow` outstays its grace period. `spec` is merged in."""
        container = {
            "name": "main",
            "image": self._image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", f"trap '{'' if is_slow else 'exit 143'}' TERM; {_WAIT}"],
            "resources": {"requests": spec.pop("requests", {"cpu": "10m", "memory": "32Mi"})},
        }
        base = {
            "schedulerName": f"{self._cluster.name}-scheduler",
            "terminationGracePeriodSeconds": 10,
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "containers": [container],
        }
        notes = {SUNK + key: text for key, text in (annotations or {}).items()}
        return {"metadata": {"labels": {GUEST: "true"}, "annotations": notes}, "spec": merged(base, spec)}

    def create(self, api_version: str, kind: str, name: str, body: Object) -> str:
        metadata = {"name": name, "namespace": self._cluster.namespace, "labels": {GUEST: "true"}}
        self._cluster.kube.create(
            merged(body, {"apiVersion": api_version, "kind": kind, "metadata": metadata})
        )
        return name

    def pod(self, name: str, annotations: Mapping[str, str] | None = None, **more: Any) -> str:
        return self.create("v1", "Pod", name, self.template(annotations, **more))

    def gang(self, name: str, size: int, **spec: Any) -> str:
        spec = {"parallelism": size, "completions": size, "template": self.template(), **spec}
        return self.create("batch/v1", "Job", name, {"spec": spec})

    def get(self, name: str) -> Object | None:
        return self._cluster.kube.get(Ref("v1", "Pod", self._cluster.namespace, name))

    def members(self, gang: str) -> list[Object]:
        """Those that have not ended."""
        found = self._cluster.kube.list("v1", "Pod", self._cluster.namespace, labels=f"job-name={gang}")
        return [pod for pod in found if pod["status"]["phase"] in ("Pending", "Running")]

    def node_of(self, name: str) -> str:
        return str((self.get(name) or {"spec": {}})["spec"].get("nodeName", ""))

    def job_of(self, name: str) -> str:
        return self._cluster.eventually(
            lambda: annotation(self.get(name) or {"metadata": {}}, JOB_ID), f"a job for {name}"
        )

    def await_running(self, name: str) -> None:
        self._cluster.eventually(
            lambda: (pod := self.get(name)) and pod["status"]["phase"] == "Running", f"{name} to run"
        )

    def await_gone(self, name: str) -> None:
        self._cluster.eventually(lambda: self.get(name) is None, f"{name} to be deleted")

    def await_event(self, name: str, reason: str) -> str:
        """Its message, as `kubectl describe` shows it."""

        def message() -> str | None:
            events = self._cluster.kubectl("describe", "pod", name).partition("\nEvents:")[2].splitlines()
            return next(
                (each.partition(" slurmcd ")[2].strip() for each in events if f" {reason} " in each), None
            )

        return self._cluster.eventually(message, f"the Event {reason} on {name}")

    def end(self, name: str, code: int = 0) -> None:
        self._cluster.sh(f"echo {code} >/tmp/end", name, check=False)

    def delete(self, name: str) -> None:
        self._cluster.kube.delete(Ref("v1", "Pod", self._cluster.namespace, name))

    def placeholders(self) -> dict[str, str]:
        """The state of each that has not ended."""
        rows = (line.split() for line in self._cluster.sh("squeue -a -h -o '%i %T %j'").splitlines())
        return {id: state for id, state, *name in rows if name and name[0].startswith("k8s/")}

    def clear(self) -> None:
        for kinds in ("deployments,jobs", "pods"):
            self._cluster.kubectl("delete", kinds, "--selector", GUEST, "--grace-period=1", check=False)


@contextmanager
def guests_of(cluster: Cluster, image: str) -> Iterator[Guests]:
    guests = Guests(cluster, image)
    try:
        yield guests
    finally:
        guests.clear()
