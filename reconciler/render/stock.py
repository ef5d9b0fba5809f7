"""Stock equivalents of the SUNK defaults that need CoreWeave, for the native and slinky targets.

Only a default is ever replaced. What the user wrote stands, unless stock Slurm could not start with it.
"""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.findings import Finding, warning
from reconciler.render.settings import Setting, find, layered, settings_in, text_of, value_of
from reconciler.render.user_section import user_settings
from reconciler.slurm.conf import effective
from reconciler.slurm.keys import PATCHED_KEYS
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import NULL, Value

_REGISTRY = "ghcr.io/slinkyproject"
_SUNK_SCRIPTS = "/usr/share/sunk/"
# Maps under slurmConfig that stand for files of their own.
_OTHER_FILES = ("cgroupConfig", "namespaceConfig")
_DROPPED_DEFAULTS = (
    # Every srun fails in an image without PMIx, and `srun --mpi=pmix` needs no default.
    "mpidefault",
    # SlurmdSpecOverride: 24.11 rejects it, and later releases subtract the pod's limit from a RealMemory
    # that is already below that limit.
    "taskpluginparam",
)
_WITHOUT_CGROUPS = {
    "proctracktype": "proctrack/linuxproc",
    "taskplugin": "task/affinity",
    "jobacctgathertype": "jobacct_gather/linux",
}
_NEEDS_TOPOLOGY_FILE = ("topology/tree", "topology/block")


def slurm_config(spec: ClusterSpec, findings: list[Finding]) -> list[Setting]:
    """`slurmConfig` over SUNK's own defaults. A key that the user removed has an empty value."""
    entries = dict(spec.values.get("slurmConfig").entries)
    if spec.sunk_version.empty_removes_default:
        given = spec.given.get("slurmConfig").entries
        entries |= {key: value for key, value in given.items() if value.data in ("", [])}
    return settings_in(
        Value({key: value for key, value in entries.items() if key not in _OTHER_FILES}), findings
    )


def accounting_enabled(spec: ClusterSpec) -> bool:
    """Whether slurmctld will want a slurmdbd."""
    storage = find(layered(slurm_config(spec, []), user_settings(spec)), "AccountingStorageType")
    if storage is None or not storage.value.endswith("slurmdbd"):
        return False
    return storage.origin is not None or spec.values.at("accounting.enabled").data is not False


def cgroup_settings(spec: ClusterSpec, findings: list[Finding]) -> list[Setting]:
    settings = layered(settings_in(spec.values.at("slurmConfig.cgroupConfig"), findings))
    if value_of(settings, "CgroupPlugin") == "disabled":
        return [setting for setting in settings if setting.origin]
    return [
        replace(setting, value="autodetect")
        if setting.name == "cgroupplugin" and not setting.origin
        else setting
        for setting in settings
    ]


def cgroups_enabled(spec: ClusterSpec) -> bool:
    if "cgroup.conf" in spec.files:
        return effective(spec.files, "cgroup.conf").value("CgroupPlugin") != "disabled"
    return value_of(cgroup_settings(spec, []), "CgroupPlugin") != "disabled"


def stock_settings(spec: ClusterSpec, settings: Sequence[Setting], findings: list[Finding]) -> list[Setting]:
    """slurm.conf's settings as stock Slurm can run them."""
    accounting, cgroups = accounting_enabled(spec), cgroups_enabled(spec)
    jwt = "auth/jwt" in value_of([*settings, *user_settings(spec)], "AuthAltTypes")
    kept = []
    for setting in settings:
        name = setting.name
        if name in PATCHED_KEYS:
            if setting.origin:
                message = f"{setting.key} exists only in CoreWeave's patched Slurm, so it is left out."
                findings.append(warning("patched-key-dropped", setting.origin, message, "Remove it."))
        elif name == "topologyplugin":
            kept += _topology_plugin(spec, setting, findings)
        elif setting.origin:
            kept.append(setting)
        elif name in _WITHOUT_CGROUPS and not cgroups:
            kept.append(replace(setting, value=_WITHOUT_CGROUPS[name]))
        elif not (
            name in _DROPPED_DEFAULTS
            or setting.value.startswith(_SUNK_SCRIPTS)
            or (name.startswith("accountingstor") and not accounting)
            or (name == "authaltparameters" and not jwt)
            # 24.11 applies the keep-alive options to auth/slurm's local socket too, with an error each time.
            or (name == "communicationparameters" and spec.slurm == "24.11")
        ):
            kept.append(setting)
    return kept


def _topology_plugin(spec: ClusterSpec, setting: Setting, findings: list[Finding]) -> list[Setting]:
    """Without its file, a tree or block plugin makes slurmctld wait for a minute and then exit."""
    if "topology.conf" in spec.files:
        return [setting]
    # A generated topology brings the line with it.
    is_generated = spec.values.at("compute.generateTopology").data and "topology.yaml" not in spec.files
    if setting.origin is None or is_generated:
        return []
    if setting.value in _NEEDS_TOPOLOGY_FILE and ("topology.yaml" not in spec.files or spec.slurm == "24.11"):
        message = f"TopologyPlugin is left out: there is no topology file that Slurm {spec.slurm} reads."
        findings.append(
            warning("topology-plugin-dropped", setting.origin, message, "Add files/topology.conf.")
        )
        return []
    return [setting]


def user_set(value: Value) -> Value:
    """What is left of a value without its defaults."""
    if isinstance(value.data, dict):
        kept = {key: part for key, entry in value.data.items() if not (part := user_set(entry)).is_null}
        return replace(value, data=kept) if kept or value.origin else NULL
    return value if value.origin else NULL


def default_repository(component: str) -> str:
    return f"{_REGISTRY}/{component}"


def image_of(spec: ClusterSpec, value: Value, component: str) -> str:
    """The image for an `image:` map. `component` is Slinky's name for it, such as slurmd or login."""
    own, shared = user_set(value), user_set(spec.values.at("slurmCluster.spec.slurmImage"))
    if isinstance(own.data, str) and own.data:
        return own.data
    repository = (
        text_of(own.get("repository")) or text_of(shared.get("repository")) or default_repository(component)
    )
    if "@" in repository:
        return repository
    # A digest names one image, so the cluster's is no use to a component with an image of its own.
    has_own = text_of(own.get("repository")) or text_of(own.get("tag"))
    digest = text_of(own.get("digest")) or ("" if has_own else text_of(shared.get("digest")))
    tag = text_of(own.get("tag")) or text_of(shared.get("tag"))
    if ":" not in repository.rpartition("/")[2] and (tag or not digest):
        repository = f"{repository}:{tag or f'{spec.slurm}-ubuntu24.04'}"
    return f"{repository}@{digest}" if digest else repository
