"""Makes the edits that keep today's behaviour, each only if the files then mean what they should."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reconciler.findings import Refusal
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.keys import VALUES
from reconciler.spec.legacy import is_plainly_7
from reconciler.spec.load import find_clusters
from reconciler.spec.slinky import keys as slinky_keys
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value
from reconciler.upgrade.blocks import relined
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.homes import Home, homes_in
from reconciler.upgrade.placing import Placer
from reconciler.upgrade.recognition import NOT_READ
from reconciler.upgrade.rehearsal import Rehearsal, rehearse
from reconciler.upgrade.releases import is_upgrade
from reconciler.upgrade.rendering import Rendering
from reconciler.upgrade.results import FileEdit, KeyPath, Rewrite, SettingEdit, ValueEdit
from reconciler.upgrade.splices import Splice
from reconciler.upgrade.subject import Subject, controller_of, runs_sunk

Change = list[tuple[str, Splice]]
_ABSENT = object()
_OLD_PLACES = [(shape.moved_to, path) for path, shape in VALUES.rows() if shape.moved_to]
_MOST_ROUNDS = 4


def settled(
    subject: Subject,
    draft: Draft,
    rehearsal: Rehearsal,
    off_limits: Collection[str] = (),
    new_layout: bool = False,
) -> tuple[Draft, Rehearsal]:
    """The fixed files and their rehearsal. One edit may bring out the need for another."""
    old, new = (rehearsal.product.release_in(each) for each in (rehearsal.before, rehearsal.after))
    for _ in range(_MOST_ROUNDS):
        before, draft = draft, fixed(subject, draft, rehearsal, off_limits, new_layout)
        if draft.texts == before.texts:
            break
        rehearsal = rehearse(subject, draft, old, new)
    return draft, rehearsal


def fixed(
    subject: Subject,
    draft: Draft,
    rehearsal: Rehearsal,
    off_limits: Collection[str] = (),
    new_layout: bool = False,
) -> Draft:
    """`draft` is what was rehearsed. An edit that can't be made safely is left out, so its finding stays."""
    spec = rehearsal.after
    # An edit might override what those values say.
    if any(each.id == NOT_READ for each in spec.findings):
        return draft
    edits: list[object] = [advice.edit for advice in rehearsal.advice]
    if settings := [edit for edit in edits if isinstance(edit, SettingEdit)]:
        placer = Placer(spec, controller_of(spec, draft), Rendering.of(spec).rendered.files, off_limits)
        edits += placer.placed(settings)
    of_values = [edit for edit in edits if isinstance(edit, ValueEdit)]
    fixer = _Fixer(subject, rehearsal, draft, of_values, off_limits, new_layout)
    # Lines first, while their numbers still hold.
    draft = draft.spliced(
        (edit.file, _lines(draft.text(edit.file), edit))
        for edit in edits
        if isinstance(edit, FileEdit | Rewrite) and edit.file not in off_limits
    )
    return fixer.apply(draft, of_values)


def files_of_upgraded(tree: Tree, release: str, other_than: Collection[str | None]) -> set[str]:
    """Values of clusters that are on `release` already, whose behaviour an edit would change."""
    specs = _clusters(tree, other_than)
    return {file for spec in specs if not is_upgrade(spec.sunk, release) for file in spec.values_files}


def files_by_cluster(tree: Tree) -> dict[str, set[str]]:
    """The values and extra.conf that each folder's cluster reads."""
    return {spec.folder: {*spec.values_files, *spec.extra_confs} for spec in _clusters(tree, ())}


def _clusters(tree: Tree, other_than: Collection[str | None]) -> Iterator[ClusterSpec]:
    for folder in set(find_clusters(tree, "")) - set(other_than):
        with suppress(Refusal):
            yield Subject(folder).load(tree)


def _lines(text: str, edit: FileEdit | Rewrite) -> Splice:
    newline = "\r\n" if "\r\n" in text else "\n"
    if isinstance(edit, Rewrite):
        start = int(text.startswith("\ufeff"))
        return Splice(start, len(text), relined(text[start:], edit.text, "", newline))
    offset = sum(len(line) + 1 for line in text.split("\n")[: edit.line - 1])
    return Splice(offset, offset, edit.text.replace("\n", newline))


class _Fixer:
    def __init__(
        self,
        subject: Subject,
        rehearsal: Rehearsal,
        draft: Draft,
        edits: Sequence[ValueEdit],
        off_limits: Collection[str],
        new_layout: bool,
    ) -> None:
        self._new_layout = new_layout
        self._subject, self._spec = subject, (spec := rehearsal.after)
        self._release = rehearsal.product.release_in(spec)
        files = spec.values_files or [posixpath.join(spec.folder, "values.yaml")]
        self._files = [file for file in files if file not in off_limits]
        self._given = self._wanted = _given(spec, draft)
        for edit in edits:
            self._wanted = _edited(self._wanted, edit.path, edit.value)
        self._from, self._to = self._known(self._given), self._known(self._wanted)

    def apply(self, draft: Draft, edits: Sequence[ValueEdit]) -> Draft:
        """All at once if that proves right, which it mostly does. Otherwise half by half."""
        if not edits or self._holds(draft, edits):
            return draft
        homes = {file: homes_in(draft, file, self._spec.target) for file in self._files}
        if len(edits) == 1:
            tries = (draft.spliced(change) for change in self._changes(homes, edits[0]))
            return next((each for each in tries if self._holds(each, edits)), draft)
        together = draft.spliced(part for edit in edits for part in next(self._changes(homes, edit), []))
        if self._holds(together, edits):
            return together
        half = len(edits) // 2
        return self.apply(self.apply(draft, edits[:half]), edits[half:])

    def _holds(self, draft: Draft, edits: Sequence[ValueEdit]) -> bool:
        """Whether these edits are made, and nothing has changed that no edit asks for."""
        try:
            now = self._known(_given(self._subject.load(draft, self._release), draft))
        except Refusal:
            return False
        are_made = all(_part(now, edit.path) == _part(self._to, edit.path) for edit in edits)
        return are_made and _is_between(self._from, now, self._to)

    def _known(self, given: Value) -> dict[str, Any]:
        """A top-level key that the chart does not know is only a place to keep anchors."""
        known = {*(slinky_keys.VALUES if self._spec.release else VALUES).keys, "metadata", "spec"}
        return {key: value.plain() for key, value in given.entries.items() if key in known}

    def _changes(self, homes: dict[str, list[Home]], edit: ValueEdit) -> Iterator[Change]:
        if edit.value is None:
            yield [(file, each) for file in homes for home in homes[file] for each in home.removal(edit.path)]
            return
        today, whole = _along(self._given, edit.path), _along(self._wanted, edit.path)
        # Where the key or its section is written, or else the last file, which overrides them all.
        written_in = [value.origin.file for value in reversed(today[-2:]) if value.origin]
        for file in dict.fromkeys(file for file in (*written_in, *self._files[-1:]) if file in homes):
            for path in self._places(edit.path):
                yield from ([(file, each)] for home in homes[file] for each in home.setting(path, whole))

    def _places(self, path: KeyPath) -> Iterator[KeyPath]:
        """A key that was written in the 7.x layout is edited there, and such a file gets no key of 8.x."""
        written = self._spec.written
        places = [(old, path[len(new) :]) for new, old in _OLD_PLACES if path[: len(new)] == new]
        yield from ((*old, *rest) for old, rest in places if written.get(*old).origin)
        if places and not self._spec.release and not self._new_layout and is_plainly_7(written):
            # SUNK 8 would pass over the old key, and the new one would hide that the cluster is on 7.x.
            if runs_sunk(self._spec) and not self._spec.sunk_version.old_layout:
                return
            yield from ((*old, *rest) for old, rest in places)
        yield path


def _given(spec: ClusterSpec, tree: Tree) -> Value:
    """What an edit's path starts from."""
    controller = controller_of(spec, tree)
    return controller if controller.entries else spec.given


def _child(value: Value, key: str | int) -> Value:
    return value.elements[key] if isinstance(key, int) else value.get(key)


def _along(value: Value, path: KeyPath) -> list[Value]:
    return [value := _child(value, key) for key in path]


def _edited(tree: Value, path: KeyPath, value: Value | None) -> Value:
    key = path[0]
    new = _edited(_child(tree, key), path[1:], value) if path[1:] else value
    if isinstance(key, int):
        return replace(tree, data=[*tree.elements[:key], *filter(None, [new]), *tree.elements[key + 1 :]])
    entries = {**tree.entries, key: new}
    return replace(tree, data={name: each for name, each in entries.items() if each is not None})


def _part(plain: Any, path: KeyPath) -> Any:
    try:
        for key in path:
            plain = plain[key]
    except (LookupError, TypeError):
        return _ABSENT
    return plain


def _is_between(first: Any, now: Any, last: Any) -> bool:
    """Whether each part of `now` is as in `first` or as in `last`."""
    if now in (first, last):
        return True
    if isinstance(now, dict) and isinstance(last, dict):
        keys: Any = {*now, *last, *(first if isinstance(first, dict) else ())}
    elif all(isinstance(each, list) for each in (first, now, last)) and len(first) == len(now) == len(last):
        keys = range(len(now))
    else:
        return False
    return all(_is_between(*(_part(each, (key,)) for each in (first, now, last))) for key in keys)
