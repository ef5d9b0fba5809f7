"""One cluster at two commits, with no Kubernetes to ask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module

from reconciler.plan.cluster import diff_between
from reconciler.plan.events import added, moved, replaced, ungated
from reconciler.plan.model import Diff
from reconciler.plan.objects import writes_between
from reconciler.plan.settings import changed_entries, setting_changes, value_changes
from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree

# They name ConfigMaps, whose files only a live cluster has.
_BORROWING = ("controller.etcConfigMap", "compute.prologConfigMap", "compute.epilogConfigMap")
# The daemon itself acts on these, so no file or object shows them. They say who gets in, and whose jobs go.
_UNRENDERED = ("nsscache.", "scheduler.", "syncer.config.syncer.nodesetUpdateJobPreemption.")
_UNKNOWN = {
    "helm": "helm is not run, so objects and restarts are not known; Slurm's keys are read from the values",
    "managed": "the operator's own lines are not known, nor whether it restarts slurmctld to load these",
}


@dataclass(frozen=True)
class Side:
    tree: Tree
    spec: ClusterSpec
    rendered: Rendered


def diff_of_new(new: Side) -> Diff:
    return added(_rendered_diff(None, new))


def diff_of_sides(old: Side, new: Side) -> tuple[Diff, bool]:
    """Also whether there is anything to roll out, which there is not for a new `soak`, say."""
    was, now = old.spec, new.spec
    diff, settings = _rendered_diff(old, new), [*setting_changes(was, now)]
    is_changed = not diff.is_empty
    if now.target == "helm" or not is_changed:
        entries = changed_entries(old.tree, was, new.tree, now)
        is_changed |= bool(entries)
        settings += [*value_changes(was, now).values(), *_chart_changes(entries)]
    elif any(each.given.at(key.rstrip(".")).data for each in (was, now) for key in _BORROWING + _UNRENDERED):
        changes = value_changes(was, now).items()
        settings += [line for key, line in changes if key.startswith(_BORROWING + _UNRENDERED)]
    diff = replace(diff, settings=settings, unknown=[*_unknown(now, settings)] if is_changed else [])
    if (was.namespace, was.context) != (now.namespace, now.context):
        return moved(diff, was, now), True
    return replaced(diff, was, now) if was.target != now.target else ungated(diff, was, now), is_changed


def _rendered_diff(old: Side | None, new: Side) -> Diff:
    before = old.rendered if old else None
    writes, doomed = writes_between(before, new.rendered)
    effects, restarts = [], []
    # The other targets render no objects here. Each is imported by name, as in `targets`.
    if old and old.spec.target == new.spec.target and writes:
        target = import_module(f"reconciler.targets.{new.spec.target}.effects")
        effects, restarts = target.foresee(new.rendered, writes)
    return diff_between(new.spec.name, before, new.rendered, writes, doomed, effects, restarts)


def _chart_changes(entries: list[str]) -> list[str]:
    names = {each.split(".")[1] for each in entries if each.startswith("charts.")}
    return [f"chart {name}: its files or its own values have changed" for name in sorted(names)]


def _unknown(spec: ClusterSpec, settings: list[str]) -> Iterator[str]:
    if spec.target in _UNKNOWN:
        yield _UNKNOWN[spec.target]
    elif any(line.startswith(_BORROWING) for line in settings):
        yield "the files in those ConfigMaps are not known"
