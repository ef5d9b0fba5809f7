"""Numbers and times, read as Slurm's C reads them."""

import re
from collections.abc import Iterator

from reconciler.checks.report import Problem, quote
from reconciler.slurm.keys import Key

_BITS = {"u16": 16, "u32": 32, "u64": 64}
_INTEGER = re.compile(
    r"(?:\s*([+-]?)(?:0x([0-9a-f]+)|(0[0-7]*)|([1-9][0-9]*)))?(k?)", re.IGNORECASE | re.ASCII
)
_TIME = re.compile(r"(?:(\d{1,18})-)?(\d{1,18})?(?::(\d{1,18}))?(?::(\d{1,18}))?", re.ASCII)
_NO_LIMIT = ("unlimited", "infinite")
_NONE = 2**64
# Outside these, slurmctld exits.
_REQUIRED = {
    "FirstJobId": (1, _NONE),
    "MaxDBDMsgs": (10_000, _NONE),
    "MaxJobCount": (1, _NONE),
    "MaxNodeCount": (0, 65_536),
    "MaxStepCount": (1, _NONE),
    "PropagatePrioProcess": (0, 2),
}
# Outside these, it runs with another value or logs an error.
_USABLE = {
    "Boards": (1, _NONE),
    "CoresPerSocket": (1, _NONE),
    "CPUs": (1, _NONE),
    "JobRequeue": (0, 1),
    "MaxArraySize": (0, 4_000_001),
    "MaxJobCount": (1, 67_043_328),
    "MaxJobId": (1, 67_108_863),
    "MemorySwappiness": (0, 100),
    "MinJobAge": (2, _NONE),
    "ReturnToService": (0, 2),
    "SchedulerTimeSlice": (5, _NONE),
    "SlurmdPort": (1, 65_535),
    "Sockets": (1, _NONE),
    "ThreadsPerCore": (1, _NONE),
    "TreeWidth": (1, _NONE),
}


def bad_value(key: Key, value: str, wanted: str, fix: str = "") -> Problem:
    message = f"{key.name} takes {wanted}, not {quote(value)}."
    return Problem("bad-value", "error", message, fix or f"Give it {wanted}.")


def integer(value: str, type: str = "u32") -> int | None:
    """The number that Slurm takes the text for, or None if it refuses the text."""
    top: int = 2 ** _BITS[type] - 1
    if value.lower() in _NO_LIMIT:
        return top
    match = _INTEGER.fullmatch(value) if len(value) < 100 else None
    if not match or match[1] == "-" or (match[5] and type == "u16"):
        return None
    number = int(match[2], 16) if match[2] else int(match[3], 8) if match[3] else int(match[4] or 0)
    number *= 1024 if match[5] else 1
    return number if number <= top else None


def check_integer(key: Key, value: str) -> Iterator[Problem]:
    number = integer(value, key.type)
    if number is None:
        # The limit is worth naming only where the number may be past it.
        limit = f" up to {2 ** _BITS[key.type] - 1}" if value.isdecimal() and value[0] != "0" else ""
        yield bad_value(key, value, f"a whole number{limit}", integer_fix(key.name, value))
    elif (value.lower() not in _NO_LIMIT and value.lstrip("+0") != str(number).lstrip("0")) or not value:
        message = (
            f"Slurm reads {quote(value)} as {number}: a leading 0 means octal, 0x hexadecimal, and k 1024."
        )
        yield Problem(
            "surprising-number", "warning", message, "Write plain decimal digits with no leading zero."
        )


def integer_fix(key: str, value: str) -> str:
    """A size is worked out, since 256G with its unit dropped is a thousandth of what was meant."""
    size = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?([KMGT])i?B?", value, re.IGNORECASE | re.ASCII)
    if size and re.search("Mem|Disk|RAM", key):
        megabytes = int(float(size[1]) * 1024 ** "KMGT".index(size[2].upper()) / 1024)
        return f"Give it in megabytes with no unit: {megabytes}."
    if value.lower() in ("yes", "no", "true", "false", "on", "off"):
        return "Write 1 for yes and 0 for no."
    return "Write plain digits with no sign, unit or leading zero."


def check_range(key: Key, value: str) -> Iterator[Problem]:
    number = integer(value, key.type)
    if number is None:
        return
    for limits, fatal in ((_REQUIRED, True), (_USABLE, False)):
        low, high = limits.get(key.name, (0, _NONE))
        if not low <= number <= high:
            span = f"at least {low}" if high == _NONE else f"from {low} to {high}"
            outcome = "slurmctld will not start" if fatal else "Slurm will not use it as written"
            message = f"{key.name} must be {span}, so with {quote(value)} {outcome}."
            yield Problem("out-of-range", "error" if fatal else "warning", message, f"Choose a value {span}.")
            return


def check_float(key: Key, value: str) -> Iterator[Problem]:
    decimal = r"[+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]+)?|0x[0-9a-f]+|inf)|unlimited|infinite|"
    if not re.fullmatch(decimal, value, re.IGNORECASE):
        yield bad_value(key, value, "a number with no unit or % sign")


def seconds(value: str) -> int | None:
    """The length of minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S. None if it is none of them."""
    match = _TIME.fullmatch(value)
    if not match or not (match[2] or (match[1] and not match[3])):
        return None
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        return days * 86_400 + first * 3600 + second * 60 + third
    return first * 60 + second


def minutes(value: str) -> int | None:
    """A time limit as Slurm keeps it, rounded up."""
    if value.lower() in (*_NO_LIMIT, "-1"):
        return _NONE
    length = seconds(value)
    return None if length is None else -(-length // 60)


def check_time(key: Key, value: str) -> Iterator[Problem]:
    length = seconds(value)
    endless = value.lower() in (*_NO_LIMIT, "-1")
    if key.name == "PriorityCalcPeriod" and (endless or length == 0):
        yield bad_value(key, value, "a time of a minute or more")
    elif length is None and not endless:
        yield bad_value(key, value, "minutes, hours:minutes:seconds, days-hours or UNLIMITED")
    elif length and length >= 2**31:
        message = f"{quote(value)} is over 68 years, which overflows in Slurm."
        yield Problem("out-of-range", "error", message, "Write UNLIMITED.")


def check_seconds(key: Key, value: str) -> Iterator[Problem]:
    if value.lower() in ("none", "infinite", "-1"):
        return
    digits = re.match(r"([+-]?[0-9]{1,30})?", value)
    number = int(digits[0] or 0) if digits else 0
    if not 0 <= number < 2**32:
        yield bad_value(key, value, "a number of seconds or INFINITE")
    elif not (value.isascii() and value.isdigit()):
        message = f"Slurm reads {key.name} {quote(value)} as {number} seconds."
        yield Problem("surprising-number", "warning", message, "Write a number of seconds, or INFINITE.")


def check_ports(key: Key, value: str) -> Iterator[Problem]:
    match = re.fullmatch(r"\+?([0-9]{1,9})(?:-([0-9]{1,9}))?", value)
    valid = match and 0 < int(match[1]) < int(match[2] or 65_536) <= 65_536
    if key.type == "ports" and not valid:
        yield bad_value(key, value, "a port, or a rising range of ports")
    elif key.type == "port-range" and not (valid and match and match[2]):
        yield bad_value(key, value, "a rising range of ports")._replace(severity="warning")
