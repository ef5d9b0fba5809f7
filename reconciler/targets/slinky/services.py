"""Accounting, RestApi and LoginSet."""

from reconciler.findings import Finding, error, warning
from reconciler.render.pods import api_value
from reconciler.render.rendered import Object
from reconciler.render.settings import conf_line, has_control_character, in_order, settings_in, text_of
from reconciler.render.stock import user_set
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.slinky.objects import container, key_refs, resource, sidecar, template

_OWNED_IN_SLURMDBD = ("dbdhost", "dbdport", "slurmuser", "logfile", "pidfile")
# What Slinky's own chart expects.
_DATABASE = {"storageHost": "mariadb", "storageUser": "slurm", "existingSecret": "mariadb-password"}


def accounting(spec: ClusterSpec, findings: list[Finding]) -> Object:
    values = spec.values.get("accounting")
    external = values.get("externalDB")
    given = values.get("database").entries | (external.entries if external.get("enabled").data else {})
    database = _DATABASE | {key: value.text for key, value in given.items() if value.text}
    if not Value(given).get("storageHost").text:
        message = "Slinky runs no database, so slurmdbd will look for one at the host `mariadb`."
        fix = "Set accounting.database.storageHost and existingSecret, or accounting.enabled: false."
        findings.append(warning("database-not-provided", values.origin or spec.origin, message, fix))
    storage = {
        "host": database["storageHost"],
        "port": api_value(values.at("database.storagePort")) or 3306,
        "database": database.get("storageLoc", "slurm_acct_db"),
        "username": database["storageUser"],
        "passwordKeyRef": {"name": database["existingSecret"], "key": "password"},
    }
    fields = {
        **key_refs(spec),
        "slurmdbd": container(spec, values, "slurmdbd"),
        "template": template(spec, values),
        "storageConfig": storage,
        "extraConf": _slurmdbd_conf(spec, user_set(values.get("config")), findings),
    }
    return resource(spec, "Accounting", spec.name, fields)


def _slurmdbd_conf(spec: ClusterSpec, config: Value, findings: list[Finding]) -> str:
    lines = []
    for setting in in_order(settings_in(config, findings)):
        is_storage = setting.name.startswith("storage") and setting.name != "storageparameters"
        if is_storage or setting.name.startswith("auth") or setting.name in _OWNED_IN_SLURMDBD:
            message = f"{setting.key} of slurmdbd.conf belongs to Slinky's operator."
            fix = "Use accounting.database." if is_storage else "Remove it."
            findings.append(error("owned-key", setting.origin or spec.origin, message, fix))
        elif setting.value:
            lines.append(f"{conf_line(setting)}\n")
    return "".join(lines)


def rest_api(spec: ClusterSpec, findings: list[Finding]) -> Object:
    """There is always one: without it the operator takes every node for drained."""
    values = spec.values.get("rest")
    replicas = api_value(values.get("replicas"))
    off = values.get("enabled") if values.get("enabled").data is False else values.get("replicas")
    if off.origin and not off.data:
        message = "The REST API runs all the same: Slinky's operator needs it to drain nodes."
        findings.append(warning("no-effect", off.origin, message, "Remove this key."))
    # One that only the operator uses has no need of SUNK's default resources, which might not fit.
    slurmrestd = container(spec, values if values.get("enabled").data else user_set(values), "slurmrestd")
    if args := api_value(user_set(values.get("args")), "args"):
        slurmrestd["args"] = args
    fields = {
        "controllerRef": {"name": spec.name},
        "replicas": replicas or 1,
        "slurmrestd": slurmrestd,
        "template": template(spec, values),
        **_service(user_set(values.get("service"))),
    }
    return resource(spec, "RestApi", spec.name, fields)


def sssd_name(cluster: str) -> str:
    return f"{cluster}-sssd"


def login_set(spec: ClusterSpec, findings: list[Finding]) -> Object:
    values = spec.values.get("login")
    pod = Value(
        values.at("common.pod").entries
        | {"topologySpreadConstraints": values.get("topologySpreadConstraints")}
    )
    login = container(spec, pod, "login")
    replicas = api_value(values.get("replicas"))
    fields = {
        "controllerRef": {"name": spec.name},
        "replicas": 1 if replicas is None else replicas,
        "login": login,
        "initconf": sidecar(login),
        "template": template(spec, pod),
        "sssdConfRef": {"name": sssd_name(spec.name), "key": "sssd.conf"},
        "extraSshdConfig": _sshd_config(spec, values.get("sshdConfig"), findings),
        **_service(values.at("common.service")),
    }
    return resource(spec, "LoginSet", f"{spec.name}-login", fields)


def _sshd_config(spec: ClusterSpec, config: Value, findings: list[Finding]) -> str:
    lines = []
    for key, value in config.entries.items():
        if has_control_character(line := f"{key} {text_of(value)}"):
            message = f"login.sshdConfig's {key!r} holds a line break or another control character."
            findings.append(
                error("unsafe-value", value.origin or spec.origin, message, "Keep it on one line.")
            )
        elif text_of(value):
            lines.append(f"{line}\n")
    return "".join(lines) or config.text


def _service(values: Value) -> Object:
    """The operator always makes one, so a Service that is disabled is one that only the cluster reaches."""
    if values.get("enabled").data is False:
        return {}
    keys = ("type", "clusterIP", "externalName", "externalTrafficPolicy", "loadBalancerClass")
    fields: Object = {key: values.get(key).text for key in keys if values.get(key).text}
    if fields.get("type") not in ("LoadBalancer", "NodePort"):
        fields.pop("externalTrafficPolicy", None)
    if ports := api_value(values.get("additionalPorts")):
        fields["ports"] = ports
    metadata = {key: found for key in ("labels", "annotations") if (found := api_value(values.get(key), key))}
    service = {key: part for key, part in (("metadata", metadata), ("spec", fields)) if part}
    return {"service": service} if service else {}
