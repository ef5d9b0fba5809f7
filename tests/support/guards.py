"""Releases from the real renderer, changes between them, and snapshots of a Slurm that runs one."""

from dataclasses import replace
from functools import cache

from reconciler.candidate import candidate_of
from reconciler.cluster.site import Site
from reconciler.findings import Origin
from reconciler.guards.change import Change
from reconciler.guards.holders import BUILT_IN
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf, hostlist
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job
from reconciler.state.record import Record
from reconciler.state.release import Release
from reconciler.sync.context import Context, Memory
from tests.support.rendering import spec_of

AT = Origin("clusters/lab/cluster.yaml")
UNKNOWN = Unknown("slurmctld is not running.")
PARTS = ("config", "partitions", "nodes", "jobs", "lasting_qos")
NOTHING_KNOWN = Snapshot(**dict.fromkeys(PARTS, UNKNOWN))


@cache
def release(extra="", *, sets=("cpu", "gpu"), values="", settings="", topology=""):
    """Node sets of two workers each. They start at line 3 of values.yaml, and `values` follows them."""
    nodes = "".join(f"    {name}: {{enabled: true, replicas: 2}}\n" for name in sets)
    files = {"topology.yaml": topology} if topology else {}
    spec, rendered = candidate_of(
        spec_of(f"compute:\n  nodes:\n{nodes}{values}", extra=extra, settings=settings, files=files)
    ).accepted()
    return Release(revision="a" * 40, target=spec.target, sunk=spec.sunk, slurm=spec.slurm, rendered=rendered)


def with_slurm(base, version):
    """In an image of that version, as preflight saw it."""
    rendered = replace(base.rendered, controller_image=f"slurmctld:{version}")
    return replace(base, rendered=rendered, shown={"SLURM_VERSION": version})


def with_section(section):
    """On `managed`, where our part of extraConf is all that is written."""
    controller = {"apiVersion": "slinky.slurm.net/v1beta1", "kind": "Controller", "metadata": {"name": "lab"}}
    objects = [{**controller, "spec": {"extraConf": section}}]
    rendered = Rendered(objects=objects, files={}, details={"section": section})
    return Release(revision="a" * 40, target="managed", sunk="", rendered=rendered)


def tree(**switches):
    """A topology.yaml. Each switch is given the switches below it, or nothing if it is a leaf."""
    lines = [
        f"      - {{switch: {name}, children: '{below}'}}\n" if below else f"      - {{switch: {name}}}\n"
        for name, below in switches.items()
    ]
    return "- topology: tree\n  cluster_default: true\n  tree:\n    switches:\n" + "".join(lines)


def change(before, after, **facts):
    """As a pass would put it to the guards, where `before` is a release that slurmcd wrote."""
    ours = [before] if isinstance(before, Release) else []
    live = {Ref.of(each): each for one in ours for each in one.rendered.objects}
    writes = [_write(each, live.get(Ref.of(each))) for each in after.rendered.objects]
    usual = {"writes": writes, "objects_before": list(live), "ours": ours}
    return Change(before=before, after=after, at=AT, **usual | facts)


def _write(wanted, live):
    if live is None:
        return Write("created", wanted, None)
    fields = tuple(key for key in wanted if wanted[key] != live.get(key))
    return Write("configured" if fields else "unchanged", wanted, live, fields)


def job(id=7, **fields):
    usual = {"user": "eve", "partitions": ("all",), "account": "root", "qos": ("normal",)}
    return Job(id=str(id), **usual | fields)


def node(name, state="IDLE+DYNAMIC_NORM", **fields):
    return Node({"NodeName": name, "State": state, **fields})


def running(live, *jobs, claims=None, **parts):
    """A Slurm that has loaded that release. `claims` has the `Topology` of the nodes that name one."""
    view = conf.effective(live.rendered.files)
    config = {"MaxJobCount": "10000", "SelectType": "select/cons_tres"}
    config |= {lines[-1].key: lines[-1].value for lines in view.settings.values()}
    config |= {"SwitchType": "(null)", "SLURM_VERSION": f"{live.slurm}.1", **(live.shown or {})}
    nodes = [node(name, "IDLE") for line in view.nodes for name in hostlist.expand(line.value)]
    for workers in live.rendered.workers:
        for name in (f"lab-{workers.name}-0", f"lab-{workers.name}-1"):
            nodes.append(node(name, AvailableFeatures=workers.name, Topology=(claims or {}).get(name, "")))
    seen = Snapshot(
        config=config,
        partitions={name: {"State": "UP"} for name in view.partitions},
        nodes={each.name: each for each in nodes},
        jobs=jobs,
        lasting_qos=frozenset({"normal"}),
        limits=BUILT_IN,
    )
    return replace(seen, **parts)


def without(snapshot, *parts):
    return replace(snapshot, **dict.fromkeys(parts, UNKNOWN))


def found(holds):
    """Each as `id file:line`."""
    findings = [each.finding for each in holds]
    return [f"{each.id} {each.file.removeprefix('clusters/lab/')}:{each.line}" for each in findings]


def context(*stored, **fields):
    """Of a pass that reaches no Kubernetes, with those releases stored and those fields in its record."""
    site = Site(kube=None, shells=None, name="lab", namespace="lab", origin=AT)
    memory = Memory(releases={each.digest: each for each in stored})
    record = Record.empty().model_copy(update=fields)
    return Context(site=site, store=None, record=record, memory=memory, revision="b" * 40)
