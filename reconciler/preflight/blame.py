"""Why a boot failed: the scratch container, something that it can't see, or a line of the user's."""

import re
from collections.abc import Callable, Sequence

from reconciler.findings import Finding, Origin, Trouble, warning
from reconciler.preflight.image import is_unseen
from reconciler.preflight.scratch import DIR_PREFIX, without
from reconciler.preflight.session import PATIENCE_SECONDS, Boot
from reconciler.slurm import conf, errors
from reconciler.slurm.conf import Directive
from reconciler.slurm.files import SlurmFile, SlurmFiles

Booter = Callable[[SlurmFiles], Boot]

_KNOWN_GOOD = {"slurm.conf": SlurmFile("ClusterName=preflight\nSlurmctldHost=localhost\n")}
_CANNOT_OPEN = re.compile(r"No such file|Permission denied|not found|no file")
# A SPANK plugin that loads and then fails has usually missed root or a device.
_SPANK_FAILED = re.compile(r"spank: required plugin .* failed with rc")


def blame(
    failed: Boot, boot: Booter, files: SlurmFiles, *, daemon: str, fallback: Origin, unseen: Sequence[str]
) -> Finding:
    control = boot(_KNOWN_GOOD)
    if control.outcome != "up":
        cause = "; ".join(errors.complaints(control.log)) or control.log.strip()[-300:] or "it did not answer"
        raise Trouble(
            f"The preflight's {daemon} does not start even on a minimal configuration: {cause}",
            "Check the image and the scratch container.",
        )
    said = errors.complaints(failed.log) if failed.outcome == "exited" else []
    line = errors.named_line(said, files)
    if line is None and failed.outcome != "hung":
        line = _find_line(failed, boot, files, errors.likeliest_line(said, files))
    what = {
        "crashed": f"{daemon} crashes just after it starts",
        "hung": f"{daemon} did not start within {PATIENCE_SECONDS} s",
    }.get(failed.outcome, f"{daemon} does not start")
    finding = errors.finding_at(line, said, files, fallback, what)

    paths = re.findall(r"(?<![\w.])/[\w./-]+", " ".join(filter(_CANNOT_OPEN.search, said)))
    needs_volume = any(is_unseen(path, unseen) and not path.startswith(DIR_PREFIX) for path in paths)
    if needs_volume or _SPANK_FAILED.search(failed.log):
        return incomplete(Origin(finding.file, finding.line), finding.message)
    return finding


def incomplete(at: Origin, cause: str) -> Finding:
    return warning(
        "preflight-incomplete",
        at,
        "This could not be tried before it goes live, "
        f"since the preflight lacks the live pods' volumes and privileges. {cause}",
        "Move what it needs into the cluster's files/ or the image, to have it tested before it goes live.",
    )


def _find_line(failed: Boot, boot: Booter, files: SlurmFiles, guess: Directive | None) -> Directive | None:
    """Test the guess by booting without it. If it was wrong, bisect the user's lines."""

    def matter(lines: Sequence[Directive]) -> bool:
        return _symptom(boot(without(files, lines))) != _symptom(failed)

    if guess and (not guess.key or guess.file.endswith(".yaml") or matter([guess])):
        return guess
    names = [name for name in files if name.endswith(".conf") and "/" not in name]
    lines = {(line.file, line.line): line for name in names for line in conf.read(files, name).directives}
    # Slurm fails in a new way without these, whatever else is wrong.
    suspects = [
        line
        for line in lines.values()
        if line.origin and line.key.lower() not in {"clustername", "slurmctldhost"}
    ]
    while len(suspects) > 1:
        early, late = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        suspects = late if matter(late) else early
    return suspects[0] if suspects and matter(suspects) else guess


def _symptom(boot: Boot) -> tuple[str, list[str]]:
    said = errors.complaints(boot.log) if boot.outcome == "exited" else []
    return boot.outcome, [re.sub(rf"{DIR_PREFIX}\w+", "", text) for text in said[-1:]]
