"""The user's values over a SUNK release's defaults."""

from reconciler.spec.defaults import defaults
from reconciler.spec.merge import over_defaults, replaced
from reconciler.spec.sunk_versions import VERSIONS
from reconciler.spec.value import Value

# Their keys are Slurm's, which has no letter case, and SUNK's operator merges them by rules of its own.
SLURM_SECTIONS = (("slurmConfig",), ("slurmConfig", "cgroupConfig"), ("accounting", "config"))
# Here null means something to a later step: it clears what a definition or a base config gave.
_LAYERED = (("compute", "nodes"), ("partitions",))


def effective_values(given: Value, release: str) -> Value:
    values = _without_nulls(over_defaults(given, defaults(release)), ())
    for path in SLURM_SECTIONS:
        values = replaced(
            values, path, _slurm_section(given.get(*path), defaults(release).get(*path), release)
        )
    return values


def _slurm_section(given: Value, base: Value, release: str) -> Value:
    # By lower-case name. A key that has a default keeps that spelling, so that code can look it up.
    entries = {key.lower(): (key, value) for key, value in base.entries.items()}
    for key, value in given.entries.items():
        name, default = entries.get(key.lower(), (key, Value()))
        if value.is_null:
            removes = VERSIONS[release].null_removes_default and name == key
        elif value.data in ("", []):
            removes = VERSIONS[release].empty_removes_default
        else:
            entries[key.lower()] = (name, over_defaults(value, default))
            continue
        if removes:
            entries.pop(key.lower(), None)
    return Value(dict(entries.values()), "", given.origin)


def _without_nulls(value: Value, path: tuple[str, ...]) -> Value:
    if value.origin is None or not isinstance(value.data, dict) or path in _LAYERED:
        return value
    entries = {
        key: _without_nulls(each, (*path, key)) for key, each in value.data.items() if not each.is_null
    }
    return Value(entries, "", value.origin)
