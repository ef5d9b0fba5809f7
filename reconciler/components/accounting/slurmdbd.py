"""The objects that run slurmdbd."""

from reconciler.components.accounting.database import Database
from reconciler.findings import Finding
from reconciler.render.rendered import Object
from reconciler.render.slurmdbd_conf import slurmdbd_conf
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.workloads import layout
from reconciler.workloads.objects import (
    Mount,
    add_env,
    await_boot,
    cluster_service,
    slurm_pod,
    slurm_stateful_set,
)

_CLIENT_KEYS = ("ClusterName", "SlurmctldHost", "SlurmUser", "AuthType", "CredType", "AccountingStorageType")


def conf_file(spec: ClusterSpec, view: Effective, database: Database, findings: list[Finding]) -> SlurmFile:
    jwt = "auth/jwt" in view.items("AuthAltTypes")
    owned = {
        "AuthType": view.value("AuthType"),
        "AuthAltTypes": "auth/jwt" if jwt else None,
        "AuthAltParameters": view.value("AuthAltParameters") if jwt else None,
        "DbdHost": "localhost",
        "DbdPort": str(layout.ACCOUNTING_PORT),
        "LogFile": f"{layout.LOGS}/slurmdbd.log",
        "PidFile": f"{layout.RUN}/slurmdbd.pid",
        "SlurmUser": "slurm",
    }
    if database.is_bundled:
        owned |= {each.key: each.value for each in database.settings}
    return slurmdbd_conf(spec, database.settings, owned, findings)


def objects(spec: ClusterSpec, view: Effective, database: Database, file: SlurmFile) -> list[Object]:
    name, values = layout.accounting_name(spec.name), spec.values.get("accounting")
    mounts: list[Mount] = [("jwt", {"emptyDir": {}}, layout.JWT_KEY.rpartition("/")[0]), database.password]
    pod = slurm_pod(
        spec, layout.ACCOUNTING, values, "slurmdbd.sh", ["slurm.key", "munge.key", "jwt.key"], mounts
    )
    # In the template, they reach no other pod, and a change to them restarts this one.
    client = "".join(f"{key}={view.value(key)}\n" for key in _CLIENT_KEYS if view.value(key))
    add_env(pod, SLURMCD_SLURMDBD_CONF=file.text, SLURMCD_CLIENT_CONF=client)
    add_env(pod, SLURMCD_PASSWORD_VERSION=database.password_version)
    await_boot(pod)
    return [
        cluster_service(spec, layout.ACCOUNTING, name, layout.ACCOUNTING_PORT),
        slurm_stateful_set(spec, layout.ACCOUNTING, values, pod, name=name, service=name, replicas=1),
    ]
