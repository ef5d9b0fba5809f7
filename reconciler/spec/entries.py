"""A spec as a flat list of what it sets, so that two commits or two clusters can be compared key by key."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from reconciler.digest import digest
from reconciler.findings import Refusal
from reconciler.slurm import conf
from reconciler.spec.bases import OWN_KEYS, names_in, path_in
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.inherit import subject_of
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value

# By a name such as "killwait" or "files/prolog.d/10-x.sh": a digest of that name and its value.
Entries = dict[str, str]

# These say where a spec's parts are, when it is applied and what is said of it, and not what runs.
_NOT_RUN = {*OWN_KEYS, "after", "soak", "smoke", "windows", "trial", "ignore"}


def entries_of(tree: Tree, spec: ClusterSpec) -> Entries:
    found: dict[str, Any] = {"trial": spec.trial} if spec.trial else {}
    for path, value in leaves(spec.settings):
        if path and path[0] not in _NOT_RUN:
            found[".".join(path)] = as_typed(value)
    slurm_keys = ("controller", "extraConfMap") if spec.release else ("slurmConfig",)
    for path, value in leaves(spec.given):
        if path[:-1] == slurm_keys and path[-1].lower() not in conf.REPEATABLE:
            found[path[-1].lower()] = as_typed(value)
        elif path:
            found[".".join(path)] = as_typed(value)
    # extra.conf stands last in slurm.conf, and so wins over the values.
    found |= _of_extra_conf(spec)
    found |= {f"files/{path}": file.text for path, file in spec.files.items()}
    found |= {f"secrets/{each.name}": each.ciphertext for each in spec.secrets}
    found |= dict(_of_charts(tree, spec))
    return {name: digest([name, value]) for name, value in found.items()}


def _of_extra_conf(spec: ClusterSpec) -> dict[str, str]:
    """By what the lines come to, so that their order counts just where it does for Slurm."""
    lines = conf.read({**spec.files, "slurm.conf": spec.extra_conf}).directives
    view = conf.effective_of(lines)
    unread = [each for each in lines if each.is_include or not each.key]
    things = [*view.partitions.values(), *view.node_sets.values(), *view.nodes]
    found: dict[str, list[str]] = {}
    for each in (*unread, *things, *(line for some in view.settings.values() for line in some)):
        found.setdefault(subject_of(each.key, each.value), []).append(
            " ".join([each.value, *each.meaning[1:]]).strip()
        )
    # It may also be meant for lines that an operator writes.
    for each in (each for each in lines if each.value.upper() == "DEFAULT"):
        found.setdefault(subject_of(each.key, each.value), []).append(" ".join(each.meaning))
    return {subject: "\n".join(some) for subject, some in found.items()}


def leaves(value: Value, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Value]]:
    """A list is one, since it is replaced whole."""
    if not value.entries:
        yield path, value
    for key, each in value.entries.items():
        yield from leaves(each, (*path, key))


def as_typed(value: Value) -> Any:
    if isinstance(value.data, dict):
        return {key: as_typed(each) for key, each in value.data.items()}
    if isinstance(value.data, list):
        return [*map(as_typed, value.data)]
    return None if value.is_null else value.text


def _of_charts(tree: Tree, spec: ClusterSpec) -> Iterator[tuple[str, str | None]]:
    """They are only opened for a live cluster."""
    for chart in spec.settings.get("charts").elements:
        # Rendering reports a path that leaves the repository.
        with suppress(Refusal):
            for number, name in enumerate([*names_in(chart.get("path")), *names_in(chart.get("values"))]):
                yield (
                    f"charts.{chart.get('name').text}.{number}",
                    tree.fingerprint(path_in(name, spec.origin)),
                )
