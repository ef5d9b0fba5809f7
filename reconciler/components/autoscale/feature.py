"""What autoscaling adds to Slurm's files."""

import re
from collections.abc import Sequence
from dataclasses import asdict

from reconciler.components.autoscale.policy import NAME, policies_in
from reconciler.components.feature import Feature, script_of, seconds_allowed
from reconciler.findings import Finding, Origin, error
from reconciler.render.node_sets import NodeSet, gpu_resource
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout

_RING, _AWAIT_NODES = "slurmcd/autoscale/ring.sh", "slurmcd/autoscale/await_nodes.sh"
# Slurm gives its scripts no PATH.
_PATH = "/usr/local/bin:/usr/bin:/bin:/opt/slurm/bin"
# Power saving is off without a SuspendTime. The daemon says when a worker sleeps, so that none does
# while nobody could wake it.
_TEN_YEARS = 10 * 365 * 24 * 3600
_UNUSED = ("ResumeFailProgram", "SuspendExcNodes", "SuspendExcParts", "SuspendExcStates")
_OPTIONS = ("SuspendTime", "SuspendTimeout", "ResumeTimeout", "PowerDownOnIdle")


class Autoscale(Feature):
    name = NAME

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        written = spec.settings.get(NAME)
        self._at = written.origin or spec.origin
        policies = policies_in(written, sets, self._at, findings)
        self.details = {name: asdict(policy) for name, policy in sorted(policies.items())}
        # The daemon gives a pod up first, and knows why.
        self._timeout = max((each.start_timeout for each in policies.values()), default=0) + 60
        self._owned = {
            "ResumeProgram": f"/etc/slurm/{_RING}",
            "SuspendProgram": f"/etc/slurm/{_RING}",
            "ResumeTimeout": str(self._timeout),
            "SuspendTime": str(_TEN_YEARS),
            # The daemon ends it as soon as the pod has gone.
            "SuspendTimeout": "120",
        }
        self.defaults = self._owned | {"ResumeRate": "0", "SuspendRate": "0"}
        self.hooks = {"PrologSlurmctld": _AWAIT_NODES}
        self.options = [
            ("SlurmctldParameters", "power_save_interval=0"),
            ("SchedulerParameters", "requeue_on_resume_failure"),
        ]

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        written = spec.settings.get(NAME)
        return written if written.entries else None

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        for key in (*self._owned, *_UNUSED):
            if view.value(key) != self._owned.get(key, ""):
                line = view.get(key)
                self._clash(key, line.origin if line else None)
        for line in (*view.partitions.values(), *view.nodes):
            for key in filter(line.option, _OPTIONS):
                self._clash(key, line.origin)
        script = script_of(__package__, "await_nodes.sh").text.replace("@PATH@", _PATH)
        seconds = seconds_allowed(view, "Prolog", self._timeout)
        self.files = {
            "gres.conf": self._gres(files["gres.conf"]),
            _RING: script_of(__package__, "ring.sh"),
            _AWAIT_NODES: SlurmFile(script.replace("@SECONDS@", str(seconds))),
        }

    def _gres(self, given: SlurmFile) -> SlurmFile:
        """Slurm can't detect a sleeping worker's GPUs, and makes no such node while it is told to."""
        detects = (at for text, at in given.lines() if re.match(r"(?i)\s*AutoDetect=(?!off)", text))
        if "gres.conf" in self.spec.files:
            for at in [] if "autodetect=off" in given.text.lower() else [*detects][:1]:
                message = "Slurm can't use AutoDetect for the workers of an autoscaled set."
                fix = "Give them lines such as: NodeName=NAMES AutoDetect=off Name=gpu File=/dev/nvidia[0-7]"
                self.findings.append(error("bad-autoscale", at or self._at, message, fix))
            return given
        sets = [each for each in self.sets if each.name in self.details and each.replicas != 0]
        for each in sets:
            if "gpu:" in (each.gres or "") and (resource := gpu_resource(each.values)) != "nvidia.com/gpu":
                message = f"Slurm can't detect the {resource} GPUs of {each.name} while its workers sleep."
                fix = "Write files/gres.conf with: NodeName=NAMES AutoDetect=off Name=gpu File=DEVICES"
                self.findings.append(error("bad-autoscale", each.origin, message, fix))
        lines = [(_gres_line(self.spec.name, each), each.origin) for each in sets]
        return SlurmFile.from_lines([*given.lines(), *lines]) if [*detects] else given

    def _clash(self, key: str, at: Origin | None) -> None:
        message = f"{key} can't be set or removed here, since `autoscale` runs Slurm's power saving."
        fix = "Remove it. Each set's min, idle and startTimeout are under `autoscale` in cluster.yaml."
        self.findings.append(error("owned-key", at or self._at, message, fix))


def _gres_line(cluster: str, node_set: NodeSet) -> str:
    last = (node_set.replicas or 1) - 1
    line = f"NodeName={layout.workers_name(cluster, node_set.name)}-[0-{last}] AutoDetect=off"
    if gpus := re.search(r"(?:^|,)gpu:(?:([\w.-]+):)?(\d+)(?:,|$)", node_set.gres or ""):
        line += " Name=gpu" + (f" Type={gpus[1]}" if gpus[1] else "")
        line += f" File=/dev/nvidia[0-{int(gpus[2]) - 1}]"
    return line
