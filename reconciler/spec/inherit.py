"""extra.conf, files/ and secrets/ of a cluster, over its bases'. Every line keeps its place of origin."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from reconciler.findings import Finding, Origin, did_you_mean, warning
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.spec.value import Value

File = TypeVar("File")
# Slurm reads no line that begins with a hyphen, so this means nothing else.
_REMOVAL = re.compile(r"-\s*(\w+)(?:\s*=\s*(\S*)|\s+(\S+))?", re.ASCII)
# Lines of these keys each describe one of many things, which their value names.
_NAMED = ("partitionname", "nodename", "nodeset", "downnodes", "frontendname", "poweraction", "include")


def subject_of(key: str, value: str) -> str:
    """What a line is about, and so which lines of a base it replaces."""
    if key.lower() not in _NAMED:
        return key.lower()
    return f"{key.lower()}={'DEFAULT' if value.upper() == 'DEFAULT' else value}"


def removed_by(directive: conf.Directive) -> str:
    """The subject of a line such as `-KillWait`."""
    found = None if directive.key else _REMOVAL.fullmatch(directive.rest)
    return subject_of(found[1], found[2] or found[3] or "") if found else ""


@dataclass
class _Block:
    """A directive with its continuation lines. What Slurm can't read has no subject, and so is never lost."""

    subject: str
    lines: list[tuple[str, Origin | None]] = field(default_factory=list)


def merged_conf(layers: Sequence[tuple[SlurmFile, Collection[str]]]) -> tuple[SlurmFile, list[Finding]]:
    """Each folder's file comes with the Slurm keys that its values set, which win over a base's too."""
    if len(layers) == 1:
        return layers[0][0], []
    blocks: list[_Block] = []
    findings = []
    for file, set_in_values in layers:
        added, gone, lines = [], {key.lower() for key in set_in_values}, file.lines()
        known = {each.subject for each in blocks}
        for directive in conf.parse(file):
            if subject := removed_by(directive):
                gone.add(subject)
                findings += [] if subject in known else [_not_inherited(directive, subject, known)]
                continue
            subject = subject_of(directive.key, directive.value)
            own = lines[directive.line - 1 : directive.line + directive.text.count("\n")]
            # A last line that ends in a backslash must not take in the next file's first.
            added.append(_Block(subject, own + [("", None)] * own[-1][0].rstrip().endswith("\\")))
        blocks = _over([each for each in blocks if each.subject not in gone], added)
    return SlurmFile.from_lines(line for each in blocks for line in each.lines), findings


def _over(inherited: list[_Block], added: list[_Block]) -> list[_Block]:
    """A DEFAULT line acts on the lines after it. Where a base has one, that key's lines keep their places."""
    ordered = {
        each.subject.removesuffix("DEFAULT") for each in inherited if each.subject.endswith("=DEFAULT")
    }
    places = {
        each.subject: place
        for place, each in reversed([*enumerate(inherited)])
        if each.subject.partition("=")[0] + "=" in ordered
    }
    replaced = {each.subject for each in added if each.subject and not each.subject.endswith("=DEFAULT")}
    blocks = [None if each.subject in replaced else each for each in inherited]
    for block in added:
        if block.subject in places:
            blocks[places.pop(block.subject)] = block
        else:
            blocks.append(block)
    return [*filter(None, blocks)]


def _not_inherited(directive: conf.Directive, subject: str, known: Collection[str]) -> Finding:
    assert directive.origin
    fix = did_you_mean(
        subject,
        known,
        "Remove this line. To remove a key that a values file sets, set it to null in the values.",
    )
    message = "No base's extra.conf has such a line, so this removes nothing."
    return warning("no-effect", directive.origin, message, fix, directive.text)


def merged_files(
    inherited: Mapping[str, File], own: Mapping[str, File], removals: Sequence[Value], top: str = "files"
) -> tuple[dict[str, File], list[Finding]]:
    """A removal may name a folder. A file replaces a folder of its name, and a folder a file."""
    names = {
        each.text.removeprefix(f"{top}/").strip("/"): each.origin for each in removals if _top_of(each) == top
    }
    gone, own_folders = {*names, *own}, {above for path in own for above in _ancestry(path)}
    kept = {
        path: file
        for path, file in inherited.items()
        if path not in own_folders and gone.isdisjoint(_ancestry(path))
    }
    known = {above for path in inherited for above in _ancestry(path)} if names else set()
    findings = [
        warning(
            "no-effect",
            at,
            f"No base has {top}/{name}, so this removes nothing.",
            did_you_mean(name, known, "Take it out of the list."),
        )
        for name, at in names.items()
        if at and name not in known
    ]
    return dict(sorted({**kept, **own}.items())), findings


def _top_of(removal: Value) -> str:
    """A name need not begin with files/."""
    return "secrets" if removal.text.startswith("secrets/") else "files"


def _ancestry(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
