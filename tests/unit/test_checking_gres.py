"""gres.conf, alone and against the nodes. What slurmd does with each kind was seen on a real 26.05."""

import random

import pytest

from reconciler.candidate import candidate_of
from reconciler.slurm.gres import declared
from tests.support.conf_examples import findings_of
from tests.support.rendering import spec_of

HEAD = "ClusterName=c\nSlurmctldHost=h\nGresTypes=gpu,shard,nic\n"
MACHINE = "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1000"
GPU = "NodeName=n1 Name=gpu File=/dev/nvidia"


def found(gres, gres_conf, *, machine=MACHINE, more="", release="26.05"):
    node = f"NodeName=n1 {machine} {f'Gres={gres}' if gres else ''}\n"
    return findings_of({"slurm.conf": HEAD + node + more, "gres.conf": gres_conf}, release)


def kinds(findings):
    return [f"{each.severity} {each.id}" for each in findings]


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("gpu", {"gpu": {"": 1}}),
        ("gpu:a100", {"gpu": {"a100": 1}}),
        ("gpu:2080ti:2,gpu:t4:1(S:0,1)", {"gpu": {"2080ti": 2, "t4": 1}}),
        ("disk:no_consume:4K,gpu:0", {"disk": {"": 4096}, "gpu": {"": 0}}),
    ],
)
def test_a_nodes_gres_is_read_by_name_and_type(text, counts):
    assert declared(text) == counts


@pytest.mark.parametrize(
    ("gres", "gres_conf"),
    [
        ("gpu:2", f"{GPU}[0-1]"),
        ("gpu:2", f"{GPU}0 Type=a\n{GPU}1 Type=b"),
        ("gpu:a:1,gpu:b:1", f"{GPU}0 Type=a Cores=0-3\n{GPU}1 Type=b Cores=4,5,6-7"),
        ("gpu:1", f"{GPU}0 Cores=0-7"),
        ("gpu:1", "Name=gpu MultipleFiles=/dev/dri/card0,/dev/dri/renderD128"),
        ("gpu:8", "AutoDetect=nvml"),
        ("gpu:a:8", "NodeName=n1 AutoDetect=rsmi Name=gpu Type=a Count=8"),
        ("gpu:2,shard:8", f"{GPU}[0-1]\nName=shard Count=8"),
        ("nic:4", "Name=nic Count=2"),
        ("nic:4", ""),
    ],
)
def test_files_that_agree_are_quiet(gres, gres_conf):
    assert found(gres, gres_conf) == []


@pytest.mark.parametrize(
    ("gres", "gres_conf", "kind", "words"),
    [
        ("gpu:4", f"{GPU}[0-2]", "error", "declares `gpu:4`, and gres.conf has `gpu:3`"),
        ("gpu:a:2", f"{GPU}[0-1]", "error", "declares `gpu:a:2`, and gres.conf has `gpu:2`"),
        ("gpu:A:2", f"{GPU}[0-1] Type=a", "error", "has `gpu:a:2`"),
        ("gpu:4", f"AutoDetect=nvml\n{GPU}0 AutoDetect=off", "error", "drain `n1`"),
        ("gpu:4", "Name=gpu File=/dev/nvidia0", "warning", "drain `n1`"),
        ("gpu:4", "", "warning", "has no GPU for it"),
        ("gpu:1", f"{GPU}[0-2]", "warning", "No job can use `gpu:2` of `n1`"),
        ("", f"{GPU}[0-2]", "warning", "gives `gpu` to `n1`, whose Gres has none"),
        ("", "Name=gpu File=/dev/nvidia0", "warning", "for every node, also `n1`"),
        ("gpu:a:2", "Name=gpu Type=a Count=2", "warning", "a GPU that has no File"),
        ("gpu:1", f"{GPU}0 CPUs=0-3,8-11", "warning", "core 11, and the node's cores are 0-7"),
        ("gpu:1", f"{GPU}0 Cores=0-1", "warning", "one whole socket"),
    ],
)
def test_a_node_and_its_lines_that_disagree_get_one_finding(gres, gres_conf, kind, words):
    (finding,) = found(gres, gres_conf)
    assert (finding.id, finding.severity) == ("gres-mismatch", kind)
    assert words in finding.message


@pytest.mark.parametrize(
    ("gres_conf", "line"),
    [
        (f"{GPU}0 Type=a\n{GPU}1", 2),
        (f"Name=gpu Type=a File=/dev/nvidia0\n{GPU}1", 2),
        (f"{GPU}0\nName=gpu", 1),
        ("Name=nic\nName=nic", 2),
        ("Name=gpu MultipleFiles=/dev/a", 1),
        ("Name=gpu MultipleFiles=/dev/a,/dev/b Count=2", 1),
        (f"{GPU}0 Flags=no_gpu_env,amd_gpu_env", 1),
    ],
)
def test_what_stops_slurmd_is_one_error_with_or_without_slurm_conf(gres_conf, line):
    for findings in (findings_of({"gres.conf": gres_conf}), found("gpu:2", gres_conf)):
        assert [(each.severity, each.file, each.line) for each in findings] == [("error", "gres.conf", line)]


def test_lines_that_no_slurmd_reads_together_are_no_error():
    assert not findings_of({"gres.conf": f"{GPU}0 Type=a\nNodeName=n2 Name=gpu File=/dev/nvidia0"})
    assert kinds(found("", "Name=fpga Type=a\nName=fpga")) == ["warning no-effect"]
    gone = found("", "NodeName=old Name=gpu Type=a File=/a\nNodeName=old Name=gpu File=/b")
    assert sorted(kinds(gone)) == ["warning conflicting-settings", "warning unknown-node"]
    assert kinds(found("gpu:4", f"{GPU}0", machine=f"{MACHINE} State=FUTURE")) == ["warning gres-mismatch"]


def test_a_line_for_every_node_may_be_one_hosts_own_unless_the_controller_hands_it_out():
    files = ("gpu:1", "Name=gpu File=/dev/nvidia0")
    assert not found(*files, more="NodeName=cpu1\n")
    (finding,) = found(*files, more="NodeName=cpu1\nSlurmctldParameters=enable_configless\n")
    assert "also `cpu1`" in finding.message


def test_a_gres_conf_that_may_be_one_hosts_own_is_held_against_the_others_once():
    more = "NodeName=n2 Gres=gpu:2\nNodeName=n3 Gres=gpu:3\n"
    (finding,) = found("gpu:1", "Name=gpu File=/dev/nvidia0", more=more)
    assert (finding.severity, "for some nodes only" in finding.fix) == ("warning", True)


def test_only_newer_releases_refuse_a_gpu_on_several_sockets():
    files = ("gpu:1", f"{GPU}0 Cores=0-3")
    assert not found(*files, machine="CPUs=8", release="24.11")
    assert kinds(found(*files, machine="CPUs=8")) == ["warning gres-mismatch"]


@pytest.mark.parametrize("gres", ["gpu:a:1,gpu:1", "shard:4"])
def test_a_gres_with_which_slurmd_exits_is_an_error(gres):
    assert kinds(found(gres, "AutoDetect=nvidia")) == ["error conflicting-settings"]


def test_one_fault_of_many_nodes_is_one_finding():
    nodes = "".join(f"NodeName=g{n} Gres=gpu:4\n" for n in range(300))
    lines = "".join(f"NodeName=g{n} Name=gpu File=/dev/nvidia[0-2]\n" for n in range(300))
    (finding,) = findings_of({"slurm.conf": HEAD + nodes, "gres.conf": lines})
    assert "(and 280 more)" in finding.message


def test_a_node_is_short_exactly_when_its_lines_add_up_to_too_few():
    rng = random.Random(1)
    for _ in range(100):
        wanted = rng.randint(1, 4)
        spans = [(first := rng.randint(1, 5), rng.randint(first, 5)) for _ in range(rng.randint(1, 5))]
        lines = "".join(f"NodeName=n[{a}-{b}] Name=gpu File=/dev/d{n}\n" for n, (a, b) in enumerate(spans))
        findings = findings_of({"slurm.conf": f"{HEAD}NodeName=n[1-5] Gres=gpu:{wanted}", "gres.conf": lines})
        least = min(sum(a <= node <= b for a, b in spans) for node in range(1, 6))
        assert any("drain" in each.message for each in findings) == (least < wanted)


def cluster(sets, gres_conf=None):
    values = "compute:\n  nodes:\n" + "".join(
        f"    {name}: {{enabled: true, replicas: 2, {own}}}\n" for name, own in sets.items()
    )
    return candidate_of(spec_of(values, files={} if gres_conf is None else {"gres.conf": gres_conf}))


@pytest.mark.parametrize(
    ("gres_conf", "words"),
    [
        ("AutoDetect=nvidia", None),
        ("NodeName=lab-big-gpu-[0-1] Name=gpu Type=a File=/dev/nvidia[0-3]", None),
        ("NodeName=big-gpu-[0-1] Name=gpu Type=a File=/dev/nvidia[0-2]", "drain node set `big-gpu`"),
        ("NodeName=old[1-2] Name=gpu Type=a File=/dev/nvidia[0-3]", "has no GPU for it"),
        ("Name=gpu Type=a File=/dev/nvidia[0-3]", "also node set `gpu`"),
    ],
)
def test_a_clusters_gres_conf_is_held_against_its_node_sets(gres_conf, words):
    findings = cluster({"big-gpu": "gresGpu: 'a:4'", "gpu": ""}, gres_conf).findings
    assert [(each.severity, words in each.message) for each in findings] == [("warning", True)] * bool(words)


@pytest.mark.parametrize(
    ("gres_conf", "left_out"),
    [
        ("NodeName=lab-gpu-0 Name=gpu File=/dev/nvidia[0-3]", "lab-gpu-1"),
        ("NodeName=lab-gpu-[1-2] Name=gpu File=/dev/nvidia[0-3]", "lab-gpu-0"),
        ("NodeName=lab-gpu-[00-01] AutoDetect=nvidia", "lab-gpu-[0-1]"),
        ("NodeName=lab-gpu-[0-99] Name=gpu File=/dev/nvidia[0-3]", None),
        ("AutoDetect=nvidia\nNodeName=lab-gpu-0 Name=gpu File=/dev/nvidia[0-3]", None),
    ],
)
def test_a_gres_conf_must_reach_each_replica(gres_conf, left_out):
    findings = cluster({"gpu": "gresGpu: 4"}, gres_conf).findings
    said = [(each.severity, each.message.partition(" as invalid")[0]) for each in findings]
    assert said == [("warning", f"Slurm will drain `{left_out}`")] * bool(left_out)


def gpus(resource, count=8):
    return f"gresGpu: 'x:8', resources: {{limits: {{{resource}: {count}}}}}"


@pytest.mark.parametrize(
    ("resource", "method"),
    [("nvidia.com/gpu", "nvidia"), ("amd.com/gpu", "rsmi"), ("gpu.intel.com/xe", "oneapi")],
)
def test_gpus_are_detected_in_their_makers_way_and_counted_by_their_resource(resource, method):
    candidate = cluster({"a": gpus(resource, 4)})
    assert candidate.rendered.files["gres.conf"].text.endswith(f"AutoDetect={method}\n")
    assert kinds(candidate.findings) == ["warning gpu-count-mismatch"]


def test_gpus_of_two_makers_need_a_gres_conf_of_the_users():
    sets = {"a": gpus("amd.com/gpu"), "b": gpus("nvidia.com/gpu")}
    assert [(each.id, each.line) for each in cluster(sets).findings] == [("mixed-gpu-vendors", 3)]
    assert not cluster(sets, "AutoDetect=nvidia\nNodeName=lab-a-[0-1] AutoDetect=rsmi").findings


@pytest.mark.parametrize("types", ["", "GresTypes=nic\n"])
def test_lines_that_slurmd_ignores_cannot_stop_it(types):
    conf = f"ClusterName=c\nSlurmctldHost=h\n{types}"
    findings = findings_of({"slurm.conf": conf, "gres.conf": "Name=gpu File=/dev/a\nName=gpu Count=2\n"})
    assert kinds(findings) == ["warning no-effect"]
