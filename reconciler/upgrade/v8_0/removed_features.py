"""What these 7.x values rely on, and 8.0 takes away or changes."""

from collections.abc import Iterator

from reconciler.findings import Finding, first_few, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing


def rule(crossing: Crossing) -> Iterator[Finding]:
    for value, message, fix in _losses(crossing):
        yield warning("release-between", crossing.at(value), message, fix)


def _losses(crossing: Crossing) -> Iterator[tuple[Value, str, str]]:
    written = crossing.before.written
    if (mysql := written.at("mysql.enabled")).data is True or _lacks_moco(crossing):
        message = (
            "8.0 has no Bitnami MySQL, and these values don't keep accounting in MOCO, which replaces it. "
            "Job history, accounts and fair-share usage would be lost."
        )
        at = mysql if mysql.data else written.at("moco.enabled")
        yield at, message, "While still on 7.x, move the database to MOCO, and set moco.enabled: true."
    if (directories := written.at("directoryService.directories")).elements:
        message = "8.0 has no SSSD, so the users of these directories won't be able to log in or run jobs."
        yield directories, message, "While still on 7.x, move to nsscache and turn sssdContainer off."
    if (chart := written.at("slurm-login.enabled")).data is True:
        message = "8.0 has no slurm-login chart, so its login pods go, with the sessions in them."
        yield chart, message, "List your groups of users in login.groups, with userPods: true."
    has_login = crossing.is_on("login")
    if has_login and not crossing.given("login.groups").elements:
        replicas = written.at("login.replicas")
        if replicas.data or (replicas.is_null and crossing.runs_sunk):
            message = (
                "8.0 has no shared login replicas, so users will have no pod to log in to and submit from."
            )
            fix = "Add a group of users, as in login.groups: [{name: slurm-users}]."
            yield replicas if replicas.origin else written.get("login"), message, fix
    if has_login and (lost := _only_on_workers(crossing)):
        message = (
            f"From 8.0, compute.volumes no longer reach login pods. Jobs keep {first_few(lost, 5)}, but "
            "users won't see those files when they log in."
        )
        fix = "List them under login.common.pod too, as --fix --new-layout does."
        yield written.at("compute.volumes"), message, fix
    if (container := crossing.slurm_setting("JobContainerType")).text:
        message = "Per-job /tmp is lost in 8.0, so jobs on a node share one. 8.1 brings it back."
        yield container, message, "Remove JobContainerType before you migrate."


def _lacks_moco(crossing: Crossing) -> bool:
    written = crossing.before.written
    is_elsewhere = (
        written.at("accounting.external.enabled").data
        or crossing.given("accounting.database.backend").text
        or written.at("mysql.enabled").data is False
    )
    has_own = crossing.runs_sunk and crossing.is_on("accounting") and not is_elsewhere
    return has_own and not written.at("moco.enabled").data


def _only_on_workers(crossing: Crossing) -> list[str]:
    """Names of volumes."""
    before, after = (
        [each.get("name").text for each in spec.given.at("login.common.pod.volumes").elements]
        for spec in (crossing.before, crossing.after)
    )
    return [name for name in before if name not in after]
