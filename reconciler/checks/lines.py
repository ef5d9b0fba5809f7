"""Each line of a file in Slurm's `Key=value` grammar: its shape, its keys and its values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reconciler.checks import syntax
from reconciler.checks.replaced import REMOVE, instead_of, keys_with_option
from reconciler.checks.report import Problem, Report, blame, quote
from reconciler.checks.values import value_problems
from reconciler.findings import Severity, errors_in
from reconciler.slurm.conf import CONF_DIR, REPEATABLE, Directive, Reading, read
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.keys import DEFAULT_RELEASE, PATCHED_KEYS, RELEASES, Key, canonical, keys_of

KEYED_FILES = ("slurm.conf", "cgroup.conf", "gres.conf", "slurmdbd.conf", "topology.conf")
_LISTS = (
    "flags",
    "loose-flags",
    "weights",
    "site-plugins",
    "options",
    "list",
    "plugins",
    "licenses",
    "rlimits",
)
_NOT_INHERITED = (
    "DisableRootJobs",
    "ExclusiveTopo",
    "ExclusiveUser",
    "PowerDownOnIdle",
    "SelectTypeParameters",
    "SuspendTime",
)


def check_lines(report: Report, files: SlurmFiles, name: str, grammar: str, ignored: str = "") -> Reading:
    """Check `name` and its Includes by the keys of `grammar`. Slurm never uses the key `ignored`."""
    reading = read(files, name)
    keys = keys_of(report.release, grammar)
    for included in dict.fromkeys(reading.files):
        syntax.check_comments(report, files[included], keys)
    report.read.update(reading.files)
    _check_includes(report, reading)
    last = {directive.key.lower(): directive for directive in reading.directives}
    earlier: dict[str, Directive] = {}
    for directive in reading.directives:
        lower, before = directive.key.lower(), len(report.findings)
        if lower in ("prolog", "epilog", "taskprolog", "taskepilog") and directive.value in files:
            # A configless controller sends its workers a script that is named with no folder.
            checked = replace(directive, value=f"{CONF_DIR}/{directive.value}")
        else:
            checked = directive
        _check_line(report, checked, grammar, is_last=last[lower] is directive, is_ignored=lower == ignored)
        _blame_line_ends(report, directive, before)
        if errors_in(report.findings[before:]):
            report.refused.add((directive.file, directive.line))
        if (key := keys.get(lower)) and key.type != "line" and lower not in REPEATABLE:
            if lower in earlier:
                _check_repeat(report, earlier[lower], directive, key)
            earlier[lower] = directive
    return reading


def _blame_line_ends(report: Report, line: Directive, first: int) -> None:
    """Lines that end in a lone CR are one to Slurm, which explains its findings from `first` on."""
    found = report.findings[first:]
    if "\r" in line.text and any(each.id in ("two-directives", "repeated-key") for each in found):
        del report.findings[first:]
        message = "Slurm takes several lines for one here, since they end in a carriage return alone."
        severity: Severity = "error" if errors_in(found) else "warning"
        report.add(line, Problem("invisible-character", severity, message, "Save it with LF line ends."))


def fits(typed: Sequence[str], grammar: str, release: str = DEFAULT_RELEASE) -> bool:
    """Whether a line with these keys can stand in that file."""
    first = keys_of(release, grammar).get(typed[0].lower())
    options = keys_of(release, first.table) if first and first.type == "line" else {}
    return first is not None and all(key.lower() in options for key in typed[1:])


def _check_line(report: Report, line: Directive, grammar: str, *, is_last: bool, is_ignored: bool) -> None:
    lower, keys = line.key.lower(), keys_of(report.release, grammar)
    if line.rest:
        report.add(line, syntax.why_unreadable(line))
    if not line.key or line.is_include:
        return
    if not (key := keys.get(lower)):
        if not (report.patched_keys and lower in PATCHED_KEYS):
            report.add(line, _unknown_key(report, line.key, grammar))
        return
    syntax.check_dropped_text(report, line, key)
    if key.type != "line":
        _check_setting(report, line, key, keys, in_force=(is_last or lower in REPEATABLE) and not is_ignored)
        return
    # NodeName starts a line of slurm.conf, and a different one of gres.conf.
    typed, other = [name for name, _ in line.pairs], "gres.conf" if grammar == "slurm.conf" else "slurm.conf"
    if (
        lower == "nodename"
        and not fits(typed, grammar, report.release)
        and fits(typed, other, report.release)
    ):
        message = f"This is a line of {other}, which Slurm can't read in {grammar}."
        report.error("wrong-file", line, message, f"Move it to {other}.")
    else:
        unused = line.value.upper() == "DEFAULT" and is_last
        _check_line_with_options(report, line, key, grammar, in_force=not unused)


def _check_includes(report: Report, reading: Reading) -> None:
    for directive in reading.endless:
        message = "This Include leads back to itself, or Includes are nested too deeply or are too many."
        report.error("include-loop", directive, message, "Include each file once, at most 32 deep.")
    for directive, path in reading.missing:
        if "*" in path or not directive.value:
            message = "Include takes the path of one file, with no wildcard."
            report.error("bad-include", directive, message, "Give each file its own Include line.")
        elif report.all_files and not path.startswith("/") and directive.origin:
            message = f"{CONF_DIR} will have no {quote(path)}. slurmctld would wait for 60 s and then exit."
            fix = "Add the file to the cluster's files/ folder. On the managed target, paste its lines here."
            report.error("missing-include", directive, message, fix)
        elif directive.origin:
            message = (
                f"The included file {quote(directive.value)} is not in this folder, so it was not checked."
            )
            report.warning("unchecked-include", directive, message, "Make sure that every Slurm host has it.")


def _unknown_key(report: Report, typed: str, section: str) -> Problem:
    place = section if section in KEYED_FILES else f"a {section} line"
    message = f"Slurm {report.release} has no key {quote(typed)} in {place}."
    releases = [release for release in RELEASES if canonical(typed, release, section)]
    files = [file for file in KEYED_FILES if canonical(typed, report.release, file)]
    lines = [line for line in ("NodeName", "PartitionName") if canonical(typed, report.release, line)]
    if typed.lower() == "include":
        return Problem(
            "bad-include", "error", "Include takes no = sign.", "Write `Include`, a space and the path."
        )
    if typed.lower() in PATCHED_KEYS:
        fix = "Remove it: only CoreWeave's own build of Slurm has it."
    elif instead := instead_of(typed):
        fix = instead
    elif releases:
        fix = f"Remove it: it exists only in Slurm {', '.join(releases)}."
    elif section == "slurm.conf" and lines:
        fix = f"Put it on a {' or '.join(lines)} line, or end the line before with a backslash."
    elif section in KEYED_FILES and files:
        return Problem("wrong-file", "error", message, f"Move it to {' or '.join(files)}.")
    elif section == "slurm.conf" and (homes := keys_with_option(report.release, typed)):
        fix = f"It is an option, not a key: add it to the value of {' or '.join(homes)}."
    else:
        known = (key.name for key in keys_of(report.release, section).values())
        fix = report.suggest(typed, known, "Remove it, or look its name up in Slurm's manual.")
    return Problem("unknown-key", "error", message, fix)


def _two_directives(first: str, second: str) -> Problem:
    message = f"{quote(second)} follows {first} on one line, and Slurm reads one directive a line."
    return Problem("two-directives", "error", message, f"Start a new line before {quote(second)}.")


def _check_setting(
    report: Report, directive: Directive, key: Key, keys: Mapping[str, Key], *, in_force: bool
) -> None:
    fix = instead_of(key.name) or REMOVE
    if key.type == "removed" or (key.name == "FastSchedule" and directive.value != "1"):
        report.error(
            "removed-key",
            directive,
            f"Slurm {report.release} will not start with {key.name}, which has been removed.",
            fix,
        )
    elif key.type == "defunct" or instead_of(key.name):
        report.warning(
            "obsolete-key", directive, f"{quote(key.name)} is obsolete in Slurm {report.release}.", fix
        )
    if directive.options:
        second = directive.options[0][0]
        continues_list = directive.value.endswith(",") and second.lower() not in keys
        report.add(directive, syntax.space_in_list() if continues_list else _two_directives(key.name, second))
    elif not directive.rest:
        for problem in value_problems(report, key, directive.value, keys, in_force=in_force):
            report.add(directive, problem)


def _check_line_with_options(
    report: Report, directive: Directive, line: Key, grammar: str, *, in_force: bool
) -> None:
    options = keys_of(report.release, line.table)
    file_keys = keys_of(report.release, grammar)
    for problem in value_problems(report, line, directive.value, options, in_force=True):
        report.add(directive, problem)
    if line.name == "PowerAction" and not (directive.option("Location") and directive.option("Program")):
        report.error("missing-key", directive, "A PowerAction needs Location and Program.", "Give it both.")
    last = {typed.lower(): index for index, (typed, _) in enumerate(directive.options)}
    for index, (typed, value) in enumerate(directive.options):
        key = options.get(typed.lower())
        if key is None and typed.lower() in file_keys:
            report.add(directive, _two_directives(line.name, typed))
            return
        if key is None:
            report.add(directive, _unknown_key(report, typed, line.table))
            continue
        counts = last[typed.lower()] == index
        if not counts:
            message = f"{key.name} is on this line twice, and Slurm uses only the last."
            report.warning("repeated-key", directive, message, "Keep one.")
        elif (line.name, directive.value.upper()) == (
            "PartitionName",
            "DEFAULT",
        ) and key.name in _NOT_INHERITED:
            counts = False
            message = (
                f"Slurm ignores {key.name} here: partitions don't inherit it from PartitionName=DEFAULT."
            )
            report.warning("no-effect", directive, message, "Set it on each partition.")
        neighbours = {**file_keys, **options} if "=" in value else options
        for problem in value_problems(report, key, value, neighbours, in_force=in_force and counts):
            report.add(directive, problem)


def _check_repeat(report: Report, first: Directive, second: Directive, key: Key) -> None:
    where = f"at {first.origin}" if first.origin else "by default"
    if key.type in _LISTS:
        kept = {item.partition("=")[0].lower() for item in second.value.split(",")}
        lost = [
            item for item in first.value.split(",") if item and item.partition("=")[0].lower() not in kept
        ]
        if lost:
            message = f"This replaces the {key.name} set {where}, so {quote(','.join(lost))} is lost."
            report.warning("list-replaced", blame(second, first), message, "Give every item in one list.")
            return
    if first.origin and first.value != second.value:
        message = f"{key.name} is also set {where}, and Slurm uses only the last line."
        report.warning("repeated-key", blame(second, first), message, "Keep one of the two.")
