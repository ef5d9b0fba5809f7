"""What a working copy changes since a commit, for each cluster that reads a changed file."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reconciler.candidate import Candidate, candidate_in, candidates_at, fleet_findings, name_taken
from reconciler.digest import digest
from reconciler.findings import Refusal, errors_in
from reconciler.git.working_copy import WorkingCopy
from reconciler.plan import events
from reconciler.plan.model import Diff, FleetPlan, Turn
from reconciler.plan.offline import Side, diff_of_new, diff_of_sides
from reconciler.plan.reach import Reach, lineage
from reconciler.plan.rollout import in_stages, turn_of
from reconciler.plan.settings import comparable_entries
from reconciler.render.secrets import with_secrets
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.folder import FolderTree
from reconciler.spec.load import find_clusters, load_cluster, load_values, policy_in
from reconciler.spec.locate import Located, locate
from reconciler.spec.settings import CLUSTER_FILE, cluster_name
from reconciler.spec.tree import Tree
from reconciler.targets import render

_WAS_BROKEN = "its files had an error at the base, so all of it is shown as new"


def plan_at(path: Path, base: str) -> FleetPlan:
    """Since the merge base of `base` and HEAD, so that what others have merged since is not shown as undone.

    Raises `Trouble` if Git can't tell that, and `Refusal` if `path` has no cluster and had none.
    """
    copy = WorkingCopy(path)
    commit = copy.merge_base(base)
    with copy.tree_at(commit) as old:
        place = _place(path, copy, old)
        changed = copy.changed_since(commit)
        if place.file is not None:
            return _of_values_file(path, place.file, old, place.tree, commit)
        return _Comparison(old, place, Reach(place.tree, changed, copy.links())).plan(commit)


def _place(path: Path, copy: WorkingCopy, old: Tree) -> Located:
    try:
        return locate(path)
    except Refusal:
        # The change may be that its last cluster is deleted.
        for searched in (posixpath.join(copy.relative, "clusters"), copy.relative):
            if find_clusters(old, searched):
                return Located(FolderTree(copy.root), searched=searched)
        raise


def _of_values_file(path: Path, file: str, old: Tree, new: Tree, commit: str) -> FleetPlan:
    [candidate] = candidates_at(path)
    existed = old.fingerprint(file) is not None
    try:
        before = _side(old, load_values(old, [file])) if existed else None
    except Refusal:
        before = None
    diff, _ = _diff(before, existed, new, candidate)
    return FleetPlan(commit, [] if diff.is_empty else [diff])


def _side(tree: Tree, spec: ClusterSpec) -> Side:
    """Unchecked, since only the new files' errors matter."""
    return Side(tree, spec, with_secrets(spec, render(spec)))


def _diff(before: Side | None, existed: bool, tree: Tree, candidate: Candidate) -> tuple[Diff, bool]:
    """Also whether there is anything to roll out."""
    try:
        after = Side(tree, *candidate.accepted())
    except Refusal as refusal:
        rejected = Diff(candidate.name, errors=errors_in(refusal.findings))
        return rejected if existed else events.added(rejected), True
    if before:
        return diff_of_sides(before, after)
    diff = diff_of_new(after)
    return replace(diff, event="", alert="", unknown=[_WAS_BROKEN]) if existed else diff, True


class _Comparison:
    def __init__(self, old: Tree, place: Located, reach: Reach) -> None:
        self._old, self._new, self._place, self._reach = old, place.tree, place, reach
        self._in_the_fleet = fleet_findings(place.tree, lambda: self._neighbours)
        self._first_folders = {cluster_name(each): each for each in reversed(place.folders)}
        self._turns: dict[str, Turn] = {}

    def plan(self, commit: str) -> FleetPlan:
        gone = {name: each for name, each in self._left.items() if name not in self._first_folders}
        folders = [each for each in self._place.folders if self._is_concerned(each, gone)]
        diffs = [self._compare(each) for each in folders]
        self._add_upstreams(set(folders))
        diffs = [each for each in self._with_removals(diffs, gone) if not each.is_empty]
        return FleetPlan(commit, diffs, in_stages([*self._turns.values()]) if diffs else [])

    @cached_property
    def _neighbours(self) -> list[str]:
        return self._place.neighbours()

    @cached_property
    def _left(self) -> dict[str, str]:
        """By name, the folders that were clusters and are none now. The commit is listed only if need be."""
        searched, now = self._place.searched, set(self._place.folders)
        if searched is None or not any(
            self._may_have_held_a_cluster(each, searched, now) for each in self._reach.changed
        ):
            return {}
        return {cluster_name(each): each for each in find_clusters(self._old, searched) if each not in now}

    def _may_have_held_a_cluster(self, path: str, searched: str, now: set[str]) -> bool:
        if searched not in lineage(path) and path not in lineage(searched):
            return False
        is_deleted = posixpath.basename(path) == CLUSTER_FILE and not os.path.lexists(self._new.root / path)
        return is_deleted or now.isdisjoint(lineage(path))

    def _is_concerned(self, folder: str, gone: dict[str, str]) -> bool:
        first = self._first_folders[cluster_name(folder)]
        if self._reach.concerns(folder) or (first != folder and self._reach.touches(first)):
            return True
        # Its own files are as they were, and yet it has lost an upstream.
        policy = policy_in(self._new, folder) if gone else None
        return bool(policy and gone.keys() & policy.after)

    def _compare(self, folder: str) -> Diff:
        candidate = candidate_in(self._new, folder)
        first = self._first_folders.get(candidate.name, folder)
        found = [name_taken(folder, first)] if first != folder else []
        found += self._in_the_fleet(candidate.spec) if candidate.spec else []
        candidate = replace(candidate, findings=[*found, *candidate.findings])
        # A folder may move and keep its name, which is nothing to the cluster.
        was_at = self._left.get(candidate.name, folder)
        existed = self._old.fingerprint(posixpath.join(was_at, CLUSTER_FILE)) is not None
        diff, rolls_out = _diff(self._before(was_at) if existed else None, existed, self._new, candidate)
        if not diff.is_empty:
            diff = replace(diff, notes=[*diff.notes, *candidate.silence.mistakes])
        if rolls_out:
            self._turns[diff.name] = turn_of(diff, candidate.spec)
        return diff

    def _before(self, folder: str) -> Side | None:
        try:
            return _side(self._old, load_cluster(self._old, folder))
        except Refusal:
            return None

    def _add_upstreams(self, done: set[str]) -> None:
        """Those outside PATH have no diff in the plan, but are waited for all the same."""
        while wanted := {up for turn in self._turns.values() for up in turn.after} - self._turns.keys():
            folders = [each for each in self._neighbours if cluster_name(each) in wanted and each not in done]
            if not folders:
                return
            done.update(folders)
            for folder in filter(self._reach.concerns, folders):
                self._compare(folder)

    def _with_removals(self, diffs: list[Diff], gone: dict[str, str]) -> Iterator[Diff]:
        """A rename is a cluster that goes and one that comes, if they alone have that very spec."""
        specs = {name: side.spec for name, folder in gone.items() if (side := self._before(folder))}
        alike: dict[str, tuple[list[str], list[str]]] = {}
        for name, spec in specs.items():
            alike.setdefault(digest(comparable_entries(self._old, spec)), ([], []))[0].append(name)
        for diff in (each for each in diffs if specs and each.event == "added" and not each.errors):
            spec = load_cluster(self._new, self._first_folders[diff.name])
            alike.setdefault(digest(comparable_entries(self._new, spec)), ([], []))[1].append(diff.name)
        was_called = {new[0]: old[0] for old, new in alike.values() if len(old) == len(new) == 1}
        for name in sorted(gone.keys() - was_called.values()):
            yield events.deleted(name, specs[name].target if name in specs else "")
        for diff in diffs:
            yield events.renamed(diff.name, specs[was_called[diff.name]]) if diff.name in was_called else diff
