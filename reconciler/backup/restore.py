"""Putting a backup in place. One that is cut short leaves the cluster suspended, and is simply run again."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from reconciler.backup import fitness, nodes, scripts
from reconciler.backup.archive import Backup, Keys, Part
from reconciler.backup.pods import Pods
from reconciler.backup.subject import Subject
from reconciler.components.live import without_cluster_id
from reconciler.digest import digest
from reconciler.findings import Trouble, first_few
from reconciler.kube.ref import Ref
from reconciler.slurm import conf
from reconciler.state.queries import read_whole
from reconciler.state.record import Record
from reconciler.state.release import Release
from reconciler.state.requests import RESTORING
from reconciler.state.status import State
from reconciler.state.store import Store, record_ref
from reconciler.workloads import layout

_SUSPEND_SECONDS = 300
# The annotation has these words, and the names of the parts that are no longer as they were.
_ASKED, _ALL_PODS, _PLACED = "asked", "all-pods", "placed-"


@dataclass(frozen=True)
class Restore:
    subject: Subject
    backup: Backup
    parts: Collection[Part]
    # Whether what the cluster holds now may be lost.
    overwrite: bool
    say: Callable[[str], None]

    def run(self) -> None:
        name, noted = self.subject.site.name, {*self.subject.requests.get(RESTORING, "").split()}
        placed = _PLACED + digest([self.backup.manifest.dump(), sorted(self.parts)])
        # slurmctld may have taken new jobs since, so nothing is written twice without a look at the cost.
        is_whole = any(word.startswith(_PLACED) for word in noted)
        stops_all = _ALL_PODS in noted
        if placed not in noted:
            stops_all = self._suspend_if_fit(noted, set() if is_whole else noted)
        try:
            if not stops_all and {*self.parts} == {Part.KEYS}:
                self._write_keys()
            else:
                if placed not in noted:
                    self._put_in_place(stops_all)
                    self._note(placed, *[_ALL_PODS] * stops_all)
                self._start(stops_all)
        except Trouble as why:
            fix = f"{name} stays suspended, and partly restored, until you run this again."
            raise Trouble(str(why), f"{why.fix} {fix}".strip()) from None
        self._note()

    def _suspend_if_fit(self, noted: set[str], begun: set[str]) -> bool:
        """Returns whether every pod must stop."""
        self._require_fit(begun)
        self._note(*noted or [_ASKED])
        try:
            self._require_no_change(self._await_daemon())
            # Jobs may have come meanwhile.
            return self._require_fit(begun)
        except BaseException:
            self._note(*noted)
            raise

    def _require_no_change(self, record: Record) -> None:
        """The pods must be those of the release that this goes by."""
        site, release = self.subject.site, self.subject.release
        begun = record.pending and Store(site.kube, site.name, site.namespace).release(record.pending)
        if record.active != release.digest or (begun and _footing(begun) != _footing(release)):
            fix = "Nothing was changed. Run this again once that is over, or push the revision before it."
            raise Trouble(f"A commit is changing the images of {site.name}, or where it keeps its data.", fix)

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
        if (stops_all or begun - {_ASKED} or {*self.parts} != {Part.KEYS}) and (
            left := needed - {*self.parts}
        ):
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

    def _note(self, *words: str) -> None:
        """With no word, the cluster is no longer suspended for this."""
        site = self.subject.site
        site.kube.patch(
            record_ref(site.name, site.namespace),
            {"metadata": {"annotations": {RESTORING: " ".join(words) or None}}},
        )

    def _await_daemon(self) -> Record:
        """A pass that is under way would start what is stopped here."""
        site, end = self.subject.site, time.monotonic() + _SUSPEND_SECONDS
        self.say("Waiting for the daemon to leave the cluster alone")
        while time.monotonic() < end:
            known = read_whole(site.kube, site.name)
            is_gone = any(each.id == "status-stale" for each in known.status.findings)
            if is_gone or (known.record.status and known.record.status.state is State.SUSPENDED):
                return known.record
            time.sleep(0.5)
        fix = f"See its log. If it is older than this command, run `slurmcd suspend {site.name}` first."
        raise Trouble(f"The daemon has not suspended {site.name} in {_SUSPEND_SECONDS} s.", fix)

    def _put_in_place(self, stops_all: bool) -> None:
        subject, pods, entries = self.subject, Pods(self.subject, self.say), self.backup.manifest.parts
        # It and slurmdbd each keep a copy of what the other has. Running jobs carry on without them.
        pods.scale_down(layout.CONTROLLER)
        self._note(*self.parts, *[_ALL_PODS] * stops_all)
        pods.stop(layout.CONTROLLER)
        pods.stop(*(() if stops_all else (layout.ACCOUNTING,)))
        self._write_keys()
        pods.renew_claims()
        pods.start(layout.DATABASE)
        if Part.DATABASE in self.parts:
            self.say("Loading the database")
            script = scripts.load_database(entries[Part.DATABASE].size)
            subject.feed(
                subject.pod(layout.DATABASE), layout.DATABASE, script, self.backup.pieces(Part.DATABASE)
            )
        folder = subject.conf.value("StateSaveLocation")
        with pods.in_place_of_the_controller() as pod:
            if Part.STATE in self.parts:
                self.say("Writing the state")
                script = scripts.unpack_state(folder, entries[Part.STATE].size)
                subject.feed(pod, layout.CONTROLLER, script, self.backup.pieces(Part.STATE))
            subject.feed(pod, layout.CONTROLLER, without_cluster_id(folder))

    def _start(self, stops_all: bool) -> None:
        subject, pods = self.subject, Pods(self.subject, self.say)
        pods.start(layout.ACCOUNTING)
        pods.start_controller()
        if stops_all or Part.STATE in self.parts:
            nodes.close_until_registered(subject)
            if gone := nodes.take_workers_in(subject):
                self.say(f"Jobs that no longer run, now queued again or cancelled: {first_few(gone, 50)}")
        pods.scale_up(layout.WORKER, layout.LOGIN, layout.REST)

    def _write_keys(self) -> None:
        site = self.subject.site
        for name, data in self._keys.items():
            metadata = {"name": name, "namespace": site.namespace}
            if not site.kube.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
            ):
                site.kube.patch(Ref("v1", "Secret", site.namespace, name), {"data": data})


def _footing(release: Release) -> object:
    rendered = release.rendered
    folder = conf.effective(rendered.files).value("StateSaveLocation")
    return folder, rendered.controller_image, rendered.accounting_image
