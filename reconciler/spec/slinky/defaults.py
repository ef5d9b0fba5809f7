"""The chart's defaults, as of 1.0.5, 1.1.2 and 1.2.1.

An empty map or list is kept where it reaches a resource: the operator takes any difference for a change.
"""

from functools import cache
from typing import Any

from reconciler.spec.merge import merge, over_defaults
from reconciler.spec.value import Value

# The tag of the images by default, whose first five characters are Slurm's release.
TAGS = {"1.0": "25.11-ubuntu24.04", "1.1": "25.11-ubuntu24.04", "1.2": "26.05-ubuntu26.04"}
# Before 1.2, only the set of this name has defaults.
DEFAULT_SET = "slinky"

Plain = dict[str, Any]
_SHELL = {"image": {"repository": "docker.io/library/alpine", "tag": "latest"}, "resources": {}}
_POD = {
    "resources": {},
    "initContainers": [],
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "affinity": {},
    "tolerations": [],
}
_SERVICE: Plain = {"metadata": {}, "spec": {}}


def with_defaults(given: Value, release: str) -> Value:
    """In which each set is whole, as the chart's templates see it."""
    values = over_defaults(given, defaults(release))
    if release != "1.2":
        return values
    entries = dict(values.entries)
    for kind in ("nodeset", "loginset"):
        base, sets = values.get(f"{kind}Defaults"), values.get(f"{kind}s")
        whole = {
            name: merge(base, Value(each.entries, "", each.origin)) for name, each in sets.entries.items()
        }
        entries[f"{kind}s"] = Value(whole, "", sets.origin)
    return Value(entries, "", values.origin)


@cache
def defaults(release: str) -> Value:
    def container(name: str, *lists: str) -> Plain:
        image = {"repository": f"ghcr.io/slinkyproject/{name}", "tag": TAGS[release]}
        return {"image": image, "resources": {}, **{key: [] for key in lists}}

    scraped = [{"path": f"/metrics/{what}"} for what in ("jobs", "nodes", "partitions", "scheduler")]
    monitor = {"enabled": False, "annotations": {}, "labels": {}, "interval": "30s", "scrapeTimeout": "25s"}
    values: Plain = {
        "imagePullPolicy": "IfNotPresent",
        "controller": {
            "slurmctld": container("slurmctld", "args"),
            "reconfigure": container("slurmctld"),
            "logfile": _SHELL,
            "persistence": {
                "enabled": True,
                "existingClaim": "",
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "4Gi"}},
            },
            "podSpec": _POD,
            "service": _SERVICE,
            "metrics": {"enabled": False, "serviceMonitor": monitor | {"endpoints": scraped}},
        },
        "restapi": {
            "replicas": 1,
            "slurmrestd": container("slurmrestd", "args", "env"),
            "podSpec": _POD,
            "service": _SERVICE,
        },
        "accounting": {
            "externalConfig": {"host": "slurmdbd.example.com"},
            "slurmdbd": container("slurmdbd", "args"),
            "storageConfig": {
                "host": "mariadb",
                "port": 3306,
                "database": "slurm_acct_db",
                "username": "slurm",
                "passwordKeyRef": {"name": "mariadb-password", "key": "password"},
            },
            "podSpec": _POD,
            "service": _SERVICE,
        },
        "partitions": {"all": {"nodesets": ["ALL"], "configMap": {"Default": "YES", "MaxTime": "UNLIMITED"}}},
        "vendor": {
            "nvidia": {
                "dcgm": {"jobMappingDir": "/var/lib/dcgm-exporter/job-mapping", "scriptPriority": "90"}
            }
        },
    }
    workers: Plain = {
        "enabled": True,
        "replicas": 1,
        "slurmd": container("slurmd", "args", "volumeMounts", *["env"] * (release != "1.0")),
        "logfile": _SHELL,
        "partition": {"enabled": release == "1.0"},
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%"}},
        "podSpec": _POD | {"volumes": []},
    }
    logins: Plain = {
        "enabled": release == "1.2",
        "replicas": 1,
        "login": container("login", "env", "volumeMounts") | {"securityContext": {"privileged": False}},
        "initconf": _SHELL,
        "podSpec": _POD | {"volumes": []},
        "service": {"metadata": {}, "spec": {"type": "LoadBalancer"}},
    }
    if release == "1.0":
        workers["useResourceLimits"] = True
    else:
        workers |= {"scalingMode": "StatefulSet", "ordinalPadding": 0, "workloadDisruptionProtection": True}
        priority = {
            "name": "slurm-system-critical",
            "value": 10**9,
            "preemptionPolicy": "PreemptLowerPriority",
        }
        values |= {"slurmKey": {"create": True}, "jwtKey": {"create": True}, "priorityClass": priority}
    if release == "1.2":
        workers |= {"pinToNode": False, "oversubscribeNode": False, "pruneSlurmNodeRecords": "Never"}
        workers["updateStrategy"]["scheduledUpdate"] = {}
        values["controller"]["inplaceReconfigure"] = False
        values["restapi"]["pdb"] = {"minAvailable": 1}
        values |= {"nodesetDefaults": workers, "loginsetDefaults": logins}
    else:
        workers["taintKubeNodes"] = False
        values["partitions"]["all"]["enabled"] = True
        values["partitions"]["all"]["configMap"]["State"] = "UP"
        values |= {"nodesets": {DEFAULT_SET: workers}, "loginsets": {DEFAULT_SET: logins}}
    return Value.of(values)
