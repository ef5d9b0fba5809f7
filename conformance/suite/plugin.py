"""The pytest plugin that picks the chosen checks and gives each its outcome."""

from collections.abc import Generator
from pathlib import Path

import pytest

from conformance.reporting.model import Outcome, Result
from conformance.suite.check import Check, Unsupported, check_of
from conformance.suite.settings import current_settings

_SETUP_SECONDS = pytest.StashKey[float]()
_MOST_CHARACTERS = 30_000


def check_in(item: pytest.Item) -> Check:
    found = check_of(getattr(item, "function", None))
    assert found, f"{item.nodeid} is declared with neither @check nor @control."
    return found


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if check_in(item).id in current_settings().checks]
    for item in items:
        if scenario := check_in(item).scenario:
            item.add_marker(pytest.mark.xdist_group(scenario.name))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "setup":
        item.stash[_SETUP_SECONDS] = call.duration
    if call.when == "call" or call.excinfo:
        outcome, reason = _judge(call)
        result = Result.of(
            check_in(item),
            outcome,
            reason,
            seconds=round(call.duration if call.when == "call" else 0, 2),
            setup_seconds=round(item.stash[_SETUP_SECONDS], 2),
            log=_log(item, report) if outcome.is_bad else "",
        )
        _publish(result, current_settings().results)
    return report


def _judge(call: pytest.CallInfo[None]) -> tuple[Outcome, str]:
    if call.excinfo is None:
        return Outcome.PASSED, ""
    cause = call.excinfo.value
    said = str(cause).strip().partition("\n")[0][:500]
    if isinstance(cause, Unsupported):
        return Outcome.UNSUPPORTED, said
    if isinstance(cause, pytest.skip.Exception):
        return Outcome.SKIPPED, said
    if isinstance(cause, AssertionError) and call.when == "call":
        return Outcome.FAILED, said
    return Outcome.ERROR, f"{type(cause).__name__} in {call.when}: {said}"


def _log(item: pytest.Item, report: pytest.TestReport) -> str:
    parts = [report.longreprtext[:_MOST_CHARACTERS]]
    for name, subject in getattr(item, "funcargs", {}).items():
        if report.when == "call" and hasattr(subject, "diagnostics"):
            try:
                parts.append(f"--- {name} ---\n{subject.diagnostics()[-_MOST_CHARACTERS:]}")
            except Exception as error:  # The subject may be in any state, and the result still counts.
                parts.append(f"--- {name} gave no logs: {error} ---")
    return "\n\n".join(parts)


def _publish(result: Result, folder: Path) -> None:
    """By a rename, since the runner reads results as they come."""
    draft = folder / f"{result.id}.draft"
    draft.write_text(result.model_dump_json(), encoding="utf-8")
    draft.replace(draft.with_suffix(".json"))
