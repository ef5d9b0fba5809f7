"""The limits of QoS and associations, as slurmctld has them and as Git declares them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from reconciler.checks.numbers import seconds
from reconciler.slurm.sacctmgr import Entry, Key

# By what `scontrol show assoc_mgr` calls them: the names that sacctmgr takes.
_NAMES = {
    **{name: name for name in ("GrpJobs", "GrpWall", "GrpTRES", "GrpTRESMins", "GrpTRESRunMins", "MaxJobs")},
    **{name: name for name in ("GrpSubmitJobs", "MaxSubmitJobs")},
    "MaxWallPJ": "MaxWall",
    "MaxTRESPJ": "MaxTRESPerJob",
    "MaxTRESPN": "MaxTRESPerNode",
    "MaxTRESMinsPJ": "MaxTRESMinsPerJob",
    "MinTRESPJ": "MinTRESPerJob",
    "MaxJobsPA": "MaxJobsPerAccount",
    "MaxJobsPU": "MaxJobsPerUser",
    "MaxSubmitJobsPA": "MaxSubmitJobsPerAccount",
    "MaxSubmitJobsPU": "MaxSubmitJobsPerUser",
    "MaxTRESPA": "MaxTRESPerAccount",
    "MaxTRESPU": "MaxTRESPerUser",
}
_LISTS = ("Preempt", "Flags", "QOS", "DefaultQOS")
_FIELD = re.compile(r"(?<![^ {])(\w+)=([^ }]*)")
_AMOUNT = re.compile(r"(?:([^=,]+)=)?(N|[\d.]+)([KMGTP]?)(?:\(([\d.]+)\))?")

# An option, and for one that takes resources, which: ("GrpTRES", "cpu"), or ("MaxWall", "").
Limit = tuple[str, str]


@dataclass(frozen=True)
class Holder:
    """A QoS, an account or a user's association. Times are in minutes, and memory in MiB."""

    key: Key
    parent: Key | None = None
    limits: Mapping[Limit, float] = field(default_factory=dict)
    used: Mapping[Limit, float] = field(default_factory=dict)
    # Preempt and Flags, or an association's QOS and DefaultQOS, in lower case. Only those that are set here.
    lists: Mapping[str, frozenset[str]] = field(default_factory=dict)


Limits = Mapping[Key, Holder]

ROOT: Key = ("account", "root", "")
# What a new database has.
BUILT_IN: Limits = {
    each.key: each
    for each in (Holder(ROOT), Holder(("user", "root", "root"), ROOT), Holder(("qos", "normal", "")))
}


def amounts(text: str) -> dict[str, float]:
    """Such as "cpu=2,mem=1G"."""
    found = _AMOUNT.findall(text)
    return {name.lower(): _scaled(name, number, unit) for name, number, unit, _ in found if number != "N"}


def _scaled(name: str, number: str, unit: str) -> float:
    power = " KMGTP".index(unit) - (2 if name.lower() == "mem" else 0) if unit else 0
    return float(float(number) * 1024.0**power)


def minutes(text: str) -> float | None:
    """Of a time as Slurm writes it. None for one that is unlimited or not set."""
    length = seconds(text)
    return None if length is None else length / 60


def parse_limits(assoc_mgr: str, qos_lists: str) -> Limits:
    """From `scontrol -o show assoc_mgr`, and sacctmgr's name, Preempt and Flags of each QoS."""
    lists = {
        name: {"Preempt": _words(preempt), "Flags": _words(flags)}
        for name, preempt, flags in re.findall(r"(?m)^([^|\n]+)\|([^|\n]*)\|([^|\n]*)$", qos_lists)
    }
    found = {each.key: each for each in _holders(assoc_mgr, lists)}
    return {key: _less_inherited(each, found) for key, each in found.items()}


def _holders(assoc_mgr: str, lists: Mapping[str, Mapping[str, frozenset[str]]]) -> Iterator[Holder]:
    for line in assoc_mgr.splitlines():
        fields = dict(reversed(_FIELD.findall(line)))
        user, parent, qos = (
            fields.get(each, "").partition("(")[0] for each in ("UserName", "ParentAccount", "QOS")
        )
        if line.startswith("QOS="):
            holder = Holder(("qos", qos, ""), lists=lists.get(qos, {}))
        elif not line.startswith("ClusterName=") or fields.get("Partition"):
            continue
        elif user:
            holder = Holder(("user", user, fields["Account"]), ("account", fields["Account"], ""))
        else:
            holder = Holder(("account", fields["Account"], ""), ("account", parent, "") if parent else None)
        limits, used = {}, {}
        for shown, option in _NAMES.items():
            for name, number, unit, usage in _AMOUNT.findall(fields.get(shown, "")):
                used[option, name] = float(usage or 0)
                if number != "N":
                    limits[option, name] = _scaled(name, number, unit)
        yield replace(holder, limits=limits, used=used)


def _less_inherited(holder: Holder, every: Limits) -> Holder:
    """slurmctld shows an association with those of its parent's limits that it inherits."""
    above = every[holder.parent].limits if holder.parent and holder.parent in every else {}
    own = {
        key: each for key, each in holder.limits.items() if key[0].startswith("Grp") or above.get(key) != each
    }
    return replace(holder, limits=own)


def as_declared(live: Limits, had: Iterable[Entry], wanted: Iterable[Entry]) -> Limits:
    """Once the database has gone from the entries that it `had` to those `wanted`."""
    limits = dict(live)
    for entry in (each for each in had if each.key in limits):
        holder, cleared = limits[entry.key], _limits_of(entry)
        limits[entry.key] = replace(
            holder,
            limits={key: each for key, each in holder.limits.items() if key not in cleared},
            lists={key: each for key, each in holder.lists.items() if key not in entry.options},
        )
        # With no list left above it, an association has only the cluster's own QoS.
        if "QOS" in entry.options and ROOT in limits and "QOS" not in limits[ROOT].lists:
            limits[ROOT] = replace(limits[ROOT], lists={"QOS": frozenset({"normal"})})
    for entry in wanted:
        holder = limits.get(entry.key, Holder(entry.key))
        lists = {key: _words(entry.options[key]) for key in _LISTS if key in entry.options}
        limits[entry.key] = replace(
            holder,
            parent=("account", entry.account, "") if entry.account else None,
            limits={**holder.limits, **_limits_of(entry)},
            lists={**holder.lists, **lists},
        )
    return limits


def _limits_of(entry: Entry) -> dict[Limit, float]:
    limits: dict[Limit, float] = {}
    for option, text in entry.options.items():
        if option in ("MaxWall", "GrpWall"):
            limits[option, ""] = minutes(text) or 0
        elif option in _NAMES.values():
            limits |= {(option, name): each for name, each in amounts(text).items()}
    return limits


def _words(text: str) -> frozenset[str]:
    return frozenset(filter(None, text.lower().split(",")))
