"""Rewrites values in the layout of SUNK 8, and proves that they mean what they did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from reconciler.findings import Origin, Refusal, error
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.defaults import defaults
from reconciler.spec.effective import effective_values
from reconciler.spec.layers import read_layers
from reconciler.spec.legacy import MOVES, moved_keys, translate
from reconciler.spec.merge import replaced
from reconciler.spec.sunk_versions import OF_OLD_LAYOUT
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.entries import Entries, Path
from reconciler.upgrade.fixing import files_by_cluster
from reconciler.upgrade.homes import Home, homes_in
from reconciler.upgrade.outline import Node
from reconciler.upgrade.recognition import NOT_READ
from reconciler.upgrade.slurm_difference import slurm_differences
from reconciler.upgrade.subject import Subject

_BASE = ("compute", "partitionBaseConfig")
# These change their form too. Moving them first brings their comments to the right place.
_ROUGH_MOVES = (
    (("compute", "partitions"), ("partitions",)),
    (("accounting", "externalDB"), ("accounting", "database")),
    (("global", "volumes"), ("compute", "volumes")),
    (("global", "volumeMounts"), ("compute", "volumeMounts")),
)
# One to write or comment out, and one to cancel what that lays bare in an earlier file.
_ROUNDS = 2


def in_new_layout(subjects: Sequence[Subject], tree: Tree) -> Draft:
    """All their files, or else `Refusal`. Only values files change."""
    specs = {index: subject.load(tree, OF_OLD_LAYOUT) for index, subject in enumerate(subjects)}
    specs = {index: spec for index, spec in specs.items() if moved_keys(spec.written)}
    draft = Draft(tree)
    for spec in specs.values():
        if any(each.id == NOT_READ for each in spec.findings):
            raise _refusal(spec.origin, "some of its values are kept where they can't be read")
        try:
            draft = _rewritten(spec, tree, draft)
        except Refusal:
            raise _refusal(spec.origin, "they would no longer load") from None
    for index, spec in specs.items():
        _prove(spec, subjects[index], draft)
    if (folders := {each.folder for each in subjects}) != {None}:
        for folder, files in files_by_cluster(tree).items():
            for file in sorted(files & draft.texts.keys()) if folder not in folders else ():
                fix = "Name that cluster too, or give it a copy of the file."
                raise _refusal(Origin(file), f"{folder} reads this file too", fix)
    return draft


def _rewritten(spec: ClusterSpec, tree: Tree, draft: Draft) -> Draft:
    """File by file, so that a base still means the same without the files that are laid over it."""
    for count, file in enumerate(spec.values_files, 1):
        files = spec.values_files[:count]
        wanted = _without_base(translate(_merged(tree, files, spec), files, OF_OLD_LAYOUT))
        draft = _edited(draft, file, spec, _move_keys)
        for _ in range(_ROUNDS):
            if changes := [*_changes(_merged(draft, files, spec), wanted, ())]:
                draft = _edited(draft, file, spec, partial(_change_values, changes))
    return draft


def _merged(tree: Tree, files: Sequence[str], spec: ClusterSpec) -> Value:
    return read_layers(tree, [(file, None) for file in files], spec.target)[0]


def _edited(draft: Draft, file: str, spec: ClusterSpec, edit: Callable[[Entries, Path, bool], None]) -> Draft:
    """Each document of values in the file, the last first. `edit` is told if that one has the last word."""

    def documents() -> list[tuple[Home, Node]]:
        homes = homes_in(draft, file, spec.target)
        return [(home, each) for home in homes for each in home.outline.documents[::-1] if each.kind == "map"]

    for index in range(len(documents())):
        home, document = documents()[index]
        entries = Entries(home.outline, document)
        edit(entries, tuple(map(str, home.prefix)), index == 0)
        if (changed := entries.changed_text()) != home.outline.text:
            text = draft.text(file)
            text = text[: home.offset] + changed + text[home.offset + len(home.outline.text) :]
            draft = Draft(draft.base, {**draft.texts, file: text})
    return draft


def _move_keys(entries: Entries, prefix: Path, _: bool) -> None:
    for source, destination in (*MOVES, *_ROUGH_MOVES):
        for place in _places(prefix, source):
            entries.move(place, (*prefix, *destination))


def _change_values(
    changes: list[tuple[Path, Value | None]], entries: Entries, prefix: Path, is_last: bool
) -> None:
    for path, value in changes:
        written = [place for place in _places(prefix, path) if entries.has(place)]
        for place in written if value is None else ():
            entries.retire(place)
        if is_last and not (value is None and written):
            entries.set((*prefix, *path), value or _default(path))


def _places(prefix: Path, path: Path) -> list[Path]:
    """A wrapper chart's own `global` reaches SUNK's chart too, and wins."""
    outside = [(*prefix[:-1], *path)] if prefix[-1:] == ("slurm",) and path[0] == "global" else []
    return [*outside, (*prefix, *path)]


def _changes(now: Value, wanted: Value, path: Path) -> Iterator[tuple[Path, Value | None]]:
    """What to write, or with None to take away, to make one into the other."""
    if not (isinstance(now.data, dict) and isinstance(wanted.data, dict)):
        if _typed(now) != _typed(wanted):
            yield path, wanted
        return
    for key, each in wanted.entries.items():
        if key in now.entries:
            yield from _changes(now.get(key), each, (*path, key))
        else:
            yield (*path, key), each
    for key in (key for key in now.entries if key not in wanted.entries):
        yield from _unwanted(now.get(key), (*path, key))


def _unwanted(value: Value, path: Path) -> Iterator[tuple[Path, None]]:
    """Key by key, since a null in place of a section would take its defaults away too."""
    for key, each in value.entries.items():
        yield from _unwanted(each, (*path, key))
    if not isinstance(value.data, dict) and _typed(value) != _typed(_default(path)):
        yield path, None


def _default(path: Path) -> Value:
    return defaults(OF_OLD_LAYOUT).get(*path)


def _without_base(values: Value) -> Value:
    """8.x has no settings that all partitions share, so each gets them as its own."""
    base = {key: each for key, each in values.get(*_BASE).entries.items() if not each.is_null}
    sets = (
        values.at("compute.nodes").entries if values.at("partitions.auto.enabled").data is not False else {}
    )
    for name in dict.fromkeys(("auto", "all", *values.get("partitions").entries)) if base else ():
        partition = values.get("partitions", name)
        # One that is named after a node set starts from that set's automatic partition.
        if partition.get("enabled").data is not False and name not in sets:
            own = partition.get("config").entries
            shared = {key: each for key, each in base.items() if key.lower() not in map(str.lower, own)}
            values = replaced(values, ("partitions", name, "config"), Value({**shared, **own}))
    if _BASE[1] in values.get(_BASE[0]).entries:
        values = replaced(values, _BASE, None)
        values = values if values.get(_BASE[0]).entries else replaced(values, _BASE[:1], None)
    return values


def _prove(before: ClusterSpec, subject: Subject, draft: Draft) -> None:
    """With 7.x's defaults under both, and with no key translated but in the old files."""
    with suppress(Refusal):
        after = subject.load(draft, OF_OLD_LAYOUT)
        old, new = (
            effective_values(each, OF_OLD_LAYOUT) for each in (_without_base(before.given), after.written)
        )
        conf = slurm_differences(before, replace(after, values=new))
        if _typed(old) == _typed(new) and all(each.before == each.after for each in conf):
            return
    raise _refusal(before.origin, "they would not mean quite the same")


def _typed(value: Value) -> Any:
    """Null and {} count as not there. A scalar is its text too, since Slurm gets YES as typed."""
    if isinstance(value.data, dict):
        entries = {key: _typed(each) for key, each in value.data.items() if not each.is_null}
        return {key: each for key, each in entries.items() if each != {}}
    return [*map(_typed, value.data)] if isinstance(value.data, list) else (value.data, value.text)


def _refusal(at: Origin, why: str, fix: str = "") -> Refusal:
    message = f"These values can't be moved to the layout of SUNK 8, since {why}. No file was changed."
    fix = fix or 'Move the keys by hand. The manual lists their new places under "SUNK 7.x keys".'
    return Refusal(error("layout-not-moved", at, message, fix))
