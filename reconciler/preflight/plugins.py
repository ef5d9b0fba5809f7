"""Plugins that a boot can't vouch for, because it replaces them or only a job loads them."""

from reconciler.findings import Finding, Origin, error
from reconciler.preflight.image import Image
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.programs import Place

# Each key with its plugins' kind, which Slurm lets some values leave out.
_EVERYWHERE = {
    "AuthType": "auth",
    "CredType": "cred",
    "CertmgrType": "certmgr",
    "SwitchType": "switch",
    "TLSType": "tls",
}
_KINDS: dict[Place, dict[str, str]] = {
    "controller": {
        **_EVERYWHERE,
        "AccountingStorageType": "accounting_storage",
        "AuthAltTypes": "auth",
        "BurstBufferType": "burst_buffer",
        "JobCompType": "jobcomp",
    },
    "worker": {
        **_EVERYWHERE,
        "AcctGatherEnergyType": "acct_gather_energy",
        "AcctGatherFilesystemType": "acct_gather_filesystem",
        "AcctGatherInterconnectType": "acct_gather_interconnect",
        "AcctGatherProfileType": "acct_gather_profile",
        "CgroupPlugin": "cgroup",
        "JobAcctGatherType": "jobacct_gather",
        "JobContainerType": "job_container",
        "MpiDefault": "mpi",
        "NamespaceType": "namespace",
        "NodeFeaturesPlugins": "node_features",
        "ProctrackType": "proctrack",
        "TaskPlugin": "task",
    },
}
_NO_PLUGIN = {"none", "autodetect", "disabled", "openmpi"}
# Old words that Slurm still takes for the new ones; the last from 25.11.
_RENAMED = {"rsmi": "gpu", "infiniband": "interconnect", "crypto/": "cred/", "job_container/": "namespace/"}


def missing_plugins(
    files: SlurmFiles, image: Image, place: Place, fallback: Origin, where: str
) -> list[Finding]:
    config, cgroups = conf.effective(files), conf.effective(files, "cgroup.conf")
    findings = []
    for key, kind in _KINDS[place].items():
        line = (cgroups if key == "CgroupPlugin" else config).get(key)
        # The default MPI plugin is no reason to refuse an image that is not meant for MPI.
        if line is None or (key == "MpiDefault" and line.origin is None):
            continue
        for name in line.value.split(","):
            short = name.removeprefix(f"{kind}/")
            spellings = {
                f"{kind}/{short}",
                *(name.replace(old, new) for old, new in _RENAMED.items() if old in name),
            }
            if not name or name.rpartition("/")[2].lower() in _NO_PLUGIN or any(map(image.has, spellings)):
                continue
            others = sorted(p.removeprefix(f"{kind}_") for p in image.plugins if p.startswith(f"{kind}_"))
            choice = f"use one that it has ({', '.join(others)})" if others else "remove the setting"
            message = f"{key} names the plugin {name}, which is not installed {where}."
            fix = f"Add the plugin to the image, or {choice}."
            findings.append(error("missing-plugin", line.origin or fallback, message, fix, line.text))
    return findings
