"""NodeSets, and the partitions that name them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from reconciler.findings import did_you_mean, error, warning
from reconciler.render.quantity import amount_of
from reconciler.render.rendered import Object, WorkerSet
from reconciler.spec.settings import is_dns_label
from reconciler.spec.value import Value
from reconciler.targets.slinky.chart import dcgm
from reconciler.targets.slinky.chart.printing import Line, on_one_line, without_nulls
from reconciler.targets.slinky.chart.release import HelmRelease
from reconciler.targets.slinky.objects import pod_of

_PASSED_ON = {
    "1.0": "taintKubeNodes",
    "1.1": "taintKubeNodes scalingMode ordinalPadding workloadDisruptionProtection",
    "1.2": "scalingMode ordinalPadding workloadDisruptionProtection pinToNode pruneSlurmNodeRecords "
    "oversubscribeNode",
}
_LONGEST_NAME = 63


@dataclass(frozen=True)
class Workers:
    sets: list[WorkerSet]
    # What the operator writes into slurm.conf for them.
    lines: list[Line]


def enabled(release: HelmRelease, section: str) -> dict[str, Value]:
    found = {}
    for name, each in sorted(release.values.get(section).entries.items()):
        if each.get("enabled").data and not is_dns_label(name, _LONGEST_NAME):
            fix = "Use lower-case letters, digits and inner hyphens."
            release.error(
                "bad-name", each, f"{name[:64]!r} can't be the name of a node set or a login set.", fix
            )
        elif each.get("enabled").data:
            found[name] = each
        elif each.origin and each.entries and "enabled" not in each.entries:
            message = f"The chart leaves out {section}.{name}, which has no `enabled`."
            release.printer.findings.append(
                warning("value-dropped", each.origin, message, "Add `enabled: true`.")
            )
    return found


def add_node_sets(release: HelmRelease) -> Workers:
    workers = Workers([], [])
    for name, values in enabled(release, "nodesets").items():
        printer, partition = release.printer, values.get("partition")
        words, words_at = printer.unquoted(printer.words(values, "extraConf", "extraConfMap"))
        config, config_at = printer.unquoted(printer.words(partition, "config", "configMap"))
        made = release.add_resource(
            "NodeSet", f"{release.name}-worker-{name}", values, _fields(release, name, values, words, config)
        )
        workers.lines.append((f"NodeSet={name} Feature={name}", values.origin))
        if partition.get("enabled").data:
            workers.lines.append((f"PartitionName={name} Nodes={name} {config}", config_at or values.origin))
        if not re.fullmatch(r"""(\w+=[^\s'"]*( (?!$)|$))*""", words, re.ASCII):
            message = f"Slinky's operator crashes on, or garbles, the extraConf of node set {name}."
            fix = "Write Key=value words with one space between them, and no quotes."
            printer.findings.append(error("unsafe-value", words_at or printer.at(values), message, fix))
            words = ""
        is_counted = values.get("scalingMode").text != "DaemonSet" or not release.since("1.1")
        workers.sets.append(
            WorkerSet(
                name=name,
                image=made["spec"]["slurmd"]["image"],
                conf=_node_conf(name, words),
                origin=words_at if words else values.origin,
                pod=pod_of(made, "slurmd"),
                replicas=made["spec"].get("replicas", 1) if is_counted else None,
                usable=_usable(release, values, made["spec"]["slurmd"]),
            )
        )
    return workers


def _fields(release: HelmRelease, name: str, values: Value, words: str, config: str) -> Object:
    slurmd, template = release.container(values, "slurmd"), release.template(values)
    template["spec"]["hostname"] = f"{name}-"
    if values.get("useResourceLimits").data and not release.since("1.1"):
        limits = values.at("slurmd.resources.limits")
        sizes = {"POD_CPUS": _limit(limits.get("cpu"), 1), "POD_MEMORY": _limit(limits.get("memory"), 10**6)}
        slurmd.setdefault("env", []).extend({"name": key, "value": str(size)} for key, size in sizes.items())
    dcgm.add_volume(release, values, slurmd, template["spec"])
    fields = {
        "controllerRef": {"name": release.name},
        "extraConf": words or None,
        "slurmd": slurmd,
        "logfile": release.container(values, "logfile"),
        "template": template,
        "updateStrategy": without_nulls(values.get("updateStrategy")) or None,
        **{key: values.get(key).data for key in ("replicas", *_PASSED_ON[release.spec.slinky].split())},
    }
    if (partition := values.get("partition")).entries:
        fields["partition"] = {"enabled": bool(partition.get("enabled").data)} | (
            {"config": config} if config else {}
        )
    if values.at("ssh.enabled").data and release.since("1.1"):
        fields["ssh"] = without_nulls(values.get("ssh")) | {"sssdConfRef": release.sssd_ref}
    return fields


def _limit(value: Value, unit: int) -> int:
    return math.ceil((amount_of(value) or 0) / unit)


def _usable(release: HelmRelease, values: Value, slurmd: Object) -> dict[str, int]:
    """Slinky's image reads these variables, which from 1.1 the operator sets from the limits."""
    env = {str(each.get("name")): str(each.get("value", "")) for each in slurmd.get("env", [])}
    usable = {}
    for key, variable, unit in (("cpu", "POD_CPUS", 1), ("memory", "POD_MEMORY", 1 << 20)):
        limits = (values.get(part, "resources", "limits", key) for part in ("slurmd", "podSpec"))
        limit = next(filter(None, (_limit(each, unit) for each in limits)), 0) * release.since("1.1")
        usable[key] = int(env[variable]) if re.fullmatch("[0-9]{1,12}", env.get(variable, "")) else limit
    return {key: size for key, size in usable.items() if size}


def _node_conf(name: str, words: str) -> str:
    """As the operator gives it to slurmd."""
    options = {"features": ["Features", name]}
    for key, _, value in (word.partition("=") for word in words.split()):
        options.setdefault(re.sub("^feature$", "features", key.lower()), [key]).append(value)
    return " ".join(f"{key}={','.join(values)}" for key, *values in options.values())


def partition_lines(release: HelmRelease, sets: list[str]) -> Iterator[Line]:
    for name, values in sorted(release.values.get("partitions").entries.items()):
        members = {each.text: each for each in values.get("nodesets").elements}
        if not members:
            message = (
                f"Partition {name[:64]} names no node set, which the chart refuses even of a disabled one."
            )
            release.error("partition-without-nodes", values, message, "Add `nodesets: [ALL]`, or remove it.")
        elif values.get("enabled").data:
            for missing in sorted(members.keys() - {"ALL", *sets}):
                message = (
                    f"Partition {name[:64]} names node set {missing[:64]}, which is missing or disabled."
                )
                fix = did_you_mean(missing, sets, "Enable that set, or remove its name.")
                release.error("unknown-node-set", members.pop(missing), message, fix)
            config = release.printer.settings(values, "config", "configMap")
            if not values.get("config").text:
                config = [on_one_line(config, values.origin)]
            start = f"PartitionName={name} Nodes={','.join(sorted(members)) or 'ALL'}"
            yield from [(f"{start} {config[0][0]}", config[0][1]), *config[1:]]
        elif values.origin and "enabled" not in values.entries:
            message = f"The chart leaves out partition {name[:64]}, which has no `enabled`."
            release.printer.findings.append(
                warning("value-dropped", values.origin, message, "Add `enabled: true`.")
            )
