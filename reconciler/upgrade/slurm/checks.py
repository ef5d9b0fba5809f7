"""What `check` says under the new release and not under the old, with the removal of what is gone."""

from collections.abc import Iterator

from reconciler.findings import Finding
from reconciler.slurm import keys
from reconciler.slurm.conf import Directive
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.rendered_difference import rendered_differences
from reconciler.upgrade.results import Advice, Result, SettingEdit

# Even if they are not new: the upgrade would fail, or part of it was not rehearsed.
_ALWAYS = ("slurm-too-old", "unchecked-include")
_OF_WHAT_IS_GONE = ("obsolete-key", "unknown-option", "bad-value")


def rule(crossing: Crossing) -> Iterator[Result]:
    was, will = crossing.was, crossing.will
    yield from rendered_differences(was, will)
    lines = [line for (*_, line) in will.conf.settings.values() if line.origin]
    edits = [edit for line in lines if (edit := _without_what_is_gone(crossing, line))]
    for finding in will.said_only_here(was):
        fitting = [edit for edit in edits if _is_about(finding, edit)]
        yield Advice(finding, fitting[0]) if fitting else finding
    # Slurm won't start on these, whatever it did before.
    yield from (each for each in will.checked if each.severity == "error")
    yield from (each for each in (*will.rendered.findings, *will.checked) if each.id in _ALWAYS)


def _is_about(finding: Finding, edit: SettingEdit) -> bool:
    is_there = edit.at is not None and (edit.at.file, edit.at.line) == (finding.file, finding.line)
    return is_there and finding.id in _OF_WHAT_IS_GONE and edit.key.lower() in finding.message.lower()


def _without_what_is_gone(crossing: Crossing, line: Directive) -> SettingEdit | None:
    """A key that is now ignored, or options that are. A plugin that is gone is the user's to replace."""
    releases = crossing.before.slurm, crossing.after.slurm
    old, new = (keys.keys_of(release).get(line.key.lower()) for release in releases)
    if not (old and new) or "plugin" in new.type:
        return None
    if new.type == "defunct" != old.type:
        return SettingEdit(line.key, None, line.origin)
    had, has = (
        {_name(each) for each in keys.words_of(*pair)} for pair in zip(releases, (old, new), strict=True)
    )
    words = line.value.split(",")
    kept = [each for each in words if _name(each) in has or _name(each) not in had]
    return SettingEdit(line.key, ",".join(kept) or None, line.origin) if kept != words else None


def _name(option: str) -> str:
    return option.partition("=")[0].lower()
