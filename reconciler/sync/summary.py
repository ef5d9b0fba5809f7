"""A change in words: by Slurm key, by file and by object."""

from collections.abc import Iterator

from reconciler.findings import first_few
from reconciler.kube.changes import Change
from reconciler.kube.ref import Ref
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles

_BY_KEY = ("slurm.conf", "cgroup.conf")


def slurm_changes(old: SlurmFiles, new: SlurmFiles) -> Iterator[str]:
    for name in _BY_KEY:
        before, after = _settings(old, name), _settings(new, name)
        for key in sorted(before.keys() | after.keys()):
            (_, was), (label, now) = before.get(key, ("", None)), after.get(key) or (before[key][0], None)
            if was != now and "pass" in key.split()[0]:
                yield f"{label}: changed"
            elif was != now:
                yield f"{label}: {was or '(unset)'} -> {now or '(unset)'}"
    for name in sorted((old.keys() | new.keys()) - set(_BY_KEY)):
        if name not in old or name not in new:
            yield f"{name}: {'added' if name in new else 'removed'}"
        elif old[name].text != new[name].text:
            yield f"{name}: changed"


def object_changes(planned: list[Change], doomed: list[Ref]) -> Iterator[str]:
    for change in planned:
        if change.verb != "unchanged":
            fields = f" ({first_few(change.fields, 4)})" if change.fields else ""
            yield f"{change.ref} {change.verb}{fields}"
    yield from (f"{ref} deleted" for ref in doomed)


def object_drift(planned: list[Change]) -> Iterator[str]:
    """What was done to the objects, where the plan would undo it."""
    for change in planned:
        if change.verb == "created":
            yield f"{change.ref} was deleted"
        elif change.verb == "configured":
            yield f"{change.ref} was edited ({first_few(change.fields, 4)})"


def _settings(files: SlurmFiles, name: str) -> dict[str, tuple[str, str | None]]:
    view = conf.effective(files, name)
    found: dict[str, tuple[str, str | None]] = {
        key: (lines[-1].key, ", ".join(line.value for line in lines)) for key, lines in view.settings.items()
    }
    for line in [*view.node_sets.values(), *view.partitions.values(), *view.nodes]:
        options = " ".join(f"{key}={value}" for key, value in line.options)
        found[f"{line.key.lower()} {line.value}"] = (f"{line.key}={line.value}", options or "(defaults)")
    return found
