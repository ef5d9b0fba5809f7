"""Stopping and starting a suspended cluster's pods around a restore."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

from reconciler.backup.subject import Subject
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.causes import Causes
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.workloads import layout
from reconciler.workloads.objects import main_container

_COMPONENT = "restore"
_WAIT_SECONDS = 1800
# A slurmdbd that is newer than the backup converts it before it answers.
_CONVERSION_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Pods:
    subject: Subject
    say: Callable[[str], None]

    def scale_down(self, *components: str) -> list[Object]:
        """With no component, all of them."""
        sets = self.subject.objects("StatefulSet", *components)
        for each in sets:
            self.subject.site.kube.patch(Ref.of(each), {"spec": {"replicas": 0}})
        return sets

    def stop(self, *components: str) -> None:
        for component in {each["metadata"]["labels"][labels.NAME] for each in self.scale_down(*components)}:
            self._await_none(component)

    def start(self, component: str) -> None:
        """One that has a single pod, if the cluster has it."""
        for each in self.scale_up(component):
            seconds = _CONVERSION_SECONDS if component == layout.ACCOUNTING else _WAIT_SECONDS
            self._await_pod(f"{each['metadata']['name']}-0", pods.is_ready, seconds)

    def start_controller(self) -> None:
        """Returns as soon as it answers, which is some seconds before it first schedules."""
        [stateful_set] = self.scale_up(layout.CONTROLLER)
        name = f"{stateful_set['metadata']['name']}-0"
        self._await_pod(name, lambda pod: pods.is_running(pod, layout.CONTROLLER))
        self.subject.controller().ask(f"until [ -e {layout.RUN}/booted ]; do sleep 0.05; done", _WAIT_SECONDS)

    def renew_claims(self) -> None:
        """Makes any that has gone. One that was being deleted goes now, with its pod."""
        kube = self.subject.site.kube
        for wanted in self.subject.objects("PersistentVolumeClaim", layout.CONTROLLER, layout.DATABASE):
            if (live := kube.get(Ref.of(wanted))) and pods.is_leaving(live):
                self.stop(wanted["metadata"]["labels"][labels.NAME])
                self._await_gone(Ref.of(wanted))
            if not kube.get(Ref.of(wanted)):
                kube.apply(wanted)

    @contextmanager
    def in_place_of_the_controller(self) -> Iterator[Object]:
        """An idle pod with its image and its volumes."""
        site = self.subject.site
        [stateful_set] = self.subject.objects("StatefulSet", layout.CONTROLLER)
        spec = deepcopy(stateful_set["spec"]["template"]["spec"])
        container = {key: value for key, value in main_container(spec).items() if not key.endswith("Probe")}
        container |= {
            "command": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"],
            "args": [],
            "lifecycle": {},
        }
        metadata = {
            "name": f"{site.name}-{_COMPONENT}",
            "namespace": site.namespace,
            "labels": labels.of_component(site.name, _COMPONENT),
        }
        spec |= {"containers": [container], "initContainers": [], "restartPolicy": "Never"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        site.kube.delete(Ref.of(pod))
        self._await_gone(Ref.of(pod))
        try:
            site.kube.create(pod)
            self._await_pod(
                f"{site.name}-{_COMPONENT}", lambda found: pods.is_running(found, layout.CONTROLLER)
            )
            yield pod
        finally:
            site.kube.delete(Ref.of(pod))
        # Its volume may not be able to serve two machines.
        self._await_gone(Ref.of(pod))

    def scale_up(self, *components: str) -> list[Object]:
        """Never down, since a worker past the count may be there for a job that it still runs."""
        kube, sets = self.subject.site.kube, self.subject.objects("StatefulSet", *components)
        for each in sets:
            if (live := kube.get(Ref.of(each))) and not live["spec"]["replicas"]:
                kube.patch(Ref.of(each), {"spec": {"replicas": each["spec"]["replicas"]}})
        return sets

    def _await_gone(self, ref: Ref) -> None:
        self._await(lambda: self.subject.site.kube.get(ref) and f"{ref} to go")

    def _await_none(self, component: str) -> None:
        self._await(lambda: self.subject.site.pods(component) and f"the {component} pods to stop")

    def _await_pod(self, name: str, is_up: Callable[[Object], bool], seconds: float = _WAIT_SECONDS) -> None:
        site = self.subject.site

        def awaited() -> str | None:
            pod = site.kube.get(Ref("v1", "Pod", site.namespace, name))
            if pod and is_up(pod):
                return None
            if pod and (why := pods.breakdown(pod)):
                raise Trouble(f"{name} can't start: {' '.join(why.split())}.")
            causes = Causes(site.kube, site.namespace)
            return causes.of_pod(pod) if pod else causes.of_absent_pod(name)

        self._await(awaited, seconds)

    def _await(self, awaited: Callable[[], object], seconds: float = _WAIT_SECONDS) -> None:
        """`awaited` says what for, until there is nothing to wait for."""
        end, said = time.monotonic() + seconds, None
        while what := awaited():
            if time.monotonic() > end:
                raise Trouble(f"It has waited {seconds} s for {what}.")
            if what != said:
                self.say(f"Waiting for {(said := what)}")
            time.sleep(0.2)
