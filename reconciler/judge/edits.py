"""A change as a list of small edits, so that those which matter can be told from those which don't."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from reconciler.findings import Origin
from reconciler.preflight.scratch import line_text
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm import conf
from reconciler.slurm.comments import meanings
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.programs import scripts_in

Kind = Literal["key", "partition", "nodes", "file", "workers", "image", "trial"]
# A kind of part of a setup, and its name: a lower-case key, a partition's name, a path and so on.
Part = tuple[Kind, str]


@dataclass(frozen=True)
class Setup:
    """All that Slurm is told: its files, and what the workers say of themselves."""

    files: SlurmFiles
    workers: Sequence[WorkerSet] = ()
    # The controller's.
    image: str | None = None
    # The site's own job for the trial and the probe, and where it is in the repository.
    trial: str = ""
    trial_path: str = ""

    @classmethod
    def of(cls, rendered: Rendered) -> "Setup":
        trial = (rendered.details.get(each, "") for each in ("trial", "trialPath"))
        return cls(rendered.files, rendered.workers, rendered.controller_image, *trial)

    @cached_property
    def reading(self) -> conf.Reading:
        return conf.read(self.files)

    @cached_property
    def config(self) -> conf.Effective:
        return conf.effective_of(self.reading.directives)

    @cached_property
    def lines(self) -> dict[Part, list[conf.Directive]]:
        view = self.config
        parts: dict[Part, list[conf.Directive]] = {("key", key): each for key, each in view.settings.items()}
        parts |= {("nodes", f"NodeName={line.value}"): [line] for line in view.nodes}
        parts |= {("nodes", f"NodeSet={name}"): [line] for name, line in view.node_sets.items()}
        return parts | {("partition", name): [line] for name, line in view.partitions.items()}

    @cached_property
    def other_files(self) -> dict[str, SlurmFile]:
        return {name: file for name, file in self.files.items() if name not in self.reading.files}


@dataclass(frozen=True)
class Edit:
    kind: Kind
    name: str
    # The line that makes it, or that was there before. None if no line of the user's does.
    at: Origin | None
    # Of a partition or a node set that stays: the options or the fields that differ, in lower case.
    # Of a script: the keys that name it.
    options: frozenset[str] = frozenset()
    # Of a key: what it was and what it will be, each empty if it is not set.
    values: tuple[str, str] = ("", "")

    @property
    def part(self) -> Part:
        return self.kind, self.name


def edits_between(old: Setup, new: Setup) -> list[Edit]:
    image = [Edit("image", "controller", None)] if old.image != new.image else []
    trial = [Edit("trial", "trial", Origin(new.trial_path) if new.trial else None)] * (old.trial != new.trial)
    return [*_line_edits(old, new), *_file_edits(old, new), *_worker_edits(old, new), *image, *trial]


def _line_edits(old: Setup, new: Setup) -> Iterator[Edit]:
    for part in new.lines | old.lines:
        was, now = old.lines.get(part, []), new.lines.get(part, [])
        if [sorted(each.meaning) for each in was] != [sorted(each.meaning) for each in now]:
            meant = {each.meaning for each in was}
            lines = [*(each for each in now if each.meaning not in meant), *was]
            differing = set(was[0].meaning) ^ set(now[0].meaning) if was and now else set()
            options = frozenset(each.partition("=")[0] for each in differing if part[0] == "partition")
            values = was[-1].value if was else "", now[-1].value if now else ""
            yield Edit(*part, next((each.origin for each in lines if each.origin), None), options, values)


def _file_edits(old: Setup, new: Setup) -> Iterator[Edit]:
    was, now = meanings(old.other_files), meanings(new.other_files)
    for name in now | was:
        if was.get(name) != now.get(name):
            before, after = (each.other_files.get(name, SlurmFile("")).lines() for each in (old, new))
            known = {text for text, _ in before}
            lines = [*(at for text, at in after if text not in known), *(at for _, at in (*after, *before))]
            keys = frozenset(
                each.key.lower() for each in scripts_in(new.files) if conf.include_path(each.path) == name
            )
            yield Edit("file", name, next(filter(None, lines), None), keys)


def _worker_edits(old: Setup, new: Setup) -> Iterator[Edit]:
    was, now = ({each.name: each for each in setup.workers} for setup in (old, new))
    for name in now | was:
        before, after = was.get(name), now.get(name)
        fields = _differing(before, after) if before and after else frozenset()
        if fields or not (before and after):
            line = old.config.node_sets.get(name)
            yield Edit("workers", name, after.origin if after else line.origin if line else None, fields)


def _differing(before: WorkerSet, after: WorkerSet) -> frozenset[str]:
    """A release of the first format does not say how many replicas it has."""
    fields = [
        "conf",
        "image",
        "pod",
        "usable",
        *(["replicas"] if None not in (before.replicas, after.replicas) else []),
    ]
    return frozenset(each for each in fields if getattr(before, each) != getattr(after, each))


def with_edits(old: Setup, new: Setup, edits: Sequence[Edit]) -> Setup:
    """`old`, but for those parts of `new`. Its slurm.conf has no Include, comment or DEFAULT line."""
    taken = {each.part for each in edits}

    def source(kind: Kind, name: str) -> Setup:
        return new if (kind, name) in taken else old

    lines = [line for part in old.lines | new.lines for line in source(*part).lines.get(part, [])]
    files = {
        name: file
        for name in old.other_files | new.other_files
        if (file := source("file", name).other_files.get(name))
    }
    flat = SlurmFile.from_lines((line_text(each.pairs, each.rest), each.origin) for each in lines)
    names = dict.fromkeys(each.name for each in (*old.workers, *new.workers))
    workers = [each for name in names for each in source("workers", name).workers if each.name == name]
    return replace(
        new, files={**files, "slurm.conf": flat}, workers=workers, trial=source("trial", "trial").trial
    )
