"""Makes the edits that keep today's behaviour, each only if the files then mean what they should."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from reconciler.findings import Refusal
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.keys import VALUES
from reconciler.spec.load import find_clusters
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.outline import Outline
from reconciler.upgrade.rehearsal import Rehearsal, Subject
from reconciler.upgrade.releases import is_upgrade
from reconciler.upgrade.results import FileEdit, KeyPath, ValueEdit
from reconciler.upgrade.splices import Splice, removal, setting, wrapper_of

Change = list[tuple[str, Splice]]
_ABSENT = object()
_OLD_PLACES = [(shape.moved_to, path) for path, shape in VALUES.rows() if shape.moved_to]


def fixed(subject: Subject, draft: Draft, rehearsal: Rehearsal, off_limits: Collection[str] = ()) -> Draft:
    """`draft` is what was rehearsed. An edit that can't be made safely is left out, so its finding stays."""
    edits = [advice.edit for advice in rehearsal.advice]
    # Lines first, while their numbers still hold.
    draft = draft.spliced(
        (edit.file, _lines(draft.text(edit.file), edit))
        for edit in edits
        if isinstance(edit, FileEdit) and edit.file not in off_limits
    )
    of_values = [edit for edit in edits if isinstance(edit, ValueEdit)]
    return _Fixer(subject, rehearsal.after, of_values, off_limits).apply(draft, of_values)


def files_of_upgraded(tree: Tree, release: str, other_than: Collection[str | None]) -> set[str]:
    """Values of clusters that are on `release` already, whose behaviour an edit would change."""
    files: set[str] = set()
    for folder in set(find_clusters(tree, "")) - set(other_than):
        try:
            spec = Subject(folder).load(tree)
        except Refusal:
            continue
        files.update(() if is_upgrade(spec.sunk, release) else spec.values_files)
    return files


def _lines(text: str, edit: FileEdit) -> Splice:
    offset = sum(len(line) + 1 for line in text.split("\n")[: edit.line - 1])
    return Splice(offset, offset, edit.text.replace("\n", "\r\n") if "\r\n" in text else edit.text)


class _Fixer:
    def __init__(
        self, subject: Subject, spec: ClusterSpec, edits: Sequence[ValueEdit], off_limits: Collection[str]
    ) -> None:
        self._subject, self._spec = subject, spec
        files = spec.values_files or [posixpath.join(spec.folder, "values.yaml")]
        self._files = [file for file in files if file not in off_limits]
        self._wanted = spec.given
        for edit in edits:
            self._wanted = _edited(self._wanted, edit.path, edit.value)
        self._from, self._to = _known(spec.given), _known(self._wanted)

    def apply(self, draft: Draft, edits: Sequence[ValueEdit]) -> Draft:
        """All at once if that proves right, which it mostly does. Otherwise half by half."""
        if not edits or self._holds(draft, edits):
            return draft
        outlines = {file: Outline(draft.text(file)) for file in self._files}
        if len(edits) == 1:
            tries = (draft.spliced(change) for change in self._changes(outlines, edits[0]))
            return next((each for each in tries if self._holds(each, edits)), draft)
        together = draft.spliced(part for edit in edits for part in next(self._changes(outlines, edit), []))
        if self._holds(together, edits):
            return together
        half = len(edits) // 2
        return self.apply(self.apply(draft, edits[:half]), edits[half:])

    def _holds(self, draft: Draft, edits: Sequence[ValueEdit]) -> bool:
        """Whether these edits are made, and nothing has changed that no edit asks for."""
        try:
            now = _known(self._subject.load(draft, self._spec.sunk).given)
        except Refusal:
            return False
        are_made = all(_part(now, edit.path) == _part(self._to, edit.path) for edit in edits)
        return are_made and _is_between(self._from, now, self._to)

    def _changes(self, outlines: dict[str, Outline], edit: ValueEdit) -> Iterator[Change]:
        if edit.value is None:
            yield [
                (file, splice)
                for file, outline in outlines.items()
                for splice in removal(outline, (*wrapper_of(outline), *edit.path))
            ]
            return
        today, whole = _along(self._spec.given, edit.path), _along(self._wanted, edit.path)
        # Where the key or its section is written, or else the last file, which overrides them all.
        homes = [value.origin.file for value in reversed(today[-2:]) if value.origin]
        for file in dict.fromkeys(file for file in (*homes, *self._files[-1:]) if file in outlines):
            for path in self._places(edit.path):
                path = (*wrapper_of(outlines[file]), *path)
                steps = ([NULL] * len(path) + whole)[-len(path) :]
                yield from ([(file, splice)] for splice in setting(outlines[file], path, steps))

    def _places(self, path: KeyPath) -> Iterator[KeyPath]:
        """A key that was written in the 7.x layout is edited there."""
        for new, old in _OLD_PLACES:
            if path[: len(new)] == new and self._spec.written.get(*old).origin:
                yield (*old, *path[len(new) :])
        yield path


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


def _known(given: Value) -> dict[str, Any]:
    """A top-level key that SUNK does not know is only a place to keep anchors."""
    return {key: value.plain() for key, value in given.entries.items() if key in VALUES.keys}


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
