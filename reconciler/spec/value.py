"""A tree of values in which every node knows its file and line, and every scalar its typed text."""

from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Origin


@dataclass(frozen=True, slots=True)
class Value:
    # Scalars are typed as Helm types them.
    data: "dict[str, Value] | list[Value] | str | int | float | bool | None" = None
    # A scalar as it was typed, without its quotes: "YES", "0027", "12:00:00". Slurm's files get this.
    text: str = ""
    # None for a default. In a map, this is the line of the key.
    origin: Origin | None = None
    # For a `|` block, the line of the file on which its text begins.
    text_line: int = field(default=0, compare=False)

    @classmethod
    def of(cls, plain: Any, origin: Origin | None = None) -> "Value":
        """The reverse of `plain`."""
        if isinstance(plain, dict):
            return cls({key: cls.of(value, origin) for key, value in plain.items()}, "", origin)
        if isinstance(plain, list):
            return cls([cls.of(value, origin) for value in plain], "", origin)
        text = "" if plain is None else str(plain)
        return cls(plain, text.lower() if isinstance(plain, bool) else text, origin)

    def get(self, *keys: str) -> "Value":
        """The value below these keys, or a null one."""
        value = self
        for key in keys:
            value = value.data.get(key, NULL) if isinstance(value.data, dict) else NULL
        return value

    def at(self, dotted: str) -> "Value":
        """`get` for a path of known keys: `values.at("compute.ssh.enabled")`."""
        return self.get(*dotted.split("."))

    @property
    def is_null(self) -> bool:
        return self.data is None

    @property
    def entries(self) -> "dict[str, Value]":
        return self.data if isinstance(self.data, dict) else {}

    @property
    def elements(self) -> "list[Value]":
        return self.data if isinstance(self.data, list) else []

    def lines(self) -> list[tuple[str, Origin | None]]:
        """Of its text, each with its own place where the file keeps them apart."""
        texts, at = self.text.split("\n"), self.origin
        if not (at and self.text_line):
            return [(text, at) for text in texts]
        last = self.text_line + self.text.rstrip("\n").count("\n")
        return [(text, Origin(at.file, min(line, last))) for line, text in enumerate(texts, self.text_line)]

    def plain(self) -> Any:
        """Fresh dicts, lists and scalars, for a Kubernetes object."""
        if isinstance(self.data, dict):
            return {key: value.plain() for key, value in self.data.items()}
        if isinstance(self.data, list):
            return [value.plain() for value in self.data]
        return self.data


NULL = Value()


def names_between_commas(value: Value) -> list[tuple[str, Value]]:
    """Of a key that takes a list, or one text with commas. Each comes with the value that it is in."""
    pairs = ((name.strip(), each) for each in value.elements or [value] for name in each.text.split(","))
    return [pair for pair in pairs if pair[0]]
