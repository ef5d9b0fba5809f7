"""One value against its key's type. To add a type, name it in tables/keys.txt and give it a rule here."""

import re
from collections.abc import Callable, Iterator, Mapping

from reconciler.checks import numbers, words
from reconciler.checks.numbers import bad_value
from reconciler.checks.report import Problem, Report, quote
from reconciler.checks.syntax import invisible_character, key_at_end
from reconciler.slurm.keys import Key

INTEGERS = ("u16", "u32", "u64")
# Slurm converts these as it reads a line. The rest it looks at only if no later line overrides them.
READ_AT_ONCE = (*INTEGERS, "bool", "float", "controller", "removed")
TRUE = ("yes", "up", "true", "1")
_STRAY_QUOTES = "'\"\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_RLIMIT = "(?:RLIMIT_)?(?:AS|CORE|CPU|DATA|FSIZE|MEMLOCK|NOFILE|NPROC|RSS|STACK)"

# A type whose values match a pattern, and the words for what it takes.
_PATTERNS = {
    "bool": (r"(?i)yes|no|up|down|true|false|1|0", "yes or no"),
    "controller": (r"[^()]*|[^()]*\([^)]*\)", "a host name, or name(address)"),
    "count": (r"(?i)\+?[0-9]+(?:[kmgtp](?:i?b)?)?", "a whole number, which may end in K, M, G, T or P"),
    "directories": (r"(?i)none|,*+(?:/[^,]*+,*+)*+", "absolute paths with commas between, or none"),
    "level": (
        r"(?i)quiet|fatal|error|info|verbose|debug[2-5]?|[0-9].*",
        "quiet, fatal, error, info, verbose, debug or debug2 to debug5",
    ),
    "licenses": (r"(?:[^\s:=,;]*+(?:[:=]\+?[0-9]*+)?(?:[,;]|\Z))*+", "name:count pairs with commas between"),
    "node-state": (
        r"(?i)unknown|down|idle|allocated|mixed|future|(?:cloud|drain|fail|external).*",
        "UNKNOWN, CLOUD, FUTURE, DOWN, DRAIN or FAIL",
    ),
    "oversubscribe": (
        r"(?i)no|exclusive|(?:yes|force)(?::.*)?",
        "NO, EXCLUSIVE, YES[:count] or FORCE[:count]",
    ),
    "partition-state": (r"(?i)(?:up|down|drain|inactive).*", "UP, DOWN, DRAIN or INACTIVE"),
    "purge": (
        r"(?i)none|[0-9]+(?:h(?:ours?)?|d(?:ays?)?|m(?:on(?:ths?)?)?)?",
        "a number of hours, days or months",
    ),
    "resource": (r"(?i)CR_(?:Core|Socket).*", "CR_Core, CR_Core_Memory, CR_Socket or CR_Socket_Memory"),
    "rlimits": (
        rf"ALL|NONE|[, \t]*+(?:{_RLIMIT}(?:[, \t]++|\Z))*+",
        "ALL, NONE or upper-case limits such as MEMLOCK,NOFILE",
    ),
    "weights": (
        r"(?i),*+(?:[^=,]++=[-+.0-9e]++(?:[kmgtp][^,]*+)?,*+)*+",
        "weights such as CPU=1,Mem=0.25G,GRES/gpu=8",
    ),
}


def _check_path(key: Key, value: str) -> Iterator[Problem]:
    optional = key.name in ("SrunProlog", "SrunEpilog", "PlugStackConfig")
    if value and not value.startswith("/") and not optional:
        message = f"{key.name} needs an absolute path, and {quote(value)} is not one."
        yield Problem("relative-path", "warning", message, "Start the path with /.")


_RULES: dict[str, Callable[[Key, str], Iterator[Problem]]] = {
    **dict.fromkeys(INTEGERS, numbers.check_integer),
    "float": numbers.check_float,
    "time": numbers.check_time,
    "seconds": numbers.check_seconds,
    "ports": numbers.check_ports,
    "port-range": numbers.check_ports,
    "path": _check_path,
    "program": _check_path,
}
_WORD_RULES = {
    "choice": words.check_flags,
    "flags": words.check_flags,
    "loose-flags": words.check_flags,
    "options": words.check_options,
    "plugin": words.check_plugins,
    "plugins": words.check_plugins,
    "site-plugin": words.check_plugins,
    "site-plugins": words.check_plugins,
}


def value_problems(
    report: Report, key: Key, value: str, neighbours: Mapping[str, Key], *, in_force: bool
) -> list[Problem]:
    """`neighbours` are the keys that could have been glued to the value."""
    problems = list(_by_type(report, key, value))
    if in_force and key.type in INTEGERS:
        problems += numbers.check_range(key, value)
    if cause := _typing_slip(report, key, value, neighbours):
        refused = any(problem.severity == "error" for problem in problems)
        if refused and cause.id == "glued-directive":
            cause = cause._replace(id="two-directives")
        # Slurm starts with a mangled script path, and then drains each node that tries to run it.
        problems = [cause._replace(severity="error" if refused or key.type == "program" else "warning")]
    if in_force or key.type in READ_AT_ONCE:
        return problems
    return [each._replace(severity="warning") if each.severity == "error" else each for each in problems]


def _by_type(report: Report, key: Key, value: str) -> Iterator[Problem]:
    if key.type in _RULES:
        yield from _RULES[key.type](key, value)
    elif key.type in _WORD_RULES:
        yield from _WORD_RULES[key.type](report, key, value)
    elif key.type in _PATTERNS:
        pattern, wanted = _PATTERNS[key.type]
        if not re.fullmatch(pattern, value):
            yield bad_value(key, value, wanted)


def _typing_slip(report: Report, key: Key, value: str, neighbours: Mapping[str, Key]) -> Problem | None:
    """A slip explains a bad value better than its type does, and spoils values of any type."""
    if invisible := invisible_character(value):
        return invisible
    if value and (value[0] in _STRAY_QUOTES or (value[-1] in _STRAY_QUOTES and " " not in value)):
        message = f"The quotes in {quote(value)} become part of the value."
        return Problem(
            "stray-quotes", "warning", message, 'Use a pair of straight double quotes ("), or none.'
        )
    own = words.option_names(report.release, key) if "=" in value else {}
    for match in re.finditer(r"(?<![\w-])([\w-]++)=", value):
        word = match[1]
        whole = (
            neighbours.get(word.lower())
            if match.start() == 0 and key.type not in ("list", "weights")
            else None
        )
        glued = whole.name if whole else key_at_end(word, neighbours)
        if glued and word.lower() not in own and not word.startswith("--"):
            message = f"{glued} has become part of the value of {key.name}, so it is not set."
            fix = f"Give {key.name} its own value, and put each directive on its own line."
            return Problem("glued-directive", "warning", message, fix)
    return None
