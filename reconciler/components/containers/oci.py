"""`containers` in cluster.yaml: the oci.conf with which `srun --container` starts crun."""

from collections.abc import Sequence
from dataclasses import asdict

from reconciler.components.feature import Feature, script_of
from reconciler.findings import Finding, Origin, error, first_few, info, warning
from reconciler.render.node_sets import NodeSet
from reconciler.slurm.conf import CONF_DIR
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_WRAPPER = "slurmcd/crun.sh"
_OCI_CONF = (
    # These name files that the container does not have.
    'EnvExclude="^(SLURM_CONF|SLURM_CONF_SERVER)="',
    f'RunTimeRun="exec {CONF_DIR}/{_WRAPPER} run %b %j.%s"',
    f'RunTimeQuery="{CONF_DIR}/{_WRAPPER} state"',
    'RunTimeKill="true"',
    f'RunTimeDelete="{CONF_DIR}/{_WRAPPER} delete %m %j.%s"',
)


class Oci(Feature):
    name = "containers"

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        runtime = spec.settings.at("containers.runtime")
        return None if runtime.is_null else runtime

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        runtime = spec.settings.at("containers.runtime")
        at = runtime.origin or spec.origin
        if runtime.text != "crun":
            message = f"containers.runtime can't be {runtime.text[:40]!r}."
            fix = "Write crun. For another runtime, remove this and add files/oci.conf."
            findings.append(error("bad-setting", at, message, fix))
        if "oci.conf" in spec.files:
            message = "oci.conf is given twice: as files/oci.conf, and by containers.runtime."
            findings.append(error("file-given-twice", at, message, "Keep one of the two."))
        if masked := [each.name for each in sets if not _sees_all_of_proc(each)]:
            message = (
                f"Kubernetes hides parts of /proc in the pods of {first_few(masked, 3)}, "
                "so a container there can't mount a /proc of its own."
            )
            fix = "Have each bundle bind the pod's /proc, as docs/how-to/containers.md shows."
            findings.append(info("container-proc-masked", at, message, fix))
        findings += dict.fromkeys(each for one in sets for each in _seccomp_findings(one, at))
        self.files["oci.conf"] = SlurmFile.from_lines((line, at) for line in _OCI_CONF)
        self.files[_WRAPPER] = script_of(__package__, "crun.sh")
        self.details["at"] = asdict(at)


def _seccomp_findings(node_set: NodeSet, at: Origin) -> list[Finding]:
    """What a profile of the user's own allows, only a worker can tell."""
    context = node_set.values.get("securityContext")
    profile = context.at("seccompProfile.type")
    if profile.text != "RuntimeDefault" or context.get("privileged").data is True:
        return []
    message = (
        "crun needs user namespaces and pivot_root, and the RuntimeDefault seccomp profile forbids them."
    )
    fix = "Name a profile that allows both, or Unconfined."
    return [warning("container-runtime-unusable", profile.origin or at, message, fix)]


def _sees_all_of_proc(node_set: NodeSet) -> bool:
    context = node_set.values.get("securityContext")
    return context.get("privileged").data is True or context.get("procMount").text == "Unmasked"
