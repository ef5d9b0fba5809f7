"""slurm.conf with the operator's own lines, also where slurmcd renders only the user's."""

from dataclasses import replace
from itertools import product

from reconciler.slurm.sections import split
from reconciler.targets.slinky.config import whole_conf
from reconciler.targets.slinky.releases import default_files, default_keys, owned_keys
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.rendering import Rendering


def whole_renderings(crossing: Crossing) -> tuple[Rendering, Rendering]:
    """Before and after. On the managed target, for the likeliest of `_setups`."""
    if crossing.after.target != "managed":
        return crossing.was, crossing.will
    return _whole(crossing, crossing.was), _whole(crossing, crossing.will)


def unsure_keys(crossing: Crossing) -> set[str]:
    """Those whose value today depends on what only the live cluster knows. In lower case."""
    if crossing.after.target != "managed":
        return set()
    release = crossing.before.slinky
    each = [default_keys(release, cgroups=on, slurmdbd=host) for on, host in _setups(crossing)]
    return {key.lower() for key, value in each[0].items() if any(one.get(key) != value for one in each)}


def may_have_own_files(crossing: Crossing) -> bool:
    """In ConfigMaps that the rehearsal can't see."""
    if crossing.after.target != "managed":
        return not crossing.after.release and bool(crossing.given("controller.etcConfigMap").data)
    return not crossing.controller.entries or bool(crossing.controller.at("spec.configFileRefs").data)


def _setups(crossing: Crossing) -> list[tuple[bool, str | None]]:
    """Whether cgroups are on, and slurmdbd's host."""
    host = "accounting" if crossing.controller.at("spec.accountingRef.name").text else None
    hosts = [host] if crossing.controller.entries else ["accounting", None]
    return list(product([True, False] if may_have_own_files(crossing) else [True], hosts))


def _whole(crossing: Crossing, side: Rendering) -> Rendering:
    spec, (cgroups, slurmdbd) = side.spec, _setups(crossing)[0]
    theirs = {key: value for key, value in owned_keys(spec, spec.name, spec.name).items() if value}
    theirs |= default_keys(spec.slinky, cgroups=cgroups, slurmdbd=slurmdbd)
    provided = split(crossing.controller.at("spec.extraConf").text).kept.split("\n")
    extra = [*side.rendered.files["slurm.conf"].lines(), *((line, None) for line in provided)]
    findings = [*side.rendered.findings]
    files = {} if may_have_own_files(crossing) else default_files(spec.slinky)
    files["slurm.conf"] = whole_conf(spec, theirs, extra, findings)
    return Rendering(spec, replace(side.rendered, files=files, findings=findings))
