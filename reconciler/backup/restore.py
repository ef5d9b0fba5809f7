"""Putting a backup in place. One that is cut short leaves the cluster suspended, and is simply run again."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from reconciler.backup import fitness, nodes, scripts
from reconciler.backup.archive import Backup, Keys, Part
from reconciler.backup.pods import Pods
from reconciler.backup.subject import Subject
from reconciler.components.live import without_cluster_id
from reconciler.findings import Trouble, first_few
from reconciler.kube.ref import Ref
from reconciler.kube.streams import stream
from reconciler.state.queries import read_whole
from reconciler.state.requests import RESTORING
from reconciler.state.status import State
from reconciler.state.store import record_ref
from reconciler.workloads import layout

_SUSPEND_SECONDS = 300
# The annotation's word for a restore that stops every pod. The others are the parts that it has begun on.
_ALL_PODS = "all-pods"


@dataclass(frozen=True)
class Restore:
    subject: Subject
    backup: Backup
    parts: Collection[Part]
    # Whether what the cluster holds now may be lost.
    overwrite: bool
    say: Callable[[str], None]

    def run(self) -> None:
        begun = set(self.subject.requests.get(RESTORING, "").split()) - {"-"}
        self._require_fit(begun)
        if not begun:
            self._note("-")
        try:
            self._await_daemon()
            # Jobs may have come meanwhile.
            stops_all = self._require_fit(begun)
        except BaseException:
            if not begun:
                self._note(None)
            raise
        self._note(" ".join([*self.parts, *[_ALL_PODS] * stops_all]))
        try:
            self._put_in_place(stops_all)
        except Trouble as why:
            fix = f"{self.subject.site.name} stays suspended, and partly restored, until you run this again."
            raise Trouble(str(why), f"{why.fix} {fix}".strip()) from None
        self._note(None)

    @property
    def _keys(self) -> Keys:
        keys = self.backup.keys if Part.KEYS in self.parts else {}
        return {name: keys[name] for name in self.subject.secret_names if name in keys}

    def _require_fit(self, begun: set[str]) -> bool:
        """Returns whether every pod must stop."""
        subject, name = self.subject, self.subject.site.name
        for part in self.parts:
            if part not in self.backup.manifest.parts:
                raise Trouble(f"The backup has no {part}.")
            if part not in subject.parts:
                raise Trouble(f"{name} has no {part} that slurmcd runs.", "Name the other parts with --only.")
        fitness.require_match(self.backup.manifest, name, subject.cluster_name, self._readers())
        lost, stops_all = subject.lost(), _ALL_PODS in begun or fitness.are_keys_other(subject, self._keys)
        needed = {part for part in Part if part in lost or part in begun}
        # A pod that was stopped could not start again without it.
        if (stops_all or begun or {*self.parts} != {Part.KEYS}) and (left := needed - {*self.parts}):
            raise Trouble(f"{name} needs its {' and its '.join(sorted(left))} too.", "Add that with --only.")
        replaced = [part for part in self.parts if part not in begun and (part is not Part.KEYS or stops_all)]
        if not self.overwrite and (costs := [*dict.fromkeys(fitness.costs(subject, replaced, lost))]):
            only = "".join(f" --only {part}" for part in sorted(lost))
            fix = f"To restore just what is lost, add{only}. " * bool(lost and lost != {*self.parts})
            raise Trouble(
                f"That would cost {name} {'; '.join(costs)}.",
                f"Nothing was changed. {fix}To accept the cost, add --overwrite.",
            )
        return stops_all

    def _readers(self) -> dict[Part, str]:
        release = self.subject.release
        seen = {Part.STATE: release.slurm_of_slurmctld, Part.DATABASE: release.slurm_of_slurmdbd}
        return {part: seen[part] or release.slurm for part in self.parts if part in seen}

    def _note(self, words: str | None) -> None:
        site = self.subject.site
        site.kube.patch(
            record_ref(site.name, site.namespace), {"metadata": {"annotations": {RESTORING: words}}}
        )

    def _await_daemon(self) -> None:
        """A pass that is under way would start what is stopped here."""
        site, end = self.subject.site, time.monotonic() + _SUSPEND_SECONDS
        self.say("Waiting for the daemon to leave the cluster alone")
        while time.monotonic() < end:
            known = read_whole(site.kube, site.name)
            is_gone = any(each.id == "status-stale" for each in known.status.findings)
            if is_gone or (known.record.status and known.record.status.state is State.SUSPENDED):
                return
            time.sleep(0.5)
        fix = f"See its log. If it is older than this command, run `slurmcd suspend {site.name}` first."
        raise Trouble(f"The daemon has not suspended {site.name} in {_SUSPEND_SECONDS} s.", fix)

    def _put_in_place(self, stops_all: bool) -> None:
        subject, pods = self.subject, Pods(self.subject, self.say)
        if not stops_all and {*self.parts} == {Part.KEYS}:
            self._write_keys()
            return
        # Each of the two keeps a copy of what the other has. Running jobs carry on without them.
        pods.stop(layout.CONTROLLER)
        pods.stop(*(() if stops_all else (layout.ACCOUNTING,)))
        self._write_keys()
        pods.renew_claims()
        pods.start(layout.DATABASE)
        if Part.DATABASE in self.parts:
            self.say("Loading the database")
            script = scripts.load_database(self.backup.manifest.parts[Part.DATABASE].size)
            pod = subject.pod(layout.DATABASE)
            [*stream(subject.site.kube, pod, layout.DATABASE, script, self.backup.pieces(Part.DATABASE))]
        folder = subject.conf.value("StateSaveLocation")
        with pods.in_place_of_the_controller() as pod:
            if Part.STATE in self.parts:
                self.say("Writing the state")
                script = scripts.unpack_state(folder, self.backup.manifest.parts[Part.STATE].size)
                [*stream(subject.site.kube, pod, layout.CONTROLLER, script, self.backup.pieces(Part.STATE))]
            [*stream(subject.site.kube, pod, layout.CONTROLLER, without_cluster_id(folder))]
        pods.start(layout.ACCOUNTING)
        pods.start_controller()
        if stops_all or Part.STATE in self.parts:
            nodes.close_until_registered(subject)
            if gone := nodes.take_workers_in(subject):
                self.say(
                    f"Jobs that no longer run, now queued again or else cancelled: {first_few(gone, 50)}"
                )
        pods.scale_up(layout.WORKER, layout.LOGIN, layout.REST)

    def _write_keys(self) -> None:
        site = self.subject.site
        for name, data in self._keys.items():
            metadata = {"name": name, "namespace": site.namespace}
            if not site.kube.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
            ):
                site.kube.patch(Ref("v1", "Secret", site.namespace, name), {"data": data})
