"""What /etc/slurm comes to once the operator has put its own lines round a user section."""

from collections.abc import Iterator, Mapping

from reconciler.findings import Finding
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.targets.managed.render import overridden
from reconciler.targets.operated.slinky_api import (
    EXTRA_HEADING,
    configless_errors,
    include_findings,
    merged_lines,
)

# Of the releases' own lines only 1.2's have this, and only 1.2 merges lists.
_SIGN_OF_MERGING = "reconfig_on_restart"


def whole_files(
    live: Mapping[str, str], user: SlurmFile, kept: str
) -> tuple[dict[str, SlurmFile], list[Finding]]:
    """`live` is what the pod is given now, and `kept` is extraConf from the operator's block on."""
    head = SlurmFile(live["slurm.conf"].partition(EXTRA_HEADING)[0].removesuffix("#\n"))
    extra = [*user.lines(), *SlurmFile(kept).lines()]
    lines = [*head.lines(), ("#", None), (EXTRA_HEADING, None), *extra]
    findings: list[Finding] = []
    if _SIGN_OF_MERGING in _view(head).items("SlurmctldParameters"):
        merged, findings = merged_lines(head.lines(), extra)
        lines += merged
    whole = SlurmFile.from_lines(lines)
    findings += [*_overridden(user, SlurmFile(kept)), *include_findings(user, ())]
    findings += configless_errors(_view(head).value("SlurmctldParameters"), whole)
    return {name: SlurmFile(text) for name, text in live.items()} | {"slurm.conf": whole}, findings


def _view(file: SlurmFile) -> conf.Effective:
    return conf.effective_of(conf.parse(file))


def _overridden(user: SlurmFile, kept: SlurmFile) -> Iterator[Finding]:
    later = _view(kept).settings.keys() - conf.REPEATABLE
    for line in conf.parse(user):
        if line.origin and line.key.lower() in later:
            yield overridden(line, line.origin)
