"""From what Slurm logged to the line of the user's that caused it."""

import posixpath
import re

from reconciler import redaction
from reconciler.findings import Finding, Origin, error
from reconciler.slurm import conf
from reconciler.slurm.conf import Directive
from reconciler.slurm.files import SlurmFiles

# What slurmctld logs once it has read its files and its state.
CONTROLLER_READY = "Running as primary controller"
_COMPLAINT = re.compile(r"\b(error|fatal): (.*)")
# What a daemon also logs when it goes on to run, and what only repeats an earlier line.
_HARMLESS = re.compile(
    r"specified more than once|MailProg is invalid|will not work unless SlurmdUser|gathered, but not stored"
    r"|state file|Could not open .*(state|file /)|information from backup|may be lost|No \w+ state"
    r"|is defunct|please ignore error|can only be used with SlurmDBD|looking at all files"
    r"|Node configuration differs|Resource spec|MPI: Cannot create context|(?i:pmix)"
    r"|does not support glob parsing.*plugstack|Unable to process configuration file"
    r"|slurmd initialization failed|Domain socket directory|hwloc_topo_load|character or block device"
    r"|System GPU detection failed|Ignoring obsolete"
)
_ROUTINE = re.compile(
    r"specified more than once|gathered, but not stored|is defunct|Ignoring obsolete"
    # srun says these with cred/none.
    r"|net_cred not provided|RESPONSE_NODE_ALIAS_ADDRS|Header lengths are longer"
)
_MAX_QUOTED_LINES = 4
_MAX_QUOTED_LENGTH = 300
_PLACES = (
    re.compile(r"in file (\S+) line (\d+)"),
    re.compile(r"(\S+\.(?:lua|conf)):(\d+)"),
)
_YAML_PLACE = re.compile(r"YAML parser error.* line: (\d+)")
_YAML_PAIR = re.compile(r"[\s-]*(\w+):\s*(.*)")
# Slurm's words for what a file holds, where its message names no file.
_TOPICS = {
    "gres.conf": r"gres",
    "cgroup.conf": r"cgroup",
    "plugstack.conf": r"spank",
    "topology.yaml": r"topology|switch|block",
    "topology.conf": r"topology|switch|block",
}
_COMMON_WORDS = {
    "all",
    "yes",
    "no",
    "name",
    "nodes",
    "file",
    "default",
    "state",
    "type",
    "topology",
    "switch",
}
_FIXES = {
    r"unrecognized key": "Correct the key's name, or remove it: this release of Slurm has no such key here.",
    r"Parse error": "Write one Key=Value on the line, with double quotes round a value that has spaces.",
    r"\.lua": "Correct the script. It must load, and define every function that Slurm calls.",
    r"cannot stat file": "Add the file, or remove the line that needs it.",
    r"(?i)cannot create \w+ context|find plugin|dlopen": "Name a plugin that is in the image, or add it.",
    r"(?i)duplicate": "Define it once.",
    r"node table is full": "Raise MaxNodeCount.",
    r"Invalid node names": "Name only nodes and node sets that are defined.",
    r"invalid qos": "Turn accounting on and create the QOS, or remove it from the partition.",
    r"not a valid number|is greater than|less than zero": "Write a plain whole number in the key's range.",
}


def explain(log: str, files: SlurmFiles, fallback: Origin) -> Finding:
    """Slurm's last complaints in `log`, at the line that they point to, or else at `fallback`."""
    said = complaints(log)
    return finding_at(named_line(said, files) or likeliest_line(said, files), said, files, fallback)


def is_routine(line: str) -> bool:
    """Whether a client prints it even when it goes on to work."""
    return bool(_ROUTINE.search(line))


def complaints(log: str) -> list[str]:
    """The errors that led up to Slurm's last fatal one."""
    found = [match for line in log.split("\n") if (match := _COMPLAINT.search(line))]
    last_fatal = max(
        (number for number, match in enumerate(found) if match[1] == "fatal"), default=len(found)
    )
    # A live controller's log may hold earlier failed starts too.
    earlier = max((n for n, match in enumerate(found[:last_fatal]) if match[1] == "fatal"), default=-1)
    found = found[earlier + 1 : last_fatal + 1]
    telling = [match for match in found if not _HARMLESS.search(match[2])]
    # The parser goes on after a bad line, and its first complaint is the one to fix first.
    first = next((n for n, match in enumerate(telling) if "Parse error in file" in match[2]), len(telling))
    start = max(0, min(first - 1, len(telling) - _MAX_QUOTED_LINES))
    return list(dict.fromkeys(match[2].strip() for match in telling[start : start + _MAX_QUOTED_LINES]))


def finding_at(
    line: Directive | None, said: list[str], files: SlurmFiles, fallback: Origin, what: str = ""
) -> Finding:
    quote = "; ".join(without_passwords(text, files)[:_MAX_QUOTED_LENGTH] for text in said)
    what = what or "Slurm refuses the configuration"
    fix = next((fix for pattern, fix in _FIXES.items() if re.search(pattern, quote)), "")
    text = line.text if line and line.origin and without_passwords(line.text, files) == line.text else ""
    return error(
        "slurm-refused",
        line.origin if line and line.origin else fallback,
        # Pasted control characters are a common cause, and must not reach a terminal.
        re.sub(
            r"[\x00-\x1f\x7f]",
            lambda match: repr(match[0])[1:-1],
            f"{what}: {quote}" if quote else f"{what}.",
        ),
        fix or "Correct this setting, or remove it.",
        text,
    )


def without_passwords(text: str, files: SlurmFiles) -> str:
    """Hide passwords, also where Slurm quotes a piece of one without its key."""
    return redaction.redact(text, (file.text for file in files.values()))


def named_line(said: list[str], files: SlurmFiles) -> Directive | None:
    """The line whose number Slurm gives."""
    for text in said:
        places = [(match[1], int(match[2])) for pattern in _PLACES for match in pattern.finditer(text)]
        if (match := _YAML_PLACE.search(text)) and (yaml := re.search(r"\w+\.yaml", " ".join(said))):
            places.append((yaml[0], int(match[1]) + 1))
        for path, number in places:
            # A worker's copy lies in its spool directory, so only the end of the path tells.
            name = max((name for name in files if f"/{path}".endswith(f"/{name}")), key=len, default=None)
            if name and (lines := files[name].lines()):
                number = max(1, min(number, len(lines)))
                typed, origin = lines[number - 1]
                if origin:
                    return Directive("", "", (), number, origin, typed, file=name)
    return None


def likeliest_line(said: list[str], files: SlurmFiles) -> Directive | None:
    """The user's line that Slurm's words match best. Of equals the last wins, since it is the repeat."""
    message = "\n".join(said).lower()
    named = [name for name in files if name != "slurm.conf" and posixpath.basename(name).lower() in message]
    related = [name for name, topic in _TOPICS.items() if name in files and re.search(topic, message)]
    lines = [line for name in [*related, *named, "slurm.conf"] for line in _lines(files, name) if line.origin]
    best = max(reversed(lines), key=lambda line: _score(line, message), default=None)
    if best and _score(best, message) >= 2 and (not named or best.file in named):
        return best
    for name in named:
        for number, (typed, origin) in enumerate(files[name].lines() or [("", files[name].origin(1))], 1):
            if origin:
                return Directive("", "", (), number, origin, typed, file=name)
    return best if best and _score(best, message) >= 2 else None


def _lines(files: SlurmFiles, name: str) -> list[Directive]:
    if not name.endswith(".yaml"):
        return conf.read(files, name).directives if name.endswith(".conf") else []
    matches = (
        (number, _YAML_PAIR.match(text), origin)
        for number, (text, origin) in enumerate(files[name].lines(), 1)
    )
    return [
        Directive(match[1], match[2].strip("'\" "), (), number, origin, match[0], file=name)
        for number, match, origin in matches
        if match
    ]


def _score(line: Directive, message: str) -> int:
    def mentioned(word: str) -> bool:
        word = word.lower()
        if not word or word in _COMMON_WORDS or word not in message:
            return False
        return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", message))

    if not line.key:
        return 3 * sum(mentioned(word) for word in line.rest.split() if "/" in word)
    score = 0
    for key, value in line.pairs:
        score += 3 * (mentioned(key) or mentioned(key.replace("_", "")))
        if any(mentioned(item) for item in {value, *value.split(",")}):
            score += 1 if value.isdigit() else 2
    # A partition's name counts even if it is a common word, and topology.conf is read for its plugin's sake.
    if line.key.lower() == "partitionname" and re.search(
        rf"partition {re.escape(line.value.lower())}\b", message
    ):
        score += 2
    if line.key.lower() == "topologyplugin" and "topology.conf" in message:
        score += 2
    return score
