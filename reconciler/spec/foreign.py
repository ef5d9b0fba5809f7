"""Values of Slinky's own chart, which are easily taken for SUNK's."""

from reconciler.findings import Finding, warning
from reconciler.spec.value import Value

SLINKY_VALUES = "slinky-values"
_ONLY_SLINKYS = ("nodesets", "loginsets", "restapi", "nodesetDefaults", "loginsetDefaults")


def slinky_values(values: Value) -> list[Finding]:
    """At most one finding, and none for a stray key among SUNK's."""
    if values.get("slurmConfig").entries or values.at("compute.nodes").entries:
        return []
    for key, value in values.entries.items():
        if key in _ONLY_SLINKYS and value.origin:
            message = f"{key} is a value of Slinky's chart, and slurmcd reads SUNK's values."
            fix = "Import the live Controller instead: `slurmcd import NAME --namespace NAMESPACE`."
            return [warning(SLINKY_VALUES, value.origin, message, fix)]
    return []
