"""Real Slurm places jobs by the generated topology, and takes each change of it under a running job."""

import shlex

import pytest
from testcontainers.core.container import DockerContainer

from reconciler.cluster.controller import Controller
from reconciler.findings import Origin
from reconciler.guards.change import Change
from reconciler.guards.rules.nodes import topology_unit_removed
from reconciler.guards.snapshot import Snapshot
from reconciler.render.rendered import Rendered
from reconciler.shell import Result
from reconciler.slurm import hostlist
from reconciler.slurm.files import SlurmFile
from reconciler.state.release import Release
from reconciler.targets import topology
from reconciler.topology.generate import with_topology
from reconciler.topology.plan import NOWHERE, Place, Plan
from reconciler.topology.stored import details_of
from tests.support.scratch_slurm import idle_container, verdict_on
from tests.support.waiting import eventually

CONF = """# A small cluster.
ClusterName=t
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/slurm
CredType=cred/slurm
ProctrackType=proctrack/linuxproc
StateSaveLocation=/tmp/state
SlurmdSpoolDir=/tmp/spool-%n
SlurmdPidFile=/tmp/%n.pid
SlurmdLogFile=/tmp/%n.log
SlurmctldLogFile=/tmp/slurmctld.log
MaxNodeCount=16
MpiDefault=none
PartitionName=all Nodes=ALL Default=YES
"""
PARTITIONS = "".join(
    f"PartitionName={name} Nodes=ALL Topology={name}\n" for name in ("tree", "block", "flat")
)
NODES = ["n1", "n2", "n3", "n4"]
INTERLEAVED = {
    "n1": Place(("f", "a"), "x"),
    "n2": Place(("f", "b"), "y"),
    "n3": Place(("f", "a"), "y"),
    "n4": Place(("f", "b"), "x"),
}
AWKWARD = {
    "n1": Place(("a-b", "c"), "9" * 63),
    "n2": Place(("a", "b-c"), "007"),
    "n3": Place(("f" * 63, "1" * 63), "a.b"),
    "n4": Place(("", "x\nSwitchName=y [1-2],#"), "unlabelled"),
}


class Slurm:
    def __init__(self, container, release):
        self.container, self.release = container, release
        self.plan = Plan(labels=("fabric", "leaf"), block_label="domain", as_yaml=release != "24.11")
        self.controller = Controller(self)

    def run(self, script, timeout=120):
        command = ["timeout", "120", "sh", "-ec", script]
        code, streams = self.container.get_wrapped_container().exec_run(command, demux=True)
        return Result(code, *((each or b"").decode() for each in streams))

    def rendered(self, places):
        files = {
            "slurm.conf": SlurmFile(CONF + PARTITIONS * self.plan.as_yaml),
            "cgroup.conf": SlurmFile("CgroupPlugin=disabled\n"),
        }
        files = with_topology(files, self.plan, places)
        return Rendered(objects=[], files=files, details=details_of(self.plan, places))

    def write(self, files):
        """A slurmd may be reading them, and waits a minute for one that is missing."""
        writes = [
            f"printf %s {shlex.quote(files[name].text)} >new; mv new {name}" for name in reversed(files)
        ]
        self.controller.ask("\n".join(["mkdir -p /etc/slurm; cd /etc/slurm", *writes]))

    def load(self, places):
        self.write(self.rendered(places).files)
        self.controller.scontrol(["reconfigure"])

    def start_node(self, name):
        conf = f"CPUs=1 Port={17000 + int(name[1:])} NodeAddr=127.0.0.1"
        self.controller.ask(f"slurmd -Z -N {name} --conf '{conf}' >/dev/null 2>&1")
        eventually(lambda: name in self.controller.nodes())

    def would_use(self, options):
        said = self.controller.ask(f"sbatch --test-only --exclusive {options} --wrap true 2>&1")
        return hostlist.expand(said.partition(" on nodes ")[2].split()[0])

    def lacks_nodes(self, places):
        return topology.lacks_nodes(self.controller, self.rendered(places), self.controller.nodes())


@pytest.fixture(scope="module", params=["26.05", "24.11"])
def slurm(request, lab):
    idle = {"entrypoint": ["sh", "-c", "sleep 900 & wait"], "user": "0"}
    with DockerContainer(lab.image(request.param)).with_kwargs(**idle) as container:
        slurm = Slurm(container, request.param)
        slurm.write(slurm.rendered({}).files)
        slurm.controller.ask(
            "umask 077; head -c 1024 /dev/urandom >/etc/slurm/slurm.key; slurmctld >/dev/null 2>&1"
        )
        for name in NODES:
            slurm.start_node(name)
        yield slurm


@pytest.fixture
def with_yaml(slurm):
    if not slurm.plan.as_yaml:
        pytest.skip("Slurm 24.11 shows no node's place, and its nodes name no unit")
    return slurm


def test_jobs_land_on_one_leaf_in_one_block_or_in_order(slurm):
    slurm.load(INTERLEAVED)
    assert slurm.would_use("-N2") in (["n1", "n3"], ["n2", "n4"])
    if slurm.plan.as_yaml:
        assert slurm.would_use("-N2 -p block") in (["n1", "n4"], ["n2", "n3"])
        assert slurm.would_use("-N2 -p flat") == ["n1", "n2"]


@pytest.mark.parametrize(
    "places",
    [{}, INTERLEAVED | {"n2": NOWHERE, "n3": NOWHERE}, AWKWARD],
    ids=["no labels", "some labels", "awkward labels"],
)
def test_a_job_can_have_every_node(slurm, places):
    slurm.load(places)
    assert not slurm.lacks_nodes(places)
    for partition in slurm.controller.partitions():
        assert slurm.would_use(f"-N4 -p {partition}") == NODES


def test_a_node_that_registers_anew_is_placed_only_by_a_reconfigure(with_yaml):
    slurm = with_yaml
    slurm.load(INTERLEAVED)
    # A slurmd that is still reloading would register again by itself, and its pid file can't be trusted.
    kill = "for pid in $(pgrep -f '[s]lurmd.* -N n4'); do echo $pid; kill -KILL $pid || true; done"
    eventually(lambda: not slurm.controller.ask(kill))
    slurm.controller.scontrol(["delete", "NodeName=n4"])
    assert not slurm.lacks_nodes(INTERLEAVED)
    slurm.start_node("n4")
    assert slurm.lacks_nodes(INTERLEAVED)
    slurm.controller.scontrol(["reconfigure"])
    assert not slurm.lacks_nodes(INTERLEAVED)


def holds(controller, rendered):
    after = Release(revision="", target="native", sunk="", rendered=rendered)
    change = Change(before=None, after=after, at=Origin("cluster.yaml"))
    return list(topology_unit_removed(change, Snapshot(nodes=controller.nodes())))


@pytest.mark.parametrize("claim", ["tree:LG-f-a", "block:NVL-x", "tree:root:SW-f:LG-f-a", "tree:SW-f:LG-f-a"])
def test_the_guard_holds_the_renames_that_slurm_refuses_and_released_nodes_allow_them(with_yaml, claim):
    slurm, controller = with_yaml, with_yaml.controller
    slurm.load(INTERLEAVED)
    controller.scontrol(["update", "NodeName=n1", f"Topology={claim}"])
    renamed = slurm.rendered(AWKWARD)
    as_own_file = Rendered(objects=[], files=renamed.files)
    held = holds(controller, as_own_file)
    slurm.write(renamed.files)
    assert bool(held) == bool(slurm.run("scontrol reconfigure").code) == ("root" not in claim)

    assert not holds(controller, renamed)
    topology.release_claims(controller, renamed)
    controller.scontrol(["reconfigure"])
    assert not any(each.fields.get("Topology") for each in controller.nodes().values())
    assert not slurm.lacks_nodes(AWKWARD)


def test_the_preflight_passes_it_without_the_nodes_and_shows_what_the_live_controller_does(slurm, lab):
    image = lab.image(slurm.release)
    with idle_container(image) as controller, idle_container(image) as worker:
        for places in ({}, AWKWARD):
            verdict = verdict_on(slurm.rendered(places).files, controller, worker)
            assert verdict.findings == []
            slurm.load(places)
            assert "TopologyPlugin" in verdict.shown
            assert verdict.shown.items() <= slurm.controller.config().items()
            live = slurm.controller.partitions()
            assert all(fields.items() <= live[name].items() for name, fields in verdict.partitions.items())


def test_a_job_outlives_every_kind_of_change_and_a_restart(slurm):
    slurm.load(INTERLEAVED)
    partition = "block" if slurm.plan.as_yaml else "all"
    job = slurm.controller.ask(
        f"sbatch --parsable --time=60 -D /tmp -N2 -p {partition} --wrap 'sleep 900'"
    ).strip()
    eventually(lambda: [each.state for each in slurm.controller.jobs()] == ["RUNNING"])
    for places in (AWKWARD, {}):
        slurm.load(places)
    slurm.controller.ask("scontrol shutdown slurmctld; while pgrep -r R,S,D -x slurmctld; do sleep 0.1; done")
    slurm.write(slurm.rendered(INTERLEAVED).files)
    slurm.controller.ask("slurmctld >/dev/null 2>&1")
    assert [(each.id, each.state) for each in slurm.controller.jobs()] == [(job, "RUNNING")]
    assert slurm.would_use("-N4") == NODES
