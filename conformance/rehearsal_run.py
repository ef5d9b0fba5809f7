"""In the lab: boot the model under the old release, start jobs, and push the upgrade through the daemon."""

import json
import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from conformance.driver import Cluster
from conformance.lab.programs import say, step
from conformance.lab.running import Lab
from conformance.lab.signals import unwind_on_signal
from conformance.rehearsal_model import PARTITION, Model
from reconciler.findings import Trouble, errors_in
from reconciler.slurm.scontrol import parse_records
from reconciler.state.status import State, Status
from reconciler.upgrade.live import LiveRun

T = TypeVar("T")
_PATIENCE = 600
_BOOT_TRIES = 12
_JOB_OPTIONS = f"--partition={PARTITION} --mem=16 --no-requeue"
_UNTIL_RELEASED = "until [ -e /tmp/release ]; do sleep 1; done"
_ALWAYS_DIFFERENT = ("BOOT_TIME", "HASH_VAL", "NEXT_JOB_ID")
_NODE_FIELDS = ("RealMemory", "CPUTot", "AvailableFeatures", "Partitions", "Version")
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL", "TIMEOUT", "OUT_OF_MEMORY", "BOOT_FAIL", "gone")


def run_model(model: Model) -> LiveRun:
    lab = Lab.current()
    # Whatever the shell points at, only the lab is touched.
    os.environ["KUBECONFIG"] = str(lab.kubeconfig)
    for release in dict.fromkeys(model.slurm):
        lab.load(lab.image(release))
    with (
        tempfile.TemporaryDirectory(prefix="slurmcd-rehearsal-") as folder,
        Cluster(Path(folder), f"rehearsal-{secrets.token_hex(2)}") as cluster,
    ):
        try:
            with step(f"Booting under SUNK {model.sunk[0]}, on Slurm {model.slurm[0]}"):
                _boot(cluster, model)
            with step(f"Upgrading to SUNK {model.sunk[1]} and Slurm {model.slurm[1]}, under jobs"):
                return _upgrade(cluster, model)
        except (AssertionError, RuntimeError) as problem:
            say(str(problem))
            raise Trouble("The live run could not be finished.", "What the lab saw is above.") from None


def _boot(cluster: Cluster, model: Model) -> None:
    for _ in range(_BOOT_TRIES):
        revision = cluster.push(model.files(upgraded=False))
        if cluster.daemon is None:
            cluster.start_daemon()
        status = _await_verdict(cluster, revision)
        if status.state is State.LIVE:
            return
        if not model.without(errors_in(status.findings)):
            break
    raise AssertionError(f"The cluster does not boot even before the upgrade.\n{cluster.diagnostics()}")


def _upgrade(cluster: Cluster, model: Model) -> LiveRun:
    workers = {
        cluster.start_job(f"{_JOB_OPTIONS} --nodelist={node}", _UNTIL_RELEASED): node
        for node in cluster.nodes()
    }
    queued = cluster.submit(f"{_JOB_OPTIONS} --hold", "true")
    jobs_before, pods_before, before = cluster.jobs(), cluster.incarnations(), _live_settings(cluster)

    revision = cluster.push(model.files(upgraded=True))
    # A worker is drained only once the controller has changed, and is replaced only once its job ends.
    _answer(cluster, lambda: _verdict(cluster, revision) or _is_draining(cluster), _PATIENCE)
    jobs_during = _answer(cluster, cluster.jobs) or dict.fromkeys(jobs_before, "unknown")
    ended = {job: _finish(cluster, job, node) for job, node in workers.items()}
    status = _await_verdict(cluster, revision)
    _answer(cluster, lambda: cluster.sh(f"scontrol release {queued} && echo released"))
    ended[queued] = _await_end(cluster, queued)

    pods, after = cluster.incarnations(), _answer(cluster, lambda: _live_settings(cluster))
    names = {pod: pod.removeprefix(f"{cluster.name}-") for pod in pods_before}
    return LiveRun(
        slurm_before=model.slurm[0],
        slurm_after=model.slurm[1],
        scaled_down=model.notes,
        state=status.state.value,
        reasons=[finding.message for finding in errors_in(status.findings)],
        restarted=[name for pod, name in names.items() if pods.get(pod) != pods_before[pod]],
        untouched=[name for pod, name in names.items() if pods.get(pod) == pods_before[pod]],
        jobs=[
            {
                "id": job,
                "before": jobs_before[job],
                "during": jobs_during.get(job, "gone"),
                "after": state,
                "survived": (jobs_during.get(job), state) == (jobs_before[job], "COMPLETED"),
            }
            for job, state in ended.items()
        ],
        differences=_differences(before, after or {}),
        tried=[name for name in ("replay", "trial") if name in status.steps],
    )


def _differences(before: dict[str, str], after: dict[str, str]) -> list[dict[str, str]]:
    """Another Slurm shows other keys, and those are gathered in one row."""
    rows = [(key, old, after[key]) for key, old in before.items() if after.get(key, old) != old]
    gone, new = (
        ", ".join(sorted({key.rpartition(": ")[2] for key in one.keys() - other.keys()}))
        for one, other in ((before, after), (after, before))
    )
    rows += [("keys shown on one side only", gone, new)] if gone or new else []
    return [{"subject": subject, "before": old, "after": now} for subject, old, now in rows]


def _verdict(cluster: Cluster, revision: str) -> Status | None:
    status = cluster.status()
    if status is None or status.desired_revision != revision or status.state is State.APPLYING:
        return None
    is_passing = status.state is State.DEGRADED and {f.id for f in errors_in(status.findings)} <= {
        "unreachable"
    }
    return None if is_passing else status


def _await_verdict(cluster: Cluster, revision: str) -> Status:
    return cluster.eventually(lambda: _verdict(cluster, revision), "the daemon's verdict", _PATIENCE)


def _is_draining(cluster: Cluster) -> bool:
    return any("DRAIN" in node["State"] for node in cluster.nodes().values())


def _answer(cluster: Cluster, ask: Callable[[], T], timeout: float = 180) -> T | None:
    """Asking fails while the controller restarts. None if it never answers, which is a result too."""

    def once() -> T | None:
        with suppress(RuntimeError):
            return ask()
        return None

    with suppress(AssertionError):
        return cluster.eventually(once, "slurmctld", timeout)
    return None


def _finish(cluster: Cluster, job: str, node: str) -> str:
    cluster.sh("touch /tmp/release", pod=node, check=False)
    return _await_end(cluster, job)


def _await_end(cluster: Cluster, job: str) -> str:
    """The job's last state, even if it never ends."""
    last = "unknown"

    def has_ended() -> bool:
        nonlocal last
        last = cluster.jobs().get(job, "gone")
        return last in _ENDED

    _answer(cluster, has_ended)
    return last


def _live_settings(cluster: Cluster) -> dict[str, str]:
    settings = {key: value for key, value in cluster.config().items() if key not in _ALWAYS_DIFFERENT}
    partitions = parse_records(cluster.sh("scontrol -a -o show partitions"))
    settings["partitions"] = ", ".join(partition["PartitionName"] for partition in partitions)
    for partition in partitions:
        settings |= {
            f"partition {partition['PartitionName']}: {key}": value for key, value in partition.items()
        }
    for name, node in cluster.nodes().items():
        settings |= {f"node {name}: {key}": node.get(key, "") for key in _NODE_FIELDS}
    prefix = f"{cluster.name}-"
    return {key.replace(prefix, ""): value.replace(prefix, "") for key, value in settings.items()}


if __name__ == "__main__":  # In a lab that rehearsal.py has started.
    unwind_on_signal()
    exchange = Path(sys.argv[1])
    try:
        seen = run_model(Model(**json.loads((exchange / "model.json").read_text())))
    except Trouble as trouble:
        say(f"{trouble} {trouble.fix}")
        sys.exit(1)
    (exchange / "seen.json").write_text(json.dumps(asdict(seen)))
