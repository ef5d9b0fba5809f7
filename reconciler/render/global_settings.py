"""slurm.conf's cluster-wide keys: the target's, then `slurmConfig` over stock defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reconciler.findings import Finding, error
from reconciler.render.default_memory import with_fitting_memory
from reconciler.render.node_sets import NodeSet
from reconciler.render.settings import Setting, find, in_order, layered, setting_of, settings_in, value_of
from reconciler.render.stock import slurm_config, stock_settings
from reconciler.render.user_section import has_option, user_settings
from reconciler.slurm.conf import REPEATABLE
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.defaults import defaults as sunk_defaults
from reconciler.spec.value import Value

# Workers fetch their configuration from the controller, and get none without this.
CONFIGLESS = "enable_configless"

_JWT_KEY = "jwt_key="


def global_settings(
    spec: ClusterSpec,
    sets: Sequence[NodeSet],
    owned: Mapping[str, str | None],
    extra_defaults: Mapping[str, str] | None,
    options: Sequence[tuple[str, str]],
) -> tuple[list[Setting], list[Finding]]:
    """The owned keys in the target's order, then the rest by name.

    `owned` maps a key to its value, or to None if it is not to be written. `extra_defaults` take the place
    of SUNK's defaults, and the user can replace or remove them in the same way. Each of `options` is a key
    and a word that its list must have.
    """
    findings: list[Finding] = []
    config = slurm_config(spec, findings)
    from_user = [setting for setting in config if setting.origin]
    defaults = layered(
        [setting for setting in config if not setting.origin],
        [Setting(key, value) for key, value in (extra_defaults or {}).items()],
    )
    # What names and secures the cluster can be changed, but not removed.
    chosen = layered(_identity(spec, from_user, findings), layered(defaults, from_user))
    settings = stock_settings(spec, chosen, findings)
    settings = with_fitting_memory(spec, settings, sets)
    for key, option in options:
        settings = _with_option(settings, key, option)
    # Slurm logs an error for a key that comes twice, so a default makes way for the user section.
    replaced = {setting.name for setting in user_settings(spec)} - REPEATABLE
    taken = {key.lower() for key in owned}
    rest = [s for s in settings if s.name not in taken and (s.origin or s.name not in replaced)]
    first = [_owned_setting(spec, key, value, from_user, findings) for key, value in owned.items()]
    return [setting for setting in first if setting.value] + in_order(rest), findings


def _identity(spec: ClusterSpec, from_user: list[Setting], findings: list[Finding]) -> list[Setting]:
    named = setting_of("ClusterName", spec.values.get("clusterName"), findings)
    munge = value_of(from_user, "AuthType").endswith("munge")
    return [
        named if named and named.value else Setting("ClusterName", spec.name),
        Setting("AuthType", "auth/slurm"),
        Setting("CredType", "cred/munge" if munge else "cred/slurm"),
    ]


def _with_option(settings: list[Setting], key: str, option: str) -> list[Setting]:
    listed = find(settings, key) or Setting(key, "")
    if has_option(listed.value, option):
        return settings
    return layered(settings, [replace(listed, value=f"{option},{listed.value}".rstrip(","))])


def _owned_setting(
    spec: ClusterSpec, key: str, value: str | None, from_user: list[Setting], findings: list[Finding]
) -> Setting:
    ours, theirs = Setting(key, value or ""), find(from_user, key)
    if theirs is None or theirs.value in (ours.value, _sunk_default(spec, key)):
        return ours
    if ours.value.startswith(_JWT_KEY) and theirs.value:
        # Only the key's path is the target's. Options beside it, such as jwks, are the user's.
        others = [option for option in theirs.value.split(",") if option not in ours.value.split(",")]
        if not any(option.lower().startswith(_JWT_KEY) for option in others):
            return replace(theirs, value=",".join([ours.value, *others]))
    does = f"sets it to {value}" if value else "leaves it unset"
    message = f"{key} belongs to the {spec.target} target, which {does}."
    findings.append(error("owned-key", theirs.origin or spec.origin, message, "Remove it from slurmConfig."))
    return ours


def _sunk_default(spec: ClusterSpec, key: str) -> str | None:
    config = sunk_defaults(spec.sunk).get("slurmConfig").entries
    found = find(settings_in(Value({k: v for k, v in config.items() if k.lower() == key.lower()}), []), key)
    return found.value if found else None
