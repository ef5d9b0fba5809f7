"""Which topology a release gets from real Nodes and pods. No pod runs, so Slurm's nodes stay the same."""

import secrets

import pytest

from reconciler.cluster.site import Site
from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.kube.shells import Shells
from reconciler.render import labels
from reconciler.state.record import Record
from reconciler.state.release import Release
from reconciler.state.store import Store
from reconciler.sync.context import Context
from reconciler.sync.topology import followed
from reconciler.targets import render, topology
from reconciler.topology.plan import Place
from reconciler.topology.stored import places_in, plan_in
from tests.support.rendering import spec_of


class World:
    """A cluster whose one worker is in rack a."""

    def __init__(self):
        self.name, self.kube = f"t{secrets.token_hex(4)}", Clients().get()
        self.kube.ensure_namespace(self.name)
        self.kube.create(self.named("ServiceAccount", "default"))
        site = Site(kube=self.kube, shells=Shells(), name=self.name, namespace=self.name, origin=None)
        store = Store(self.kube, self.name, self.name)
        self.context = Context(site=site, store=store, record=Record.empty(), revision="1", live_revision="1")
        self.node = self.kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.name}})
        self.relabel("a")
        self.pod = self.add_pod("w-0")
        self.first = self.activate(self.release(places={"w-0": Place(("a",))}))

    def named(self, kind, name, **metadata):
        return {
            "apiVersion": "v1",
            "kind": kind,
            "metadata": {"name": name, "namespace": self.name, **metadata},
        }

    def add_pod(self, name):
        pod = self.named("Pod", name, labels=labels.of_component(self.name, "slurmd"))
        spec = {"nodeName": self.name, "terminationGracePeriodSeconds": 0}
        return self.kube.create(pod | {"spec": spec | {"containers": [{"name": "slurmd", "image": "none"}]}})

    def relabel(self, rack):
        self.kube.patch(Ref.of(self.node), {"metadata": {"labels": {"rack": rack}}})

    def release(self, values="", places=None):
        values = f"accounting: {{enabled: false}}\n{values}"
        rendered = render(spec_of(values, settings="topology: {labels: [rack]}", name=self.name))
        rendered = topology.placed(
            self.context.target("native"), rendered, plan_in(rendered.details), places or {}
        )
        return Release(revision="1", target="native", sunk="8.2", rendered=rendered)

    def activate(self, release):
        self.context.memory.releases[release.digest] = release
        self.context.record.active = release.digest
        return release

    def followed(self, release):
        return followed(self.context, release)


def rack_in(release):
    details = release.rendered.details
    return places_in(details, plan_in(details))["w-0"].path[0]


@pytest.fixture
def world(apiserver, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(apiserver.kubeconfig))
    monkeypatch.setattr("reconciler.sync.topology.BATCH_SECONDS", 3600)
    world = World()
    yield world
    world.kube.delete(Ref.of(world.node))


def test_the_first_relabel_goes_at_once_and_the_next_waits_unless_a_commit_reconfigures_anyway(world):
    world.relabel("b")
    moved = world.activate(world.followed(world.release()))
    assert (rack_in(moved), world.context.topology_behind) == ("b", False)
    assert any("LG-b" in each.get("data", {}).get("topology.yaml", "") for each in moved.rendered.objects)
    world.relabel("c")
    assert (world.followed(world.release()).digest, world.context.topology_behind) == (moved.digest, True)
    assert rack_in(world.followed(world.release("slurmConfig: {MinJobAge: 9}"))) == "c"


def test_a_restored_release_gets_todays_topology(world):
    world.relabel("b")
    world.activate(world.followed(world.release("slurmConfig: {MinJobAge: 9}")))
    restored = world.followed(world.first)
    assert rack_in(restored) == "b"
    assert restored.rendered.files["slurm.conf"].text == world.first.rendered.files["slurm.conf"].text


def test_a_node_keeps_its_place_while_its_pod_is_replaced(world):
    world.kube.delete(Ref.of(world.pod))
    assert world.context.site.pods("slurmd") == []
    assert world.followed(world.release()).digest == world.first.digest


def test_a_new_worker_is_awaited_only_where_there_are_labels(world):
    world.add_pod("w-1")
    assert (world.followed(world.release()).digest, world.context.topology_behind) == (
        world.first.digest,
        True,
    )
    world.relabel(None)
    assert (world.followed(world.release()).digest, world.context.topology_behind) == (
        world.release().digest,
        False,
    )
