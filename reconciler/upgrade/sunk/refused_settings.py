"""What Slurm would refuse after the upgrade, whether or not the upgrade is the cause.

SUNK's charts and its build of Slurm are not public. So where either may make a value good, the error
becomes a warning.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from reconciler.checks.files import check_files
from reconciler.findings import Finding, Origin, Refusal, errors_in, warning
from reconciler.render.settings import conf_line, layered, settings_in
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.keys import RELEASES
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.helm.render import reading_of
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.recognition import NOT_READ
from reconciler.upgrade.v8_0.newer_slurm import SLURM_OF_7, SLURM_OF_8

UNSURE = "slurm-may-refuse"
# For a line that comes from SUNK's defaults.
_NO_LINE = Origin("")
# slurmcd makes no line of these values. SUNK's chart may.
_NOT_WRITTEN = ("unsafe-value", "bad-partition-name")
# How the checks' fixes begin for a name that is neither a slip for one of Slurm's nor one that it once had.
_NO_IDEA = ("Remove it, or ", "Choose from ")


def refused_settings(crossing: Crossing, said: Sequence[Finding]) -> list[Finding]:
    """Errors first, and without those that a rule has `said` more about."""
    found = []
    # What one of slurmcd's own targets can't render is for `check` to say.
    with suppress(Refusal):
        found = [*_under_sunk(crossing)] if crossing.runs_sunk else crossing.will.refused
    errors = errors_in(said)
    new = (each for each in found if not any(_is_about(other, each) for other in errors))
    return sorted(new, key=lambda each: each.id == UNSURE)


def _is_about(said: Finding, found: Finding) -> bool:
    key = found.text.partition("=")[0].lower()
    return (said.file, said.line) == (found.file, found.line) and bool(key) and key in said.message.lower()


def _under_sunk(crossing: Crossing) -> Iterator[Finding]:
    spec = crossing.after
    likely, *others = _slurm_releases(spec)
    reading = reading_of(replace(spec, slurm=likely))
    files = {**reading.files, **_slurmdbd_conf(crossing)}
    elsewhere = [{(each.line, each.text) for each in _errors(files, release)} for release in others]
    for each in _errors(files, likely):
        is_always = all((each.line, each.text) in lines for lines in elsewhere)
        doubt = _doubt(spec, each) or ("" if is_always else "your image may have another release of Slurm")
        yield _unsure(crossing, each, doubt) if doubt else each
    for each in reading.findings:
        if each.id in _NOT_WRITTEN:
            yield _unsure(crossing, each, "SUNK's chart may rewrite it")


def _slurm_releases(spec: ClusterSpec) -> list[str]:
    """Those that the cluster may run, the likeliest first."""
    is_7 = spec.sunk_version.old_layout
    usual = SLURM_OF_7 if is_7 else SLURM_OF_8
    named = spec.settings.get("slurm").text or spec.given.at("controller.image.tag").text.lstrip("v")[:5]
    if named in RELEASES and named >= usual:
        return [named]
    return [usual, *(each for each in RELEASES if each > usual or (is_7 and each < usual))]


def _slurmdbd_conf(crossing: Crossing) -> SlurmFiles:
    settings = layered(settings_in(crossing.given("accounting.config"), []))
    lines = [(conf_line(each), each.origin) for each in settings]
    return {"slurmdbd.conf": SlurmFile.from_lines(lines)} if crossing.is_on("accounting") else {}


def _errors(files: SlurmFiles, release: str) -> list[Finding]:
    return errors_in(check_files(files, release, _NO_LINE, patched_keys=True))


def _doubt(spec: ClusterSpec, finding: Finding) -> str:
    """Why Slurm may start all the same, if there is a reason."""
    if any(each.id == NOT_READ for each in spec.findings):
        return "the values that could not be read may override it"
    if finding.id == "template":
        return "Helm or your GitOps tool may fill it in"
    if finding.id in ("unknown-key", "unknown-plugin") and finding.fix.startswith(_NO_IDEA):
        return "SUNK's chart or its build of Slurm may know the name"
    if finding.id == "unknown-node" and _may_be_workers(spec, finding):
        return "SUNK may define those nodes"
    if finding.file == _NO_LINE.file or "needs PrologFlags" in finding.message:
        return "SUNK may adjust its own lines to yours"
    return ""


def _may_be_workers(spec: ClusterSpec, finding: Finding) -> bool:
    """The name is that of a node definition which is not enabled, or of pods of one."""
    names = spec.values.at("compute.nodes").entries
    return any(re.search(rf"[`,-]{re.escape(name)}[`,-]", finding.message) for name in names)


def _unsure(crossing: Crossing, finding: Finding, doubt: str) -> Finding:
    at = Origin(finding.file, finding.line) if finding.file else crossing.near("slurmConfig")
    message = f"{finding.message} Slurm would not start with that, but {doubt}."
    fix = f"Unless `scontrol show config` or a test cluster shows that it works: {finding.fix}"
    return replace(warning(UNSURE, at, message, fix), text=finding.text)
