"""slurmdbd.conf, less the password, which is added in the pod."""

from collections.abc import Mapping

from reconciler.findings import Finding, error
from reconciler.render.settings import Setting, conf_line, find, in_order, layered, settings_in
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.defaults import defaults


def slurmdbd_conf(
    spec: ClusterSpec, storage: list[Setting], owned: Mapping[str, str | None], findings: list[Finding]
) -> SlurmFile:
    """`accounting.config` over `storage` over SUNK's defaults. An owned key of None is not written."""
    config = settings_in(spec.values.at("accounting.config"), findings)
    own = [each for each in config if each.origin]
    sunk = settings_in(defaults(spec.sunk).at("accounting.config"), [])
    if (password := find(own, "StoragePass")) and password.origin:
        fix = "Treat it as leaked. Keep a new one in the Secret of accounting.database.existingSecret."
        findings.append(error("secret-in-git", password.origin, "StoragePass is a password in Git.", fix))
    for key, value in owned.items():
        theirs, default = find(own, key), find(sunk, key)
        if theirs and theirs.origin and theirs.value not in (value or "", default and default.value):
            does = f"sets it to {value}" if value else "leaves it unset"
            message = f"{key} belongs to the {spec.target} target, which {does}."
            findings.append(error("owned-key", theirs.origin, message, "Remove it from accounting.config."))
    ours = [Setting(key, value or "") for key, value in {**owned, "StoragePass": None}.items()]
    settings = layered([each for each in config if not each.origin], storage, own, ours)
    return SlurmFile.from_lines((conf_line(each), each.origin) for each in in_order(settings))
