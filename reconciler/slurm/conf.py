"""The grammar that slurm.conf and its sibling files share, read as Slurm reads it, mistakes included."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from reconciler.findings import Origin
from reconciler.slurm.files import SlurmFile, SlurmFiles

# What C's isspace() takes. A no-break space is not among them.
SPACE = " \t\n\r\f\v"
CONF_DIR = "/etc/slurm"
MAX_INCLUDE_DEPTH = 32
MAX_PAIRS = 200  # On one line. Slurm has no line with even 50 options.
MAX_INCLUDES = 1000
MAX_DIRECTIVES = 200_000  # Past this, no further Include is followed.

# Slurm's regular expression is POSIX, so the longer of the quoted and the bare reading wins.
_PAIR = re.compile(r'\s*+([\w.]++)\s*+([-*+/]?)=\s*+(?:"([^"]*+)"(?=\s|\Z)|(\S+))', re.ASCII)
_INCLUDE = re.compile(r"(include)\s+(\S*)", re.ASCII | re.IGNORECASE)
_BEFORE_COMMENT = re.compile(r"(?:[^\\#]++|\\.?)*+", re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Directive:
    """One logical line: `key=value`, then any further pairs. The key is empty if Slurm finds no pair."""

    key: str
    value: str
    options: tuple[tuple[str, str], ...]
    line: int
    origin: Origin | None
    text: str = ""  # As typed, with its comment; continued lines are joined by line feeds.
    rest: str = ""  # What is left after the last pair. Slurm refuses a line with any.
    operator: str = ""  # The "+" of "+=", which Slurm reads and then ignores.
    is_include: bool = False
    file: str = ""  # The path below /etc/slurm, where `read` has followed Includes.

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        return ((self.key, self.value), *self.options)

    @property
    def meaning(self) -> tuple[str, ...]:
        """The same for two lines that differ only in spacing, comments or the case of keys."""
        return (*(f"{key.lower()}={value}" for key, value in self.pairs), self.rest)

    def option(self, key: str) -> str | None:
        wanted = key.lower()
        return next((value for name, value in reversed(self.options) if name.lower() == wanted), None)


def split_comment(line: str) -> tuple[str, str]:
    """The line up to its first unescaped `#`, and the rest. Quotes don't protect a `#`."""
    match = _BEFORE_COMMENT.match(line)
    end = match.end() if match else len(line)
    return line[:end], line[end:]


def parse(file: SlurmFile, path: str = "") -> list[Directive]:
    """Every line that is not blank or a comment. Never raises."""
    return [
        _directive(content, number, file.origin(number), typed, path)
        for number, content, typed in _logical_lines(file)
        if content.strip(SPACE)
    ]


def _logical_lines(file: SlurmFile) -> Iterator[tuple[int, str, str]]:
    lines = file.lines()
    parts: list[str] = []
    typed: list[str] = []
    for number, (text, _) in enumerate(lines, 1):
        if not parts and "\\" not in text:
            yield number, text.partition("#")[0], text.removesuffix("\r")
            continue
        content = split_comment(text)[0]
        trimmed = content.rstrip(SPACE)
        continued = (len(trimmed) - len(trimmed.rstrip("\\"))) % 2 == 1
        parts.append(trimmed[:-1] if continued else content)
        typed.append(text.removesuffix("\r"))
        if not continued or number == len(lines):
            yield number - len(parts) + 1, _ESCAPE.sub(r"\1", "".join(parts)), "\n".join(typed)
            parts, typed = [], []


def _directive(content: str, line: int, origin: Origin | None, text: str, path: str) -> Directive:
    if include := _INCLUDE.match(content):
        rest = content[include.end() :].strip(SPACE)
        return Directive(include[1], include[2], (), line, origin, text, rest, is_include=True, file=path)
    pairs: list[tuple[str, str]] = []
    end, operator = 0, ""
    while len(pairs) < MAX_PAIRS and (match := _PAIR.match(content, end)):
        pairs.append((match[1], match[4] if match[3] is None else match[3]))
        operator = operator or match[2]
        end = match.end()
    key, value = pairs[0] if pairs else ("", "")
    rest = content[end:].strip(SPACE)
    return Directive(key, value, tuple(pairs[1:]), line, origin, text, rest, operator, file=path)


def include_path(target: str, cluster_name: str = "") -> str:
    """The path below /etc/slurm that an Include names, or an absolute path if it lies elsewhere."""
    path = posixpath.normpath(posixpath.join(CONF_DIR, target.replace("%c", cluster_name.lower())))
    return path.removeprefix(f"{CONF_DIR}/")


@dataclass(slots=True)
class Reading:
    """A file with its Includes followed. The Include lines stay, each before the lines it brings."""

    directives: list[Directive] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    missing: list[tuple[Directive, str]] = field(default_factory=list)
    endless: list[Directive] = field(default_factory=list)  # In a loop, or past the limits.


def read(files: SlurmFiles, name: str = "slurm.conf") -> Reading:
    reading = Reading()
    cluster_name = ""

    def follow(stack: tuple[str, ...]) -> None:
        nonlocal cluster_name
        reading.files.append(stack[-1])
        for directive in parse(files[stack[-1]], stack[-1]):
            reading.directives.append(directive)
            if directive.key.lower() == "clustername":
                cluster_name = directive.value
            if not directive.is_include:
                continue
            path = include_path(directive.value, cluster_name)
            too_much = len(reading.files) > MAX_INCLUDES or len(reading.directives) > MAX_DIRECTIVES
            if path not in files:
                reading.missing.append((directive, path))
            elif path in stack or len(stack) > MAX_INCLUDE_DEPTH or too_much:
                reading.endless.append(directive)
            else:
                follow((*stack, path))

    if name in files:
        follow((name,))
    return reading


# Keys that may be given many times, each line adding to the last.
REPEATABLE = frozenset(
    {"prolog", "epilog", "prologslurmctld", "epilogslurmctld", "slurmctldhost", "downnodes", "poweraction"}
)


@dataclass(slots=True)
class Effective:
    """What slurm.conf comes to. Keys are looked up in any case; names of partitions and sets are exact."""

    settings: dict[str, list[Directive]] = field(default_factory=dict)  # By lower-case key.
    # The options of a NodeName=DEFAULT or PartitionName=DEFAULT line are folded into the lines after it.
    partitions: dict[str, Directive] = field(default_factory=dict)
    node_sets: dict[str, Directive] = field(default_factory=dict)
    nodes: list[Directive] = field(default_factory=list)

    def all(self, key: str) -> list[Directive]:
        """The lines in force: one at most, but for Prolog and the other repeatable keys."""
        return self.settings.get(key.lower(), [])

    def get(self, key: str) -> Directive | None:
        return next(reversed(self.all(key)), None)

    def value(self, key: str, default: str = "") -> str:
        directive = self.get(key)
        return directive.value if directive else default

    def items(self, key: str) -> list[str]:
        """A comma-separated value, as its items."""
        return [item for item in self.value(key).split(",") if item]


def effective(files: SlurmFiles, name: str = "slurm.conf") -> Effective:
    return effective_of(read(files, name).directives)


def effective_of(directives: list[Directive]) -> Effective:
    view = Effective()
    defaults: dict[str, dict[str, tuple[str, str]]] = {"nodename": {}, "partitionname": {}}
    for directive in directives:
        key = directive.key.lower()
        if not key or directive.is_include:
            continue
        if key in defaults:
            options = defaults[key] | {name.lower(): (name, value) for name, value in directive.options}
            if directive.value.upper() == "DEFAULT":
                defaults[key] = dict(list(options.items())[:MAX_PAIRS])
            elif key == "nodename":
                view.nodes.append(replace(directive, options=tuple(options.values())))
            else:
                view.partitions[directive.value] = replace(directive, options=tuple(options.values()))
        elif key == "nodeset":
            view.node_sets.setdefault(directive.value, directive)
        elif key in REPEATABLE:
            view.settings.setdefault(key, []).append(directive)
        else:
            view.settings[key] = [directive]
    return view
