"""slurm.conf's nodes as node sets, and its partitions over those sets."""

import re
from typing import Any

from reconciler.findings import Origin, Refusal, error
from reconciler.importing.result import Imported
from reconciler.render.node_sets import MAX_WORKLOAD_NAME
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive, Effective
from reconciler.slurm.keys import canonical
from reconciler.spec.settings import dns_safe

_ADDRESSES = ("NodeAddr", "NodeHostname", "BcastAddr", "Port", "Topology")
_ALIASES = {"Procs": "CPUs", "Feature": "Features"}
_GPUS = re.compile(r"gpu:((?:[\w.-]+:)?(\d{1,6}))", re.ASCII)


class Layout:
    """Nodes share a set if they have the same settings and are in the same partitions."""

    def __init__(self, view: Effective, cluster: str, release: str, at: Origin, imported: Imported) -> None:
        self._view, self._release, self._at, self._imported = view, release, at, imported
        self._longest_name = MAX_WORKLOAD_NAME - len(cluster) - 1
        self._members = {name: self._hosts_of(line) for name, line in view.partitions.items()}
        self._set_of: dict[str, str] = {}
        self.node_sets: dict[str, Any] = {}
        groups: dict[Any, dict[str, Directive]] = {}
        for line in view.nodes:
            options = tuple(sorted(self._node_options(line).items()))
            for host in self._expand(line.value, line):
                places = tuple(name for name, hosts in self._members.items() if host in hosts)
                groups.setdefault((options, places), {})[host] = line
        # A set's name is also a feature of its nodes, so it must not be one that selects others.
        features = (dict(options).get("Features", "") for options, _ in groups)
        self._taken = {"all", "default", *view.node_sets, *",".join(features).split(",")}
        self._taken |= {line.option("Feature") or "" for line in view.node_sets.values()}
        for (options, _), hosts in groups.items():
            self._add_set(dict(options), hosts)

    def partition(self, line: Directive) -> dict[str, str]:
        at, hosts = line.origin or self._at, self._members[line.value]
        named = hostlist.split(line.option("Nodes") or "")
        nodes = sorted({self._set_of[host] for host in hosts if host in self._set_of})
        nodes += [name for name in named if name in self.feature_sets]
        if unknown := sorted(hosts - self._set_of.keys()):
            message = (
                f"Partition {line.value} names {hostlist.compress(unknown)[:200]}, which no line defines."
            )
            self._imported.left_out(at, message, "Add a node set, and name it in the partition's Nodes.")
        config = self._options(line, "PartitionName")
        config["Nodes"] = "ALL" if "ALL" in map(str.upper, named) else ",".join(nodes)
        if line.value == "all":
            config.setdefault("Default", "NO")  # SUNK would make it the default.
        return config

    @property
    def feature_sets(self) -> dict[str, str]:
        """The NodeSet lines that select by feature, which works for pods as it did for hosts."""
        features = {name: line.option("Feature") for name, line in self._view.node_sets.items()}
        return {name: feature for name, feature in features.items() if feature}

    def _hosts_of(self, partition: Directive) -> set[str]:
        hosts: set[str] = set()
        for item in hostlist.split(partition.option("Nodes") or ""):
            if line := self._view.node_sets.get(item):
                hosts.update(self._expand(line.option("Nodes") or "", line))
            elif item.upper() != "ALL":
                hosts.update(self._expand(item, partition))
        return hosts

    def _expand(self, text: str, line: Directive) -> list[str]:
        try:
            return hostlist.expand(text)
        except hostlist.HostlistError as why:
            message = f"This list of hosts can't be read: {why}."
            raise Refusal(error("bad-hostlist", line.origin or self._at, message, "Correct it.")) from None

    def _options(self, line: Directive, section: str) -> dict[str, str]:
        options = {}
        for key, value in line.options:
            if name := canonical(key, self._release, section):
                options[name] = value
            else:
                self._imported.left_out(line.origin or self._at, f"Slurm {self._release} has no {key} here.")
        return options

    def _node_options(self, line: Directive) -> dict[str, str]:
        at = line.origin or self._at
        options = {_ALIASES.get(key, key): value for key, value in self._options(line, "NodeName").items()}
        if dropped := [key for key in _ADDRESSES if options.pop(key, None) is not None]:
            self._imported.left_out(at, f"{', '.join(dropped)}: a pod has an address and a place of its own.")
        state = options.pop("State", "IDLE").upper()
        if state in ("DRAIN", "DOWN"):
            return options | {"State": state}
        if state not in ("IDLE", "UNKNOWN"):
            message = f"State={state}: these nodes become pods that always run."
            self._imported.left_out(at, message, "Lower their replicas, if they should not.")
        options.pop("Reason", None)
        return options

    def _add_set(self, config: dict[str, str], hosts: dict[str, Directive]) -> None:
        name = self._name_for(list(hosts))
        node: dict[str, Any] = {"enabled": True, "replicas": len(hosts)}
        if features := config.pop("Features", ""):
            node["staticFeatures"] = features.split(",")
        first, _, others = config.get("Gres", "").partition(",")
        if gpus := _GPUS.fullmatch(first):
            node |= {"gresGpu": gpus[1], "resources": {"limits": {"nvidia.com/gpu": int(gpus[2])}}}
            config["Gres"] = others
        for key, sunks in (("State", "initialState"), ("Reason", "initialStateReason")):
            node |= {sunks: config.pop(key)} if key in config else {}
        config = {key: value for key, value in config.items() if value}
        self.node_sets[name] = node | ({"config": config} if config else {})
        self._set_of |= dict.fromkeys(hosts, name)
        self._imported.changed(
            next(iter(hosts.values())).origin or self._at,
            f"{hostlist.compress(hosts)[:200]} becomes node set {name}, whose nodes have their pods' names.",
            "Give the set resources and an affinity that fit your machines.",
        )

    def _name_for(self, hosts: list[str]) -> str:
        prefix = hosts[0].rstrip("0123456789") if len(hosts) > 1 else hosts[0]
        stem = dns_safe(prefix if re.search("[A-Za-z]", prefix) else "node")
        name = stem = stem[: self._longest_name - 6].rstrip("-")
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}-{number}"
        self._taken.add(name)
        return name
