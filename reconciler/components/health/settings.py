"""`health` in cluster.yaml."""

import re
from dataclasses import dataclass

from reconciler.findings import Finding, Origin, error
from reconciler.spec.value import Value

# Slurm kills the runner after 60 s, and it must have time left to drain the node.
MOST_SECONDS = 45
_MOST_PATHS = 8
_PATH = re.compile(r"/[\w./@+-]{0,200}", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Settings:
    timeout: int
    max_drained: str
    # Empty if the disk check is off.
    disk_paths: list[str]
    disk_full: int


def settings_in(section: Value, fallback: Origin, findings: list[Finding]) -> Settings:
    """A value that is wrong gets an error, and its default."""

    def refuse(key: str, value: Value, fix: str) -> None:
        message = f"health.{key} can't be {value.text[:40]!r}."
        findings.append(error("bad-health-setting", value.origin or fallback, message, fix))

    def number(key: str, default: str, least: int, most: int, unit: str, fix: str) -> str:
        value = section.at(key)
        found = re.fullmatch(rf"([0-9]{{1,6}})({unit})", value.text)
        if found and least <= int(found[1]) <= (100 if found[2] else most):
            # The shell would read a leading 0 as octal.
            return f"{int(found[1])}{found[2]}"
        if not value.is_null:
            refuse(key, value, fix)
        return default

    timeout = number("timeout", "30", 1, MOST_SECONDS, "", f"Write seconds, from 1 to {MOST_SECONDS}.")
    share = number("maxDrained", "10%", 1, 999999, "%?", "Write 1 or more nodes, or a share such as 10%.")
    full = number("disk.full", "90%", 10, 100, "%?", "Write a share from 10% to 100%.")
    listed = section.at("disk.paths")
    for each in listed.elements[_MOST_PATHS:][:1]:
        refuse("disk.paths", each, f"List at most {_MOST_PATHS} paths.")
    for each in (each for each in listed.elements if not _PATH.fullmatch(each.text)):
        refuse("disk.paths", each, "Write an absolute path, of letters, digits and . / @ + - _ only.")
    # /tmp comes first, since it names what fills a disk that the two share more exactly.
    paths = ["/tmp", "/"] if listed.is_null else [each.text for each in listed.elements]
    is_on = section.at("disk.enabled").data is not False
    return Settings(
        timeout=int(timeout),
        max_drained=share,
        disk_paths=[each for each in paths if is_on and _PATH.fullmatch(each)],
        disk_full=int(full.removesuffix("%")),
    )
