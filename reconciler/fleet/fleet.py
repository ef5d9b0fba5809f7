"""Every cluster of one branch: which of them a commit or an event concerns, and a pass for each."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reconciler.candidate import Candidate, candidate_in, name_taken
from reconciler.findings import Origin, Trouble, error
from reconciler.fleet.publisher import Publisher
from reconciler.fleet.watches import Wakes, Watch, is_known, owner_of, watches_for
from reconciler.kube.client import Clients
from reconciler.kube.ref import Object
from reconciler.kube.shells import Shells
from reconciler.spec.inputs import Inputs
from reconciler.spec.load import find_clusters, placement
from reconciler.spec.settings import CLUSTER_FILE, cluster_name, dns_safe
from reconciler.spec.tree import Tree
from reconciler.state.record import RECORD, Record, read_record, record_objects
from reconciler.state.status import State, Status
from reconciler.sync.reconcile import Outcome, attempt, reconcile
from reconciler.sync.removal import remove
from reconciler.sync.run import Memory, Options, Run
from reconciler.targets.base import Site

log = logging.getLogger(__name__)
# A namespace and a kubeconfig context.
Place = tuple[str, str | None]


@dataclass
class _Cluster:
    # Empty once its folder has gone from the branch.
    folders: list[str] = field(default_factory=list)
    place: Place | None = None
    # Where its record is, which differs from `place` when a commit moves it.
    recorded_at: Place | None = None
    inputs: Inputs | None = None
    memory: Memory = field(default_factory=Memory)
    record: Record | None = None
    is_live: bool = False
    superseded: bool = False
    # While a pass runs: the objects that changed, since a write's event can come before its answer.
    heard: list[Object] | None = None

    def knows(self, found: Object) -> bool:
        return is_known(found, self.memory.agreed, self.record)


class Fleet:
    def __init__(
        self, clients: Clients, source: str, path: str, repair_drift: bool = True, preflight: bool = True
    ) -> None:
        self._clients, self._path = clients, path
        self._source = f"{source} {path}"
        self._options = Options(preflight=preflight, repair_drift=repair_drift)
        self._shells = Shells()
        self._publisher = Publisher(clients, self._source)
        self._wakes = Wakes()
        self._lock = threading.RLock()
        self._clusters: dict[str, _Cluster] = {}
        self._has_due = False
        self._tip: tuple[str, Tree] | None = None

    def advance(self, revision: str, tree: Tree, ancestors: Sequence[str]) -> list[str]:
        """Take a new tip, and name the clusters that need a pass for it."""
        if self._tip is None:
            with suppress(Trouble):
                for found in record_objects(self._clients.get(None)):
                    self._discover(None, found)
        folders: dict[str, list[str]] = {}
        for folder in find_clusters(tree, self._path):
            folders.setdefault(dns_safe(cluster_name(folder)), []).append(folder)
        with self._lock:
            self._tip = revision, tree
            due = []
            for name in sorted(folders.keys() | self._clusters.keys()):
                cluster = self._clusters.setdefault(name, _Cluster())
                if (
                    cluster.folders != folders.get(name, [])
                    or not cluster.inputs
                    or cluster.inputs.differ_in(tree)
                ):
                    cluster.folders = folders.get(name, [])
                    given = placement(tree, cluster.folders[0]) if cluster.folders else None
                    cluster.place = given or cluster.recorded_at or (name, None)
                    cluster.superseded, cluster.is_live = True, False
                if not (cluster.is_live and self._carry(name, cluster, revision)):
                    due.append(name)
            self._publisher.advance(
                [revision, *(each for each in ancestors if each != revision)], self._contexts()
            )
            self._has_due = bool(due)
            return due

    def reconcile(self, name: str, interrupted: Callable[[], bool] = lambda: False) -> Outcome:
        with self._lock:
            cluster = self._clusters.get(name)
            if cluster is None or self._tip is None:
                return Outcome(None)
            revision, tree = self._tip
            cluster.superseded = cluster.is_live = False
            cluster.heard = []
            cluster.inputs = inputs = Inputs(tree)
            folders, place = cluster.folders, cluster.place or cluster.recorded_at or (name, None)
            for folder in folders:
                inputs.fingerprint(folder)
        try:
            outcome = self._pass(name, cluster, folders, place, revision, inputs, interrupted)
        except Exception as cause:
            if not isinstance(cause, Trouble):
                log.exception("The pass for %s failed unexpectedly.", name)
            outcome = _out_of_reach(name, cluster, place[0], revision, cause)
        with self._lock:
            heard, cluster.heard = cluster.heard or [], None
            if not all(map(cluster.knows, heard)):
                outcome = replace(outcome, again_in=0)
            if outcome.status is None and not cluster.folders:
                del self._clusters[name]
                self._publisher.advance(None, self._contexts())
            elif outcome.status and outcome.status.state is State.LIVE:
                self._carry(name, cluster, revision)
                cluster.is_live = not cluster.superseded and self._tip[0] == revision
        self._publisher.publish_to(place[1])
        return outcome

    def _pass(
        self,
        name: str,
        cluster: _Cluster,
        folders: list[str],
        place: Place,
        revision: str,
        inputs: Inputs,
        interrupted: Callable[[], bool],
    ) -> Outcome:
        def start(at: Place) -> Run:
            kube = self._clients.get(at[1])
            cluster.record = record = read_record(kube, name, at[0])
            cluster.recorded_at = at
            record.source, record.folder = self._source, folders[0] if folders else record.folder
            last = record.status and self._publisher.tip(at[1]).brought_up_to_date(record.status)
            site = Site(
                kube=kube,
                shells=self._shells,
                name=name,
                namespace=at[0],
                origin=Origin(f"{record.folder}/{CLUSTER_FILE}".lstrip("/")),
                interrupted=lambda: cluster.superseded or interrupted(),
                agreed=cluster.memory.agreed,
                is_new=not record.inventory,
            )
            return Run(
                site=site,
                record=record,
                memory=cluster.memory,
                options=self._options,
                revision=revision,
                live_revision=last.live_revision if last else None,
                may_carry=self._publisher.works_in(at[1]),
            )

        old = cluster.recorded_at
        if not folders or (old and not self._is_same_place(old, place)):
            run = start(old or place)
            why = "Its namespace or context has changed" if folders else f"{run.site.origin.file} is gone"
            outcome = attempt(run, lambda: remove(run, why))
            if outcome.status is not None or not folders:
                return outcome
            cluster.memory = Memory()
        return reconcile(start(place), lambda: _load(folders, inputs), inputs)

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
            record = Record.from_object(found)
            if record.source == self._source:
                cluster = self._clusters.setdefault(record.name, _Cluster())
                cluster.recorded_at = cluster.recorded_at or (record.namespace, context)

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
        """Record the tip, without waiting for any Kubernetes cluster."""
        # A pass that is due goes first, and publishes when it ends.
        self._publisher.publish(delay=0.5 if self._has_due else 0)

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
            name = owner_of(found)
            if not name and "namespace" not in found["metadata"]:
                return [each for each in self._clusters if self.context_of(each) == context]
            if name not in self._clusters or self.context_of(name) != context:
                return []
            cluster = self._clusters[name]
            if event_type == "DELETED" or found["kind"] == "Pod":
                return [name]
            if cluster.heard is not None:
                cluster.heard.append(found)
                return []
            return [] if cluster.knows(found) else [name]

    def close(self) -> None:
        self._publisher.close()
        self._shells.close()


def _load(folders: list[str], tree: Tree) -> Candidate:
    candidate = candidate_in(tree, folders[0])
    return replace(
        candidate, findings=[*(name_taken(each, folders[0]) for each in folders[1:]), *candidate.findings]
    )


def _out_of_reach(name: str, cluster: _Cluster, namespace: str, revision: str, cause: Exception) -> Outcome:
    """A status that could not be recorded, for the daemon's own log, metrics and page."""
    message = str(cause) if isinstance(cause, Trouble) else f"slurmcd failed: {type(cause).__name__}."
    at = Origin(f"{cluster.folders[0]}/{CLUSTER_FILE}" if cluster.folders else CLUSTER_FILE)
    finding = error("unreachable", at, message, getattr(cause, "fix", "") or "It is being retried.")
    last = cluster.record and cluster.record.status
    status = Status(
        name=name,
        namespace=namespace,
        state=State.DEGRADED,
        desired_revision=revision,
        live_revision=last.live_revision if last else None,
        message=message,
        findings=(finding,),
    )
    return Outcome(status, again_in=5)
