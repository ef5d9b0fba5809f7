"""Defaults that differ between the parameter references of 7.x and 8.2, taken to have changed in 8.0."""

from collections.abc import Iterator

from reconciler.findings import Finding, first_few, info, warning
from reconciler.render.quantity import amount_of, parse_quantity
from reconciler.render.settings import value_of
from reconciler.spec.legacy import is_plainly_7
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import slurm_settings
from reconciler.upgrade.results import Advice, Difference, Result, Stage, Step, ValueEdit

ID = "default-changed"
_DATABASE_SIZE = "database.mysqlCluster.persistence.size"
_LOW_PROFILE = {"cpu": "10", "memory": "10Gi"}


def rule(crossing: Crossing) -> Iterator[Result]:
    yield from _rate_limit(crossing)
    if not crossing.runs_sunk:
        return
    yield from _memory_limits(crossing)
    yield from _volumes(crossing)
    yield from _requests(crossing)
    yield from _gpusd(crossing)
    yield from _cgroups(crossing)
    if crossing.is_on("cleanupCompleting") and _changed(
        crossing, path := "cleanupCompleting.deleteInvalidNodes"
    ):
        message = (
            "Nodes that Slurm marks invalid are no longer deleted. They take no jobs until you mend them."
        )
        yield from _pins(crossing, info(ID, crossing.near(path), message, f"Set {path}: true."), [path])


def _changed(crossing: Crossing, *paths: str) -> list[str]:
    """Those that the user leaves to a default which is no longer the same."""
    before, after = crossing.before.values, crossing.after.values
    return [path for path in paths if before.at(path).text not in ("", after.at(path).text)]


def _pins(crossing: Crossing, finding: Finding, paths: list[str]) -> Iterator[Result]:
    for path in paths:
        old, new = (spec.values.at(path) for spec in (crossing.before, crossing.after))
        yield Advice(finding, ValueEdit.of(path, old))
        yield Difference("Behaviour", path, old.text, new.text or "not set")


def _as_today(crossing: Crossing, paths: list[str]) -> str:
    return f"Set {', '.join(f'{path}: {crossing.before.values.at(path).text}' for path in paths)}."


def _rate_limit(crossing: Crossing) -> Iterator[Result]:
    key = "SlurmctldParameters"
    old, new = (value_of(slurm_settings(spec), key) for spec in (crossing.before, crossing.after))
    if old and old != new:
        message = (
            "slurmctld will limit each user to 10 requests a second, after a burst of 50. A loop of sbatch "
            "or squeue calls slows to that pace, so 1,000 submissions take over a minute and a half."
        )
        fix = f"If your tools need more, set slurmConfig.{key}: {old}."
        yield Advice(
            warning(ID, crossing.near(f"slurmConfig.{key}"), message, fix), crossing.slurm_edit(key, old)
        )


def _memory_limits(crossing: Crossing) -> Iterator[Result]:
    running = {
        "controller": True,
        "accounting": crossing.is_on("accounting"),
        "syncer": crossing.is_on("syncer"),
        "scheduler": crossing.has_scheduler,
    }
    paths = _changed(crossing, *(f"{name}.resources.limits.memory" for name in running if running[name]))
    if not paths:
        return
    before, after = crossing.before.values, crossing.after.values
    falls = (f"{each.split('.')[0]} {before.at(each).text} to {after.at(each).text}" for each in paths)
    message = (
        f"Default memory limits fall: {', '.join(falls)}. A pod that needs more is killed, and while "
        "slurmctld is down no job starts."
    )
    for path in paths:
        request = after.at(path.replace("limits", "requests"))
        if (amount_of(request) or 0) > (amount_of(after.at(path)) or 0):
            message += (
                f" The {path.split('.')[0]} requests {request.text}, so Kubernetes will refuse its pod."
            )
    fix = f"Compare with `kubectl top pod`. {_as_today(crossing, paths)}"
    yield from _pins(crossing, warning(ID, crossing.near(paths[0]), message, fix), paths)


def _volumes(crossing: Crossing) -> Iterator[Result]:
    paths = ["controller.stateVolume.storageClassName"]
    if crossing.is_on("login") and crossing.is_on("login.sshKeyVolume"):
        paths.append("login.sshKeyVolume.storageClassName")
    if crossing.is_on("accounting") and crossing.given("accounting.database.backend").text != "external":
        paths.append(_DATABASE_SIZE)
    # A step, since the finding goes once --fix has written defaults that the claims may not have.
    today = (f"{path}: {text}" for path in paths if (text := crossing.before.values.at(path).text))
    text = "Compare these with `kubectl get pvc`, and write the claims' own class and size where they differ"
    yield Step(Stage.PREPARE, f"{text}: {', '.join(today) or ', '.join(paths)}.")
    if paths := _changed(crossing, *paths):
        message = (
            "By default, volumes now take the cluster's default storage class, and the database's is 512Gi. "
            "Kubernetes can't change the class of a claim that exists, and a new, empty claim for slurmctld "
            "would have none of your jobs."
        )
        fix = f"Compare with `kubectl get pvc`. {_as_today(crossing, paths)}"
        if _DATABASE_SIZE in paths and is_plainly_7(crossing.after.written):
            fix += " The database's key is one of SUNK 8's, so add --new-layout for --fix to write it."
        yield from _pins(crossing, warning(ID, crossing.near(paths[0]), message, fix), paths)


def _requests(crossing: Crossing) -> Iterator[Result]:
    path = "compute.lowProfileRequests"
    larger = [
        each.name
        for each in crossing.node_sets
        for name, low in _LOW_PROFILE.items()
        for asked in [
            each.values.at(f"resources.requests.{name}"),
            each.values.at(f"resources.limits.{name}"),
        ]
        if (amount_of(asked) or 0) > (parse_quantity(low) or 0)
    ]
    is_chosen = crossing.given(path).data is False and not crossing.has_scheduler
    if not larger or is_chosen or crossing.given(path).data is True:
        return
    message = (
        f"The workers of {first_few([*dict.fromkeys(larger)], 5)} will ask Kubernetes for only 10 CPUs and "
        "10Gi. Other Pods can then land on their machines, and compete with jobs."
    )
    if crossing.has_scheduler:
        message += " With the Pod scheduler on, that can't be turned off."
        yield info(ID, crossing.near(path), message, "Taint those machines to keep other Pods away.")
    else:
        finding = warning(ID, crossing.near(path), message, f"Set {path}: false.")
        yield Advice(finding, ValueEdit.of(path, Value.of(False)))


def _gpusd(crossing: Crossing) -> Iterator[Result]:
    if paths := _changed(crossing, "compute.gpusd.enabled"):
        message = (
            "GPU Straggler Detection turns on by default. Each worker downloads it as it starts, before it "
            "takes jobs, and opens TCP ports 10400-10407."
        )
        finding = warning("gpusd-version", crossing.near(paths[0]), message, _as_today(crossing, paths))
        yield from _pins(crossing, finding, paths)


def _cgroups(crossing: Crossing) -> Iterator[Result]:
    if paths := _changed(crossing, "slurmConfig.cgroupConfig.CgroupPlugin"):
        message = (
            "CgroupPlugin goes from autodetect to cgroup/v2. On a machine with cgroup v1, slurmd won't "
            "start, and no job runs."
        )
        finding = info(ID, crossing.near(paths[0]), message, _as_today(crossing, paths))
        yield Advice(finding, ValueEdit.of(paths[0], crossing.before.values.at(paths[0])))
