"""The real gate and pass on a model of a fleet, in which a value's name says what it does to a cluster.

"bad" fails as it is applied, "smoky" fails the smoke job unless there is a "cure", and "late" passes until
`World.find_out`. "slow" never ends its roll. What real Slurm does in a rollout is in tests/kind.
"""

import hashlib
import time
from types import SimpleNamespace

from reconciler import candidate, targets
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Origin, Refusal, error
from reconciler.fleet.desired import Desired, desired_at
from reconciler.fleet.rollouts import Rollouts
from reconciler.probe import smoke
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.spec.inputs import Inputs
from reconciler.spec.memory import MemoryTree
from reconciler.state import requests
from reconciler.state.branch import Branch
from reconciler.state.health import Health
from reconciler.state.queries import Known
from reconciler.state.record import Record
from reconciler.state.release import unpack
from reconciler.sync import health, pipeline, report, smoke_job
from reconciler.sync import reconcile as passes
from reconciler.sync.context import Context, Memory
from reconciler.sync.steps.await_window import await_window
from reconciler.sync.steps.describe import describe
from reconciler.sync.steps.mark_good import mark_good
from reconciler.sync.steps.store_intent import store_intent
from reconciler.targets.base import Plan
from tests.support.fleet import MemoryHistory, PlainObjects

# A Friday, at noon.
FRIDAY = 1_798_804_800


class Cluster:
    """It is also its own `Store`, which keeps only what would be in Kubernetes."""

    exists = True

    def __init__(self, name):
        self.name, self.text, self.releases, self.requests = name, Record.empty().dump(), {}, {}
        self.values, self.writes, self.saves = {}, [], 0
        self.is_well, self.passes = True, 0
        # When each write was made, and when each smoke job starts.
        self.times, self.jobs = [], []

    @property
    def record(self):
        return Record.load(self.text)

    @property
    def status(self):
        return self.record.status

    def take_requests(self, record):
        for key in requests.take_up(record, self.requests):
            del self.requests[key]

    def save(self, record):
        self.saves += self.text != record.dump()
        self.text = record.dump()

    def keep(self, key, packed, record):
        self.releases[key] = packed

    def release(self, key):
        return unpack(self.releases[key], key)


class World:
    def __init__(self, monkeypatch, files, on_write=lambda cluster, values: None):
        self.now, self.clock_error, self.smoke_seconds = 0.0, 0.0, 3
        self.queue_seconds = 0
        self.files, self.trees, self.unsigned, self.clusters, self.commits = {}, {}, set(), {}, 0
        self._on_write, self._found_out = on_write, set()
        self._patch(monkeypatch)
        self.head = None
        self.restart()
        self.commit(files)

    def __getitem__(self, name):
        return self.clusters[name]

    def commit(self, files, *, rewrites=False, is_signed=True, is_pushed=True):
        """None deletes a file. A commit that `rewrites` has none of the earlier ones in its history."""
        self.files = {path: text for path, text in (self.files | files).items() if text is not None}
        self.commits += 1
        revision = hashlib.sha1(str(self.commits).encode()).hexdigest()
        self.trees = ({} if rewrites else self.trees) | {revision: MemoryTree(self.files)}
        self.unsigned |= set() if is_signed else {revision}
        if is_pushed:
            history = MemoryHistory(self.trees, self.unsigned)
            self.head = Desired(revision, self.trees[revision], self.trees.__contains__, history)
            self._advance()
        return revision

    def restart(self):
        self.rollouts, self.memories, self._due = Rollouts("clusters"), {}, {}
        if self.head:
            self._advance()

    def ask(self, name, key, value="true"):
        self[name].requests |= {key: value, requests.APPROVED_BY: "ada"}
        self.look(name)

    def find_out(self, name):
        """As the watch does when users' jobs fail after a change is Live."""
        self._found_out.add(name)
        self.look(name)

    def look(self, name):
        self._due[name] = self.now
        self.wait(0)

    def wait(self, seconds, each_moment=lambda seconds: None):
        """Runs the passes as they fall due, with a resync each minute."""
        end = self.now + seconds
        for _ in range(100_000):
            name = min(self._due, key=self._due.get)
            moment = max(min(self._due[name], end), self.now)
            each_moment(moment - self.now)
            self.now = moment
            if self._due[name] > end:
                return
            self._pass(name)
        raise AssertionError("The passes keep waking one another.")

    def outcome(self, name, revision):
        record, branch = self[name].record, Branch(source="", revisions=[*self.trees][::-1])
        found = Known(record, branch, record.status).outcome_of(revision)
        return found and found.state

    def _advance(self):
        self._wanted = desired_at(self.head, "clusters")
        self.rollouts.advance(self._wanted.keys(), self._wanted)
        self._due = dict.fromkeys(self.rollouts.upstreams_first(self._wanted), self.now)
        self.wait(0)

    def _pass(self, name):
        cluster, desired = self.clusters.setdefault(name, Cluster(name)), self._wanted[name]
        record = cluster.record
        context = Context(
            site=Site(kube=None, shells=None, name=name, namespace=name, origin=Origin("cluster.yaml")),
            store=cluster,
            record=record,
            memory=self.memories.setdefault(name, Memory()),
            revision=desired.revision,
            live_revision=record.status and record.status.live_revision,
        )

        def admit():
            taken = self.rollouts.admit(context, desired)
            inputs = taken and Inputs(taken.tree)
            return taken and (lambda: taken.load(inputs), inputs)

        outcome = self.rollouts.note(name, desired, context, passes.reconcile(context, admit))
        cluster.passes += 1
        assert "internal-error" not in [each.id for each in outcome.status.findings]
        # To the back of the line, as in the daemon's queue.
        del self._due[name]
        self._due[name] = self.now + max(min(60 if outcome.again_in is None else outcome.again_in, 60), 0.01)
        self._due |= dict.fromkeys(self.rollouts.take_woken(), self.now)

    def _plan(self, attempt):
        now = attempt.context.store.values
        is_other = now and now.get("Image") != attempt.rendered.details["values"].get("Image")
        attempt.plan = Plan(restarts=["cpu rolls"] if is_other else [])

    def _make_live(self, attempt):
        cluster, record = attempt.context.store, attempt.context.record
        values = attempt.rendered.details["values"]
        if values != cluster.values:
            self._on_write(cluster, values)
            cluster.values = values
            cluster.writes.append(values)
            cluster.times.append(self.now)
        if cluster.name in self._found_out and has(values, "late"):
            releases = [*cluster.releases][::-1]
            record.good = next(
                each for each in releases if not has(cluster.release(each).rendered.details["values"], "late")
            )
            record.rollout.fall_back_to(record.good)
            raise Failure(error("probe-failed", Origin("late"), "Jobs fail.", ""))
        if has(values, "bad"):
            raise Failure(error("probe-failed", Origin("bad"), "Jobs fail.", ""))
        record.active, record.pending = attempt.release.digest, None
        if has(values, "slow"):
            raise Waiting("a drain", for_jobs=True)

    def _smoke_result(self, cluster, job):
        at = cluster.jobs[int(job)]
        if self.now < at + self.smoke_seconds:
            return smoke.Result("queued" if self.now < at else "running", "is under way")
        values = next(
            each for when, each in zip(cluster.times[::-1], cluster.writes[::-1], strict=True) if when < at
        )
        return (
            smoke.Result("failed", "has failed")
            if has(values, "smoky") and not has(values, "cure")
            else smoke.Result("passed")
        )

    def _patch(self, monkeypatch):
        def render(spec):
            lines = conf.parse(spec.extra_conf)
            for line in (each for each in lines if not each.key):
                raise Refusal(error("syntax", line.origin, "This is no line.", ""))
            values = {each.key: each.value for each in lines}
            values |= {name: file.text for name, file in spec.files.items()}
            return Rendered(objects=[], files={}, details={"values": values})

        def submit(slurm, script):
            slurm.controller.jobs.append(self.now + self.queue_seconds + 0.001)
            return str(len(slurm.controller.jobs) - 1)

        def look_at_health(context):
            return Health(controller="up" if context.store.is_well else "down", database="none")

        rest = (self._make_live, mark_good)
        for module, name, value in [
            (time, "monotonic", lambda: self.now),
            (time, "time", lambda: FRIDAY + self.now + self.clock_error),
            (candidate, "render", render),
            (targets, "live", lambda target, *arguments: PlainObjects(*arguments)),
            (pipeline, "NEW_COMMIT", (self._plan, await_window, describe, store_intent, *rest)),
            (pipeline, "ROLLBACK", (store_intent, *rest)),
            (pipeline, "REPAIR_DRIFT", rest),
            (passes, "tidy", lambda context: None),
            (report, "_announce", lambda context, status: None),
            (health, "_look", look_at_health),
            (smoke_job, "_slurm", lambda context: SimpleNamespace(controller=context.store, cancel=list)),
            (smoke, "submit", submit),
            (smoke, "look", self._smoke_result),
        ]:
            monkeypatch.setattr(module, name, value)


def has(values, kind):
    return any(each.startswith(kind) for each in values.values())
