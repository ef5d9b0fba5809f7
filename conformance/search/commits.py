"""The cluster that a search starts from, and the commits that it makes to it."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml

from conformance.driver import merged
from conformance.search.values import SCRIPTS, value_for
from conformance.subjects.whole import small_accounting
from reconciler.cli.init import starter_files
from reconciler.slurm import conf
from reconciler.slurm.keys import keys_of
from reconciler.slurm.sacctmgr import ASSOCIATION_OPTIONS, QOS_OPTIONS

_LUA = """function slurm_job_submit(j, partitions, uid)
    {}
    return slurm.SUCCESS
end
function slurm_job_modify(j, record, partitions, uid) return slurm.SUCCESS end
"""
_RULES = (
    'j.comment = j.comment or "none"',
    "local n = j.comment:len()",
    'if j.partition == nil then j.partition = "gone" end',
    'if j.partition == nil then j.partition = "hi" end',
)
# Settings that only make sense together.
_TOGETHER = (
    "PreemptType=preempt/partition_prio PreemptMode=CANCEL",
    "PreemptType=preempt/partition_prio PreemptMode=REQUEUE",
    "PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG",
    "SuspendTime=3600 SuspendProgram=/bin/true ResumeProgram=/bin/true",
    "HealthCheckProgram=/bin/true HealthCheckInterval=5",
    "JobAcctGatherParams=OverMemoryKill JobAcctGatherFrequency=1",
    "MCSPlugin=mcs/user MCSParameters=enforced,select",
    "SchedulerType=sched/backfill SchedulerParameters=sched_interval=-1,bf_interval=2",
)
_WORKERS: tuple[dict[str, Any], ...] = (
    *({"replicas": each} for each in (0, 1, 3)),
    *({"staticFeatures": each} for each in ([], ["nvme"], ["ssd", "nvme"])),
    *({"realMemory": each} for each in (60, 128, 299, 300, 500)),
    *({"config": {"CPUs": each}} for each in (1, 2)),
    *({"config": {"Gres": each}} for each in (None, "nic:1", "nic:4")),
    *({"config": {"Weight": 5}}, {"config": {"MemSpecLimit": 200}}, {"config": {"CoreSpecCount": 1}}),
    {"env": [{"name": "SITE", "value": "a"}]},
)
_LIMITS = {
    "TRES": "cpu=1 cpu=2 cpu=100 node=1 node=2 mem=100 mem=10G",
    # A budget is spent at once or not at all. One in between would be reached only after a case has ended.
    "Mins": "cpu=1 cpu=10000000",
    "GrpWall": "1 300-0",
    "Wall": "1 10 60 30-0",
    "QOS": "normal normal,low normal,low,high",
    "Preempt": "low normal,low",
    "Flags": "DenyOnLimit NoReserve OverPartQOS RequiresReservation",
    "PreemptMode": "cancel requeue",
    "DefaultQOS": "normal low",
}


@dataclass
class Commit:
    """It starts as the base, and each edit changes it and says how."""

    release: str
    has_accounting: bool
    said: list[str] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=lambda: {"Licenses": "lic:4"})
    partitions: dict[str, dict[str, str]] = field(
        default_factory=lambda: {
            "main": {"Nodes": "ALL", "Default": "YES"},
            "side": {"Nodes": "ALL"},
            "hi": {"Nodes": "ALL"},
        }
    )
    values: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    scripts: dict[str, str] = field(default_factory=dict)

    def files(self, image: str) -> dict[str, str]:
        starter = starter_files()
        workers = {"staticFeatures": ["ssd"], "config": {"CPUs": 2, "Gres": "nic:2"}}
        # The kubelet's probes of so many pods would take a tenth of a small machine.
        compute = {"nodes": {"cpu": workers}, "readinessProbe": {"periodSeconds": 3600}}
        base = {
            "slurmConfig": {"GresTypes": "gpu,nic", "PriorityCalcPeriod": 1},
            "partitions": {"auto": {"enabled": False}, "all": {"enabled": False}},
            "compute": compute,
            **(small_accounting(image) if self.has_accounting else {}),
        }
        people: dict[str, Any] = {"slurm": self.release, "users": {"ada": {"uid": 2001}}}
        if self.has_accounting:
            people["users"]["ada"]["accounts"] = ["physics"]
            people["qos"] = {"low": {"Priority": 1}, "high": {"Priority": 100}}
            people["accounts"] = {
                "science": {"config": {"QOS": "normal,low,high"}},
                "physics": {"parent": "science"},
            }
        lines = [f"{key}={value}" for key, value in self.keys.items()] + ["NodeSet=fast Feature=fast"]
        for name, options in self.partitions.items():
            lines.append(
                " ".join([f"PartitionName={name}", *(f"{key}={value}" for key, value in options.items())])
            )
        values = merged(merged(yaml.safe_load(starter["values.yaml"]), base), self.values)
        return {
            "cluster.yaml": yaml.safe_dump(merged(people, self.settings)),
            "values.yaml": yaml.safe_dump(values),
            "extra.conf": "".join(f"{line}\n" for line in lines),
            **{f"files/{name}": text for name, text in self.scripts.items()},
        }


def _key(commit: Commit, rng: random.Random, today: conf.Effective, turn: int) -> None:
    """Each key of slurm.conf in turn."""
    keys = [
        each for each in keys_of(commit.release).values() if each.type not in ("line", "removed", "defunct")
    ]
    key = keys[turn % len(keys)]
    if key.type == "program" or key.name in ("RebootProgram", "SrunProlog", "SrunEpilog"):
        # No case has Slurm call the others, so none could tell whether it was right to stop a broken one.
        is_for_jobs = re.fullmatch("(Srun|Task)?(Prolog|Epilog)(Slurmctld)?", key.name)
        kind = rng.choice([each for each in SCRIPTS if is_for_jobs or each not in ("unparsed", "foreign")])
        commit.scripts[f"{key.name}.sh"], commit.keys[key.name] = SCRIPTS[kind], f"/etc/slurm/{key.name}.sh"
        commit.said.append(f"{key.name}=({kind})")
    else:
        commit.keys[key.name] = value_for(key, commit.release, rng, today.value(key.name))
        commit.said.append(f"{key.name}={commit.keys[key.name]}")


def _together(commit: Commit, rng: random.Random) -> None:
    commit.said.append(text := rng.choice(_TOGETHER))
    commit.keys |= dict(word.split("=", 1) for word in text.split())
    if "Preempt" in text and rng.random() < 0.6:
        commit.partitions.get("hi", {})["PriorityTier"] = "10"
        commit.said.append("hi PriorityTier=10")


def _partition(commit: Commit, rng: random.Random) -> None:
    name, luck = rng.choice([*commit.partitions]), rng.random()
    if luck < 0.06:
        del commit.partitions[name]
        commit.said.append(f"{name} removed")
    elif luck < 0.12:
        commit.partitions["new"] = {"Nodes": "ALL"}
        commit.said.append("new added")
    else:
        key = rng.choice([*keys_of(commit.release, "PartitionName").values()])
        commit.partitions[name][key.name] = value = value_for(key, commit.release, rng)
        commit.said.append(f"{name} {key.name}={value}")


def _cgroup(commit: Commit, rng: random.Random) -> None:
    key = rng.choice(
        [each for each in keys_of(commit.release, "cgroup.conf").values() if each.type != "defunct"]
    )
    value = value_for(key, commit.release, rng)
    commit.values = merged(commit.values, {"slurmConfig": {"cgroupConfig": {key.name: value}}})
    commit.said.append(f"cgroup.conf {key.name}={value}")


def _workers(commit: Commit, rng: random.Random) -> None:
    change = rng.choice(_WORKERS)
    commit.values["compute"] = {"nodes": {"cpu": change}}
    commit.said.append(f"workers {change}")


def _script(commit: Commit, rng: random.Random) -> None:
    if rng.random() < 0.25:
        commit.scripts["job_submit.lua"] = _LUA.format(rule := rng.choice(_RULES))
        commit.keys["JobSubmitPlugins"] = "lua"
        commit.said.append(f"job_submit.lua: {rule}")
    else:
        folder, kind = rng.choice(["prolog.d", "epilog.d"]), rng.choice([*SCRIPTS])
        commit.scripts[f"{folder}/10-site.sh"] = SCRIPTS[kind]
        commit.said.append(f"{folder} ({kind})")


def _limit(commit: Commit, rng: random.Random) -> None:
    kind, name = rng.choice([("qos", "low"), ("qos", "high"), ("accounts", "science"), ("users", "ada")])
    option = rng.choice(QOS_OPTIONS if kind == "qos" else ASSOCIATION_OPTIONS)
    form = next((each for each in (option, "Mins", "TRES", "Wall") if each in option and each in _LIMITS), "")
    value = rng.choice(_LIMITS.get(form, "0 1 2 100").split())
    commit.settings = merged(
        commit.settings, {kind: {name: {option: value} if kind == "qos" else {"config": {option: value}}}}
    )
    if option == "Preempt":
        commit.keys |= {"PreemptType": "preempt/qos", "PreemptMode": "CANCEL"}
    commit.said.append(f"{kind} {name} {option}={value}")


def generate(
    release: str, has_accounting: bool, today: conf.Effective, rng: random.Random, turn: int
) -> Commit:
    """One edit, and one time in five another. `turn` picks the key, so that a long run meets them all."""
    commit = Commit(release, has_accounting)
    kinds: dict[Callable[[Commit, random.Random], None], int] = {
        lambda commit, rng: _key(commit, rng, today, turn + rng.randrange(1000) * bool(commit.said)): 56,
        _partition: 22,
        _script: 7,
        _workers: 4,
        _together: 5,
        _cgroup: 3,
        _limit: 120 * has_accounting,
    }
    for edit in rng.choices([*kinds], [*kinds.values()], k=1 + (rng.random() < 0.2)):
        edit(commit, rng)
    return commit
