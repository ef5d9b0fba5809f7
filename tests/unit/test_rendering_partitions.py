import pytest

from reconciler.checks.files import check_files
from reconciler.checks.workers import check_workers
from reconciler.findings import Origin
from tests.support.rendering import render

SETS = """
compute:
  nodes:
    big: {enabled: true, staticFeatures: [ssd], resources: {limits: {cpu: 8, memory: 68Gi}}}
    free: {enabled: true, staticFeatures: [ssd]}
"""


def test_each_set_gets_a_partition_and_all_is_the_default():
    result = render(SETS)
    assert result.partitions == {
        "all": {"Nodes": "ALL", "Default": "YES"},
        "big": {"Nodes": "big", "DefMemPerCPU": "8192"},
        "free": {"Nodes": "free"},
    }
    assert result.conf.node_sets["big"].option("Feature") == "big"
    assert result.conf.partitions["big"].origin.line == 3


def test_base_then_auto_then_the_sets_own_config_in_any_letter_case():
    result = render(
        """
        compute:
          partitionBaseConfig: {PriorityTier: 1, GraceTime: 5}
          autoPartition: {config: {maxtime: 12:00:00, PriorityTier: 2}}
          partitions: {long: Nodes=a MaxTime=7-0}
          nodes:
            a: {enabled: true, partitionConfig: {PRIORITYTIER: 3, GraceTime: null}}
            b: {enabled: true, createPartition: false}
        """,
        settings='sunk: "7"',
    )
    assert list(result.partitions) == ["a", "all", "long"]
    assert result.partitions["a"] == {"Nodes": "a", "maxtime": "12:00:00", "PRIORITYTIER": "3", "State": "UP"}
    long = {"Nodes": "a", "GraceTime": "5", "MaxTime": "7-0", "PriorityTier": "1", "State": "UP"}
    assert result.partitions["long"] == long


def test_a_feature_selects_nodes_through_a_node_set():
    result = render(SETS + "partitions: {fast: {feature: ssd}, one: {feature: big}, all: {feature: free}}")
    nodes = {name: options["Nodes"] for name, options in result.partitions.items()}
    assert result.conf.node_sets[nodes["fast"]].option("Feature") == "ssd"
    assert (nodes["one"], nodes["all"], result.findings) == ("big", "free", [])


def test_naming_a_sets_partition_adds_to_it_or_turns_it_off():
    result = render(SETS + "partitions: {big: {config: {MaxTime: 60}}, free: {enabled: false}}")
    assert result.partitions["big"] == {"Nodes": "big", "DefMemPerCPU": "8192", "MaxTime": "60"}
    assert "free" not in result.partitions


@pytest.mark.parametrize(
    ("values", "extra", "default"),
    [
        ("partitions: {big: {config: {default: yes}}}", "", ["big"]),
        ("partitions: {big: {config: {Default: NO}}}", "", ["all"]),
        ("partitions: {all: {config: {Default: NO}}}", "", []),
        ("", "PartitionName=mine Nodes=ALL Default=YES\n", ["mine"]),
        ("", "PartitionName=all Nodes=big Default=YES\n", ["all"]),
    ],
)
def test_all_is_the_default_only_if_nothing_else_is(values, extra, default):
    result = render(SETS + values, extra=extra)
    lines = result.conf.partitions
    assert [
        name for name, line in lines.items() if (line.option("Default") or "").lower() == "yes"
    ] == default
    assert result.files["slurm.conf"].text.count("PartitionName=all ") == 1


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ("{auto: {config: {nodes: ALL}}}", "owned-key"),
        ("{p: {config: {Nodes: ALL, PartitionName: q}}}", "owned-key"),
        ("{auto: {enabled: false}, all: {enabled: false}}", "no-partition"),
        ("{a b: {feature: ssd}}", "bad-partition-name"),
        ("{DEFAULT: {feature: ssd}}", "bad-partition-name"),
        ("{p: {feature: nvme}}", "partition-without-nodes"),
        ("{p: {enabled: true}}", "partition-without-nodes"),
        ("{p: {feature: ssd, config: {Nodes: big}}}", "partition-nodes-twice"),
        ("{p: {feature: ssd, config: {MaxTime: 1 Default=YES}}}", "unsafe-value"),
    ],
)
def test_a_faulty_partition_gets_one_finding_at_its_line(partitions, expected):
    assert render(f"{SETS}partitions: {partitions}").found == [f"{expected} values.yaml:5"]


@pytest.mark.parametrize(
    ("memory", "share", "found"), [("12Gi", "4096", []), ("2Gi", None, ["no-memory-per-cpu"])]
)
def test_before_8_2_the_share_of_a_cpu_still_comes_from_the_limit(memory, share, found):
    cpu = f"{{enabled: true, skuCpu: 2, resources: {{limits: {{memory: {memory}}}}}}}"
    result = render(f"compute: {{nodes: {{cpu: {cpu}}}}}", settings='sunk: "7"')
    assert result.partitions["cpu"].get("DefMemPerCPU") == share
    assert [finding.id for finding in result.findings] == found


@pytest.mark.parametrize(("own", "expected"), [("skuCpu: 2", "500"), ("replicas: 1", "")])
def test_the_default_memory_shrinks_where_no_node_has_that_much(own, expected):
    result = render(f"compute: {{nodes: {{tiny: {{enabled: true, realMemory: 1000, {own}}}}}}}")
    assert (result.conf.value("DefMemPerCPU"), result.findings) == (expected, [])


def test_a_small_set_beside_a_large_one_is_warned_of_the_default_memory():
    result = render(SETS + "    tiny: {enabled: true, realMemory: 1000}")
    assert result.conf.value("DefMemPerCPU") == "4096"
    assert against_the_sets(result) == [("default-memory-too-large", 5)]


def test_a_default_that_fits_no_node_is_traced_to_its_own_key():
    result = render(
        f"{SETS}partitions:\n  big:\n    config:\n      GraceTime: 5\n      DefMemPerCPU: 70000\n"
    )
    assert against_the_sets(result) == [("default-memory-too-large", 9)]


def against_the_sets(result):
    sets = [(each.name, each.conf, each.origin) for each in result.sets.values()]
    return [(finding.id, finding.line) for finding in check_workers(result.files, sets)]


@pytest.mark.parametrize("entry", ["MaxTime: soon", "MaxTiem: 60", "Nodes: gone"])
def test_a_fault_in_a_partitions_line_is_traced_to_its_own_key(entry):
    config = "".join(f"      {line}\n" for line in ("GraceTime: 5", entry, "PriorityTier: 2"))
    result = render(f"{SETS}partitions:\n  big:\n    config:\n{config}")
    assert [finding.line for finding in check_files(result.files, "26.05", Origin("x", 0))] == [9]


@pytest.mark.parametrize(
    "parts", [{"values": "slurmConfig: {DefMemPerNode: 100}"}, {"extra": "DefMemPerNode=100"}]
)
def test_memory_for_a_node_takes_the_place_of_the_default_for_a_cpu(parts):
    assert render(**parts).conf.get("DefMemPerCPU") is None
