"""Which edits may skip which steps. A list only ever spares work: what it lacks is judged in full."""

from functools import cache
from pathlib import Path

from reconciler.checks.numbers import integer
from reconciler.judge.edits import Edit
from reconciler.render.people import OURS
from reconciler.topology.plan import CONF, YAML

# Only slurmcd's own scripts in the pods, or slurmdbd, read these.
_NOT_SLURMS = {"slurmdbd.conf", *(f"{OURS}/{name}" for name in ("cleanup", "sudoers", "authorized_keys"))}
_PEOPLE = {f"{OURS}/passwd", f"{OURS}/group"}


@cache
def keys_in(section: str) -> frozenset[str]:
    text = Path(__file__).with_name("harmless.txt").read_text(encoding="utf-8")
    lines = text.partition(f"[{section}]")[2].partition("\n[")[0].splitlines()
    return frozenset(word.lower() for line in lines if not line.startswith("#") for word in line.split())


def is_harmless(edit: Edit) -> bool:
    if edit.kind == "file":
        return edit.name in _NOT_SLURMS | _PEOPLE
    return edit.kind == "key" and (edit.name in keys_in("harmless") or _is_raised(edit))


def _is_raised(edit: Edit) -> bool:
    default = dict(each.split("=") for each in keys_in("raised")).get(edit.name)
    was, now = (integer(each or default) if default else None for each in edit.values)
    return was is not None and now is not None and now >= was


def is_topology(edit: Edit) -> bool:
    return edit.kind == "file" and edit.name in (CONF, YAML)


def needs_replay(edit: Edit) -> bool:
    """A worker's pod or image is replaced only once it has drained, and leaves its node as it was."""
    is_only_a_roll = edit.kind == "workers" and bool(edit.options) and edit.options <= {"pod", "image"}
    return not (is_harmless(edit) or is_only_a_roll or edit.kind == "trial")


def needs_probe(edit: Edit) -> bool:
    """Whether it may bear on how a worker starts or ends a job."""
    if edit.kind == "key":
        return not is_harmless(edit) and edit.name not in keys_in("scheduling")
    if edit.kind == "workers":
        return edit.options != {"replicas"}
    return edit.kind in ("file", "image", "trial") and not (is_harmless(edit) or is_topology(edit))
