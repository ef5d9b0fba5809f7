"""Kubernetes objects as YAML that every parser reads alike."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

# PyYAML leaves these strings bare, and kubectl would read them as booleans or numbers.
_RETYPED = re.compile(r"[yYnN]|[-+.]?\d[\w.+-]*")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _string(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else '"' if _RETYPED.fullmatch(text) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _string)


def as_yaml(objects: Iterable[dict[str, Any]]) -> str:
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=1000)
