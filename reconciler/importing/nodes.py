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
        self._gres_lines_of: dict[str, list[Directive]] = {}  # By host.
        self._gres_of: list[gres_conf.SetGres] = []
        self.node_sets: dict[str, Any] = {}
        # The old names of each set's nodes.
        self.hosts: dict[str, str] = {}
        groups = self._groups()
        # A set's name is also a feature of its nodes, so it must not be one that selects others.
        features = ",".join(dict(options).get("Features", "") for options, _, _ in groups).split(",")
        self._taken = {*_RESERVED, *view.node_sets, *features, *self.feature_sets.values()}
        # The nodes that run today get the plain names.
        for key in sorted(groups, key=lambda key: hardware.is_unusual(dict(key[0]).get("State", ""))):
            self._add_set(dict(key[0]), groups[key])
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
        named = self._gres_lines_of
        for line in filter(gres_conf.is_for_hosts, self._gres_lines):
            for host in self._expand(line.option("NodeName") or line.value, line):
                named.setdefault(host, []).append(line)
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
                devices = tuple(map(gres_conf.without_hosts, named.get(host, ())))
                groups.setdefault((settings, places, devices), {})[host] = line
            seen.update(hosts)
        if unknown := named.keys() - seen:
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

    def _add_set(self, config: dict[str, str], hosts: dict[str, Directive]) -> None:
        name, at = self._name_for(list(hosts)), origin_of(next(iter(hosts.values())))
        self.hosts[name] = hostlist.compress(hosts)
        state = config.pop("State") if hardware.is_unusual(config.get("State", "")) else ""
        if state:
            self._report_state(name, state, len(hosts), at)
        node: dict[str, Any] = {"enabled": True, "replicas": 0 if state == "FUTURE" else len(hosts)}
        if features := config.pop("Features", ""):
            node["staticFeatures"] = features.split(",")
        pods = f"{workers_name(self._cluster, name)}-[0-{max(_PODS_NAMED, len(hosts)) - 1}]"
        named = self._gres_lines_of.get(next(iter(hosts)), [])
        self._gres_of.append(gres_conf.SetGres(name, pods, config.get("Gres", ""), named))
        devices = [*map(gres_conf.without_hosts, named)]
        for_all = [line.pairs for line in self._gres_lines if not gres_conf.is_for_hosts(line)]
        for_gpus, config["Gres"] = gpus.gpu_values(
            config.get("Gres", ""), devices + for_all, at, self._imported
        )
        node |= for_gpus
        for key, sunks in (("State", "initialState"), ("Reason", "initialStateReason")):
            node |= {sunks: value} if (value := config.pop(key, "")) else {}
        self.node_sets[name] = node | {"config": {key: value for key, value in config.items() if value}}
        self._set_of |= dict.fromkeys(hosts, name)

    def _report_state(self, name: str, state: str, count: int, at: Origin) -> None:
        said = f"Node set {name} stands for {self.hosts[name][:200]}, with State={state[:40]}"
        if state == "FUTURE":
            fix = f"When the machines are there, raise compute.nodes.{name}.replicas, up to {count}."
            self._imported.changed(at, f"{said}, so it has 0 replicas.", fix)
        elif state == "CLOUD":  # The warning on power saving is given once, for all of them.
            fix = f"To start them on demand, add `autoscale: {{{name}: {{}}}}` to cluster.yaml."
            self._imported.changed(at, f"{said}. Its pods always run.", fix)
        else:
            message = f"{said}. That state is left out, so its pods run and take jobs."
            self._imported.left_out(
                at, message, f"If they should not, set compute.nodes.{name}.replicas to 0."
            )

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
