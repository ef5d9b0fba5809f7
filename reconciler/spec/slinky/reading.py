"""The chart has no schema, and passes over a misspelt or retired key in silence. This does not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.findings import Finding, Refusal, warning
from reconciler.slurm.keys import RELEASES as SLURM_RELEASES
from reconciler.spec.effect import idle_keys
from reconciler.spec.slinky.keys import RELEASES, VALUES
from reconciler.spec.typecheck import TypeCheck
from reconciler.spec.value import Value

# Their operators write GresTypes=gpu themselves.
SET_GRES_TYPES = ("1.0", "1.1")
_BETWEEN_1_0_AND_1_1 = {
    "slurmKeyRef": "slurmKey.secretRef",
    "jwtHs256KeyRef": "jwtKey.secretRef",
    "sssdConf": "sssd.conf",
    "priorityClassName": "priorityClass.name",
}


def checked(merged: Value, files: Sequence[str], release: str) -> tuple[Value, list[Finding]]:
    """The values with the types that keys.py gives them, and warnings."""
    check = TypeCheck(VALUES, files)
    written = check.run(merged)
    findings = [_reworded(each) for each in check.findings]
    if check.wrong:
        raise Refusal(*(each for _, each in check.wrong), *findings)
    return written, [*findings, *_ignored(written, release)]


def likely_release(values: Value) -> str:
    """The newest of those that read the most of its keys, and under which its GPUs work."""
    # Before 1.2, only the node set called slinky has an image by default.
    sets = values.get("nodesets").entries
    have_images = all(name == "slinky" or each.at("slurmd.image").data for name, each in sets.items())
    lacks_types = have_images and gpus_without_types(values) is not None

    def misfit(release: str) -> tuple[int, bool]:
        return len(list(idle_keys(values, VALUES, release))), lacks_types and release not in SET_GRES_TYPES

    return min(reversed(RELEASES), key=misfit)


def gpus_without_types(values: Value) -> Value | None:
    """A node set's Gres that has GPUs, if the values have no GresTypes."""

    def matching(section: Value, pattern: str) -> list[Value]:
        texts = [(section.get("extraConf").text, section.get("extraConf"))]
        for key, each in section.get("extraConfMap").entries.items():
            texts.append((f"{key}={','.join(part.text for part in each.elements or [each])}", each))
        return [each for text, each in texts if re.search(pattern, text, re.IGNORECASE | re.MULTILINE)]

    if matching(values.get("controller"), r"^\s*GresTypes\s*="):
        return None
    sets = values.get("nodesets").entries.values()
    return next((each for one in sets for each in matching(one, r"\bGres=(\S*,)?gpu\b")), None)


def slurm_in(image: Value) -> str | None:
    """The release that a tag such as 25.11-ubuntu24.04 names."""
    tag = image.get("tag").text or image.text.partition("@")[0].rpartition(":")[2]
    return next((each for each in re.findall(r"\d\d\.\d\d", tag) if each in SLURM_RELEASES), None)


def _reworded(finding: Finding) -> Finding:
    if finding.id == "helm-garbles":
        return replace(finding, message=f"{finding.message} slurmcd keeps it as typed.")
    return replace(
        finding, message=finding.message.replace("slurmcd does nothing with it", "Slinky drops it")
    )


def _ignored(values: Value, release: str) -> Iterator[Finding]:
    for path, value in idle_keys(values, VALUES, release):
        new = _BETWEEN_1_0_AND_1_1.get(path[-1])
        fix = f"Use {new}." if new else "Remove it. If you run another Slinky, set `slinky` in cluster.yaml."
        if value.origin and value.data not in ("", []):
            yield warning("no-effect", value.origin, f"Slinky {release} ignores {'.'.join(path)}.", fix)
