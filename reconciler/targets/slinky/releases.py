"""What each release of Slinky's operator writes into slurm.conf before a Controller's extraConf."""

from reconciler.render.global_settings import CONFIGLESS
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec

# The operator asks Slurm's REST API in a version that older releases lack.
OLDEST_SLURM = "25.11"
_LOGS = "/var/log/slurm"


def jwt_field(release: str) -> str:
    return "jwtHs256KeyRef" if release == "1.0" else "jwtKeyRef"


def default_files(release: str) -> dict[str, SlurmFile]:
    """Each is left out if a ConfigMap of the Controller's has a file of its name."""
    files = {"cgroup.conf": SlurmFile("CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n")}
    return files if release == "1.2" else files | {"gres.conf": SlurmFile("AutoDetect=nvidia\n")}


def owned_keys(spec: ClusterSpec, controller: str, cluster_name: str) -> dict[str, str | None]:
    """The keys that its pods, Services and volumes are built round."""
    service = f"{controller}-controller"
    jwt_key = "jwt_hs256.key" if spec.slinky == "1.0" else "jwt.key"
    return {
        "ClusterName": cluster_name,
        "SlurmUser": "slurm",
        "SlurmctldHost": f"{service}-0({service}.{spec.namespace})",
        "SlurmctldAddr": None,
        "SlurmctldPort": "6817",
        "SlurmctldPidFile": None,
        "StateSaveLocation": f"/var/spool/slurmctld/{cluster_name}",
        "SlurmdUser": "root",
        "SlurmdPort": "6818",
        "SlurmdPidFile": None,
        "SlurmdSpoolDir": "/var/spool/slurmd",
        "SlurmctldLogFile": f"{_LOGS}/slurmctld.log",
        "SlurmSchedLogFile": f"{_LOGS}/slurmctld.log",
        "SlurmdLogFile": f"{_LOGS}/slurmd.log",
        "AuthType": "auth/slurm",
        "CredType": "cred/slurm",
        "AuthAltTypes": "auth/jwt",
        "AuthAltParameters": f"jwt_key=/etc/slurm/{jwt_key}",
        "AuthInfo": "use_client_ids",
    }


def default_keys(release: str, *, cgroups: bool, slurmdbd: str | None) -> dict[str, str]:
    """The keys that extraConf may set again. `slurmdbd` is the host of the Controller's Accounting."""
    keys = {"MaxNodeCount": "1024", "AccountingStorageType": "accounting_storage/none"}
    if slurmdbd:
        keys["AccountingStorageType"] = "accounting_storage/slurmdbd"
        keys |= {"AccountingStorageHost": slurmdbd, "AccountingStoragePort": "6819"}
    if release == "1.2":
        return keys | {"SlurmctldParameters": f"{CONFIGLESS},reconfig_on_restart"}
    gatherer = "none" if not slurmdbd else "cgroup" if cgroups else "linux"
    return keys | {
        "ReturnToService": "2",
        "GresTypes": "gpu",
        "LogTimeFormat": "iso8601,format_stderr",
        "CommunicationParameters": "block_null_hash",
        "SelectTypeParameters": "CR_Core_Memory",
        "SlurmctldParameters": f"{CONFIGLESS},enable_stepmgr" if cgroups else CONFIGLESS,
        "ProctrackType": "proctrack/cgroup" if cgroups else "proctrack/linuxproc",
        "TaskPlugin": "task/affinity,task/cgroup" if cgroups else "task/affinity",
        "JobAcctGatherType": f"jobacct_gather/{gatherer}",
        **({"PrologFlags": "Contain"} if cgroups else {}),
        **({"AccountingStorageTRES": "gres/gpu"} if slurmdbd else {}),
    }
