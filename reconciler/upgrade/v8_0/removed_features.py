"""What these 7.x values rely on, and 8.0 takes away or changes."""

from collections.abc import Iterator

from reconciler.findings import Finding, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing


def rule(crossing: Crossing) -> Iterator[Finding]:
    for value, message, fix in _losses(crossing):
        yield warning("release-between", crossing.at(value), message, fix)


def _losses(crossing: Crossing) -> Iterator[tuple[Value, str, str]]:
    written = crossing.before.written
    if (mysql := written.at("mysql.enabled")).data is True:
        yield (
            mysql,
            "8.0 has no Bitnami MySQL, and this cluster runs it.",
            "Move the database to MOCO on 7.x.",
        )
    if (directories := written.at("directoryService.directories")).elements:
        yield directories, "8.0 has no SSSD, so these directories' users can't log in.", "Move to nsscache."
    if (chart := written.at("slurm-login.enabled")).data is True:
        yield chart, "8.0 has no slurm-login chart, so its login pods go.", "List them in login.groups."
    if crossing.is_on("login") and (replicas := written.at("login.replicas")).data:
        yield replicas, "8.0 has no shared login replicas.", "Add a group to login.groups."
    if (volumes := written.at("compute.volumes")).elements and crossing.is_on("login"):
        message = "From 8.0, compute.volumes no longer reach login pods."
        yield volumes, message, "List them under login.common.pod too."
    if (container := crossing.slurm_setting("JobContainerType")).text:
        yield container, "Per-job /tmp is lost on the way to 8.0.", "Remove JobContainerType before you go."
    scheduler = crossing.given("scheduler")
    if scheduler.get("enabled").data is True and not scheduler.at("config.scheduler.name").text:
        message = (
            "The scheduler's default name goes from NAMESPACE-RELEASE-scheduler to RELEASE-scheduler, and "
            "Pods that ask for the old one wait forever."
        )
        yield scheduler.get("enabled"), message, "Set scheduler.config.scheduler.name to today's name."
