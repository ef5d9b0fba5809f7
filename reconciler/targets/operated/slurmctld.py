"""A slurmctld in an operator's pod: asking it, and having it load what its ConfigMaps now hold."""

import hashlib
import shlex
import time
from collections.abc import Mapping
from functools import cached_property

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, Trouble, error, warning
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.slurm.conf import CONF_DIR
from reconciler.slurm.errors import complaints, explain, without_passwords
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.node import Node
from reconciler.targets.operated.discovery import container_of

# Both go on the pod. On the Controller, either would restart it.
NUDGED = "slurmcd.io/nudged"
LOADED = "slurmcd.io/loaded"

_SIDECAR = "reconfigure"
_START_SECONDS = 180
_RELOAD_SECONDS = 30
# With the file that this makes, scontrol can ask questions even while slurm.conf does not parse.
_CLIENT_CONF = f"""
for file in /run/slurmcd-client.conf /tmp/slurmcd-client.conf; do
    ( for key in ClusterName SlurmctldHost SlurmctldPort SlurmUser AuthType CredType AuthInfo; do
        grep -i -m 1 "^$key=" {CONF_DIR}/slurm.conf
    done >$file.$$; grep -qi ^SlurmctldHost $file.$$ && mv $file.$$ $file ) 2>/dev/null && echo $file && exit
    rm -f $file.$$
done"""


class Slurmctld:
    """`pod` is running. Nothing here restarts it."""

    # From `has_loaded`: the files, kubelet's name for that set of them, and when it came.
    _files: SlurmFiles
    _generation: str
    _arrived: int

    def __init__(self, site: Site, pod: Object) -> None:
        self._site, self._pod = site, pod
        self._shell = site.shell(pod, "slurmctld")

    @cached_property
    def controller(self) -> Controller:
        return Controller(self._shell, self._shell.run(_CLIENT_CONF).out.strip() or None)

    def has_loaded(self, files: Mapping[str, str], rendered: SlurmFiles) -> bool:
        """Waits until /etc/slurm has `files`, the text of the ConfigMaps that it is made of.

        `rendered` lends its origins to Slurm's complaints.
        """
        self._generation, self._arrived = self._await_files(files)
        self._files = _traced(files, rendered)
        # A reconfigure that works starts a new process, and one that fails does not.
        booted = self._boot_time(self._files)
        return booted > self._arrived or pods.annotation(self._pod, LOADED) == self._generation

    def activate(self, reconfigure: Reconfigure | None) -> list[Finding]:
        """After `has_loaded`. Returns warnings, and raises `Failure`."""
        if reconfigure is None:
            return self._sidecar_warnings(self._files)
        before = self.controller.nodes()
        self._reconfigure(self._files, reconfigure)
        warnings = self._await_workers(before, self._arrived)
        self._annotate(LOADED, self._generation)
        return warnings

    def _await_files(self, files: Mapping[str, str]) -> tuple[str, int]:
        """Left alone, kubelet takes up to a minute. Any change to a pod makes it sync that pod at once."""
        sums = [hashlib.sha256(text.encode()).hexdigest() for text in files.values()]
        script = f"""cd {CONF_DIR} && generation=$(readlink ..data) && cd "$generation" &&
            echo "$generation" && stat -c %Y {CONF_DIR}/..data && sha256sum -- {shlex.join(files)}"""
        nudged = 0.0

        def look() -> tuple[str, int] | None:
            nonlocal nudged
            lines = self._shell.run(script).out.splitlines()
            if [line.split()[0] for line in lines[2:]] == sums:
                return lines[0], int(lines[1])
            # kubelet's cache of the ConfigMap may have been a moment behind the last nudge.
            if time.time() - nudged > 1:
                nudged = time.time()
                self._annotate(NUDGED, f"{nudged:.3f}")
            return None

        what = f"kubelet to refresh {CONF_DIR} in {self._pod['metadata']['name']}"
        if (found := self._site.poll(look, 10, what)) is None:
            raise Waiting(what)
        return found

    def _boot_time(self, files: SlurmFiles) -> int:
        try:
            return int(self.controller.config()["BOOT_TIME"])
        except Trouble:
            # Under a supervisor, the container runs on whether or not slurmctld does.
            since = time.time() - (pods.started_at(self._pod, "slurmctld") or 0)
            log = recent_logs(self._site, self._pod, 60)
            if "fatal:" in log and since > 10 and not pods.is_ready(self._pod):
                raise Failure(explain(log, files, self._site.origin)) from None
            if since < _START_SECONDS:
                raise Waiting("slurmctld to answer") from None
            raise

    def _reconfigure(self, files: SlurmFiles, reconfigure: Reconfigure) -> None:
        """Through the real slurm.conf, so that scontrol refuses one that it can't parse."""
        start = time.monotonic()
        # The first try may have met the sidecar's own reconfigure.
        script = "scontrol reconfigure || { sleep 1; scontrol reconfigure; } || exit\n"
        result = self._shell.run(script + reconfigure.reclosing, 150)
        if result.code:
            log = recent_logs(self._site, self._pod, int(time.monotonic() - start) + 2)
            said = result.err if "fatal:" in result.err else f"{result.err}\n{log}"
            raise Failure(explain(said, files, self._site.origin), *self._sidecar_warnings(files))

    def _await_workers(self, before: dict[str, Node], arrived: int) -> list[Finding]:
        """A worker whose new config fails carries on with the old one, and so keeps its start time."""
        behind = listening = [name for name, node in before.items() if node.responds and node.started]

        def have_reloaded() -> bool | None:
            nonlocal behind
            nodes = self.controller.nodes()
            behind = [
                name
                for name in behind
                if name in nodes
                and nodes[name].responds
                and nodes[name].started in ("", before[name].started)
                and int(before[name].started) < arrived
            ]
            return None if behind else True

        if self._site.poll(have_reloaded, _RELOAD_SECONDS, "the workers to reload"):
            return []
        message = f"{', '.join(behind[:5])} did not reload in {_RELOAD_SECONDS} s."
        at, fix = self._site.origin, "See the logs of that pod's slurmd and logfile containers."
        if behind == listening:
            raise Failure(error("workers-not-reloaded", at, message, fix))
        return [warning("workers-not-reloaded", at, message, fix)]

    def _sidecar_warnings(self, files: SlurmFiles) -> list[Finding]:
        """Its SUCCESS names no revision and so proves nothing, but its failures are worth telling."""
        log = log_of(self._site, self._pod, _SIDECAR, 10).rpartition("SUCCESS")[2]
        if "Failed to reconfigure" not in log:
            return []
        said = without_passwords("; ".join(complaints(log)), files)[:300]
        message = "The operator's sidecar is failing to reconfigure Slurm" + (f": {said}" if said else ".")
        fix = f"See `kubectl -n {self._site.namespace} logs {self._pod['metadata']['name']} -c {_SIDECAR}`."
        return [warning("sidecar-failing", self._site.origin, message, fix)]

    def _annotate(self, key: str, value: str) -> None:
        metadata = {"uid": self._pod["metadata"]["uid"], "annotations": {key: value}}
        try:
            self._pod = self._site.kube.patch(Ref.of(self._pod), {"metadata": metadata})
        except ApiError as answer:
            if answer.is_replaced:
                raise Waiting("the controller's new pod") from None
            raise


def recent_logs(site: Site, pod: Object, seconds: int) -> str:
    """Slinky's daemons log to a pipe, which the logfile container prints."""
    return "\n".join(log_of(site, pod, container, seconds) for container in ("slurmctld", "logfile"))


def log_of(site: Site, pod: Object, container: str, seconds: int) -> str:
    if not container_of(pod["spec"], container):
        return ""
    query = {"container": container, "sinceSeconds": str(seconds), "tailLines": "2000"}
    try:
        answer = site.kube.stream(f"{site.kube.path(*Ref.of(pod))}/log", query.items(), 10)
    except ApiError:
        return ""  # A log only ever explains, so the pass goes on without it.
    return str(answer.data.decode(errors="replace"))


def _traced(files: Mapping[str, str], rendered: SlurmFiles) -> SlurmFiles:
    """Slurm counts lines in the operator's file, which has more of them than ours."""
    traced = {}
    for name, text in files.items():
        origins = dict(rendered[name].lines()) if name in rendered else {}
        traced[name] = SlurmFile(text, tuple(origins.get(line) for line in text.split("\n")))
    return traced
