"""The key tables as JSON Schemas, for editors."""

from typing import Any

from reconciler.catalogue.entries import entries
from reconciler.spec.keys import SETTINGS, VALUES
from reconciler.spec.settings import CHOICES, DEFAULTS, DNS_LABEL, MAX_NAMESPACE
from reconciler.spec.shapes import Shape
from reconciler.spec.silence import can_be_silenced
from reconciler.spec.typecheck import QUANTITY

Schema = dict[str, Any]

_DRAFT = "http://json-schema.org/draft-07/schema#"
_SCALARS = ["string", "number", "boolean"]
# Editors read YAML 1.2, in which these are text. Helm reads them as booleans.
_BOOLEAN_WORDS = [
    form for word in ("y", "yes", "on", "n", "no", "off") for form in (word, word.title(), word.upper())
]
_LEAVES: dict[str, Schema] = {
    "any": {},
    "bool": {"enum": [True, False, *dict.fromkeys(_BOOLEAN_WORDS)]},
    "int": {"type": ["integer"], "minimum": 0},
    "string": {"type": _SCALARS},
    "scalar": {"type": ["string", "number"]},
    "quantity": {"type": ["string", "number"], "pattern": f"^{QUANTITY}$", "minimum": 0},
    "names": {"type": [*_SCALARS, "array"], "items": {"type": _SCALARS}},
    "setting": {"type": [*_SCALARS, "array"], "items": {"type": _SCALARS}},
    "text-or-map": {"type": [*_SCALARS, "object"]},
}
_DESCRIPTIONS = {
    "namespace": "The Kubernetes namespace. Default: the folder's name.",
    "context": "The kubeconfig context. Default: the current one, or the cluster that the daemon runs in.",
    "target": "What slurmcd writes.",
    "sunk": "The SUNK release whose defaults and rules apply.",
    "fromSunk": "False if SUNK never ran these values, so that check does not compare with its defaults.",
    "slurm": "The Slurm release in the images.",
    "extends": "A folder whose spec this one builds on, or a list of them.",
    "removeFiles": "Paths below files/ that this spec does not take from its bases.",
    "after": "The clusters that get a shared change first.",
    "soak": "How long a change must have been Live and healthy on those, such as 30m.",
    "smoke": "A batch script that must succeed here before the clusters after this one follow.",
    "windows": "When pods may be restarted or rolled: each has days, from, to and zone.",
    "ignore": "The ids of warnings that are accepted for this cluster, and so are not shown.",
    "values": "Values files, merged from left to right. Default: values.yaml, if there is one.",
    "extraConf": "A file of plain slurm.conf lines. Default: extra.conf, if there is one.",
    "slinky": "The release of Slinky's operator.",
    "release": "The Helm release of Slinky's chart whose names are kept. Default: the folder's name.",
    "provider": "Who runs the Controller. Default: crusoe.",
    "controller": "The existing Controller resource to edit.",
}


def cluster_schema() -> Schema:
    schema = _nullable(_schema(SETTINGS))
    keys = schema["properties"]
    for key, choices in CHOICES.items():
        keys[key] = {"enum": [*choices, *(float(each) for each in choices if each[0].isdigit()), None]}
    keys["namespace"] |= {"pattern": f"^{DNS_LABEL}$", "maxLength": MAX_NAMESPACE}
    ids = [id for id in sorted(entries()) if can_be_silenced(id)]
    keys["ignore"]["items"] = {"enum": ids}
    for key, default in DEFAULTS.items():
        keys[key]["default"] = default
    for key, description in _DESCRIPTIONS.items():
        keys[key]["description"] = description
    return {"$schema": _DRAFT, "title": "slurmcd cluster.yaml", **schema}


def values_schema() -> Schema:
    values = {"$ref": "#/definitions/values"}
    return {
        "$schema": _DRAFT,
        "title": "SUNK values, as slurmcd reads them",
        "if": {"type": "object", "required": ["slurm"]},
        "then": {"properties": {"slurm": values}},
        "else": values,
        "definitions": {"values": _nullable(_schema(VALUES))},
    }


def _schema(shape: Shape) -> Schema:
    schema: Schema
    if shape.kind == "list":
        schema = {"type": ["array", "object"], "maxProperties": 0}
        if shape.keys:
            schema["items"] = _schema(shape.keys["*"])
    elif shape.kind == "map":
        schema = {"type": ["object", "array"], "maxItems": 0}
        if shape.keys:
            keys = {key: _nullable(_schema(below)) for key, below in shape.keys.items()}
            schema |= {"additionalProperties": keys.pop("*", False), "properties": keys}
    else:
        schema = dict(_LEAVES[shape.kind])
    if shape.old:
        now = f" In 8.2 it is {'.'.join(shape.moved_to)}." if shape.moved_to else ""
        schema["description"] = f"A SUNK 7.x key.{now}"
    return schema


def _nullable(schema: Schema) -> Schema:
    extra = {key: [*schema[key], null] for key, null in (("type", "null"), ("enum", None)) if key in schema}
    return schema | extra
