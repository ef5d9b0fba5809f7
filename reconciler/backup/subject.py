"""The cluster that is backed up or restored, as its record and its stored release describe it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from reconciler.backup.archive import Part
from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.findings import Origin, Trouble
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import Shells, run_once
from reconciler.kube.streams import stream
from reconciler.kube.write import Write
from reconciler.render import labels
from reconciler.slurm import conf
from reconciler.state.queries import read_whole
from reconciler.state.record import Record
from reconciler.state.release import Release
from reconciler.state.requests import Requests
from reconciler.state.store import Store
from reconciler.targets.base import Plan
from reconciler.targets.native.assets import has_own_database, own_secrets
from reconciler.targets.native.live import Native
from reconciler.workloads import layout

_PART_LOST = {"keys-lost": Part.KEYS, "state-lost": Part.STATE, "database-lost": Part.DATABASE}


@dataclass(frozen=True)
class Subject:
    site: Site
    record: Record
    requests: Requests
    release: Release
    # When to give up copying, on the monotonic clock.
    end: float = math.inf

    @classmethod
    def named(cls, kube: Kube, shells: Shells, name: str) -> "Subject":
        known = read_whole(kube, name)
        namespace = known.status.namespace
        release = Store(kube, name, namespace).release(known.record.active) if known.record.active else None
        if release is None:
            raise Trouble(f"{name} has no revision running.", "Wait until `slurmcd status` shows it Live.")
        if release.target != "native":
            raise Trouble(
                f"{name} has the target {release.target}, and slurmcd backs up only `native` clusters.",
                "Take snapshots of its volumes, and copy its Secrets.",
            )
        origin = Origin(f"{known.record.folder}/cluster.yaml")
        return cls(
            Site(kube=kube, shells=shells, name=name, namespace=namespace, origin=origin),
            known.record,
            known.requests,
            release,
        )

    @cached_property
    def conf(self) -> conf.Effective:
        return conf.effective(self.release.rendered.files)

    @property
    def cluster_name(self) -> str:
        return self.conf.value("ClusterName").lower()

    @property
    def parts(self) -> list[Part]:
        return [Part.KEYS, Part.STATE, *[Part.DATABASE] * has_own_database(self.release.rendered)]

    @property
    def secret_names(self) -> list[str]:
        return [*own_secrets(self.site.name, self.release.rendered)]

    def lost(self) -> set[Part]:
        """As it is now, since the daemon may not have looked."""
        target, record, rendered = Native(self.site), self.record, self.release.rendered
        claims = self.objects("PersistentVolumeClaim")
        as_they_are = Plan([Write("unchanged", each, self.site.kube.get(Ref.of(each))) for each in claims])
        return {
            _PART_LOST[asset.if_lost.id]
            for asset in target.assets(rendered, as_they_are)
            if asset.key in record.kept and asset.is_missing(was_missing=asset.key in record.lost)
        }

    def objects(self, kind: str, *components: str) -> list[Object]:
        found = (each for each in self.release.rendered.objects if each["kind"] == kind)
        return [
            each for each in found if not components or each["metadata"]["labels"][labels.NAME] in components
        ]

    def running(self, component: str) -> list[Object]:
        return Native(self.site).running(component)

    def pod(self, component: str) -> Object:
        if found := self.running(component):
            return found[0]
        raise Trouble(f"The {component} of {self.site.name} is not running.", "See `slurmcd status`.")

    def controller(self) -> Controller:
        shell = self.site.shell(self.pod(layout.CONTROLLER), layout.CONTROLLER)
        return Controller(shell, f"{layout.RUN}/client.conf")

    def ask(self, component: str, script: str) -> str:
        result = run_once(self.site.kube, self.pod(component), component, script, 60)
        if result.code:
            raise Trouble(f"{component} says: {' '.join(result.err.split())[-400:]}")
        return result.out.strip()

    def stream(
        self, pod: Object, container: str, script: str, given: Iterable[bytes] = ()
    ) -> Iterator[bytes]:
        return stream(self.site.kube, pod, container, script, given, end=self.end)

    def feed(self, pod: Object, container: str, script: str, given: Iterable[bytes] = ()) -> None:
        b"".join(self.stream(pod, container, script, given))

    def slurm_of(self, daemon: str) -> str:
        return self.ask(daemon, f"{daemon} -V").split()[-1]
