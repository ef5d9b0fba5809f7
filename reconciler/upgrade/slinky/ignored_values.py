"""Values that the new chart passes over in silence."""

from collections.abc import Iterator

from reconciler.findings import error, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result
from reconciler.upgrade.slinky.reading import enabled, nearest, setting

ID = "value-ignored"


def rule(crossing: Crossing) -> Iterator[Result]:
    if crossing.after.release and crossing.crosses("1.1"):
        yield from _sssd(crossing)
        yield from _priority(crossing)
    if crossing.crosses("1.2"):
        for name, each in enabled(crossing.before, "nodesets").items():
            if (taint := each.get("taintKubeNodes")).data:
                message = f"taintKubeNodes is gone, so other pods may land on the Nodes of node set {name}."
                message += " They would compete with its jobs."
                fix = "Taint the Nodes yourself, and give the set a toleration."
                yield warning(ID, crossing.at(taint), message, fix)


def _sssd(crossing: Crossing) -> Iterator[Result]:
    sets = enabled(crossing.before, "loginsets")
    texts = {name: each.get("sssdConf") for name, each in sets.items() if each.get("sssdConf").origin}
    texts = {name: text for name, text in texts.items() if text.text}
    new = crossing.given("sssd.conf").text
    if crossing.given("sssd.secretRef.name").text:
        return
    for name, text in ((name, text) for name, text in texts.items() if text.text.strip() != new.strip()):
        at, message = crossing.at(text), f"Slinky {crossing.after.slinky} ignores the sssdConf of {name}"
        if new:
            yield warning(
                ID,
                at,
                f"{message}, and logins will follow sssd.conf, which differs.",
                "See that sssd.conf is right.",
            )
            continue
        fix = "Put it in sssd.conf, which all login sets share."
        finding = error(ID, at, f"{message}, so the directory's users can't log in.", fix)
        is_one = len({each.text for each in texts.values()}) == 1
        yield Advice(finding, setting(("sssd", "conf"), text.text)) if is_one else finding


def _priority(crossing: Crossing) -> Iterator[Result]:
    old, new = crossing.given("priorityClassName").text, crossing.after.values.get("priorityClass")
    if not old or (new.get("enabled").data and new.get("name").text == old):
        return
    message = (
        f"Slinky {crossing.after.slinky} ignores priorityClassName, so the pods lose the class {old[:64]}. "
        "Kubernetes may then evict a worker, with its jobs, for a pod of higher priority."
    )
    fix = f"Set priorityClass: {{enabled: true, name: {old[:64]}}}."
    finding = warning(ID, nearest(crossing, "priorityClassName"), message, fix)
    if crossing.given("priorityClass.enabled").data:
        yield finding
    else:
        yield Advice(finding, setting(("priorityClass", "enabled"), True))
        yield Advice(finding, setting(("priorityClass", "name"), old))
