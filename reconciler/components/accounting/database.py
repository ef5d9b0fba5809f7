"""slurmdbd's database: where it is, and the objects that run the bundled MariaDB."""

import re
from dataclasses import dataclass

from reconciler.findings import Finding, error, warning
from reconciler.render.pods import container_settings, pod_settings
from reconciler.render.quantity import amount_of
from reconciler.render.rendered import Object
from reconciler.render.settings import Setting
from reconciler.render.stock import user_set
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout
from reconciler.workloads.objects import (
    Mount,
    add_env,
    claim,
    cluster_service,
    scripts_mount,
    slurm_stateful_set,
    with_mounts,
)

_REPOSITORY, _TAG = "docker.io/library/mariadb", "11.4"
_PORT = "3306"
_FORMS = {"storageHost": r"[\w.:-]+", "storagePort": r"\d{1,5}", "storageLoc": r"\w{1,64}"}
_FORMS["storageUser"] = r"\w[\w.@-]{0,79}"
_MIB = 1 << 20


@dataclass(frozen=True)
class Database:
    is_bundled: bool
    # StorageHost, StoragePort, StorageLoc and StorageUser.
    settings: list[Setting]
    password: Mount
    # For a password in secrets/: a digest of it as encrypted. In a pod's template it restarts that pod at a
    # change, or MariaDB and slurmdbd, which read it as they start, would one day have different ones.
    password_version: str = ""


def database_of(spec: ClusterSpec, findings: list[Finding]) -> Database:
    values = spec.values.at("accounting.database")
    backend = values.get("backend")
    at, is_bundled = backend.origin or spec.origin, backend.text == "moco"
    if backend.text not in ("moco", "external"):
        message = f"The native target has no database backend {backend.text[:40]!r}."
        findings.append(error("bad-setting", at, message, "Use external, or remove it to get MariaDB."))
    elif not is_bundled and not (values.get("storageHost").text and values.get("existingSecret").text):
        message = "An external database needs storageHost and existingSecret."
        fix = f"Set both. The Secret has the password under {layout.PASSWORD_KEY}."
        findings.append(error("missing-key", at, message, fix))
    name = layout.database_name(spec.name)
    ours = {"storageHost": name, "storagePort": _PORT, "storageLoc": "slurm_acct_db", "storageUser": "slurm"}
    settings = []
    for key, default in ours.items():
        value = user_set(values.get(key))
        if value.origin and is_bundled and key in ("storageHost", "storagePort") and value.text != default:
            message = f"{key} has no effect, since slurmcd runs the database."
            findings.append(warning("no-effect", value.origin, message, "Set backend to external."))
            value = Value()
        elif value.origin and value.text and not re.fullmatch(_FORMS[key], value.text, re.ASCII):
            message = f"{key} can't be {value.text[:40]!r}."
            findings.append(error("unsafe-value", value.origin, message, "Write a plain name or number."))
            value = Value()
        settings.append(Setting(f"S{key[1:]}", value.text or default, value.origin))
    secret = {
        "secretName": values.get("existingSecret").text or name,
        "defaultMode": 0o400,
        "items": [{"key": layout.PASSWORD_KEY, "path": "password"}],
    }
    in_git = next((each.keys for each in spec.secrets if each.name == secret["secretName"]), {})
    mount: Mount = ("database", {"secret": secret}, "/etc/slurmcd/database")
    return Database(is_bundled, settings, mount, in_git.get(layout.PASSWORD_KEY, ""))


def objects(spec: ClusterSpec, database: Database, findings: list[Finding]) -> list[Object]:
    name, values = layout.database_name(spec.name), spec.values.at("database.mysqlCluster")
    container = {
        "name": layout.DATABASE,
        "image": _image(user_set(values.get("image")), findings),
        "command": ["sh", "/etc/slurmcd/scripts/database.sh"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        **container_settings(spec, values),
        "startupProbe": {
            "exec": {"command": ["mariadb", "--no-defaults", "--socket=/run/mysqld/socket", "--execute="]},
            "periodSeconds": 1,
            "timeoutSeconds": 15,
            "failureThreshold": 3600,
        },
        # The users' shared volumes have no business here.
        "volumeMounts": [],
    }
    pod = {**pod_settings(spec, values), "containers": [container], "volumes": []}
    data: Mount = ("data", {"persistentVolumeClaim": {"claimName": name}}, layout.DATABASE_VOLUME)
    pod = with_mounts(pod, [scripts_mount(spec), database.password, data])
    memory = amount_of(values.at("resources.limits.memory")) or 256 * _MIB
    storage = {each.key: each.value for each in database.settings}
    add_env(
        pod,
        SLURMCD_DATABASE=storage["StorageLoc"],
        SLURMCD_USER=storage["StorageUser"],
        SLURMCD_BUFFER_POOL=f"{max(int(memory) // _MIB // 2, 16)}M",
        SLURMCD_PASSWORD_VERSION=database.password_version,
    )
    return [
        claim(spec, layout.DATABASE, name, values.get("persistence")),
        cluster_service(spec, layout.DATABASE, name, int(_PORT)),
        slurm_stateful_set(spec, layout.DATABASE, values, pod, name=name, service=name, replicas=1),
    ]


def _image(image: Value, findings: list[Finding]) -> str:
    repository, tag, digest = (image.get(key) for key in ("repository", "tag", "digest"))
    if image.origin and (not repository.text or "moco" in repository.text):
        message = f"This image is for MOCO's MySQL, so the native target runs {_REPOSITORY}:{_TAG}."
        findings.append(warning("no-effect", image.origin, message, "Name a repository that has MariaDB."))
    if not repository.text or "moco" in repository.text:
        return f"{_REPOSITORY}:{_TAG}"
    name = repository.text
    if ":" not in name.rpartition("/")[2] and (tag.text or not digest.text):
        name += f":{tag.text or _TAG}"
    return f"{name}@{digest.text}" if digest.text else name
