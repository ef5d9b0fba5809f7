"""One web page with no script and no outside file: a column for each run and a row for each check."""

from collections.abc import Iterator
from html import escape
from importlib import resources

from conformance.reporting.model import Outcome, Report, Result, Run

_SIGNS = {
    Outcome.PASSED: "✓",
    Outcome.FAILED: "✗",
    Outcome.ERROR: "!",
    Outcome.SKIPPED: "○",
    Outcome.UNSUPPORTED: "—",
}


def as_page(report: Report) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>slurmcd conformance</title>
<style>{style}</style>
<h1>slurmcd conformance</h1>
<div class="runs">{"".join(map(_summary, report.runs))}</div>
<h2>Checks</h2>
<p class="quiet">A control asks the same question of a subject that lacks the behaviour, which shows that the
checks above it can fail. Unsupported: this Slurm can't do it. Skipped: it could not be tried here.
Error: the check broke before it had an answer.</p>
<div class="scroll"><table>{"".join(_matrix(report.runs))}</table></div>
{"".join(_failures(report.runs))}
</html>
"""


def _summary(run: Run) -> str:
    facts = run.environment
    rows = {
        "Image": facts.image,
        "Kubernetes": f"{facts.kubernetes} ({'the lab' if facts.place == 'lab' else 'an existing cluster'})",
        "slurmcd": facts.slurmcd,
        "Started": f"{run.started:%Y-%m-%d %H:%M %Z}",
        "Took": f"{run.seconds:.0f} s",
        "Only": ", ".join(run.only),
    }
    listed = "".join(f"<dt>{name}</dt><dd>{escape(value)}</dd>" for name, value in rows.items() if value)
    return (
        f'<section><h2>{escape(run.title)}</h2><p><b class="{run.verdict}">{run.verdict}</b> {run.tally}</p>'
        f"<dl>{listed}</dl></section>"
    )


def _matrix(runs: list[Run]) -> Iterator[str]:
    columns = [{each.id: each for each in run.results} for run in runs]
    areas: dict[str, dict[str, Result]] = {}
    for run in runs:
        for each in run.results:
            areas.setdefault(each.area, {}).setdefault(each.id, each)
    heads = "".join(f'<th scope="col">{escape(run.title)}</th>' for run in runs)
    yield f'<thead><tr><th scope="col">Check</th>{heads}</tr></thead>\n'
    for area, checks in areas.items():
        yield f'<tbody><tr class="area"><th colspan="{len(runs) + 1}">{escape(area)}</th></tr>\n'
        for each in checks.values():
            tag = ' <span class="tag">control</span>' if each.kind == "control" else ""
            cells = "".join(_cell(number, column.get(each.id)) for number, column in enumerate(columns))
            name = f"<code>{escape(each.id)}</code>{tag}<p>{escape(each.must)}</p>"
            yield f'<tr><th scope="row">{name}</th>{cells}</tr>\n'
        yield "</tbody>"


def _cell(run: int, result: Result | None) -> str:
    if result is None:
        return '<td class="quiet">not chosen</td>'
    word = f'<b class="{result.outcome}">{_SIGNS[result.outcome]} {result.outcome}</b>'
    if result.outcome in (Outcome.SKIPPED, Outcome.UNSUPPORTED):
        return f"<td>{word}<p>{escape(result.reason)}</p></td>"
    if result.outcome.is_bad:
        word = f'<a href="#{_anchor(run, result)}">{word}</a>'
    setup = f" + {result.setup_seconds:.0f} s set-up" if result.setup_seconds >= 1 else ""
    return f"<td>{word}<p>{result.seconds:.1f} s{setup}</p></td>"


def _anchor(run: int, result: Result) -> str:
    return escape(f"run{run}-{result.id}")


def _failures(runs: list[Run]) -> Iterator[str]:
    bad = [(number, each) for number, run in enumerate(runs) for each in run.results if each.outcome.is_bad]
    if bad:
        yield "<h2>Failures and errors</h2>\n"
    for number, each in bad:
        yield (
            f'<section id="{_anchor(number, each)}">'
            f"<h3><code>{escape(each.id)}</code> on {escape(runs[number].title)}</h3>"
            f'<p><b class="{each.outcome}">{each.outcome}</b> {escape(each.reason)}</p>'
            f'<pre tabindex="0">{escape(each.log)}</pre></section>\n'
        )
