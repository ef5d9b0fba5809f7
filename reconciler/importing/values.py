"""SUNK's or Slinky's values as a spec. A file is copied with its comments, and without its passwords."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import yaml

from reconciler.findings import Origin, Refusal, Trouble, error
from reconciler.importing.controller import from_manifest
from reconciler.importing.result import Imported
from reconciler.importing.writing import as_text
from reconciler.redaction import MASK, holds_secret, is_secret_key, redact
from reconciler.spec import sunk_versions
from reconciler.spec.foreign import before_slinky_1, first_of_slinkys
from reconciler.spec.implied import implied_settings
from reconciler.spec.layers import glance
from reconciler.spec.memory import MemoryTree
from reconciler.spec.merge import merge
from reconciler.spec.passwords import passwords_in
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.tree import Tree
from reconciler.spec.value import Value
from reconciler.spec.wrappers import contents_of

_COMMENT = re.compile(r"(?m)(?:^|[ \t])#.*")


def from_values(
    texts: Sequence[tuple[str, str]], slurm: str | None, tree: Tree | None = None, **more: str | None
) -> Imported:
    """Each file's path and text, in the order of merging, and keys for cluster.yaml.

    An Application may name other files in `tree`.
    """
    chosen = more | {"slurm": slurm}
    files = [contents_of(tree or MemoryTree({}), path, text) for path, text in texts]
    if controllers := [each.manifest for each in files if each.is_controller]:
        if len(files) > 1:
            raise Trouble("A Controller can't be merged with other files.", "Import it alone.")
        imported = from_manifest(controllers[0], chosen)
        imported.findings += files[0].findings
        return imported
    at = Origin(texts[-1][0])
    for_slinky = bool(chosen.get("release") or chosen.get("slinky"))
    # A release of Slinky's chart may well run on the chart's defaults.
    if not (for_slinky or glance(files).entries or any(file.manifest.entries for file in files)):
        fix = "If a command wrote it, see whether that failed. For a new spec, run `slurmcd init NAME`."
        raise Refusal(error("nothing-to-import", at, "This file has no values.", fix))
    if old := [each for file in files for layer in file.layers for each in before_slinky_1(layer, at)]:
        raise Refusal(*old)
    implied = implied_settings(files, at, for_slinky=for_slinky)
    settings: dict[str, Any] = {}
    imported = Imported({CLUSTER_FILE: settings})
    imported.findings += [each for file in files for each in file.findings if each.id == "values-not-read"]
    sources = [
        (path, as_text(layer) if file.manifest.entries else text, layer)
        for (path, text), file in zip(texts, files, strict=True)
        for layer in ([merge(Value({}), *file.layers)] if file.manifest.entries else file.layers)
    ]
    for number, (path, text, values) in enumerate(sources, 1):
        name = "values.yaml" if len(texts) == 1 else f"{number}-{PurePath(path).name}"
        imported.files[name] = _without_passwords(imported, path, text, values)
    if "target" in implied:
        settings |= _for_slinky(implied, glance(files))
    else:
        settings |= {"target": "native", "sunk": sunk_versions.DEFAULT}
        settings |= {key: value.text for key, value in implied.items()}
        if for_slinky:
            raise Trouble("These are SUNK's values, not Slinky's.", "Leave out --release and --slinky.")
    settings |= {key: value for key, value in chosen.items() if value}
    settings |= {"values": list(imported.files)[1:]} if len(texts) > 1 else {}
    if settings["target"] == "slinky" and not {"release", "namespace"} <= settings.keys():
        message = "The values don't say which Helm release they are for, so the cluster's name stands in."
        imported.changed(at, message, "To take one over, set `release` and `namespace` in cluster.yaml.")
    if settings["target"] == "slinky" and not (
        chosen.get("slinky") or any(each.version.text for each in files)
    ):
        message = f"The spec is for Slinky {settings['slinky']}, the newest release that these values fit."
        imported.changed(at, message, "If you run another, set `slinky` in cluster.yaml.")
    return imported


def _for_slinky(implied: dict[str, Value], values: Value) -> dict[str, Any]:
    """A name that no file gives is a guess. But if no key tells whose these are, `release` must."""
    known = {"target", "slinky"} if first_of_slinkys(values) else {"target", "slinky", "release"}
    return {key: value.text for key, value in implied.items() if key in known or value.origin}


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
