"""The groups of a SCIM directory whose members may use the cluster."""

from urllib.parse import parse_qs

from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing

PARAMETERS = "nsscache.nsscacheConfig.default.scim_users_parameters"
DRY_RUN = "Try it first with nsscache.slurmUserProvisioning.dryRun: true."


def uses_scim(crossing: Crossing) -> bool:
    source = crossing.given("nsscache.nsscacheConfig.default.source").text
    is_written = bool(crossing.given("nsscache").entries)
    return crossing.runs_sunk and is_written and crossing.is_on("nsscache") and source in ("", "scim")


def in_parameters(crossing: Crossing) -> list[Value]:
    """Those after `groups=`, each with the line of that text."""
    text = crossing.given(PARAMETERS)
    names = (name.strip() for each in parse_qs(text.text).get("groups", []) for name in each.split(","))
    return [Value.of(name, text.origin) for name in names if name]


def listed(crossing: Crossing) -> list[Value]:
    return [each for each in crossing.given("nsscache.groups").elements if each.text]


def deletes_users(crossing: Crossing) -> bool:
    provisioning = "nsscache.slurmUserProvisioning"
    return crossing.is_on(provisioning) and not crossing.given(f"{provisioning}.dryRun").data


def harm(crossing: Crossing) -> str:
    """It follows the people whom it befalls."""
    deleted = ", and within a minute are deleted from Slurm with their associations"
    return f"lose their logins{deleted * deletes_users(crossing)}"
