"""topology.yaml (Slurm 25.05 and later), which holds a list of named topologies."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from reconciler.slurm.topology import Kind, Topology, Unit

MAX_DEPTH = 32
# The key of a kind's list of units, and the key that names one.
_UNITS = {"tree": ("switches", "switch"), "block": ("blocks", "block"), "ring": ("rings", "ring")}
_TRUE = ("true", "yes", "y", "t", "on", "1")
_FALSE = ("false", "no", "n", "f", "off", "0", "")


class Fault(NamedTuple):
    line: int
    message: str
    fix: str
    fatal: bool = True  # Otherwise Slurm ignores the part.


def read_topology_yaml(text: str) -> tuple[list[Topology], list[Fault]]:
    """As much as can be read, and what is wrong with the file's shape. Never raises."""
    reader = _Reader()
    root = reader.compose(text)
    entries = reader.items(root, "The file")
    if not entries and not reader.faults:
        reader.faults.append(Fault(1, "The file holds no topology.", "Add one, or remove the file."))
    return [topology for entry in entries if (topology := reader.topology(entry))], reader.faults


def _line(marked: Any) -> int:
    return int(marked.start_mark.line) + 1


def _is_null(node: Node | None) -> bool:
    return node is None or node.tag.endswith(":null")


class _Reader:
    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def compose(self, text: str) -> Node | None:
        text = text.encode(errors="replace").decode()
        try:
            depth = 0
            # The composer recurses in C, so depth is measured on the flat stream of events first.
            for event in yaml.parse(text, yaml.CSafeLoader):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                    event, yaml.CollectionEndEvent
                )
                if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                    message = f"Slurm reads no YAML alias, and no nesting over {MAX_DEPTH} deep."
                    self.faults.append(Fault(_line(event), message, "Write the value out plainly."))
                    return None
            root: Node | None = next(iter(yaml.compose_all(text, yaml.CSafeLoader)), None)
        except yaml.YAMLError as why:
            mark, problem = (
                getattr(why, "problem_mark", None),
                getattr(why, "problem", "it holds a control code"),
            )
            line = min(mark.line + 1, text.rstrip().count("\n") + 1) if mark else 1
            fix = "Check the indentation, and quote a value that starts with [."
            self.faults.append(Fault(line, f"This is not valid YAML: {problem}.", fix))
            return None
        return root

    def items(self, node: Node | None, what: str) -> list[Node]:
        if isinstance(node, SequenceNode):
            return list(node.value)
        if node and not _is_null(node):
            self.faults.append(Fault(_line(node), f"{what} must be a list.", "Start each item with a dash."))
        return []

    def fields(self, node: Node, known: Iterable[str]) -> dict[str, Node]:
        if not isinstance(node, MappingNode):
            self.faults.append(
                Fault(_line(node), "A mapping is needed here.", f"Give it {', '.join(known)}.")
            )
            return {}
        fields: dict[str, Node] = {}
        for key, value in node.value:
            if key.value in known:
                if first := fields.get(key.value):
                    fatal = not isinstance(first, ScalarNode)
                    self.faults.append(Fault(_line(key), f"{key.value} is given twice.", "Keep one.", fatal))
                fields[key.value] = value
            else:
                fix = f"The fields here are {', '.join(known)}."
                self.faults.append(Fault(_line(key), "Slurm ignores this field.", fix, fatal=False))
        return fields

    def text(self, fields: dict[str, Node], name: str) -> str:
        node = fields.get(name)
        if node and not isinstance(node, ScalarNode):
            fix = "Write a host list such as n[1-4],n9, in quotes if it starts with [."
            self.faults.append(Fault(_line(node), f"{name} must be one string.", fix))
        return str(node.value) if isinstance(node, ScalarNode) and not _is_null(node) else ""

    def flag(self, fields: dict[str, Node], name: str) -> bool:
        word = self.text(fields, name).lower()
        if word not in _TRUE + _FALSE:
            message = f"Slurm takes this {name} as true."
            self.faults.append(Fault(_line(fields[name]), message, "Write true or false.", fatal=False))
        return word not in _FALSE

    def topology(self, node: Node) -> Topology | None:
        fields = self.fields(node, ("topology", "cluster_default", *get_args(Kind)))
        kinds: list[Kind] = [kind for kind in get_args(Kind) if self._chooses(fields, kind)]
        name, default = self.text(fields, "topology"), self.flag(fields, "cluster_default")
        if len(kinds) != 1:
            if isinstance(node, MappingNode):
                message = "Each topology must be of exactly one kind, such as tree or block."
                self.faults.append(Fault(_line(node), message, "Give it tree, block or flat: true."))
            return None
        if not name:
            self.faults.append(Fault(_line(node), "This entry has no name.", "Set topology.", fatal=False))
        kind = kinds[0]
        if kind not in _UNITS:
            return Topology(name, kind, cluster_default=default, line=_line(node))
        plural, singular = _UNITS[kind]
        body = self.fields(fields[kind], (plural, "block_sizes") if kind == "block" else (plural,))
        units = tuple(self.unit(item, singular) for item in self.items(body.get(plural), plural))
        listed = body.get("block_sizes")
        sizes = tuple(map(_size, [listed] if listed and _size(listed) else self.items(listed, "block_sizes")))
        return Topology(name, kind, units, sizes, default, _line(node))

    def _chooses(self, fields: dict[str, Node], kind: str) -> bool:
        node = fields.get(kind)
        if node is None or _is_null(node):
            return False
        if kind == "flat":
            return self.flag(fields, kind) if isinstance(node, ScalarNode) else True
        return bool(node.value)

    def unit(self, node: Node, singular: str) -> Unit:
        fields = self.fields(
            node, (singular, "nodes", "children") if singular == "switch" else (singular, "nodes")
        )
        return Unit(
            self.text(fields, singular),
            self.text(fields, "nodes"),
            self.text(fields, "children"),
            _line(node),
        )


def _size(node: Node) -> int:
    return int(node.value) if isinstance(node, ScalarNode) and re.fullmatch("[0-9]{1,9}", node.value) else 0


def write_topology_yaml(topologies: Iterable[Topology]) -> str:
    return yaml.dump(list(map(_entry, topologies)), Dumper=yaml.CSafeDumper, sort_keys=False, width=2**30)


def _entry(topology: Topology) -> dict[str, object]:
    entry: dict[str, object] = {"topology": topology.name, "cluster_default": topology.cluster_default}
    if topology.kind == "flat":
        return entry | {"flat": True}
    if topology.kind not in _UNITS:
        raise ValueError(f"a {topology.kind} topology can't be written")
    plural, singular = _UNITS[topology.kind]
    body: dict[str, object] = {"block_sizes": list(topology.block_sizes)} if topology.block_sizes else {}
    body[plural] = [
        {
            key: value
            for key, value in ((singular, unit.name), ("children", unit.children), ("nodes", unit.nodes))
            if value
        }
        for unit in topology.units
    ]
    return entry | {topology.kind: body}
