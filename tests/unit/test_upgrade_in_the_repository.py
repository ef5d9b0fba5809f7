"""What a rehearsal finds beside the values: topology files, scripts, dashboards and workloads."""

import pytest
import yaml

from reconciler.upgrade import repository
from reconciler.upgrade.rehearsal import upgrade_errors
from tests.support.rehearsing import PINNED, SUBJECT, fix, found, marks, rehearsed, tree_of

OWN, NAMES = "own-topology-file", "leaf-switch-names"
OFF = "compute:\n generateTopology: false\n"
ETC = "controller:\n etcConfigMap: [prod-etc]\n"
TREE = "SwitchName=a Nodes=n[1-2] LinkSpeed=9\nSwitchName=top Switches=a\n"
TREE_ENTRY = {
    "topology": "default",
    "cluster_default": True,
    "tree": {"switches": [{"switch": "a", "nodes": "n[1-2]"}, {"switch": "top", "children": "a"}]},
}


def config_map(key, name="prod-etc"):
    body = "".join(f"    {line}\n" for line in TREE.splitlines())
    return f"kind: Secret\n---\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {key}: |\n{body}"


def conversion(*layers, files):
    [made] = rehearsed(*layers, files=files).conversions
    return yaml.safe_load(made.text)


def test_generation_off_is_a_warning_until_a_topology_yaml_is_there():
    assert marks(found(OWN, OFF)) == ["warning v0.yaml:2"]
    assert found(OWN, OFF + ETC, files={"cm.yaml": config_map("topology.yaml")}) == []
    assert found(OWN, "compute: {generateTopology: true}") == []


@pytest.mark.parametrize("name", ["prod-etc", "{{ .Release.Name }}-etc\n  {{- include 'labels' . }}"])
def test_a_topology_in_etc_config_map_stops_generation(name):
    files = {"cm.yaml": config_map("topology.yaml", name)}
    [finding] = found(OWN, ETC, files=files)
    assert (finding.line, "stops generating" in finding.message) == (2, True)
    assert found(NAMES, ETC, files=files) == []


def test_a_config_map_with_no_topology_is_quiet_and_one_that_cannot_be_seen_is_not():
    assert found(OWN, ETC, files={"cm.yaml": config_map("burst_buffer.conf")}) == []
    assert marks(found(OWN, ETC, files={"cm.yaml": config_map("topology.conf", "other")})) == [
        "info v0.yaml:2"
    ]


@pytest.mark.parametrize(
    ("values", "files", "changed"),
    [
        ("", {"files/topology.conf": TREE}, "files/topology.yaml"),
        (OFF, {"topology.conf": TREE}, "topology.yaml"),
        (ETC, {"cm.yaml": config_map("topology.conf").replace("\n", "\r\n")}, "cm.yaml"),
    ],
)
def test_topology_conf_is_converted_where_it_lies(values, files, changed):
    assert conversion(values, files=files) == [TREE_ENTRY]
    edits = fix(tree_of(PINNED, values, files=files))
    assert list(edits) == [changed]
    *_, written = yaml.safe_load_all(edits[changed])
    if changed == "cm.yaml":
        assert written["data"]["topology.conf"] == TREE
        assert "\n" not in edits[changed].replace("\r\n", "")
        written = yaml.safe_load(written["data"]["topology.yaml"])
    assert written == [TREE_ENTRY]


def test_a_config_map_that_kustomize_makes_is_followed():
    generator = "configMapGenerator:\n- name: prod-etc\n  files: [topology.conf=net/site.conf]\n"
    assert conversion(ETC, files={"kustomization.yaml": generator, "net/site.conf": TREE}) == [TREE_ENTRY]


def test_switches_and_blocks_in_one_file_become_two_topologies_with_the_plugins_as_default():
    files = {
        "files/topology.conf": TREE + "Include b\n",
        "files/b": "BlockName=b Nodes=n[1-2]\nBlockSizes=2\n",
    }
    tree, block = conversion("slurmConfig: {TopologyPlugin: topology/block}", files=files)
    assert tree == TREE_ENTRY | {"topology": "tree", "cluster_default": False}
    assert block["cluster_default"]
    assert block["block"] == {"block_sizes": [2], "blocks": [{"block": "b", "nodes": "n[1-2]"}]}


@pytest.mark.parametrize(
    "text", [TREE + "SwichName=b\n", "SwitchName=a Node=n1\n", "BlockName=b\n", "Include x\n"]
)
def test_a_topology_conf_that_is_in_doubt_is_not_converted(text):
    files = {"files/topology.conf": text}
    [finding] = found(OWN, "", files=files)
    assert "not converted" in finding.message
    assert fix(tree_of(PINNED, files=files)) == {}


@pytest.mark.parametrize(
    "line",
    [
        "scontrol show topology LG-fab1-07",
        '{"expr": "up{switch=~\\"LG-.*\\"}"}',
        'name = f"LG-{fabric}-{leaf}"',
        "grep -E '^LG-[^-]+-[0-9]+$'",
    ],
)
def test_a_line_that_matches_old_leaf_names_is_found(line):
    files = {"../tools/report.sh": f"#!/bin/sh\n{line}\n"}
    assert marks(found(NAMES, "", files=files)) == ["warning tools/report.sh:2", "info cluster.yaml:1"]
    assert found(NAMES, OFF, files=files) == []


def test_new_leaf_names_comments_prose_and_other_clusters_are_not():
    files = {
        "a.sh": "# LG-a-1\necho LG-fab-sp1-07 ALG-a-1\n",
        "README.md": "LG-a-1",
        "logo.png": b"\xff LG-a-1",
        "tests/data.json": "LG-a-1",
        "../other/cluster.yaml": "",
        "../other/a.sh": "LG-a-1",
    }
    [note] = found(NAMES, "", files=files)
    assert "slurmctld restarts once" in note.message
    assert "demo/a.sh:2" in note.message


def workload(grace, scheduler="slurm-scheduler"):
    pod = f"      schedulerName: {scheduler}\n" + (
        f"      terminationGracePeriodSeconds: {grace}\n" * bool(grace)
    )
    return f"a: b\n---\nkind: Job\nmetadata: {{namespace: ml}}\nspec:\n  template:\n    spec:\n{pod}"


@pytest.mark.parametrize(
    ("scheduler", "manifest", "expected"),
    [
        ("", workload(15), ["error job.yaml:9"]),
        ("", workload(14), []),
        ("", workload(None), ["warning job.yaml:8"]),
        ("", workload(15, "default-scheduler"), []),
        (", name: sunk", workload(15, "sunk"), ["error job.yaml:9"]),
        (", name: sunk", workload(15), []),
        (", config: {scheduler: {terminationOffset: 1s}}", workload(15), []),
        (", scope: {type: namespace, namespaces: [other]}", workload(15), []),
    ],
)
def test_a_grace_period_must_stay_below_kill_wait_less_the_offset(scheduler, manifest, expected):
    values = f"slurmConfig: {{KillWait: 20}}\nscheduler: {{enabled: true{scheduler}}}"
    findings = found("kill-wait", values, files={"job.yaml": manifest})
    assert marks(each for each in findings if each.file.endswith("job.yaml")) == expected


def test_an_image_patched_into_a_node_set_is_found():
    patch = (
        "apiVersion: sunk.coreweave.com/v1alpha1\nkind: NodeSet\nspec:\n template:\n  spec:\n   containers:\n"
    )
    files = {"patch.yaml": patch + "   - {name: slurmd, image: mine}\n   - {name: other, image: mine}\n"}
    findings = found("node-set-edits", "compute: {nodes: {a: {enabled: true}}}", files=files)
    assert marks(findings) == ["warning patch.yaml:7", "info v0.yaml:1"]


def test_a_search_that_stops_at_its_limit_says_so(monkeypatch):
    assert found("search-cut-short", "") == []
    monkeypatch.setattr(repository, "MAX_FILES", 1)
    assert len(found("search-cut-short", "")) == 1


@pytest.mark.parametrize(("active", "held"), [("8.1", True), ("7", True), ("8.2", False)])
def test_only_a_commit_that_upgrades_is_held_for_errors(active, held):
    tree = tree_of("compute: {ssh: {}, securityContext: {appArmorProfile: {type: Unconfined}}}")
    errors = upgrade_errors(SUBJECT.load(tree), tree, active)
    assert [each.id for each in errors] == ["security-context"] * held
    assert upgrade_errors(SUBJECT.load(tree, "8.1"), tree, "8.2") == []
