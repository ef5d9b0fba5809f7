"""The objects that run slurmrestd. It holds no key: it passes on each caller's token."""

from reconciler.digest import digest
from reconciler.findings import Finding, error
from reconciler.render.rendered import Object
from reconciler.slurm.conf import Effective
from reconciler.spec.cluster import ClusterSpec
from reconciler.workloads import layout
from reconciler.workloads.objects import await_boot, main_container, slurm_pod, slurm_stateful_set
from reconciler.workloads.services import exposed

# It reads slurm.conf only when it starts.
_RESTART_KEYS = ("ClusterName", "AccountingStorageType", "AccountingStorageHost", "AccountingStoragePort")


def objects(spec: ClusterSpec, view: Effective, findings: list[Finding]) -> list[Object]:
    name, values = f"{spec.name}-rest", spec.values.get("rest")
    if values.get("enabled").data is not True:
        return []
    if "auth/jwt" not in view.items("AuthAltTypes"):
        at = values.get("enabled").origin or spec.origin
        message = "slurmrestd needs auth/jwt among AuthAltTypes."
        findings.append(error("conflicting-settings", at, message, "Put it back, or turn rest off."))
    pod = slurm_pod(spec, layout.REST, values, "slurmrestd.sh", [], [])
    arguments = [each.text for each in values.get("args").elements]
    if values.get("args").origin is None:
        # SUNK 7 also names a version of the API that later releases of Slurm lack.
        has_accounting = "slurmdbd" in view.value("AccountingStorageType")
        arguments = ["-vv", "-sslurmdbd,slurmctld" if has_accounting else "-sslurmctld"]
    main_container(pod)["args"] = [*arguments, f"0.0.0.0:{layout.REST_PORT}"]
    await_boot(pod, {"tcpSocket": {"port": layout.REST_PORT}})
    replicas = values.get("replicas").data
    stateful_set = slurm_stateful_set(
        spec,
        layout.REST,
        values,
        pod,
        name=name,
        service=name,
        replicas=int(replicas) if isinstance(replicas, int | float) else 1,
        restart_keys=digest([*map(view.value, _RESTART_KEYS)]),
    )
    return [*exposed(spec, stateful_set, values.get("service"), "slurmrestd", layout.REST_PORT), stateful_set]
