"""slurm.conf's nodes as node sets, and its partitions over those sets."""

import re
from collections.abc import Sequence
from typing import Any

from reconciler.findings import Origin, Refusal, error
from reconciler.importing import gpus, gres_conf, hardware
from reconciler.importing.obsolete import leave_unknown
from reconciler.importing.result import Imported, origin_of
from reconciler.render.node_sets import MAX_WORKLOAD_NAME
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive, Effective
from reconciler.slurm.keys import canonical
from reconciler.spec.settings import dns_safe
from reconciler.workloads.layout import workers_name

# gres.conf names at least this many pods of a set, so that it still holds when replicas is raised.
_PODS_NAMED = 1000
# By Slurm, and by the cluster's other pods.
_RESERVED = ("all", "default", "controller", "accounting", "database", "login", "rest", "nodes")


class Layout:
    """Nodes share a set if they have the same settings, partitions and lines of gres.conf."""

    def __init__(
        self,
        view: Effective,
        cluster: str,
        release: str,
        at: Origin,
        imported: Imported,
        gres_lines: Sequence[Directive] = (),
    ) -> None:
        self._view, self._release, self._at, self._imported = view, release, at, imported
        self._cluster, self._gres_lines = cluster, gres_lines
        self._members = {name: self._hosts_of(line) for name, line in view.partitions.items()}
        self._set_of: dict[str, str] = {}
        self._gres_of: dict[str, tuple[str, list[gpus.Pairs]]] = {}
        self.node_sets: dict[str, Any] = {}
        # The old names of each set's nodes.
        self.hosts: dict[str, str] = {}
        groups = self._groups()
        # A set's name is also a feature of its nodes, so it must not be one that selects others.
        features = ",".join(dict(options).get("Features", "") for options, _, _ in groups).split(",")
        self._taken = {*_RESERVED, *view.node_sets, *features, *self.feature_sets.values()}
        for (options, _, devices), hosts in groups.items():
            self._add_set(dict(options), list(devices), hosts)
        self._report_missing_nodes(set(features))

    def partition(self, line: Directive) -> dict[str, str]:
        hosts, named = self._members[line.value], hostlist.split(line.option("Nodes") or "")
        nodes = sorted({self._set_of[host] for host in hosts if host in self._set_of})
        nodes += [name for name in named if name in self.feature_sets]
        if unknown := sorted(hosts - self._set_of.keys()):
            message = (
                f"Partition {line.value} is left without {hostlist.compress(unknown)[:200]}, "
                "which no NodeName line defines."
            )
            fix = f"Add a node set to compute.nodes, and name it in partitions.{line.value}.config.Nodes."
            self._imported.left_out(origin_of(line), message, fix)
        config = self._options(line, "PartitionName")
        config["Nodes"] = "ALL" if "ALL" in map(str.upper, named) else ",".join(nodes)
        if line.value == "all":
            config.setdefault("Default", "NO")  # SUNK would make it the default.
        return config

    def gres_conf(self) -> str:
        return gres_conf.gres_conf(self._gres_lines, self._gres_of, self._imported)

    @property
    def feature_sets(self) -> dict[str, str]:
        """The NodeSet lines that select by feature, which works for pods as it did for hosts."""
        features = {name: line.option("Feature") for name, line in self._view.node_sets.items()}
        return {name: feature for name, feature in features.items() if feature}

    def _groups(self) -> dict[Any, dict[str, Directive]]:
        devices: dict[str, list[gpus.Pairs]] = {}
        for line in filter(gres_conf.is_for_hosts, self._gres_lines):
            for host in self._expand(line.option("NodeName") or line.value, line):
                devices.setdefault(host, []).append(gres_conf.without_hosts(line))
        groups: dict[Any, dict[str, Directive]] = {}
        seen: set[str] = set()
        for line in self._view.nodes:
            options = hardware.resolved(self._options(line, "NodeName"), line, self._imported)
            settings, hosts = tuple(sorted(options.items())), self._expand(line.value, line)
            if again := seen.intersection(hosts):
                message = (
                    f"{hostlist.compress(again)[:200]} is defined twice, and this definition is left out."
                )
                self._imported.left_out(
                    origin_of(line), message, "Check the node set that has the first one."
                )
            for host in (host for host in hosts if host not in again):
                places = tuple(name for name, members in self._members.items() if host in members)
                groups.setdefault((settings, places, tuple(devices.get(host, ()))), {})[host] = line
            seen.update(hosts)
        if unknown := devices.keys() - seen:
            message = (
                f"The lines for {hostlist.compress(unknown)[:200]} are left out: slurm.conf has no such node."
            )
            fix = "If a node set needs them, add them to files/gres.conf without NodeName."
            self._imported.left_out(
                origin_of(next(filter(gres_conf.is_for_hosts, self._gres_lines))), message, fix
            )
        return groups

    def _hosts_of(self, partition: Directive) -> set[str]:
        hosts: set[str] = set()
        for item in hostlist.split(partition.option("Nodes") or ""):
            if line := self._view.node_sets.get(item):
                text = line.option("Nodes") or ""
                for each in self._view.nodes if text.upper() == "ALL" else [line]:
                    hosts.update(self._expand(text if each is line else each.value, each))
            elif item.upper() != "ALL":
                hosts.update(self._expand(item, partition))
        return hosts

    def _expand(self, text: str, line: Directive) -> list[str]:
        try:
            if "=" in text:
                raise hostlist.HostlistError("a setting stands where their names should")
            return hostlist.expand(text)
        except hostlist.HostlistError as why:
            message = f"This list of hosts can't be read: {why}."
            raise Refusal(
                error("bad-hostlist", origin_of(line), message, "Write it like n[01-04,09].")
            ) from None

    def _options(self, line: Directive, section: str) -> dict[str, str]:
        options = {}
        for key, value in line.options:
            if name := canonical(key, self._release, section):
                options[name] = value
            else:
                leave_unknown(key, line, self._release, section, self._imported)
        return options

    def _add_set(
        self, config: dict[str, str], devices: list[gpus.Pairs], hosts: dict[str, Directive]
    ) -> None:
        name, at = self._name_for(list(hosts)), origin_of(next(iter(hosts.values())))
        node: dict[str, Any] = {"enabled": True, "replicas": len(hosts)}
        if features := config.pop("Features", ""):
            node["staticFeatures"] = features.split(",")
        pods = f"{workers_name(self._cluster, name)}-[0-{max(_PODS_NAMED, len(hosts)) - 1}]"
        self._gres_of[pods] = config.get("Gres", ""), devices
        for_all = [line.pairs for line in self._gres_lines if not gres_conf.is_for_hosts(line)]
        for_gpus, config["Gres"] = gpus.gpu_values(
            config.get("Gres", ""), devices + for_all, at, self._imported
        )
        node |= for_gpus
        for key, sunks in (("State", "initialState"), ("Reason", "initialStateReason")):
            node |= {sunks: value} if (value := config.pop(key, "")) else {}
        self.node_sets[name] = node | {"config": {key: value for key, value in config.items() if value}}
        self._set_of |= dict.fromkeys(hosts, name)
        self.hosts[name] = hostlist.compress(hosts)

    def _report_missing_nodes(self, features: set[str]) -> None:
        """Dynamic nodes, which `slurmd -Z` adds, are in no file."""
        empty = [name for name, feature in self.feature_sets.items() if feature not in features]
        wanted = f", staticFeatures: [{self.feature_sets[empty[0]]}]" if empty else ""
        example = f"pods: {{enabled: true, replicas: 1{wanted}}}"
        fix = f"Add a node set to compute.nodes in values.yaml, such as `{example}`."
        at = origin_of(self._view.node_sets[empty[0]]) if empty else self._at
        if not self.node_sets:
            message = "There is no NodeName line, so the spec has no compute.nodes and starts no worker."
            self._imported.to_review(at, message, fix)
        elif empty:
            message = f"No NodeName line has the feature of NodeSet {', '.join(empty)}, so no pod is in it."
            self._imported.to_review(at, message, fix)

    def _name_for(self, hosts: list[str]) -> str:
        prefix = hosts[0].rstrip("0123456789") if len(hosts) > 1 else hosts[0]
        stem = dns_safe(prefix if re.search("[A-Za-z]", prefix) else "node")
        name = stem = stem[: MAX_WORKLOAD_NAME - len(self._cluster) - 7].rstrip("-")
        number = 1
        while name in self._taken:
            number += 1
            name = f"{stem}-{number}"
        self._taken.add(name)
        return name
