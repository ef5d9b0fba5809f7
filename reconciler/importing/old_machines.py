"""The settings that describe the old machines, and would be wrong or fatal in pods."""

import posixpath
import re
from dataclasses import replace

from reconciler.findings import Origin
from reconciler.importing.editing import put, take, take_options, take_words
from reconciler.importing.result import Imported, first_of, listed, origin_of
from reconciler.redaction import holds_secret
from reconciler.slurm.conf import Effective
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.targets.native.render import owned_keys
from reconciler.workloads import layout

# Beside the keys that the target owns.
_PLACES = """
ControlMachine ControlAddr BackupController BackupAddr StateSaveLocation PluginDir FrontendName RebootProgram
SlurmSchedLogFile SlurmSchedLogLevel SlurmctldPrimaryOnProg SlurmctldPrimaryOffProg
"""
_CGROUP_PLACES = "CgroupMountpoint CgroupSlice IgnoreSystemd IgnoreSystemdOnFailure SystemdTimeout"
_DATABASE = """
AccountingStorageHost AccountingStorageBackupHost AccountingStorageExternalHost AccountingStoragePort
AccountingStoragePass AccountingStorageParameters
"""
_POWER_SAVING = """
SuspendProgram ResumeProgram ResumeFailProgram SuspendTime SuspendTimeout ResumeTimeout SuspendRate ResumeRate
SuspendExcNodes SuspendExcParts SuspendExcStates PowerAction
"""
_POWER_WORDS = """
cloud_dns idle_on_node_suspend max_powered_nodes power_save_interval power_save_min_interval
reboot_from_controller
"""
_LOCAL = re.compile(r"(?:^|[/=,@])(?:localhost|127\.0\.0\.1)\b")
_ADDRESSES = re.compile("(host|addr|loc|params|parameters)$", re.IGNORECASE)
_PATH = re.compile(r"(?:^|[=, ])/\w")
# Plugins that fail to load, or measure nothing, without a library or a device.
_NEEDY = {
    "AcctGatherEnergyType": "gpu ibmaem ipmi pm_counters rapl rsmi xcc",
    "AcctGatherFilesystemType": "lustre",
    "AcctGatherInfinibandType": "ofed",
    "AcctGatherInterconnectType": "ofed",
    "AcctGatherProfileType": "hdf5",
    "BurstBufferType": "datawarp",
    "MpiDefault": "pmix pmix_v2 pmix_v3 pmix_v4 pmix_v5 pmix_v6 cray_shasta",
    "NodeFeaturesPlugins": "helpers knl_generic",
    "SwitchType": "hpe_slingshot nvidia_imex",
}


def leave_behind(view: Effective, cgroup: Effective, cluster: str, imported: Imported) -> None:
    _places(view, cgroup, cluster, imported)
    _authentication(view, imported)
    _accounting(view, imported)
    _power_saving(view, imported)
    _host_names(view, imported)


def _places(view: Effective, cgroup: Effective, cluster: str, imported: Imported) -> None:
    lines = [
        *take(view, " ".join(owned_keys(cluster).keys() - {"AuthAltParameters"}) + _PLACES),
        *take_words(view, "CommunicationParameters", "NoInAddrAny NoCtldInAddrAny"),
    ]
    if view.value("JobCompType", "none").endswith("none"):
        lines += take(view, "JobCompLoc JobCompHost JobCompPort JobCompUser JobCompPass")
    log = view.get("JobCompLoc")
    is_file = view.value("JobCompType").endswith("filetxt")
    if log and is_file and posixpath.dirname(log.value) != layout.LOGS:
        put(view, "JobCompLoc", f"{layout.LOGS}/jobcomp.log", log)
        imported.changed(
            origin_of(log), f"JobCompLoc moves to {layout.LOGS}, the folder for logs in the pod."
        )
    lines.sort(key=lambda line: line.line)
    of_cgroups = take(cgroup, _CGROUP_PLACES)
    of_cgroups += take(cgroup, "CgroupPlugin") if cgroup.value("CgroupPlugin") != "disabled" else []
    if lines or of_cgroups:
        keys = listed(line.key for line in [*lines, *of_cgroups])
        message = f"These belong to the old hosts and are left out, since pods have their own: {keys}."
        imported.not_needed(first_of(lines or of_cgroups), message)
    if addresses := take_options(view, "NodeAddr NodeHostname BcastAddr Port"):
        keys = listed(line.key for line in addresses)
        message = f"The nodes' addresses ({keys}) are left out, since each pod has its own."
        imported.not_needed(first_of(addresses), message)


def _authentication(view: Effective, imported: Imported) -> None:
    lines = [
        *(line for line in take(view, "AuthType CredType CryptoType") if not line.value.endswith("slurm")),
        *take(view, "AuthInfo"),
        *take_words(view, "AuthAltTypes", "auth/munge auth/none"),
        *take_words(view, "AuthAltParameters", "jwt_key"),
    ]
    if lines:
        message = (
            f"The old hosts' authentication ({listed(line.key for line in lines)}) is left out. "
            "The cluster uses auth/slurm, with new keys that slurmcd makes."
        )
        imported.not_needed(first_of(lines), message)
    is_encrypted = not view.value("TLSType", "none").endswith("none")
    lines = take(view, "TLSType TLSParameters CertmgrType CertmgrParameters CertgenType CertgenParameters")
    if is_encrypted:
        message = (
            "TLS is left out, since its certificates are the old hosts'. Slurm's traffic is not encrypted."
        )
        fix = f"Mount certificates in the pods, then set {listed(line.key for line in lines)} in slurmConfig."
        imported.left_out(first_of(lines), message, fix)


def _accounting(view: Effective, imported: Imported) -> None:
    """A second controller of the same name would take the first one's place in the old slurmdbd."""
    lines, storage = take(view, _DATABASE), view.get("AccountingStorageType")
    keys = f" These belong to the old hosts and are left out: {listed(line.key for line in lines)}."
    if storage is None or not storage.value.endswith("slurmdbd"):
        if lines:
            imported.not_needed(first_of(lines), f"The cluster uses no slurmdbd.{keys}")
        return
    message = "The cluster gets its own slurmdbd, with an empty database: no accounts, limits or job history."
    if view.value("AccountingStorageEnforce").lower() not in ("", "0", "none"):
        message += " AccountingStorageEnforce refuses the jobs of a user who has no account."
    options = (
        line.option(key) for line in view.partitions.values() for key in ("QOS", "AllowQos", "DenyQos")
    )
    names = [
        name for each in options if each for name in each.split(",") if name.lower() not in ("all", "normal")
    ]
    settings = imported.files[CLUSTER_FILE]
    if names and isinstance(settings, dict):
        settings["qos"] = {name.lower(): {} for name in names}
    needed = (
        f" The partitions' QoS ({listed(names)}) are declared there, with no limits yet." if names else ""
    )
    fix = (
        f"Declare `accounts`, `qos` and `users` in cluster.yaml; `sacctmgr dump` lists the old ones.{needed}"
    )
    imported.to_review(origin_of(storage), message + (keys if lines else ""), fix)


def _power_saving(view: Effective, imported: Imported) -> None:
    was_on = any(view.get(key) for key in ("SuspendProgram", "ResumeProgram", "PowerAction"))
    in_cloud = [line for line in view.nodes if (line.option("State") or "").upper() == "CLOUD"]
    lines = [
        *take(view, _POWER_SAVING),
        *take_words(view, "SlurmctldParameters", _POWER_WORDS),
        *take_options(view, "SuspendTime SuspendTimeout ResumeTimeout PowerDownOnIdle"),
    ]
    keys = listed([*(line.key for line in lines), *("State=CLOUD" for _ in in_cloud)])
    if was_on or in_cloud:
        message = f"Power saving is left out ({keys}), so every node becomes a pod that always runs."
        fix = "To run a node set's pods only when jobs need them, add `autoscale: {SET: {}}` to cluster.yaml."
        imported.left_out(first_of(lines or in_cloud), message, fix)
    elif lines:
        imported.not_needed(first_of(lines), f"Power saving was not in use, so these are left out: {keys}.")


def _host_names(view: Effective, imported: Imported) -> None:
    if lines := take(view, "DownNodes"):
        message = f"DownNodes is left out, so the pods for {listed(line.value for line in lines)} take jobs."
        imported.left_out(first_of(lines), message, "Lower their node set's replicas in values.yaml.")
    if lines := [line for line in take_options(view, "AllocNodes") if line.value.upper() != "ALL"]:
        message = "AllocNodes names old hosts, so it is left out, and jobs can be submitted from any pod."
        imported.left_out(first_of(lines), message, "To limit who submits, use AllowGroups or AllowAccounts.")
    lines = take_options(view, "Topology")
    if view.value("TopologyPlugin", "none").rpartition("/")[2] not in ("none", "default", "flat"):
        lines += take(view, "TopologyPlugin")
    if lines:
        leave_topology(origin_of(lines[-1]), imported)


def leave_topology(at: Origin, imported: Imported) -> None:
    message = (
        "The topology names old hosts, so it is left out, and jobs are placed with no regard to switches."
    )
    fix = "Set compute.generateTopology: true, which makes it from the labels of Kubernetes Nodes."
    imported.left_out(at, message, fix)


def list_what_to_review(view: Effective, programs: set[str], imported: Imported) -> None:
    """Of the settings that stay. `programs` are the keys, in lower case, whose files are seen to already."""
    lines = [line for name, each in view.settings.items() for line in each if name not in programs]
    lines = [line for line in lines if not holds_secret(f"{line.key}={line.value}")]
    usual = ("/tmp", "/dev/shm", "/dev/null", f"{layout.LOGS}/")
    skipped = ("bcastexclude", "interactivestepoptions")
    if paths := [
        line
        for line in lines
        if _PATH.search(line.value) and not line.value.startswith(usual) and line.key.lower() not in skipped
    ]:
        named = listed(f"{line.key}={line.value}" for line in paths)
        message = f"These are kept, but name paths of the old hosts: {named}."
        imported.to_review(first_of(paths), message, "Mount those paths in the pods, or change the settings.")
    if local := [line for line in lines if _LOCAL.search(line.value) and _ADDRESSES.search(line.key)]:
        message = f"In {listed(line.key for line in local)}, localhost now means the controller's own pod."
        imported.to_review(first_of(local), message, "Give the service's real address in slurmConfig.")
    if plugins := [
        replace(line, value=item)
        for key, names in _NEEDY.items()
        for line in view.all(key)
        for item in view.items(key)
        if item.rpartition("/")[2] in names.split()
    ]:
        named = listed(f"{line.key}={line.value}" for line in plugins)
        message = f"These plugins are kept, but need libraries or devices that a pod may lack: {named}."
        fix = "Use an image and machines that have them, or remove them from slurmConfig."
        imported.to_review(first_of(plugins), message, fix)
    if (line := view.get("ReturnToService")) and line.value in ("0", "1"):
        message = f"With ReturnToService={line.value}, a node may stay DOWN after its pod has restarted."
        imported.to_review(origin_of(line), message, "Set ReturnToService: 2 in slurmConfig.")
    if lines := [
        each for each in view.partitions.values() if (each.option("AllowGroups") or "ALL").upper() != "ALL"
    ]:
        groups = listed(name for each in lines for name in (each.option("AllowGroups") or "").split(","))
        message = (
            f"AllowGroups names groups of the old hosts ({groups}), and admits nobody until pods know them."
        )
        fix = "Declare `groups` and `users` in cluster.yaml, or connect your directory under nsscache."
        imported.to_review(first_of(lines), message, fix)
