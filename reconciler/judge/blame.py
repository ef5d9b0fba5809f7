"""Which edit of a commit brings about what a scratch Slurm has shown."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from reconciler.findings import Finding, Origin
from reconciler.judge.edits import Edit, Setup, edits_between, with_edits
from reconciler.judge.harmless import is_harmless
from reconciler.judge.sandbox import WontStart

# Past this many boots, what is left goes to the last edit that could have caused it.
_MOST_BOOTS = 16


def lines_behind(
    signs: Collection[str], today: Setup, commit: Setup, shown_by: Callable[[Setup], Collection[str]]
) -> dict[str, Origin | None]:
    """For each sign, the line of the first edit by which it shows, as the edits are made one by one."""
    edits = edits_between(today, commit)
    given = [each for each in edits if is_harmless(each)]
    # A line of the user's comes last, since a line of ours only follows from one.
    suspects = sorted((each for each in edits if not is_harmless(each)), key=lambda each: bool(each.at))
    found: dict[str, Origin | None] = {}
    boots = 0

    def narrow(some: set[str], without: int, until: int) -> None:
        nonlocal boots
        if some and (until - without <= 1 or boots == _MOST_BOOTS):
            found.update(dict.fromkeys(some, _line_of(suspects[:until], suspects)))
        elif some:
            middle, boots = (without + until) // 2, boots + 1
            try:
                early = some & set(shown_by(with_edits(today, commit, [*given, *suspects[:middle]])))
            except WontStart:
                early = set()
            narrow(early, without, middle)
            narrow(some - early, middle, until)

    narrow(set(signs), 0, len(suspects))
    return found


def at_the_only_edit(finding: Finding, edits: Sequence[Edit], nowhere: Origin) -> Finding:
    """For a refusal by the live Slurm whose words point to no line."""
    lines = {each.at for each in edits if not is_harmless(each)}
    is_unplaced = finding.id == "slurm-refused" and Origin(finding.file, finding.line) == nowhere
    if is_unplaced and len(lines) == 1 and (at := lines.pop()):
        return replace(finding, file=at.file, line=at.line)
    return finding


def _line_of(made: Sequence[Edit], suspects: Sequence[Edit]) -> Origin | None:
    return (made and made[-1].at) or next((each.at for each in suspects if each.at), None)
