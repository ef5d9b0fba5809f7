"""What a commit changes, which of that may skip which step, and which edit is to blame."""

import random
from dataclasses import replace

import pytest

from reconciler.findings import Origin, error
from reconciler.judge.blame import at_the_only_edit, lines_behind
from reconciler.judge.edits import Setup, edits_between, with_edits
from reconciler.judge.harmless import is_harmless, keys_in, needs_probe
from reconciler.judge.nodes import dynamic_nodes
from reconciler.judge.sandbox import WontStart
from reconciler.render.rendered import WorkerSet
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import DEFAULT_RELEASE, keys_of
from tests.support.guards import node

LINES = [
    "KillWait=5",
    "KillWait=6",
    "MaxJobCount=7",
    "Prolog=/a",
    "Prolog=/b",
    "PartitionName=a Nodes=ALL",
    "PartitionName=b Nodes=ALL MaxTime=5",
    "PartitionName=DEFAULT MaxNodes=2",
    "NodeSet=s Feature=f",
    'Licenses="a:1"',
]


def setup(*lines, workers=(), **files):
    texts = {"slurm.conf": "\n".join(lines), **{f"{name}.conf": text for name, text in files.items()}}
    return Setup({name: SlurmFile.from_user(name, text) for name, text in texts.items()}, workers)


def workers(conf="Features=cpu", replicas=2, name="cpu"):
    return WorkerSet(name=name, image="i", conf=conf, replicas=replicas, origin=Origin("values.yaml", 3))


def edits(old, new):
    return [(each.kind, each.name, each.at and each.at.line) for each in edits_between(old, new)]


def test_spacing_comments_order_and_the_case_of_keys_are_no_edits():
    old = setup("KillWait=5", "PartitionName=a Nodes=ALL MaxTime=5", gres="Name=gpu")
    new = setup("# why", "partitionname=a  maxtime=5 NODES=ALL", "killwait=5 # s", gres="Name=gpu # ours")
    assert edits(old, new) == []


def test_an_edit_is_at_the_line_that_makes_it_or_that_was_there():
    old = setup("KillWait=5", "Prolog=/a", "MaxJobCount=7")
    new = setup("Prolog=/a", "Prolog=/b", "", "KillWait=6", gres="Name=gpu")
    assert edits(old, new) == [
        ("key", "prolog", 2),
        ("key", "killwait", 4),
        ("key", "maxjobcount", 3),
        ("file", "gres.conf", 1),
    ]


def test_a_line_that_moves_into_an_included_file_is_no_edit():
    assert edits(setup("KillWait=5"), setup("Include more.conf", more="KillWait=5")) == []


@pytest.mark.parametrize("seed", range(30))
def test_making_every_edit_gives_the_commit_and_making_none_gives_today(seed):
    rng = random.Random(seed)
    old, new = (
        setup(*rng.sample(LINES, 5), workers=[workers(replicas=rng.randrange(2))], gres=rng.choice("ab"))
        for _ in range(2)
    )
    assert edits(with_edits(old, new, edits_between(old, new)), new) == []
    assert edits(with_edits(old, new, []), old) == []


@pytest.mark.parametrize(
    ("old", "new", "steps"),
    [
        (setup(), setup("KillWait=5"), "none"),
        (setup(), setup("MaxJobCount=5"), "no probe"),
        (setup(), setup("MaxJobCount=20000"), "none"),
        (setup("MaxStepCount=5"), setup(), "none"),
        (setup("MaxStepCount=50000"), setup(), "all"),
        (setup("MaxArraySize=10"), setup("MaxArraySize=1k"), "none"),
        (setup("MaxArraySize=9"), setup("MaxArraySize=010"), "no probe"),
        (setup(), setup("PartitionName=a"), "no probe"),
        (setup(), setup(topology="SwitchName=a"), "no probe"),
        (setup(workers=[workers()]), setup(workers=[workers(replicas=3)]), "no probe"),
        (setup(workers=[workers()]), setup(workers=[workers("Features=cpu,ssd")]), "all"),
        (setup(), setup("AKeyOfALaterRelease=5"), "all"),
        (setup(), setup(cgroup="ConstrainCores=yes"), "all"),
    ],
)
def test_only_what_is_listed_skips_a_step(old, new, steps):
    [edit] = edits_between(old, new)
    assert (is_harmless(edit), needs_probe(edit)) == (steps == "none", steps == "all")


def test_each_listed_key_is_slurms_and_is_listed_once():
    harmless, scheduling = keys_in("harmless"), keys_in("scheduling")
    raised = {each.partition("=")[0] for each in keys_in("raised")}
    assert (harmless | scheduling | raised) - keys_of(DEFAULT_RELEASE).keys() == set()
    assert harmless and scheduling and not harmless & scheduling


def test_each_sign_goes_to_its_own_edit():
    new = setup("KillWait=1", *(f"PartitionName=p{number} MaxTime=1" for number in range(8)))
    signs = lines_behind({"p2", "p7"}, setup(), new, lambda each: each.config.partitions)
    assert {name: at.line for name, at in signs.items()} == {"p2": 4, "p7": 9}


def test_edits_that_only_boot_together_are_blamed_on_the_last_of_them():
    def shown_by(each):
        if len(each.config.settings) == 1:
            raise WontStart("")
        return ["job"] * bool(each.config.settings)

    new = setup("PreemptType=preempt/qos", "PreemptMode=CANCEL", "MaxJobId=9")
    assert lines_behind({"job"}, setup(), new, shown_by)["job"].line == 2


def test_a_single_suspect_needs_no_boot():
    assert lines_behind({"job"}, setup(), setup("KillWait=1", "MaxJobId=9"), None)["job"].line == 2


def live(number, **fields):
    usual = {"CPUTot": "8", "Sockets": "2", "RealMemory": "900", "AvailableFeatures": "cpu,ssd,byhand"}
    return node(f"lab-cpu-{number}", **usual | fields)


def test_a_node_takes_what_its_set_changes_and_keeps_the_rest():
    today, wanted = workers("Features=cpu,ssd Gres=gpu:2"), workers("Features=cpu,nvme CPUs=4")
    nodes = dynamic_nodes([live(0, Gres="gpu:2(S:0-1)")], [today], [wanted])
    assert nodes == {"lab-cpu-0": {"cpus": "4", "realmemory": "900", "features": "byhand,cpu,nvme"}}


@pytest.mark.parametrize(
    ("was", "now", "aside"),
    [
        ({"cpu": 6}, {"cpu": 6}, {"corespeccount": "1"}),
        ({"cpu": 6}, {"cpu": 2, "memory": 600}, {"corespeccount": "3", "memspeclimit": "300"}),
        ({"cpu": 6}, {"cpu": 64}, {}),
        ({"cpu": 6}, {}, {}),
    ],
)
def test_a_worker_sets_aside_the_whole_cores_and_the_memory_beyond_its_limits(was, now, aside):
    today, wanted = replace(workers(replicas=1), usable=was), replace(workers(replicas=2), usable=now)
    old, new = dynamic_nodes([live(0, ThreadsPerCore="2", CoreSpecCount="1")], [today], [wanted]).values()
    assert old == new
    assert {key: value for key, value in old.items() if "spec" in key} == aside


def test_a_set_shrinks_from_its_end_and_grows_by_nodes_like_its_own():
    ten = [live(number) for number in (10, 2, 1)]
    assert [*dynamic_nodes(ten, [workers(replicas=3)], [workers(replicas=2)])] == ["lab-cpu-1", "lab-cpu-2"]
    grown = dynamic_nodes(ten, [workers(replicas=3)], [workers(replicas=4)])
    assert [each["cpus"] for each in grown.values()] == ["8"] * 4


def test_a_set_that_an_autoscaler_has_sized_keeps_its_nodes():
    assert len(dynamic_nodes([live(0), live(1), live(2)], [workers(replicas=1)], [workers(replicas=1)])) == 3


def test_a_renamed_set_has_new_nodes_as_large_as_the_old():
    nodes = dynamic_nodes([live(0)], [workers()], [workers("Features=big", 1, "big")])
    assert [*nodes.values()] == [{"cpus": "8", "realmemory": "900", "features": "big"}]


@pytest.mark.parametrize(
    ("lines", "named", "expected"),
    [
        (["KillWait=5", "HashPlugin=hash/sha3"], "cluster.yaml", "slurm.conf:2"),
        (["Prolog=/a", "HashPlugin=hash/sha3"], "cluster.yaml", "cluster.yaml:1"),
        (["HashPlugin=hash/sha3"], "gres.conf", "gres.conf:1"),
    ],
)
def test_a_refusal_that_names_no_line_is_put_at_the_only_edit_that_can_have_caused_it(lines, named, expected):
    refusal = error("slurm-refused", Origin(named), "No.", "")
    placed = at_the_only_edit(refusal, edits_between(setup(), setup(*lines)), Origin("cluster.yaml"))
    assert f"{placed.file}:{placed.line}" == expected
