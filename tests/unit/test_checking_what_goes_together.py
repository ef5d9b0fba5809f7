"""Settings that are valid alone. What a job does under each memory setting was seen on a real 26.05."""

import pytest

from reconciler.candidate import candidate_of
from tests.support.conf_examples import findings_of
from tests.support.rendering import spec_of

MACHINE = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1000"
BY_CPU = "SelectTypeParameters=CR_CPU_Memory "
CGROUPS = "TaskPlugin=task/cgroup "


def found(settings="", node=MACHINE, partition="", cgroup=""):
    lines = ["ClusterName=c", "SlurmctldHost=h", *settings.split(), f"NodeName=n1 {node}"]
    conf = "\n".join([*lines, f"PartitionName=p Nodes=ALL Default=YES {partition}"])
    return findings_of({"slurm.conf": conf, "cgroup.conf": cgroup.replace(" ", "\n")})


def only_warning(findings):
    (finding,) = findings
    assert finding.severity == "warning"
    return f"{finding.id}: {finding.message} {finding.fix}"


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (("DefMemPerCPU=600",), "the smallest job gets 2 CPUs"),
        (("DefMemPerNode=1001",), "Set DefMemPerNode to 1000 or less"),
        (("SelectTypeParameters=CR_Socket_Memory DefMemPerCPU=200",), "to 125 or less"),
        (("DefMemPerCPU=100", MACHINE, "OverSubscribe=EXCLUSIVE"), "gets 16 CPUs"),
        (("SelectType=select/linear SelectTypeParameters=CR_Memory DefMemPerCPU=100",), "gets 16 CPUs"),
        ((f"{BY_CPU}DefMemPerCPU=500", f"{MACHINE} MemSpecLimit=600"), "only 400 MiB"),
        (("SelectTypeParameters=CR_Core DefMemPerCPU=2000",), "only 1000 MiB"),
        (("DefMemPerCPU=4000", MACHINE, "DefMemPerCPU=0"), "DefMemPerCPU=4000"),
        (("DefMemPerNode=500", MACHINE, "MaxMemPerNode=400"), "DefMemPerNode=500 is above MaxMemPerNode=400"),
        (("DefMemPerNode=900 MaxMemPerCPU=10",), "more CPUs than a node has"),
        (("MaxMemPerNode=400",), "asks for all of a node's memory"),
        (("", MACHINE, "DefMemPerNode=UNLIMITED"), "more memory than any node has"),
        (("GresTypes=gpu DefMemPerGPU=2000", f"{MACHINE} Gres=gpu:1"), "no GPU job"),
    ],
)
def test_memory_with_which_no_plain_job_starts(parts, words):
    said = only_warning(found(*parts))
    assert said.startswith("default-memory-too-large: Partition `p` can run no")
    assert words in said


@pytest.mark.parametrize(
    "parts",
    [
        ("DefMemPerCPU=500",),
        (f"{BY_CPU}DefMemPerCPU=1000",),
        ("SelectTypeParameters=CR_Core DefMemPerCPU=600",),
        ("DefMemPerCPU=600", f"{MACHINE} CPUs=8"),
        ("DefMemPerCPU=4000", MACHINE, "DefMemPerNode=100"),
        (f"{BY_CPU}DefMemPerCPU=500 MaxMemPerCPU=100",),
        ("MaxMemPerNode=UNLIMITED",),
        ("SelectTypeParameters=CR_Core", "CPUs=8"),
        ("PriorityType=priority/basic PriorityWeightAge=0 SuspendTime=INFINITE HealthCheckInterval=0",),
        ("HealthCheckProgram=/x HealthCheckInterval=300",),
        (CGROUPS, MACHINE, "", "ConstrainRAMSpace=yes AllowedRAMSpace=100.5"),
        ("ProctrackType=proctrack/pgid", MACHINE, "", "CgroupPlugin=disabled"),
    ],
)
def test_settings_that_work_are_quiet(parts):
    assert found(*parts) == []


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (("DefMemPerCPU=2000", "CPUs=8"), "no-real-memory: There is no RealMemory for `n1`"),
        (("", f"{MACHINE} MemSpecLimit=1000"), "no-memory-for-daemons: MemSpecLimit=1000 is not below"),
        (("", f"{MACHINE} MemSpecLimit=2"), "no-memory-for-daemons: MemSpecLimit=2 keeps only 2 MiB"),
        (("", f"{MACHINE} CoreSpecCount=8"), "leave jobs no core"),
        (("", f"{MACHINE} CPUSpecList=15-16"), "the last CPU is number 15"),
        (("", f"{MACHINE} CPUSpecList=0 CoreSpecCount=1"), "ignores CoreSpecCount"),
        (("", MACHINE, "MinNodes=3 MaxNodes=2"), "MinNodes is above MaxNodes"),
        (("", MACHINE, "PreemptMode=REQUEUE"), "without a PreemptType"),
        (("", MACHINE, "Alternate=q"), "no partition `q`"),
        (("PreemptType=preempt/qos PreemptMode=CANCEL",), "never preempts"),
        (("PreemptType=preempt/partition_prio PreemptMode=CANCEL",), "the same PriorityTier"),
        (("PriorityType=priority/basic PriorityWeightAge=1 PriorityWeightQOS=1",), "Age, PriorityWeightQOS"),
        (("PriorityWeightFairshare=10 AccountingStorageEnforce=limits",), "Enforce, PriorityWeightFairshare"),
        (("SchedulerType=sched/builtin SchedulerParameters=defer,bf_continue",), "ignores `bf_continue`"),
        (("SuspendTime=60 ResumeProgram=/x",), "there is no SuspendProgram."),
        (("MessageTimeout=60 UnkillableStepTimeout=240",), "to 300 or more"),
        (("JobAcctGatherType=jobacct_gather/cgroup JobAcctGatherParams=UsePss",), "ignores `UsePss`"),
        (("SchedulerParameters=default_gbytes,zzz",), "`default_gbytes`, `zzz` in Slurm"),
        (("SlurmctldParameters=enable_triggers",), "Remove it"),
        (("HealthCheckInterval=300",), "no HealthCheckProgram"),
        (("HealthCheckProgram=/x",), "only when slurmd starts"),
        (("JobAcctGatherParams=OverMemoryKill",), "kills no job"),
        (("", MACHINE, "", "ConstrainCores=yes ConstrainDevices=yes"), "ConstrainCores, ConstrainDevices"),
        ((f"{CGROUPS}SelectTypeParameters=CR_Core", MACHINE, "", "ConstrainRAMSpace=yes"), "count memory"),
        ((CGROUPS, MACHINE, "", "ConstrainRAMSpace=yes AllowedRAMSpace=0.95"), "uses 0.95% of the memory"),
        (("", MACHINE, "", "CgroupPlugin=disabled"), "proctrack/cgroup by default"),
    ],
)
def test_what_slurm_takes_and_does_not_do_is_one_warning(parts, words):
    assert words in only_warning(found(*parts))


def test_an_old_option_that_asks_for_the_default_is_only_a_note():
    (finding,) = found("PriorityFlags=FAIR_TREE")
    assert (finding.severity, "now the default" in finding.fix) == ("info", True)


def test_a_resource_without_its_kind_stops_slurmctld():
    database = "AccountingStorageType=accounting_storage/slurmdbd AccountingStorageTRES="
    assert [each.severity for each in found(f"{database}gpu")] == ["error"]
    assert not found(f"{database}gres/gpu,License/x,cpu")


def test_a_default_is_held_against_each_partitions_own_nodes_and_said_once():
    conf = """ClusterName=c
        SlurmctldHost=h
        DefMemPerNode=2000
        NodeName=small[1-2] RealMemory=1000 Feature=old
        NodeName=big RealMemory=4000
        NodeSet=old Feature=old
        PartitionName=a Nodes=old
        PartitionName=b Nodes=small1,big
        PartitionName=c Nodes=small2"""
    (finding,) = findings_of({"slurm.conf": conf})
    assert (finding.line, finding.message.partition(" can")[0]) == (3, "Partitions `a,c`")


@pytest.mark.parametrize(
    ("unit", "memory", "is_said"),
    [
        ("CR_Core_Memory", 256, True),
        ("CR_CPU_Memory", 1024, True),
        ("CR_Core_Memory", 2000, False),
        ("CR_Core", 256, False),
    ],
)
def test_a_few_mebibytes_for_each_cpu_matter_where_memory_is_counted(unit, memory, is_said):
    findings = found(f"SelectTypeParameters={unit}", f"CPUs=64 RealMemory={memory}")
    assert [(each.id, each.line) for each in findings] == [("memory-without-unit", 4)] * is_said


def test_one_slip_on_many_lines_is_one_warning():
    nodes = "NodeName=a CPUs=64 RealMemory=256\nNodeName=b CPUs=64 RealMemory=512\n"
    files = {
        "slurm.conf": f"ClusterName=c\nSlurmctldHost=h\nTopologyPlugin=topology/tree\n{nodes}",
        "topology.conf": "SwitchName=s1 Nodes=a,x1\nSwitchName=s2 Nodes=b,x2\nSwitchName=t Switches=s1,s2",
    }
    memory, topology = findings_of(files)
    assert "on `a,b`" in memory.message
    assert topology.message == "`x[1-2]` has no NodeName line."


def test_an_option_that_slurm_dropped_with_no_loss_is_a_note():
    findings = found("X11Parameters=use_raw_hostname,zzzz")
    assert {(each.severity, "zzzz" in each.message) for each in findings} == {
        ("info", False),
        ("warning", True),
    }


def cluster(node, compute="", **parts):
    values = f"compute:\n  {compute}\n  nodes:\n    work: {{enabled: true, replicas: 1, skuCpu: 2, {node}}}\n"
    return candidate_of(spec_of(values, **parts))


def test_the_share_of_a_cpu_leaves_out_what_is_set_aside():
    candidate = cluster("realMemory: 5000, config: {MemSpecLimit: 1000}")
    text = candidate.rendered.files["slurm.conf"].text
    assert "PartitionName=work Nodes=work DefMemPerCPU=2000\n" in text
    assert "\nDefMemPerCPU=2000\n" in text
    assert not candidate.findings


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("realMemory: 16", "memory-without-unit: realMemory has no unit"),
        ("config: {MemSpecLimit: 1G}", "with no unit: 1024"),
        ("config: {Wieght: 1}", "Did you mean Weight?"),
    ],
)
def test_a_slip_in_a_node_set_is_one_warning(node, words):
    assert words in only_warning(cluster(node).findings)


@pytest.mark.parametrize("limit", ["512m", "4096"])
def test_a_daemons_limit_in_the_wrong_unit_is_a_warning(limit):
    spec = spec_of(f"controller: {{resources: {{limits: {{memory: {limit}}}}}}}")
    assert f"limit of {limit} is less than 1 MiB" in only_warning(candidate_of(spec).findings)
    assert [each.id for each in cluster(f"resources: {{limits: {{memory: {limit}}}}}").findings] == [
        "no-memory-for-jobs"
    ]


def test_a_partition_of_extra_conf_is_held_against_the_node_sets():
    (finding,) = cluster("realMemory: 9000", extra="PartitionName=x Nodes=work DefMemPerNode=9001\n").findings
    assert (finding.id, finding.file) == ("default-memory-too-large", "clusters/lab/extra.conf")


@pytest.mark.parametrize(("default", "warned"), [(9000, []), (9001, ["Partition `x`"])])
def test_a_partition_of_pods_and_a_smaller_host_is_held_against_both(default, warned):
    extra = f"NodeName=old RealMemory=100\nPartitionName=x Nodes=ALL DefMemPerNode={default}\n"
    findings = cluster("realMemory: 9000", extra=extra).findings
    assert [each.message.partition(" can")[0] for each in findings if "memory" in each.id] == warned


@pytest.mark.parametrize(
    ("node", "compute", "lines"),
    [
        ("realMemory: 8192", "", [4]),
        ("", "reservedMemory: 0", [2]),
        ("", "reservedMemory: 512m", [2]),
        ("realMemory: 8192, config: {MemSpecLimit: 512}", "", []),
        ("", "reservedMemory: 64Mi", []),
    ],
)
def test_a_pod_keeps_memory_for_slurmd(node, compute, lines):
    findings = cluster(f"resources: {{limits: {{memory: 8Gi}}}}, {node}", compute).findings
    assert [(each.id, each.line) for each in findings] == [("no-memory-for-daemons", line) for line in lines]


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("SchedulerParameters=max_depend_depth=5", "Move it to DependencyParameters"),
        ("SlurmdParameters=enable_configless", "Move it to SlurmctldParameters"),
        ("PrologFlags=use_interactive_step", "Move it to LaunchParameters"),
        ("SchedulerParameters=default_gbytes", "give the unit with --mem"),
        ("bf_window=60", "add it to the value of SchedulerParameters"),
        ("MemLimitEnforce=yes", "ConstrainRAMSpace=yes"),
        ("NodeName=g Name=gpu Type=a File=/dev/a", "Move it to gres.conf"),
    ],
)
def test_what_belongs_elsewhere_is_told_where(line, fix):
    (finding,) = findings_of({"slurm.conf": line})
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("CR_Core", "CR_Cor"),
        ("NodeName=n[1-2]", "NodeName=n[2-1]"),
        ("NodeName=n[1-2]", "NodeNme=n[1-2]"),
        ("ClusterName", "\ufeffClusterName"),
        ("GresTypes=gpu\n", ""),
        ("\n", "\r"),
    ],
)
def test_one_slip_is_not_also_reported_by_its_consequences(right, wrong):
    conf = """ClusterName=c
        SlurmctldHost=h
        SelectTypeParameters=CR_Core
        GresTypes=gpu
        NodeName=n[1-2] Gres=gpu:1
        NodeName=m Gres=gpu:2
        PartitionName=a Nodes=n1
        PartitionName=b Nodes=n2"""
    assert not findings_of({"slurm.conf": conf})
    assert len(findings_of({"slurm.conf": conf.replace(right, wrong)})) == 1


def test_an_option_is_gone_only_from_the_list_that_had_it():
    gone, mistyped = findings_of({"slurm.conf": "PrivateData=cloud\nSlurmctldParameters=cloud\n"})
    assert gone.fix == "Remove it. Slurm needs nothing in its place."
    assert mistyped.fix != gone.fix
