"""Turns "this key of slurm.conf should be so" into an edit of wherever the user keeps such lines."""

import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reconciler.findings import Origin
from reconciler.slurm import conf, sections
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.upgrade.plain import PLAIN
from reconciler.upgrade.results import KeyPath, Rewrite, SettingEdit, ValueEdit
from reconciler.upgrade.subject import is_bare


@dataclass(frozen=True, eq=False)
class _Text:
    """Lines of Slurm's: a file of the repository, or a text among the values."""

    where: str | KeyPath
    lines: SlurmFile
    # Where it is written today.
    file: str

    def holds(self, edit: SettingEdit) -> bool:
        lines = conf.parse(self.lines)
        return any(each.origin == edit.at and each.key.lower() == edit.key.lower() for each in lines)

    def edits(self, edits: Sequence[SettingEdit]) -> Iterator[ValueEdit | Rewrite]:
        # A provider's block in a Controller's extraConf is not ours to change.
        parts = sections.split(self.lines.text) if self.where == ("spec", "extraConf") else None
        text = parts.user if parts else self.lines.text
        for edit in edits:
            text = _with(text, edit)
        text = parts.with_user(text).text if parts else text
        if text != self.lines.text:
            yield Rewrite(self.where, text) if isinstance(self.where, str) else _set(self.where, text)


@dataclass(frozen=True, eq=False)
class _Map:
    """A map of settings among the values. A later file can override any key of it."""

    where: KeyPath
    entries: Mapping[str, Value]
    file: str = ""

    def holds(self, edit: SettingEdit) -> bool:
        return self._spelling(edit) in self.entries and self.entries[self._spelling(edit)].origin == edit.at

    def edits(self, edits: Sequence[SettingEdit]) -> Iterator[ValueEdit]:
        for edit in edits:
            key = self._spelling(edit)
            if edit.value is None:
                yield ValueEdit((*self.where, key), None)
            else:
                is_list = key in self.entries and self.entries[key].elements
                yield _set((*self.where, key), edit.value.split(",") if is_list else edit.value)

    def _spelling(self, edit: SettingEdit) -> str:
        return next((key for key in reversed([*self.entries]) if key.lower() == edit.key.lower()), edit.key)


_Place = _Text | _Map


@dataclass(frozen=True)
class Placer:
    spec: ClusterSpec
    # The manifest, if the subject is a Controller's.
    controller: Value
    # As rendered, since a file of the user's takes the place of the operator's whole.
    files: SlurmFiles
    off_limits: Collection[str]

    def placed(self, edits: Sequence[SettingEdit]) -> Iterator[ValueEdit | Rewrite]:
        """One with no place that may be changed is left out."""
        for name in dict.fromkeys(edit.file for edit in edits):
            places = self._of_slurm_conf() if name == "slurm.conf" else self._of_another(name)
            included = [each for other in self._included(name) for each in self._of_another(other)]
            chosen: dict[_Place, list[SettingEdit]] = {}
            for edit in (each for each in edits if each.file == name):
                if place := self._place_for(edit, places, included):
                    chosen.setdefault(place, []).append(edit)
            for place, some in chosen.items():
                yield from place.edits(some)

    def _place_for(self, edit: SettingEdit, places: list[_Place], included: list[_Place]) -> _Place | None:
        holder = next((each for each in (*places, *included) if edit.at and each.holds(edit)), None)
        if holder and holder.file in self.off_limits:
            # extra.conf comes after all the values, so a line there replaces theirs.
            can_override = edit.value is not None and holder in places and not isinstance(holder.where, str)
            places = [each for each in places if isinstance(each.where, str) and can_override]
        elif holder or edit.value is None:
            return holder
        return next((each for each in places if each.file not in self.off_limits), None)

    def _included(self, name: str) -> list[str]:
        return conf.read(self.files, name).files[1:] + [*self.spec.files] * (self.spec.target == "slinky")

    def _of_slurm_conf(self) -> list[_Place]:
        """A new line goes to the first."""
        spec = self.spec
        if self.controller.entries:
            return [_text_at(("spec", "extraConf"), self.controller)]
        if spec.target == PLAIN:
            named = spec.extra_conf.origin(1)
            return [_Text(named.file, spec.extra_conf, named.file)] if named else []
        # The cluster's own comes before those of its bases.
        extra: list[_Place] = [
            _Text(path, file, path) for path, file in reversed([*spec.extra_confs.items()])
        ]
        can_be_made = not (extra or is_bare(spec)) and spec.settings.get("extraConf").is_null
        new: list[_Place] = [_new_file(spec, "extra.conf")] * can_be_made
        if spec.release and spec.given.at("controller.extraConf").text:
            return [_text_at(("controller", "extraConf"), spec.given), *extra, *new]
        path = ("controller", "extraConfMap") if spec.release else ("slurmConfig",)
        settings = _Map(path, spec.given.get(*path).entries)
        if spec.target == "helm":
            return [settings]
        if settings.entries:
            return [settings, *extra]
        return [*extra, *new * (spec.target == "managed"), settings]

    def _of_another(self, name: str) -> list[_Place]:
        spec = self.spec
        if name in spec.files and spec.target != "helm" and (at := spec.files[name].origin(1)):
            return [_Text(at.file, spec.files[name], at.file)]
        if spec.release and spec.given.get("configFiles", name).text:
            return [_text_at(("configFiles", name), spec.given)]
        if spec.release:
            return [_Text(("configFiles", name), SlurmFile(self.files.get(name, SlurmFile("")).text), "")]
        if spec.target in ("managed", PLAIN):
            return []
        if name == "cgroup.conf":
            path = ("slurmConfig", "cgroupConfig")
            return [_Map(path, spec.given.get(*path).entries)]
        # A ConfigMap that is not here may have a file of that name.
        is_free = not (name in self.files or spec.values.at("controller.etcConfigMap").data)
        return [_new_file(spec, f"files/{name}")] * (is_free and spec.target != "helm" and not is_bare(spec))


def _set(path: KeyPath, plain: object) -> ValueEdit:
    return ValueEdit(path, Value.of(plain))


def _text_at(path: tuple[str, ...], values: Value) -> _Text:
    text = values.get(*path)
    origins: tuple[Origin | None, ...] = tuple(at for _, at in text.lines())
    return _Text(path, SlurmFile(text.text, origins), text.origin.file if text.origin else "")


def _new_file(spec: ClusterSpec, name: str) -> _Text:
    path = posixpath.join(spec.folder, name)
    return _Text(path, SlurmFile(""), path)


def _with(text: str, edit: SettingEdit) -> str:
    """The text as it was, if Slurm would read anything else differently."""
    lines, written = text.split("\n"), sections.directives(text)
    ours = [each for each in written if each.key.lower() == edit.key.lower()]
    if any(each.options or each.rest for each in ours):
        return text
    if edit.value is None:
        for number in (each.line + more for each in ours for more in range(each.text.count("\n") + 1)):
            lines[number - 1] = f"# {lines[number - 1]}"
    elif ours:
        last = ours[-1]
        before, comment = conf.split_comment(last.text.rpartition("\n")[2])
        gap = before[len(before.rstrip()) :] if comment else ""
        lines[last.line - 1 : last.line + last.text.count("\n")] = [f"{last.key}={edit.value}{gap}{comment}"]
    else:
        filled = [number for number, line in enumerate(lines, 1) if line.strip()]
        ends = [number for number, line in enumerate(lines) if line.strip() == sections.END]
        lines.insert(ends[-1] if ends else max(filled, default=0), f"{edit.key}={edit.value}")
    changed = "\n".join(lines)
    now = sections.directives(changed)
    others = [
        [each.meaning for each in some if each.key.lower() != edit.key.lower()] for some in (written, now)
    ]
    line = conf.effective_of(now).get(edit.key)
    return changed if others[0] == others[1] and (line.value if line else None) == edit.value else text
