"""From a spec and labels to a topology file, and from that to a drawing."""

import random

import pytest

from reconciler.checks.files import check_files
from reconciler.findings import Origin
from reconciler.slurm import conf, hostlist
from reconciler.slurm.files import SlurmFile
from reconciler.topology.drawing import draw
from reconciler.topology.generate import with_topology
from reconciler.topology.loaded import topologies_in, unmet
from reconciler.topology.plan import NOWHERE, Place, Plan, plan_of
from reconciler.topology.stored import details_of, first_topology, places_in, plan_in
from tests.support.rendering import render, spec_of

BASE = render("accounting: {enabled: false}").files
COREWEAVE = {
    "ib.coreweave.cloud/fabric": "F",
    "ib.coreweave.cloud/superpod": "2",
    "ib.coreweave.cloud/leafgroup": "7",
    "ds.coreweave.com/nvlink.domain": "D",
}
PLAN = Plan(labels=("row", "rack"), block_label="domain")


def found(values="", **parts):
    findings = plan_of(spec_of(values, **parts))[1]
    return [f"{each.id} {each.file.rpartition('/')[2]}:{each.line}" for each in findings]


def generated(places, plan=PLAN):
    return {each.name: each for each in topologies_in(with_topology(BASE, plan, places))}


def members(topology):
    return {unit.name: unit.nodes for unit in topology.units if unit.nodes}


@pytest.mark.parametrize(
    ("plugin", "default"),
    [
        ("null", "tree"),
        ("topology/tree", "tree"),
        ("topology/block", "block"),
        ("topology/flat", "flat"),
        ("topology/none", "flat"),
        ("topology/default", "flat"),
        ('""', "flat"),
    ],
)
def test_topology_plugin_chooses_the_default(plugin, default):
    plan, findings = plan_of(spec_of(f"slurmConfig: {{TopologyPlugin: {plugin}}}"))
    assert findings == []
    assert [name for name, each in generated({}, plan).items() if each.cluster_default] == [default]


def test_a_plugin_that_cannot_be_generated_is_refused_at_its_line():
    assert found("slurmConfig:\n  topologyplugin: topology/3d_torus") == ["bad-topology-plugin values.yaml:2"]
    assert found("slurmConfig:\n  TopologyPlugin: topology/block", settings='slurm: "24.11"') == [
        "topology-block-unsupported values.yaml:2"
    ]


@pytest.mark.parametrize(
    ("line", "id"),
    [
        ("preset: corweave", "bad-setting"),
        ("preset: [coreweave]", "bad-setting"),
        ("labels: rack", "bad-setting"),
        ("labels: [rack, rack]", "bad-setting"),
        ("labels: [rack=1]", "bad-setting"),
        ("labels: [{a: b}]", "bad-setting"),
        ("labels: [null]", "bad-setting"),
        (f"labels: [{', '.join(f'l{n}' for n in range(17))}]", "bad-setting"),
        ("blockLabel: [a]", "bad-setting"),
        ("lables: [rack]", "unknown-key"),
    ],
)
def test_a_bad_setting_is_reported_at_its_line(line, id):
    assert found(settings=f"topology:\n  {line}\n") == [f"{id} cluster.yaml:2"]


@pytest.mark.parametrize(
    "parts",
    [
        {"values": "compute: {generateTopology: false}"},
        {"files": {"topology.yaml": "[{topology: t, flat: true}]"}},
        {"files": {"topology.conf": "SwitchName=s Nodes=a"}},
    ],
)
def test_a_users_own_topology_turns_generation_off(parts):
    files = render(**parts).files
    assert first_topology(spec_of(**parts), files) == (files, {}, [])
    assert found(settings="topology: {preset: crusoe}", **parts) == ["no-effect cluster.yaml:1"]


@pytest.mark.parametrize(
    ("settings", "labels", "leaf", "blocks"),
    [
        ("", COREWEAVE, "LG-F-2-7", ["NVL-D"]),
        ('sunk: "8.1"', COREWEAVE, "LG-F-7", ["NVL-D"]),
        ('topology: {blockLabel: ""}', COREWEAVE, "LG-F-2-7", []),
        (
            "topology: {preset: topograph}",
            {f"fabric.topograph.run/tier-{n}": f"t{n}" for n in (0, 1)}
            | {"accelerator.topograph.run/domain": "D"},
            "LG-t1-t0",
            ["NVL-D"],
        ),
        (
            "topology: {preset: crusoe}",
            {"crusoe.ai/pod.id": "p", "crusoe.ai/ib.partition.id": "i"},
            "LG-i-p",
            [],
        ),
        ("topology: {labels: [z, a], blockLabel: a}", {"a": "1", "z": "2"}, "LG-2-1", ["NVL-1"]),
    ],
)
def test_units_are_named_after_labels(settings, labels, leaf, blocks):
    plan, _ = plan_of(spec_of(settings=settings))
    made = generated({"n": plan.place(labels)}, plan)
    assert members(made["tree"]) == {leaf: "n"}
    assert list(members(made["block"])) == blocks


@pytest.mark.parametrize(
    ("values", "name", "errors"),
    [
        ("", "tree", []),
        ("", "block", []),
        ("", "mine", ["unknown-topology"]),
        ("controller: {etcConfigMap: etc}", "mine", []),
    ],
)
def test_check_knows_the_topologies_before_there_are_nodes(values, name, errors):
    parts = {
        "values": f"{values}\nslurmConfig: {{TopologyPlugin: topology/tree}}",
        "extra": f"PartitionName=p Nodes=ALL Topology={name}",
    }
    rendering = render(**parts)
    files, _, findings = first_topology(spec_of(**parts), rendering.files)
    findings += rendering.findings + check_files(files, "26.05", Origin("cluster.yaml"))
    assert [each.id for each in findings] == errors


def test_no_plugin_line_stands_beside_a_generated_yaml_for_an_older_worker_to_hang_on():
    files = with_topology({"slurm.conf": SlurmFile("KillWait=1\ntopologyplugin = topology/tree\n")}, PLAN, {})
    assert files["slurm.conf"].text == "KillWait=1\n"


def test_nodes_without_labels_change_no_file():
    assert with_topology(BASE, PLAN, {"a": NOWHERE}) == with_topology(BASE, PLAN, {})


def test_on_24_11_the_file_and_the_plugin_come_and_go_together():
    plan = Plan(labels=("rack",), as_yaml=False)
    files = with_topology(BASE, plan, {"n": Place(("a",))})
    assert conf.effective(files).value("TopologyPlugin") == "topology/tree"
    assert files["topology.conf"].text.endswith("SwitchName=root Switches=LG-a\nSwitchName=LG-a Nodes=n\n")
    assert with_topology(files, plan, {}) == BASE


def test_places_are_forgotten_when_other_labels_are_chosen():
    places = {"n": Place(("r", "a"), "d")}
    details = details_of(PLAN, places)
    assert (plan_in(details), places_in(details, PLAN)) == (PLAN, places)
    assert places_in(details, Plan(labels=("rack",))) == {}


def groups(pairs):
    by_key = {}
    for node, key in pairs:
        by_key.setdefault(key, set()).add(node)
    return sorted(map(sorted, by_key.values()))


@pytest.mark.parametrize("seed", range(40))
def test_any_labels_give_a_sound_file_that_groups_exactly_the_nodes_that_share_them(seed):
    rng = random.Random(seed)
    words = ["", "a", "b", "a-b", "b-a", "root", "unlabelled", "x" * 63, "x" * 62 + "y", "1" * 30, "é [,]#\n"]
    words = rng.sample(words, 4)
    plan = Plan(
        labels=("x", "y", "z"), block_label="d", as_yaml=seed % 2 == 0, short_leaf_names=seed % 3 == 0
    )
    places = {f"n{n}": plan.place({label: rng.choice(words) for label in "xyzd"}) for n in range(40)}
    files = with_topology(BASE, plan, places)
    assert check_files(files, "26.05" if plan.as_yaml else "24.11", Origin("cluster.yaml")) == []
    for topology in topologies_in(files)[:2]:
        listed = [(node, unit.name) for unit in topology.units for node in hostlist.expand(unit.nodes)]
        assert len(listed) == len(places)
        assert groups(listed) == groups(
            (node, place[topology.kind == "block"]) for node, place in places.items()
        )
        assert all(len(unit.name) <= 64 for unit in topology.units)
    assert with_topology(files, plan, dict(rng.sample(sorted(places.items()), len(places)))) == files


@pytest.mark.parametrize(
    ("claim", "is_met"),
    [
        ("tree:LG-r-a", True),
        ("tree:root:new:newer", True),
        ("block:NVL-d", True),
        ("flat:any", True),
        ("tree:gone", False),
        ("tree:SW-r", False),
        ("tree:LG-r-a:below", False),
        ("block:gone", False),
        ("gone:LG-r-a", False),
    ],
)
def test_a_node_may_name_a_leaf_or_a_way_to_a_new_one(claim, is_met):
    topologies = list(generated({"n": Place(("r", "a"), "d")}).values())
    assert list(unmet([claim], topologies)) == ([] if is_met else [claim])


def test_the_drawing_shows_the_tree_and_the_blocks():
    places = {
        "n1": Place(("r", "a"), "d"),
        "n2": Place(("r", "a"), "d"),
        "n3": Place(("r", "b")),
        "n4": NOWHERE,
    }
    assert list(draw(list(generated(places).values()))) == [
        "tree (tree, default)",
        "└── root",
        "    ├── SW-r",
        "    │   ├── LG-r-a  n[1-2] (2 nodes)",
        "    │   └── LG-r-b  n3 (1 node)",
        "    └── unlabelled  n4 (1 node)",
        "block (block, block size 2)",
        "├── NVL-d  n[1-2] (2 nodes)",
        "└── unlabelled  n[3-4] (2 nodes)",
        "flat (flat)",
    ]


def test_a_switch_with_two_parents_is_drawn_once():
    files = {
        "slurm.conf": SlurmFile("TopologyPlugin=topology/tree"),
        "topology.conf": SlurmFile(
            "SwitchName=s1 Switches=l\nSwitchName=s2 Switches=l\nSwitchName=l Nodes=a"
        ),
    }
    assert list(draw(topologies_in(files)))[1:] == [
        "├── s1",
        "│   └── l  a (1 node)",
        "└── s2",
        "    └── l  (as above)",
    ]
