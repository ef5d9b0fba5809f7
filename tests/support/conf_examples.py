"""One example or more of each rule. Unit tests check the finding, and real slurmctld confirms the verdict."""

from typing import NamedTuple

from reconciler.checks.files import check_files
from reconciler.findings import Origin
from reconciler.slurm.files import SlurmFile
from tests.support.boot_oracle import HERE, PLUMBING
from tests.support.conf_mutations import BLOCKS, TREE, YAML

BASE = (
    PLUMBING
    + "NodeName=n[1-4] NodeAddr=127.0.0.1 Port=[17001-17004]\nPartitionName=all Nodes=ALL Default=YES\n"
)
SCRIPT = f"{HERE}/script"


class Example(NamedTuple):
    expected: str  # "error ID", "warning ID", or "" for no finding at all.
    lines: str
    siblings: tuple[tuple[str, str], ...] = ()
    release: str = "26.05"

    @property
    def files(self):
        return {"slurm.conf": f"{BASE}{self.lines}\n", **dict(self.siblings)}


def findings_of(files, release="26.05", **options):
    loaded = {name: SlurmFile.from_user(name, text) for name, text in files.items()}
    return check_files(loaded, release, Origin("cluster.yaml"), **options)


def _each(expected, *lines, release="26.05"):
    return [Example(expected, text, (), release) for text in lines]


def _beside(expected, name, *texts, lines="", release="26.05"):
    return [Example(expected, lines, ((name, text),), release) for text in texts]


def _tree(expected, *texts, release="26.05"):
    return _beside(expected, "topology.conf", *texts, lines="TopologyPlugin=topology/tree", release=release)


def _blocks(expected, *texts, release="26.05"):
    return _beside(expected, "topology.conf", *texts, lines="TopologyPlugin=topology/block", release=release)


def _yaml(expected, *changes, lines=""):
    return _beside(
        expected, "topology.yaml", *(RACKED.replace(*change, 1) for change in changes), lines=lines
    )


RACKED = YAML.replace("nodes: n[1-2]", "nodes: n[1-4]")

EXAMPLES = [
    *_each(
        "", "killwait = 40\r", "KillWait=40# why", f'Prolog="{SCRIPT}"', f"Prolog={SCRIPT}\nProlog={SCRIPT}"
    ),
    *_each("", "SchedulerParameters=defer,\\\nbf_interval=-1", "CommunicationParameters=keepalivetime=5"),
    *_each("", "#KillWait=1", "### KillWait=1", "# set KillWait=1 or WaitTime=2 to taste", "#TaskProlog=/x"),
    *_each("", "# ends in \\\nKillWait=1", 'NodeName=m1 State=DOWN Reason="café\'s rack"', "MpiDefault=none"),
    *_each("", 'InteractiveStepOptions="--interactive --export=A"', "MaxJobCount=7\nMaxJobCount=7"),
    *_each("", "NodeSet=s Feature=x\nPartitionName=p Nodes=s,n1 MaxTime=1-12", 'PartitionName=p Nodes=""'),
    *_each("", "TaskPlugin=affinity"),
    *_each("warning no-real-memory", "SelectType=select/linear\nSelectTypeParameters=CR_Memory"),
    *_each("error conflicting-settings", "GresTypes=shard", "GresTypes=gpu,mps\nSelectType=select/linear"),
    *_each("error conflicting-settings", "SchedulerParameters=max_script_size=600000000"),
    *_each("", "PartitionName=p Nodes=ALL TRESBillingWeights=CPU=1,Mem=0.25G,Node=2"),
    *_each(
        "error two-directives",
        "KillWait=1 WaitTime=2",
        "KillWait=1WaitTime=2",
        "NodeSet=s Nodes=n1 KillWait=1",
    ),
    *_each("error glued-directive", f"Prolog={SCRIPT}KillWait=1", f"Prolog={SCRIPT}\\\nKillWait=1"),
    *_each("warning glued-directive", "MailDomain= KillWait=1", "SchedulerParameters=deferKillWait=1"),
    *_each(
        "warning directive-in-comment", "# == MINE ===KillWait=1", "# my linesKillWait=1", "# a\rKillWait=1"
    ),
    *_each("warning directive-in-comment", "# my lines KillWait=1 WaitTime=2"),
    *_each("warning value-cut-by-comment", "MailDomain=a#b"),
    *_each("warning backslash-dropped", "MailDomain=a\\b"),
    *_each("warning operator-ignored", "SchedulerParameters+=defer"),
    *_each("warning stray-quotes", "MailDomain=\u201ca\u201d", "MailDomain='a'", 'MailDomain="a'),
    *_each(
        "error invisible-character",
        "\ufeffKillWait=1",
        "KillWait=1\u00a0",
        "\u00a0",
        f"Prolog={SCRIPT}\u200b",
    ),
    *_each("error conflict-marker", "<<<<<<< HEAD", "=======", ">>>>>>> topic"),
    *_each("error empty-value", "Prolog=", "PartitionName=p Nodes="),
    *_each("error bad-syntax", "KillWait: 1", "MailDomain=a b", " Include x.conf", "DebugFlags=Gres, Steps"),
    *_each("error bad-syntax", "SchedulerParameters=defer,\\\n  bf_window=60"),
    *_each(
        "error unknown-key", "KillWaitt=1", "PartitionName=p Node=ALL", "SUNKJobDashboardURL=x", "MaxTime=1"
    ),
    *_each("error unknown-key", "PrologTimeout=5", "PartitionName=p Topology=x", release="24.11"),
    *_each("error wrong-file", "ConstrainRAMSpace=yes", "SwitchName=s Nodes=n1"),
    *_each("error removed-key", "SallocDefaultCommand=x", "FastSchedule=2"),
    *_each("warning obsolete-key", "GetEnvTimeout=2", "FastSchedule=1"),
    *_each("error bad-value", "KillWait=65536", "KillWait=08", "KillWait=1k", "DefMemPerCPU=4G", "UsePAM=on"),
    *_each(
        "error bad-value", "DebugFlags=Nope", "PartitionName=p MaxTime=1:", "SchedulerParameters=max_job_bf=1"
    ),
    *_each(
        "error bad-value", "PropagateResourceLimits=memlock", "Licenses=a:b", "NodeName=m Port=0 State=FUTURE"
    ),
    *_each("warning bad-value", "ReconfigFlags=Nope", "DebugFlags=Nope\nDebugFlags=Gres"),
    *_each("warning surprising-number", "KillWait=010", "MaxJobCount=20k", "SuspendTime=10m", 'KillWait=""'),
    *_each("error out-of-range", "MaxJobCount=0", "MaxNodeCount=65537", "MaxDBDMsgs=5"),
    *_each("warning out-of-range", "MaxJobCount=100000000", "MaxArraySize=UNLIMITED"),
    *_each("warning unknown-option", "SchedulerParameters=bf_contnue", "PriorityFlags=FAIRTREE"),
    *_each(
        "warning bad-option-value",
        *(f"SchedulerParameters={o}" for o in ("bf_window=1d", "bf_window", "defer=0")),
    ),
    *_each(
        "error unknown-plugin", "SelectType=select/cons_res", "SchedulerType=SCHED/BUILTIN", "TaskPlugin=nope"
    ),
    *_each("error unknown-plugin", "TopologyPlugin=topology/flat", release="24.11"),
    *_each("error bad-option-value", "SlurmctldParameters=conmgr_max_connections=0"),
    *_each("error conflicting-settings", "PriorityFlags=NO_FAIR_TREE", release="24.11"),
    *_each("error conflicting-settings", "SuspendRate=60001", "ResumeRate=65533"),
    *_blocks("error bad-topology", BLOCKS.replace("2,4", '""')),
    *_each("warning unknown-plugin", "JobSubmitPlugins=ours"),
    *_each("warning relative-path", "Prolog=x.sh"),
    *_each("error conflicting-settings", "SelectType=select/linear\nSelectTypeParameters=CR_Core"),
    *_each("warning repeated-key", "KillWait=1\nkillwait=2", "PartitionName=p MaxTime=1 MaxTime=2"),
    *_each("warning list-replaced", "GresTypes=gpu\nGresTypes=nic"),
    *_each("error duplicate-name", "PartitionName=all", "NodeName=n1", "NodeSet=n1 Feature=x"),
    *_each("warning duplicate-name", "NodeSet=s Nodes=n1\nNodeSet=s Nodes=n2"),
    *_each("warning two-defaults", "PartitionName=p Default=YES"),
    *_each("error unknown-node", "PartitionName=p Nodes=gpus", "NodeSet=s Nodes=m\nPartitionName=p Nodes=s"),
    *_each("error bad-hostlist", "PartitionName=p Nodes=n[2-1]", "NodeName=m[1-70000]"),
    *_each("error bad-node-line", "NodeName=m[1-3] NodeAddr=127.0.0.[1-2]", "NodeName=DEFAULT NodeAddr=a"),
    *_each("error missing-key", 'ClusterName=""', "PowerAction=off"),
    *_each("error bad-include", "Include=x.conf", "Include *.conf"),
    *_each("error missing-include", "Include x.conf"),
    *_each("warning unchecked-include", "Include /dev/null"),
    *_beside("error two-directives", "x.conf", "KillWait=1 WaitTime=2\n", lines="Include x.conf"),
    *_each(
        "warning no-effect",
        "DefMemPerCPU=1\nDefMemPerNode=2",
        "DownNodes=n1",
        "PartitionName=DEFAULT ExclusiveUser=YES",
    ),
    *_each(
        "error conflicting-settings",
        *("PreemptMode=REQUEUE", "PreemptType=preempt/qos", "PreemptType=preempt/qos\nPreemptMode=SUSPEND"),
        *("PrologFlags=NoHold,Contain", "SlurmctldParameters=enable_stepmgr", "TaskPluginParam=OOMKillStep"),
        *(
            "SelectTypeParameters=CR_Core,CR_CPU",
            "SelectTypeParameters=CR_LLN",
            "SelectTypeParameters=CR_Memory",
        ),
        *("SelectType=select/linear\nMaxNodeCount=9", "MaxNodeCount=3", "FirstJobId=9\nMaxJobId=8"),
        *("AccountingStorageTRES=gres/gpu", "PriorityWeightTRES=gres/gpu=1", "PartitionName=p QOS=high"),
        *("PriorityDecayHalfLife=0", "SlurmSchedLogLevel=1", "MCSParameters=x", "MCSPlugin=mcs/group"),
        *("HealthCheckNodeState=START_ONLY,IDLE", "CommunicationParameters=DisableIPv4"),
        *("PrologFlags=X11\nProctrackType=proctrack/linuxproc", "NamespaceType=namespace/tmpfs"),
    ),
    *_beside("warning no-effect", "cgroup.conf", "ConstrainRAMSpace=yes\n"),
    *_beside("", "cgroup.conf", "ConstrainRAMSpace=yes\n", lines="TaskPlugin=task/cgroup"),
    *_beside("error wrong-file", "cgroup.conf", "TaskPlugin=task/cgroup\n"),
    *_beside("error bad-value", "cgroup.conf", "AllowedRAMSpace=95%\n"),
    *_beside(
        "error conflicting-settings", "cgroup.conf", "CgroupPlugin=disabled\n", lines="TaskPlugin=task/cgroup"
    ),
    *_beside(
        "error conflicting-settings",
        "cgroup.conf",
        "ConstrainRAMSpace=yes\n",
        lines="TaskPlugin=task/cgroup\nJobAcctGatherParams=OverMemoryKill",
    ),
    *_each("error missing-topology", "TopologyPlugin=topology/tree"),
    *_beside("warning no-effect", "topology.conf", TREE),
    *_tree("", TREE),
    *_tree("error bad-topology", TREE.replace("1-2", "1-3"), TREE + "SwitchName=leaf1\n", BLOCKS, ""),
    *_tree("error bad-topology", "SwitchName=a Switches=b\nSwitchName=b Switches=a\n"),
    *_tree("error bad-topology", TREE + "SwitchName=waiting\n", release="24.11"),
    *_tree("", TREE + "SwitchName=waiting\n"),
    *_tree("warning node-placement", TREE.replace("n[2,4]", "n2"), TREE.replace("n[2,4]", "n[1-4]")),
    *_blocks("", BLOCKS),
    *_blocks("error bad-topology", BLOCKS.replace("2,4", "2,6"), "BlockName=b Nodes=dynamic1\n"),
    *_blocks("error bad-topology", BLOCKS.replace("2,4", "4"), release="24.11"),
    *_yaml("", ("", ""), lines="PartitionName=p Topology=racks"),
    *_yaml("error unknown-topology", ("", ""), lines="PartitionName=p Topology=rack"),
    *_yaml("error unknown-topology", ("", ""), lines="NodeName=m State=FUTURE Topology=rack:b1"),
    *_yaml(
        "error bad-topology-yaml", ("n[1,3]", "[n1, n3]"), ("n[1,3]", "[oops"), (RACKED, ""), (RACKED, "a: b")
    ),
    *_yaml("error bad-topology-yaml", ("  flat: true", ""), ("  tree:", "  flat: true\n  tree:")),
    *_yaml(
        "error bad-topology-yaml",
        ("    blocks:", "    block_sizes: [2]\n    blocks:"),
        ("[2, 4]", "*a"),
        lines="PartitionName=p Topology=racks",
    ),
    *_yaml("warning bad-topology-yaml", ("nodes: n[1,3]", "node: n[1,3]"), ("true", "maybe")),
    *_yaml("", ("[2, 4]", "4"), ("flat: true", "flat: true\n  tree: {}\n---"), ("\n", "\r\n")),
    *_yaml("error bad-topology", ("leaf[1-2]", "leaf[1-3]"), ("[2, 4]", "[2, 3]")),
    *_yaml("warning no-default-topology", ("true", "false")),
    *_yaml("warning two-defaults", ("  flat:", "  cluster_default: true\n  flat:")),
    *_beside("warning no-effect", "topology.yaml", YAML, release="24.11"),
]
