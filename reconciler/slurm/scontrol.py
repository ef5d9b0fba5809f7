"""Reading what scontrol prints. Its text is the only form that every release offers."""

import re

_SETTING = re.compile(r"^(\w[\w\[\]/]*) *= ?(.*)$", re.MULTILINE)
_FIELD = re.compile(r"(?:^| )([A-Z][\w/:]*)=")


def parse_config(text: str) -> dict[str, str]:
    """`scontrol show config`, with the cgroup and MPI sections that follow slurm.conf's own keys."""
    shown: dict[str, str] = {}
    for key, value in _SETTING.findall(text):
        shown.setdefault(key, value.strip())
    return shown


def parse_records(text: str) -> list[dict[str, str]]:
    """`scontrol -o show nodes`, `partitions` and the like, which print one record a line."""
    records = []
    for line in text.split("\n"):
        before, *pieces = _FIELD.split(line)
        if before or not pieces:
            continue
        record: dict[str, str] = {}
        for key, value in zip(pieces[::2], pieces[1::2], strict=True):
            # Free text such as a drain reason comes last, and must not pass for an earlier field.
            record.setdefault(key, value.strip())
        records.append(record)
    return records
