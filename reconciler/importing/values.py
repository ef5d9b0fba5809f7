"""SUNK values files as a spec. They are copied with their comments, and without their passwords."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import yaml

from reconciler.findings import Origin, Refusal
from reconciler.importing.result import Imported
from reconciler.redaction import MASK, holds_secret, is_secret_key, redact
from reconciler.spec import sunk_versions
from reconciler.spec.foreign import slinky_values
from reconciler.spec.layers import read_layers
from reconciler.spec.legacy import is_plainly_7
from reconciler.spec.memory import MemoryTree
from reconciler.spec.passwords import passwords_in
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml

_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")


def from_values(texts: Sequence[tuple[str, str]], slurm: str | None) -> Imported:
    """Each file's path and text, in the order of merging."""
    settings: dict[str, Any] = {"target": "native"}
    imported = Imported({CLUSTER_FILE: settings})
    copies: dict[str, str] = {}
    for number, (path, text) in enumerate(texts, 1):
        name = "values.yaml" if len(texts) == 1 else f"{number}-{PurePath(path).name}"
        values, _ = parse_yaml(path, text)
        if foreign := slinky_values(values) or slinky_values(values.get("slurm")):
            raise Refusal(replace(foreign[0], severity="error"))
        imported.files[name] = copies[name] = _without_passwords(imported, path, text, values)
    merged, _ = read_layers(MemoryTree(copies), [(name, None) for name in copies], "native")
    settings["sunk"] = sunk_versions.OF_OLD_LAYOUT if is_plainly_7(merged) else sunk_versions.DEFAULT
    settings |= {"slurm": slurm} if slurm else {}
    settings |= {"values": list(copies)} if len(copies) > 1 else {}
    return imported


def _without_passwords(imported: Imported, path: str, text: str, values: Value) -> str:
    found = list(passwords_in(values))
    for key, value in found:
        imported.password(value.origin or Origin(path), key)
    secrets = {value.text for _, value in found}
    pieces, done, key = [], 0, ""
    for event in yaml.parse(text, yaml.SafeLoader) if found else ():
        if not isinstance(event, yaml.ScalarEvent) or not (event.start_mark and event.end_mark):
            continue
        # The same word may stand elsewhere as something else, such as the user's name.
        is_one = event.anchor or key == "value" or is_secret_key(key) or holds_secret(event.value)
        if event.value in secrets and is_one:
            pieces += [text[done : event.start_mark.index], f'&{event.anchor} ""' if event.anchor else '""']
            done = event.end_mark.index
            # A block of text takes its last line break with it.
            pieces += ["\n"] if event.style in ("|", ">") else []
        else:
            key = event.value
    return _COMMENT.sub(lambda comment: _emptied(comment[0]), "".join([*pieces, text[done:]]))


def _emptied(comment: str) -> str:
    return redact(comment).replace(MASK, "").rstrip() if holds_secret(comment) else comment
