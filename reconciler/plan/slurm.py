"""Changes of Slurm's keys, partitions, accounts and QoS, in words."""

from collections.abc import Iterator

from reconciler.plan.words import change
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.sacctmgr import Entry, describe

BY_KEY = ("slurm.conf", "cgroup.conf")


def key_changes(old: SlurmFiles, new: SlurmFiles, changed: list[str]) -> Iterator[str]:
    """`changed` names the files that differ. Any other may be one that the two include."""
    has_others = any(name not in BY_KEY for name in changed)
    for name in (each for each in BY_KEY if has_others or each in changed):
        before, after = _settings(old, name), _settings(new, name)
        for key in sorted(before.keys() | after.keys()):
            (_, was), (label, now) = before.get(key, ("", None)), after.get(key) or (before[key][0], None)
            if was != now:
                yield change(label, was, now)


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


def _settings(files: SlurmFiles, name: str) -> dict[str, tuple[str, str | None]]:
    view = conf.effective(files, name)
    found: dict[str, tuple[str, str | None]] = {
        key: (lines[-1].key, ", ".join(line.value for line in lines)) for key, lines in view.settings.items()
    }
    for line in [*view.node_sets.values(), *view.partitions.values(), *view.nodes]:
        options = " ".join(f"{key}={value}" for key, value in line.options)
        found[f"{line.key.lower()} {line.value}"] = (f"{line.key}={line.value}", options or "(defaults)")
    return found
