"""SUNK's defaults by release, in the 8.2 layout.

8.2 is whole, and each earlier release lists what differs from the next, with None for "has no default".
They come from CoreWeave's parameter references for 7.x and 8.2; 8.1 is 8.2 less its release notes.
Of the other releases, only the changes that their notes open with are known.
"""

from functools import cache
from typing import Any

from reconciler.spec.merge import over_defaults
from reconciler.spec.sunk_versions import VERSIONS
from reconciler.spec.value import Value


def _resources(cpu: int | str, memory: str, limit: str | None = None) -> dict[str, Any]:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit or memory}}


def _settings(text: str) -> dict[str, Any]:
    return dict(setting.split("=", 1) for setting in text.split())


_SLURM_CONF = _settings("""
    AccountingStorageEnforce=qos,limits AccountingStorageTRES=gres/gpu
    AccountingStorageType=accounting_storage/slurmdbd
    AuthAltParameters=jwt_key=/etc/jwt/jwt.key AuthAltTypes=auth/jwt BatchStartTimeout=120
    CommunicationParameters=KeepAliveTime=60,keepaliveinterval=10,keepaliveprobes=3
    DebugFlags=NO_CONF_HASH DefMemPerCPU=4096 Epilog=/usr/share/sunk/bin/epilog.sh GresTypes=gpu
    InactiveLimit=0 JobAcctGatherFrequency=30 JobAcctGatherType=jobacct_gather/cgroup JobCompType=jobcomp/none
    KillWait=30 MaxNodeCount=3072 MessageTimeout=100 MinJobAge=300 MpiDefault=pmix
    ProctrackType=proctrack/cgroup Prolog=/usr/share/sunk/bin/prolog.sh PrologFlags=Alloc,Serial
    RebootProgram=/usr/share/sunk/bin/reboot.sh ReturnToService=2
    SchedulerParameters=nohold_on_prolog_fail,max_rpc_cnt=256 SchedulerType=sched/backfill
    SelectType=select/cons_tres SelectTypeParameters=CR_CPU_MEMORY
    SlurmSchedLogFile=/dev/null SlurmSchedLogLevel=1 SlurmUser=slurm
    SlurmctldDebug=verbose SlurmctldLogFile=/dev/null SlurmctldPidFile=/var/run/slurmctld.pid
    SlurmctldPort=6817 SlurmctldTimeout=60
    SlurmdDebug=verbose SlurmdLogFile=/proc/1/fd/1 SlurmdPidFile=/var/run/slurmd.pid SlurmdPort=6818
    SlurmdSpoolDir=/var/spool/slurmd SlurmdTimeout=60 StateSaveLocation=/var/spool/slurmctld/save
    SUNKJobDashboardURL=https://cks-grafana.coreweave.com/d/slurm-job-metrics/slurm-job-metrics
    SUNKNodeDashboardURL=https://cks-grafana.coreweave.com/d/ddbdicm9sw7c5x/node-details
    SuspendTime=INFINITE SwitchType=switch/none TCPTimeout=15
    TaskPlugin=task/cgroup,task/affinity TaskPluginParam=SlurmdSpecOverride
    TopologyParam=TopoOptional TopologyPlugin=topology/tree TreeWidth=65533
    UnkillableStepProgram=/usr/share/sunk/bin/unkillable-step.sh UnkillableStepTimeout=900 WaitTime=0
""") | {
    "SlurmctldParameters": "conmgr_max_connections=512,conmgr_threads=32,idle_on_node_suspend,"
    "node_reg_mem_percent=95,rl_enable,rl_log_freq=30,rl_bucket_size=50,rl_refill_period=1,rl_refill_rate=10",
    "cgroupConfig": _settings(
        "CgroupPlugin=cgroup/v2 IgnoreSystemd=yes "
        "ConstrainCores=yes ConstrainDevices=yes ConstrainRAMSpace=yes"
    ),
    "namespaceConfig": {"enabled": True},
}

# From 8.0 the operator supplies these and the reference does not list them, so they are the 7.x chart's.
_SLURMDBD_CONF = _settings("""
    ArchiveEvents=yes ArchiveJobs=yes ArchiveResvs=yes ArchiveSteps=no ArchiveSuspend=no ArchiveTXN=no
    ArchiveUsage=no AuthAltParameters=jwt_key=/etc/jwt/jwt.key AuthAltTypes=auth/jwt AuthType=auth/munge
    DbdPort=6819 DebugLevel=verbose LogFile=/dev/null PidFile=/var/run/slurmdbd.pid
    PurgeEventAfter=1month PurgeJobAfter=12month PurgeResvAfter=1month PurgeStepAfter=1month
    PurgeSuspendAfter=1month PurgeTXNAfter=12month PurgeUsageAfter=24month
    SlurmUser=slurm StoragePort=3306 StorageType=accounting_storage/mysql
""")

_SLURM_USER = {"runAsUser": 401, "runAsGroup": 401}
_SLURMD_CAPABILITIES = ["SYS_NICE", "SYS_ADMIN", "SYS_PTRACE", "SYSLOG"]
_CPU_NODES = {
    "matchExpressions": [{"key": "node.coreweave.cloud/class", "operator": "In", "values": ["cpu"]}]
}
_SLURM_CLIENT = {"poolSize": 10, "usePersistentConnection": True}

_8_2: dict[str, Any] = {
    "accounting": {
        "enabled": True,
        "config": _SLURMDBD_CONF,
        "database": {"backend": "moco", "storageLoc": "slurm_acct_db", "storagePort": 3306},
        "replicas": 1,
        "resources": _resources(4, "16Gi"),
        "securityContext": _SLURM_USER,
        "terminationGracePeriodSeconds": 30,
    },
    "cleanupCompleting": {
        "enabled": True,
        "deleteInvalidNodes": False,
        "dryRun": False,
        "intervalSeconds": 300,
        "resources": _resources("100m", "64Mi", "256Mi"),
        "timeoutSeconds": 2400,
        "verbose": False,
    },
    "compute": {
        "cacheDropper": {"enabled": True, "resources": _resources("500m", "32Mi")},
        "cudaVersion": "13.0",
        "generateTopology": True,
        "gpusd": {"enabled": True, "version": "1.1.0"},
        "initialState": "idle",
        "initialStateReason": "Node added to the cluster for the first time",
        "lowProfileRequests": True,
        "maxUnavailable": "10%",
        "pyxis": {"enabled": True},
        "readinessProbe": {
            "exec": {"command": ["scontrol", "show", "slurmd"]},
            "failureThreshold": 3,
            "periodSeconds": 10,
            "successThreshold": 1,
            "timeoutSeconds": 5,
        },
        "reservedMemory": "4Gi",
        "securityContext": {"capabilities": {"add": [*_SLURMD_CAPABILITIES, "SYS_RESOURCE"]}},
        "ssh": {"enabled": True},
    },
    "controller": {
        "replicas": 1,
        "resources": _resources(4, "16Gi"),
        "securityContext": _SLURM_USER,
        "stateVolume": {"size": "32Gi"},
        "terminationGracePeriodSeconds": 30,
        "watch": {"enabled": True, "interval": 60},
    },
    "database": {
        "mysqlCluster": {
            "image": {"repository": "ghcr.io/cybozu-go/moco/mysql", "tag": "8.4.6"},
            "inodeLockFixer": {"enabled": True, "image": {"repository": "alpine", "tag": "3.20.0"}},
            "persistence": {"size": "512Gi", "accessModes": ["ReadWriteOnce"]},
            "replicas": 1,
            "resources": _resources("16", "64Gi"),
        }
    },
    "login": {
        "enabled": True,
        "common": {
            "pod": {
                "automountServiceAccountToken": False,
                "resources": _resources(4, "8Gi"),
                "serviceAccountName": "default",
            },
            "service": {"enabled": True, "externalTrafficPolicy": "Local", "type": "LoadBalancer"},
        },
        "sshKeyVolume": {"enabled": True, "accessModes": ["ReadWriteMany"], "size": "1Gi"},
        "sshdConfig": {"PasswordAuthentication": "no"},
    },
    "munge": {"args": ["--num-threads", "10"], "resources": _resources(1, "2Gi")},
    "nsscache": {
        "enabled": True,
        "defaultShell": "/bin/bash",
        "fetchInterval": 60,
        "overrideHomeDirectory": "/mnt/home/%%u",
        "slurmUserProvisioning": {"enabled": True, "defaultSlurmAccount": "cw-sup"},
    },
    "partitions": {"auto": {"enabled": True}, "all": {"enabled": True}},
    "rest": {
        "enabled": False,
        "args": ["-vv", "-sslurmdbd,slurmctld"],
        "replicas": 1,
        "resources": _resources(2, "8Gi", "64Gi"),
        "service": {"enabled": True, "clusterIP": "None", "type": "ClusterIP"},
    },
    "scheduler": {
        "enabled": False,
        "config": {
            "scheduler": {
                "gpuTypes": {"A100_NVLINK_80GB": "a100", "H100_NVLINK_80GB": "h100"},
                "orphanJobSweep": {"dryRun": False, "interval": "30s"},
                "pollInterval": "10s",
                "terminationOffset": "5s",
            },
            "slurm": _SLURM_CLIENT,
        },
        "resources": _resources("200m", "1Gi"),
        "scope": {"type": "cluster"},
    },
    "slurmCluster": {
        "spec": {
            "affinity": {
                "nodeAffinity": {
                    "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_CPU_NODES]}
                }
            },
            "priorityClassName": "sunk-control-plane",
            "slurmImage": {
                "repository": "ghcr.io/coreweave/slurm-containers/controller",
                "tag": "v{Chart.AppVersion}-ubuntu24.04",
            },
            "sunkImage": {
                "repository": "images.coreweave.com/cluster-images/sunk/operator",
                "tag": "v{Chart.Version}",
            },
        }
    },
    "slurmConfig": _SLURM_CONF,
    "syncer": {
        "config": {
            "hooksAPI": _settings("""
                nodeRebootCondition=PhaseState nodeRebootReason=production-powerreset
                safeNodeRebootCondition=PendingPhaseState safeNodeRebootReason=production-powerreset
                waitForPodDeletionInterval=1s waitForNodeLockedInterval=1s waitForNodeLockedTimeout=120s
            """),
            "slurm": _SLURM_CLIENT,
            "syncer": {
                "logLevel": "debug",
                "maxConcurrentReconciles": 50,
                "nodesetUpdateJobPreemption": {"enabled": False},
                "orphanedPodDelay": "120s",
                "pollInterval": "10s",
                "qosInterruptable": "qos.coreweave.cloud/interruptable",
                "reconfigureRateLimit": "3600s",
                "slurmNodeCleanUp": True,
            },
        },
        "resources": _resources("200m", "1Gi"),
    },
}

_8_1: dict[str, Any] = {
    "compute": {
        "gpusd": {"version": "1.0.0"},
        "securityContext": {"capabilities": {"add": _SLURMD_CAPABILITIES}},
    },
    "database": {"mysqlCluster": {"inodeLockFixer": {"enabled": False}}},
    "scheduler": {"config": {"scheduler": {"orphanJobSweep": None}}},
}

_8_0: dict[str, Any] = {"slurmConfig": {"namespaceConfig": None}}

_LARGE = {"requests": {"cpu": 4, "memory": "24Gi"}, "limits": {"cpu": 16, "memory": "24Gi"}}

_7_3: dict[str, Any] = {
    "accounting": {"resources": _resources(16, "64Gi")},
    "cleanupCompleting": {"deleteInvalidNodes": True, "intervalSeconds": 60, "verbose": True},
    "compute": {
        "cudaVersion": None,
        "gpusd": {"enabled": False},
        "lowProfileRequests": None,
        "partitionBaseConfig": {"MaxTime": "INFINITE", "State": "UP"},
        "pyxis": {"appArmorProfile": "localhost/enroot", "plugstackOptions": ["container_scope=global"]},
    },
    "controller": {"resources": _resources(16, "64Gi"), "stateVolume": {"storageClassName": "shared-vast"}},
    "database": {"mysqlCluster": {"inodeLockFixer": {"enabled": True}, "persistence": {"size": "128Gi"}}},
    "login": {"replicas": 1, "sshKeyVolume": {"storageClassName": "shared-vast"}, "sshdConfig": None},
    "rest": {"args": ["-vv", "-sslurmdbd,slurmctld", "-dv0.0.40"]},
    "scheduler": {"resources": _LARGE, "scope": {"type": "namespace"}},
    "slurmCluster": {"spec": {"protocolVersion": "25_05"}},
    "slurmConfig": {
        "SlurmctldParameters": "idle_on_node_suspend,node_reg_mem_percent=95",
        "SUNKJobDashboardURL": None,
        "SUNKNodeDashboardURL": None,
        "cgroupConfig": {"CgroupPlugin": "autodetect"},
    },
    "syncer": {"config": {"syncer": {"logLevel": "info"}}, "resources": _LARGE},
}

_7_0: dict[str, Any] = {"slurmConfig": {"SelectTypeParameters": "CR_Core"}}

# Newest first. A row of sunk_versions.py names the set that it has.
_SETS = {"8.2": _8_2, "8.1": _8_1, "8.0": _8_0, "7.3": _7_3, "7.0": _7_0}


@cache
def defaults(release: str) -> Value:
    value = Value({})
    for name, changes in _SETS.items():
        value = over_defaults(Value.of(changes), value)
        if name == VERSIONS[release].defaults:
            return value
    raise KeyError(release)
