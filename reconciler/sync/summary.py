"""A change in words: by Slurm key, by file, by accounting entry and by object."""

from collections.abc import Iterator, Sequence

from reconciler.findings import first_few
from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.redaction import is_secret_key, redact
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.sacctmgr import Entry, describe

_BY_KEY = ("slurm.conf", "cgroup.conf")


def slurm_changes(old: SlurmFiles, new: SlurmFiles) -> Iterator[str]:
    for name in _BY_KEY:
        before, after = _settings(old, name), _settings(new, name)
        for key in sorted(before.keys() | after.keys()):
            (_, was), (label, now) = before.get(key, ("", None)), after.get(key) or (before[key][0], None)
            if was == now:
                continue
            # Each alone, since all that follows a secret on its line is hidden with it.
            first, second = (redact(each) if each else "(unset)" for each in (was, now))
            yield (
                f"{label}: changed"
                if is_secret_key(label) or first == second
                else f"{label}: {first} -> {second}"
            )
    for name in sorted((old.keys() | new.keys()) - set(_BY_KEY)):
        if name not in old or name not in new:
            yield f"{name}: {'added' if name in new else 'removed'}"
        elif old[name].text != new[name].text:
            yield f"{name}: changed"


def entry_changes(old: list[Entry], new: list[Entry]) -> Iterator[str]:
    """Of accounts, associations and QoS."""
    before, after = ({each.key: each for each in entries} for entries in (old, new))
    for key in sorted(before.keys() | after.keys()):
        if key not in after:
            yield f"{describe(key)}: removed"
        elif key not in before:
            options = " ".join(f"{name}={value}" for name, value in after[key].options.items())
            yield f"{describe(key)}: added" + f" ({options})" * bool(options)
        elif before[key] != after[key]:
            was, now = _options(before[key]), _options(after[key])
            for name in sorted(was.keys() | now.keys()):
                first, second = was.get(name, "(unset)"), now.get(name, "(unset)")
                if first != second:
                    yield f"{name} of {describe(key)}: {first} -> {second}"


def _options(entry: Entry) -> dict[str, str]:
    return entry.options | {"Parent": entry.account} | ({"Default": "yes"} if entry.is_default else {})


def object_changes(writes: Sequence[Write], doomed: list[Ref]) -> Iterator[str]:
    for write in writes:
        if write.is_needed:
            fields = f" ({first_few(write.fields, 4)})" if write.fields else ""
            yield f"{write.ref} {write.verb}{fields}"
    yield from (f"{ref} deleted" for ref in doomed)


def object_drift(writes: Sequence[Write]) -> Iterator[str]:
    """What was done to the objects, where the plan would undo it."""
    for write in writes:
        if write.verb == "created":
            yield f"{write.ref} was deleted"
        # A NodeSet's strategy is slurmcd's own to change while it rolls.
        elif write.verb == "configured" and (write.ref.kind, *write.fields) != (
            "NodeSet",
            "spec.updateStrategy.type",
        ):
            yield f"{write.ref} was edited ({first_few(write.fields, 4)})"


def _settings(files: SlurmFiles, name: str) -> dict[str, tuple[str, str | None]]:
    view = conf.effective(files, name)
    found: dict[str, tuple[str, str | None]] = {
        key: (lines[-1].key, ", ".join(line.value for line in lines)) for key, lines in view.settings.items()
    }
    for line in [*view.node_sets.values(), *view.partitions.values(), *view.nodes]:
        options = " ".join(f"{key}={value}" for key, value in line.options)
        found[f"{line.key.lower()} {line.value}"] = (f"{line.key}={line.value}", options or "(defaults)")
    return found
