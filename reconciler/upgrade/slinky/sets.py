"""Node sets and login sets that come or go, since 1.2 has no default set and takes any other as enabled."""

from collections.abc import Iterator

from reconciler.findings import error, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result
from reconciler.upgrade.slinky.reading import enabled, nearest, setting
from reconciler.upgrade.subject import is_bare

_NOUNS = {"nodesets": "node set", "loginsets": "login set"}


def rule(crossing: Crossing) -> Iterator[Result]:
    new = crossing.after.slinky
    for section, noun in _NOUNS.items():
        before, after = enabled(crossing.before, section), enabled(crossing.after, section)
        for name in sorted(before.keys() ^ after.keys()):
            at, path = nearest(crossing, section, name), (section, name, "enabled")
            if name in before:
                harm = (
                    "with no drain, so its running jobs die" if section == "nodesets" else "with its sessions"
                )
                message = (
                    f"Slinky {new} deletes {noun} {name}, {harm}. Only the old chart's defaults make it."
                )
                fix = (
                    f"Set {'.'.join(path)}: true. To be rid of it, drain it and set false before the upgrade."
                )
                yield Advice(error("set-deleted", at, message, fix), setting(path, True))
            else:
                message = f"Slinky {new} makes {noun} {name}, which today's chart leaves out."
                if after[name].at("service.spec.type").text == "LoadBalancer":
                    message += " Its SSH port is opened on a LoadBalancer."
                fix = f"Set {'.'.join(path)}: false."
                yield Advice(warning("set-appears", at, message, fix), setting(path, False))
    yield from _exposed(crossing)
    *swallowed, last = sorted(enabled(crossing.before, "loginsets")) or [""]
    if swallowed and crossing.crosses("1.1") and is_bare(crossing.after):
        message = (
            f"By a fault, the chart of 1.0 makes only login set {last}. Now {', '.join(swallowed)} comes too."
        )
        yield warning(
            "set-appears", nearest(crossing, "loginsets"), message, "Disable those that are not meant."
        )


def _exposed(crossing: Crossing) -> Iterator[Result]:
    after = enabled(crossing.after, "loginsets")
    for name, before in enabled(crossing.before, "loginsets").items():
        new = after[name].at("service.spec.type") if name in after else before.at("service.spec.type")
        if new.text == "LoadBalancer" and not new.origin and not before.at("service.spec.type").text:
            path = ("loginsets", name, "service", "spec", "type")
            message = f"Login set {name} takes the new defaults, which open its SSH port on a LoadBalancer."
            fix = f"Set {'.'.join(path)}: ClusterIP."
            yield Advice(
                warning("login-exposed", nearest(crossing, *path), message, fix), setting(path, "ClusterIP")
            )
            yield Difference("Ports", f"login set {name}", "ClusterIP", "LoadBalancer")
