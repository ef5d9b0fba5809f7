"""Every cluster of one branch: which of them a commit or an event concerns, and a pass for each."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reconciler.cluster.site import Site
from reconciler.findings import Origin, Trouble
from reconciler.fleet import owner
from reconciler.fleet.companions import Companions
from reconciler.fleet.desired import Desired, History, desired_at
from reconciler.fleet.owner import Claim
from reconciler.fleet.publisher import Publisher
from reconciler.fleet.rollouts import Rollouts
from reconciler.fleet.watches import Wakes, Watch, cluster_of, is_known, watches_for
from reconciler.kube.client import Clients
from reconciler.kube.ref import Object
from reconciler.kube.shells import Shells
from reconciler.spec.inputs import Inputs
from reconciler.spec.load import placement
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.tree import Tree
from reconciler.state.branch import Branch, read_branches, source_of
from reconciler.state.record import Record
from reconciler.state.status import State, Status, timestamp
from reconciler.state.store import RECORD, Store, record_in, record_objects
from reconciler.sync.context import Context, Memory, Options
from reconciler.sync.outcome import AGAIN_IN, Outcome, finding_for
from reconciler.sync.reconcile import Admitted, reconcile, remove

log = logging.getLogger(__name__)
# A namespace and a kubeconfig context.
Place = tuple[str, str | None]


@dataclass
class _Cluster:
    desired: Desired | None = None
    place: Place | None = None
    # Where its record is, which differs from `place` when a commit moves it.
    recorded_at: Place | None = None
    inputs: Inputs | None = None
    memory: Memory = field(default_factory=Memory)
    store: Store | None = None
    record: Record | None = None
    # Only while its pass runs.
    context: Context | None = None
    is_live: bool = False
    superseded: bool = False
    # While a pass runs: the objects that changed, since a write's event can come before its answer.
    heard: list[Object] | None = None

    def knows(self, found: Object) -> bool:
        return is_known(found, self.memory.agreed, self.store)


class _OwnedElsewhere(Exception):
    """The message is the owner."""


class Fleet:
    def __init__(
        self,
        clients: Clients,
        remote: str,
        path: str,
        options: Options,
        ask_for_pass: Callable[[str], None] = lambda name: None,
    ) -> None:
        self._clients, self._path, self._options = clients, path, options
        self._source = source_of(remote, path)
        self._shells = Shells()
        self._publisher = Publisher(clients, self._source)
        self._wakes = Wakes()
        self._companions = Companions(clients, ask_for_pass)
        self._rollouts = Rollouts(path)
        self._lock = threading.RLock()
        self._clusters: dict[str, _Cluster] = {}
        self._has_due = False
        self._head: Desired | None = None

    def advance(
        self,
        revision: str,
        tree: Tree,
        ancestors: Sequence[str],
        contains: Callable[[str], bool],
        history: History,
    ) -> list[str]:
        """Take a new head, and name the clusters that need a pass for it."""
        if self._head is None:
            with suppress(Trouble):
                for found in record_objects(self._clients.get(None)):
                    self._discover(None, found)
        head = Desired(revision, tree, contains, history)
        wanted = desired_at(head, self._path)
        with self._lock:
            self._head = head
            due, changed = [], dict[str, Desired]()
            for name in sorted(wanted.keys() | self._clusters.keys()):
                cluster, desired = self._clusters.setdefault(name, _Cluster()), wanted.get(name, head)
                before, cluster.desired = cluster.desired, desired
                is_same = before and before.folders == desired.folders
                if not (is_same and cluster.inputs and not cluster.inputs.differ_in(desired.tree)):
                    given = placement(desired.tree, desired.folders[0]) if desired.folders else None
                    cluster.place = given or cluster.recorded_at or (name, None)
                    cluster.superseded, cluster.is_live = True, False
                    changed |= {name: desired} if desired.folders else {}
                if not (cluster.is_live and self._carry(name, cluster, desired.revision)):
                    due.append(name)
            self._publisher.advance(
                [revision, *(each for each in ancestors if each != revision)], self._contexts()
            )
            self._rollouts.advance(wanted.keys(), changed)
            due = self._rollouts.upstreams_first(dict.fromkeys([*due, *self._rollouts.take_woken()]))
            self._has_due = bool(due)
            return due

    def reconcile(self, name: str, interrupted: Callable[[], bool] = lambda: False) -> Outcome:
        with self._lock:
            cluster = self._clusters.get(name)
            if cluster is None or self._head is None:
                return Outcome(None)
            desired = cluster.desired = cluster.desired or self._head
            cluster.superseded = cluster.is_live = False
            cluster.heard, cluster.context = [], None
            cluster.inputs = inputs = Inputs(desired.tree)
            place = cluster.place or cluster.recorded_at or (name, None)
            for folder in desired.folders:
                inputs.fingerprint(folder)
        try:
            # The pass may stop before it reads the bases, which can say where and when it runs.
            for folder in desired.folders:
                placement(inputs, folder)
            outcome = self._pass(name, cluster, desired, place, inputs, interrupted)
        except Exception as cause:
            outcome = self._unrecorded(name, cluster, desired, place[0], cause)
        outcome = self._rollouts.note(name, desired, cluster.context, outcome)
        outcome = replace(outcome, wakes=self._rollouts.take_woken())
        with self._lock:
            heard, cluster.heard, cluster.context = cluster.heard or [], None, None
            if not all(map(cluster.knows, heard)):
                outcome = replace(outcome, again_in=0)
            self._publisher.note_unrecorded(place[1], name, None if outcome.is_recorded else outcome.status)
            if outcome.status is None and not cluster.desired.folders:
                del self._clusters[name]
                self._publisher.advance(None, self._contexts())
            elif outcome.status and outcome.status.state is State.LIVE:
                self._carry(name, cluster, desired.revision)
                cluster.is_live = not cluster.superseded and cluster.desired is desired
        self._publisher.publish_to(place[1])
        return outcome

    def _pass(
        self,
        name: str,
        cluster: _Cluster,
        desired: Desired,
        place: Place,
        inputs: Inputs,
        interrupted: Callable[[], bool],
    ) -> Outcome:
        def start(at: Place) -> Context:
            return self._context(name, cluster, desired, at, lambda: cluster.superseded or interrupted())

        old = cluster.recorded_at
        if not desired.folders or (old and not self._is_same_place(old, place)):
            # One that has been handed over is no longer ours to remove.
            with suppress(_OwnedElsewhere):
                context = start(old or place)
                gone = f"{context.site.origin.file} is gone"
                outcome = remove(context, "Its namespace or context has changed" if desired.folders else gone)
                if outcome.status is not None:
                    return outcome
            self._companions.stop(name)
            if not desired.folders:
                return Outcome(None)
            cluster.memory = Memory()
        cluster.context = context = start(place)

        def admit() -> Admitted | None:
            if (taken := self._rollouts.admit(context, desired)) is None:
                return None
            read = inputs if taken is desired else Inputs(taken.tree)
            read.fingerprint(taken.folders[0])
            return lambda: taken.load(read), read

        outcome = reconcile(context, admit)
        with suppress(Trouble):
            self._companions.follow(context, place[1])
        return outcome

    def _context(
        self, name: str, cluster: _Cluster, desired: Desired, at: Place, interrupted: Callable[[], bool]
    ) -> Context:
        kube = self._clients.get(at[1])
        cluster.store = store = Store(kube, name, at[0])
        record, branch = store.read(), self._publisher.branch(at[1])
        self._publisher.name_clusters(at[1])
        claim = Claim.TAKEN
        if record.source not in ("", self._source):
            branch = read_branches(kube).get(record.source, Branch(source=record.source))
            claim = owner.claim(self._source, desired, record, store.requests, branch)
        # Only the owner removes a cluster: a source that lacks the folder has no claim at all.
        if claim is Claim.REFUSED or (record.source not in ("", self._source) and not desired.folders):
            cluster.record, cluster.recorded_at, cluster.memory = Record.empty(), None, Memory()
            self._companions.stop(name)
            raise _OwnedElsewhere(record.source)
        cluster.record, cluster.recorded_at = record, at
        record.source = self._source if claim is Claim.TAKEN else record.source
        record.folder = desired.folders[0] if desired.folders else record.folder
        site = Site(
            kube=kube,
            shells=self._shells,
            name=name,
            namespace=at[0],
            origin=_origin(record.folder),
            interrupted=interrupted,
            may_roll=lambda: context.may_roll,
            agreed=cluster.memory.agreed,
            is_new=not record.inventory,
        )
        context = Context(
            site=site,
            store=store,
            record=record,
            memory=cluster.memory,
            options=self._options,
            revision=desired.revision,
            commit=desired.history.commit(desired.revision),
            live_revision=branch.brought_up_to_date(record.status).live_revision if record.status else None,
            may_carry=self._publisher.works_in(at[1]),
        )
        with suppress(Trouble):
            self._companions.follow(context, at[1])
        return context

    def _unrecorded(
        self, name: str, cluster: _Cluster, desired: Desired, namespace: str, cause: Exception
    ) -> Outcome:
        """For a pass that never had a record of its own to write to."""
        at, state = _origin(desired.folders[0] if desired.folders else ""), State.DEGRADED
        if isinstance(cause, _OwnedElsewhere):
            finding, state = owner.owned_elsewhere(name, str(cause), self._source, at), State.REJECTED
        else:
            finding = finding_for(cause, at)
            if not isinstance(cause, Trouble):
                log.exception("The pass for %s failed unexpectedly.", name)
        last = cluster.record and cluster.record.status
        status = Status(
            name=name,
            namespace=namespace,
            state=state,
            desired_revision=desired.revision,
            live_revision=last.live_revision if last else None,
            message=finding.message,
            findings=(finding,),
            since=timestamp(time.time()),
        )
        return Outcome(status, AGAIN_IN[State.DEGRADED], is_recorded=False)

    def _is_same_place(self, one: Place, other: Place) -> bool:
        """The current context may also be given by its name."""
        hosts = {self._clients.get(context).configuration.host for _, context in (one, other)}
        return one[0] == other[0] and len(hosts) == 1

    def _carry(self, name: str, cluster: _Cluster, revision: str) -> bool:
        status = cluster.record.status if cluster.record else None
        return status is not None and self._publisher.carry(
            self.context_of(name), name, status.desired_revision, revision
        )

    def _discover(self, context: str | None, found: Object) -> None:
        """A record of ours may belong to a folder that was deleted or moved while no daemon ran."""
        with suppress(Trouble), self._lock:
            if record_in(found).source == self._source:
                cluster = self._clusters.setdefault(cluster_of(found), _Cluster())
                cluster.recorded_at = cluster.recorded_at or (found["metadata"]["namespace"], context)

    def _contexts(self) -> dict[str, str | None]:
        return {name: self.context_of(name) for name in self._clusters}

    def context_of(self, name: str) -> str | None:
        cluster = self._clusters.get(name)
        place = cluster and (cluster.place or cluster.recorded_at)
        return place[1] if place else None

    def names(self) -> list[str]:
        with self._lock:
            return sorted(self._clusters)

    def publish(self) -> None:
        """Record the head, without waiting for any Kubernetes cluster."""
        # A pass that is due goes first, and publishes when it ends.
        self._publisher.publish(delay=0.5 if self._has_due else 0)

    def heartbeat(self) -> None:
        self._publisher.heartbeat()

    def report_source_trouble(self, trouble: Trouble | None) -> None:
        self._publisher.report(str(trouble or ""))

    def watches(self) -> list[Watch]:
        with self._lock:
            records = [(self.context_of(name), each.record) for name, each in self._clusters.items()]
        return watches_for(self._clients, records)

    def concerned(self, context: str | None, event_type: str, found: Object) -> list[str]:
        """The clusters that a watch event should wake."""
        with self._lock:
            if event_type == "ADDED" and RECORD in found["metadata"].get("labels", {}):
                self._discover(context, found)
            if not self._wakes.matters(context, event_type, found):
                return []
            name = cluster_of(found)
            if not name and "namespace" not in found["metadata"]:
                return [each for each in self._clusters if self.context_of(each) == context]
            if name not in self._clusters or self.context_of(name) != context:
                return []
            cluster = self._clusters[name]
            self._companions.stir(name)
            if event_type == "DELETED" or found["kind"] == "Pod":
                return [name]
            if cluster.heard is not None:
                cluster.heard.append(found)
                return []
            return [] if cluster.knows(found) else [name]

    def flush(self) -> None:
        """Wait for `publish`."""
        self._publisher.flush()

    def close(self) -> None:
        self._companions.close()
        self._publisher.stop()
        self._publisher.flush()
        self._shells.close()


def _origin(folder: str) -> Origin:
    return Origin(f"{folder}/{CLUSTER_FILE}".lstrip("/"))
