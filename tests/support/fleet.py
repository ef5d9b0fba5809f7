"""The real pass on a real API server, one pass at a time, with a target that has objects and no Slurm.

A bare API server runs no pod, so a native cluster never gets as far as pruning there.
"""

import hashlib
import itertools
import json

from reconciler import candidate, targets
from reconciler.fleet.fleet import Fleet
from reconciler.kube.client import Clients, Kube
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.spec.memory import MemoryTree
from reconciler.sync import pipeline
from reconciler.sync.context import Options
from reconciler.sync.steps.activate import activate
from reconciler.sync.steps.settle import settle
from reconciler.targets.base import Target

ROUTES = {name: getattr(pipeline, name) for name in ("NEW_COMMIT", "ROLLBACK", "REPAIR_DRIFT")}


class PlainObjects(Target):
    def controller(self):
        return None

    def start(self, rendered):
        return True

    def activate(self, rendered, reconfigure):
        return []


def use_plain_objects(monkeypatch):
    """A cluster's objects are then those in its files/objects.json."""

    def render(spec):
        objects = json.loads(spec.files["objects.json"].text)
        for each in objects:
            each["metadata"] |= {"namespace": spec.namespace, "labels": {labels.CLUSTER: spec.name}}
        return Rendered(objects=objects, files={})

    monkeypatch.setattr(candidate, "render", render)
    monkeypatch.setattr(targets, "live", lambda target, *arguments: PlainObjects(*arguments))


def without_slurm(monkeypatch, in_its_place=lambda attempt: None):
    """Leaves out what needs a running Slurm: activating, seeing the values, and rolling workers."""

    def unseen(attempt):
        attempt.needs_verifying = False
        in_its_place(attempt)

    for name, route in ROUTES.items():
        steps = [unseen if each is activate else each for each in route if each is not settle]
        monkeypatch.setattr(pipeline, name, steps)


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def plain_cluster(name, *objects, settings=""):
    folder = f"clusters/{name}"
    return {f"{folder}/cluster.yaml": settings, f"{folder}/files/objects.json": json.dumps(objects)}


def record_writes(monkeypatch):
    """The method and path of every request from now on that could change something of a cluster's."""
    writes, request = [], Kube.request

    def noting(self, method, path, *, query=(), **rest):
        query = list(query)
        if method != "GET" and ("dryRun", "All") not in query and "/slurmcd-tip-" not in path:
            writes.append((method, path))
        return request(self, method, path, query=query, **rest)

    monkeypatch.setattr(Kube, "request", noting)
    return writes


class MemoryHistory:
    def __init__(self, trees, unsigned=()):
        """By revision, oldest first."""
        self._trees, self._unsigned = trees, unsigned

    def since(self, revision):
        revisions = [*self._trees]
        return revisions[revisions.index(revision) + 1 :] if revision in revisions else None

    def tree(self, revision):
        return self._trees[revision]

    def commit(self, revision):
        return None

    def is_trusted(self, revision):
        return revision not in self._unsigned


class Branch:
    def __init__(self, source, **options):
        self.source, self.options = source, options
        self.revisions, self.trees = [], {}
        self._numbers = itertools.count()
        self.restart()

    def restart(self):
        self.fleet = Fleet(Clients(), self.source, "clusters", Options(**self.options))
        if self.revisions:
            self._advance()

    def commit(self, files):
        """The status of each cluster that needed a pass."""
        self.tree = MemoryTree(files)
        self.revisions.insert(0, hashlib.sha1(f"{self.source} {next(self._numbers)}".encode()).hexdigest())
        self.trees[self.revisions[0]] = self.tree
        due = self._advance()
        statuses = {name: self.again(name) for name in due}
        if not due:
            self.fleet.publish()
        self.fleet.flush()
        return statuses

    def _advance(self):
        history = MemoryHistory({each: self.trees.get(each) for each in reversed(self.revisions)})
        return self.fleet.advance(
            self.revisions[0], self.tree, self.revisions, self.revisions.__contains__, history
        )

    def again(self, name):
        return self.fleet.reconcile(name).status


def ids(status):
    return [each.id for each in status.findings if each.severity == "error"]
