"""The components on a live cluster. For a cluster that has none, nothing here asks Kubernetes anything."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting, wait_for
from reconciler.components.accounting.entries import Entries, sacctmgr_shell
from reconciler.components.autoscale import tend as autoscale
from reconciler.components.conditions import live as conditions
from reconciler.components.containers import live as containers
from reconciler.components.health import live as health
from reconciler.components.login.sessions import await_sessions, holds_jobs
from reconciler.components.node_labels import live as node_labels
from reconciler.components.requeue import live as requeue
from reconciler.components.scheduler import live as scheduler
from reconciler.components.ssh import live as ssh
from reconciler.components.tending import Visit
from reconciler.findings import Finding, Trouble, error
from reconciler.guards.snapshot import Unknown
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.people import uids_in
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.sacctmgr import Catalog
from reconciler.workloads import bundle, keys, layout
from reconciler.workloads.delivery import annotate, deliver, mark_unloaded
from reconciler.workloads.stateful_sets import START_SECONDS, is_outdated, replace_pod

# On slurmdbd's pod: the declared QoS are in the database, so a controller can start.
_OPENED = "slurmcd.io/opened"
# A new slurmdbd converts its database before it answers, and stopping it then may lose the database.
CONVERSION_SECONDS = 24 * 3600
# Each is called at every pass, whether its feature is on or not, and returns warnings.
# One that raises stops the rest. Requeueing must see whom autoscaling has woken.
_TENDERS: tuple[Callable[[Visit], list[Finding]], ...] = (
    node_labels.tend,
    containers.tend,
    conditions.tend,
    ssh.tend,
    scheduler.tend,
    autoscale.tend,
    requeue.tend,
    health.tend,
)
_COMPONENTS = (layout.DATABASE, layout.ACCOUNTING, layout.LOGIN, layout.REST)


def tend(visit: Visit) -> list[Finding]:
    return [warning for tender in _TENDERS for warning in tender(visit)]


class LiveComponents:
    def __init__(self, site: Site, controller: Callable[[], Controller | None]) -> None:
        self._site, self._controller = site, controller
        self._entries: Entries | None = None
        self._is_accounting_new = True

    @cached_property
    def _pods(self) -> dict[str, Object]:
        selector = f"{labels.CLUSTER}={self._site.name},{labels.NAME} in ({','.join(_COMPONENTS)})"
        found = self._site.kube.list("v1", "Pod", self._site.namespace, labels=selector)
        return {pod["metadata"]["name"]: pod for pod in found}

    @property
    def _slurmdbd(self) -> Object | None:
        return self._pods.get(f"{layout.accounting_name(self._site.name)}-0")

    def staged(self, rendered: Rendered) -> Rendered:
        """A first controller is kept back until the QoS that its partitions name are there."""
        if not _sets(rendered, layout.ACCOUNTING) or pods.annotation(self._slurmdbd or _NONE, _OPENED):
            return rendered
        [wanted] = _sets(rendered, layout.CONTROLLER)
        if (live := self._site.kube.get(Ref.of(wanted))) and live["spec"]["replicas"]:
            return rendered
        held = {**wanted, "spec": {**wanted["spec"], "replicas": 0}}
        return replace(rendered, objects=[held if each is wanted else each for each in rendered.objects])

    def lasting_qos(self, rendered: Rendered) -> frozenset[str] | Unknown:
        try:
            return frozenset(self._catalog(rendered).lasting_qos())
        except Trouble as why:
            return Unknown(str(why))

    def details_found(self, files: SlurmFiles, has_accounting: bool) -> dict[str, Any]:
        """As `Components` made them, as far as the guards read them."""
        details: dict[str, Any] = {"users": uids_in(files)}
        if has_accounting:
            catalog = self._catalog(Rendered(objects=[], files=files))
            keys = filter(catalog.is_ours, catalog.rows)
            details["ledger"] = [dict(zip(("kind", "name", "account"), key, strict=True)) for key in keys]
        return details

    def _catalog(self, rendered: Rendered) -> Catalog:
        if (pod := self._slurmdbd) and _is_up(pod):
            with suppress(Waiting):
                return Entries(self._site, pod, rendered).catalog
        raise Trouble("slurmdbd does not answer.")

    def ensure_secrets(self, rendered: Rendered) -> None:
        if _sets(rendered, layout.DATABASE):
            keys.ensure_password(self._site)
        if _sets(rendered, layout.LOGIN):
            keys.ensure_host_key(self._site)

    def before_controller(self, rendered: Rendered, good: Rendered | None) -> None:
        """Returns once slurmdbd is current, which an upgrade of Slurm needs first."""
        if not _sets(rendered, layout.ACCOUNTING):
            return
        both = [*_sets(rendered, layout.DATABASE), *_sets(rendered, layout.ACCOUNTING)]
        self._is_accounting_new = good is None or any(each not in good.objects for each in both)
        with self._blaming():
            for wanted in both:
                wait_for(self._advance(rendered, wanted, is_new=self._is_accounting_new))
            self._open(rendered)

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        """A change that leaves slurmdbd and its database as they were is not why they don't answer."""
        try:
            yield
        except Waiting as waiting:
            waiting.is_outage = not self._is_accounting_new
            raise
        except ApiError:
            raise
        except Trouble as trouble:
            what = f"slurmdbd to answer ({str(trouble).rstrip('.')})"
            raise Waiting(what, is_outage=not self._is_accounting_new) from None

    def _open(self, rendered: Rendered) -> None:
        pod = self._pods[f"{layout.accounting_name(self._site.name)}-0"]
        self._entries = Entries(self._site, pod, rendered)
        self._entries.open(lambda: deliver(self._site, rendered.files, [pod], keep_old=False))
        if not pods.annotation(pod, _OPENED):
            if not self._entries.catalog.has_cluster:
                self._forget_cluster_id(rendered)
            annotate(self._site, pod, {_OPENED: "true"})

    def after_controller(self, rendered: Rendered) -> list[Finding]:
        """Returns warnings."""
        with self._blaming():
            warnings = self._entries.close() if self._entries else []
        if clients := _sets(rendered, layout.LOGIN, layout.REST):
            names = [name for wanted in clients for name in _pod_names(wanted)]
            found = [self._pods[name] for name in names if name in self._pods]
            running = [pod for pod in found if pods.is_running(pod, _component(pod))]
            # One by one, since a login pod that lacks a change of its users is not left behind.
            for pod in running:
                deliver(self._site, rendered.files, [pod], keep_old=False, pick=bundle.for_clients)
        return warnings

    def settle(self, rendered: Rendered, good: Rendered | None) -> list[Waiting]:
        """Returns what is awaited. Only a new template is blamed for a pod that does not start."""
        return [
            what
            for wanted in _sets(rendered, layout.LOGIN, layout.REST)
            for what in self._advance(rendered, wanted, is_new=good is None or wanted not in good.objects)
        ]

    def drain(self, doomed: list[Ref]) -> list[Waiting]:
        """Returns what is awaited."""
        names = {ref.name for ref in doomed}
        found = [
            pod for pod in self._pods.values() if pod["metadata"]["labels"].get(layout.LOGIN_SET) in names
        ]
        return [await_sessions(pod) for pod in found if holds_jobs(self._site, pod)]

    def _advance(self, rendered: Rendered, wanted: Object, *, is_new: bool) -> list[Waiting]:
        waits, causes = [], self._site.causes
        for name in _pod_names(wanted):
            pod = self._pods.get(name)
            if pod is None or pods.is_leaving(pod):
                waits.append(Waiting(causes.of_pod(pod) if pod else causes.of_absent_pod(name)))
            elif is_outdated(pod, wanted) and holds_jobs(self._site, pod):
                waits.append(await_sessions(pod))
            elif is_outdated(pod, wanted):
                replace_pod(self._site, pod, wanted)
                waits.append(Waiting(f"{name} to restart"))
            elif not _is_up(pod):
                if is_new and (why := self._hopeless(pod)):
                    at = rendered.origins.get(("StatefulSet", wanted["metadata"]["name"]), self._site.origin)
                    fix = f"See `kubectl -n {self._site.namespace} describe pod {name}`, and its log."
                    raise Failure(error("component-down", at, f"{name} can't start: {why}.", fix))
                converts = is_new and pods.is_running(pod, layout.ACCOUNTING)
                waits.append(Waiting(causes.of_pod(pod), at_least=CONVERSION_SECONDS * converts))
        return waits

    def _hopeless(self, pod: Object) -> str | None:
        since = pods.started_at(pod, _component(pod))
        if why := pods.breakdown(pod):
            return " ".join(why.split())
        if since is None:
            return self._site.causes.of_pod(pod) if pods.age(pod) > START_SECONDS else None
        if _component(pod) != layout.ACCOUNTING:
            return None
        # slurmdbd tries its database for ever. One that says nothing is converting it, and must be left to.
        script = f"tail -n 4 {layout.LOGS}/slurmdbd.log | grep -F mysql_real_connect | tail -n 1"
        if sacctmgr_shell(self._site, pod).run("command -v sacctmgr").code:
            return "neither its image nor the controller's has sacctmgr"
        said = self._site.shell(pod, layout.ACCOUNTING).run(script).out.partition("error: ")[2].strip()
        return said if "Access denied" in said or (said and time.time() - since > START_SECONDS) else None

    def _forget_cluster_id(self, rendered: Rendered) -> None:
        """slurmctld adds its cluster to the database only as it starts, so a reconfigure is due too."""
        if controller := self._controller():
            controller.ask(without_cluster_id(conf.effective(rendered.files).value("StateSaveLocation")))
            mark_unloaded(controller)


def without_cluster_id(state_folder: str) -> str:
    """Shell for a controller that has run without this database, and would stop if given another id."""
    path = shlex.quote(f"{state_folder}/clustername")
    return f'[ ! -e {path} ] || {{ name=$(cut -d"|" -f1 {path}) && printf %s "$name" >{path}; }}'


_NONE: Object = {"metadata": {}}


def _component(found: Object) -> str:
    return str(found["metadata"]["labels"].get(labels.NAME))


def _sets(rendered: Rendered, *components: str) -> list[Object]:
    return [
        each for each in rendered.objects if each["kind"] == "StatefulSet" and _component(each) in components
    ]


def _pod_names(stateful_set: Object) -> list[str]:
    return [
        f"{stateful_set['metadata']['name']}-{number}" for number in range(stateful_set["spec"]["replicas"])
    ]


def _is_up(pod: Object) -> bool:
    return pods.is_running(pod, _component(pod)) and pods.is_ready(pod)
