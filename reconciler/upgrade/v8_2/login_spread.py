"""Login pods now spread across nodes by default."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result


def rule(crossing: Crossing) -> Iterator[Result]:
    groups = crossing.given("login.groups")
    has_pods = crossing.is_on("login") and (
        groups.elements or crossing.today.sunk_version.login_without_groups
    )
    if has_pods and crossing.given("login.topologySpreadConstraints").is_null:
        message = "Login pods spread across nodes (maxSkew 1 on kubernetes.io/hostname) as each is recreated."
        message += " Jobs are not affected."
        fix = "Set login.topologySpreadConstraints to [] to turn that off."
        yield info("login-spread", crossing.at(groups, crossing.given("login")), message, fix)
        yield Difference("Pods", "login placement", "unconstrained", "spread across nodes")
