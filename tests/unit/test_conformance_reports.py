"""Verdicts, the three files, and the commands that need no lab."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from xml.etree import ElementTree

import jsonschema
import pytest
from typer.testing import CliRunner

from conformance.cli import conformance
from conformance.reporting.files import write_report
from conformance.reporting.model import Environment, Outcome, Report, Result, Run, read_report
from reconciler.findings import Trouble
from tests.support.programs import require

MARKUP = '</pre>"><img src=x><script>document.title="ran"</script>'
EVERY = {f"oom-{each}": each for each in Outcome}


def run_of(outcomes, slurm="26.05.5", text="text", only=()):
    facts = Environment(slurm=slurm, image=text, profile="default", place="lab", kubernetes="v1", slurmcd="1")
    results = [
        Result(
            id=id, area="oom", kind="behaviour", must=text, outcome=each, reason=text, log=text, seconds=1.5
        )
        for id, each in outcomes.items()
    ]
    return Run(environment=facts, only=list(only), started=datetime.now(UTC), seconds=9, results=results)


def written(folder, *runs):
    write_report(Report(runs=list(runs)), folder)
    return folder


def call(*arguments):
    return CliRunner().invoke(conformance, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ("passed", "success"),
        ("passed unsupported", "success"),
        ("passed skipped", "partial"),
        ("passed failed", "failure"),
        ("passed error", "failure"),
        ("skipped unsupported", "failure"),
        ("", "failure"),
    ],
)
def test_success_takes_a_pass_and_no_skip_failure_or_error(outcomes, verdict):
    assert run_of({each: each for each in outcomes.split()}).verdict == verdict


@pytest.mark.parametrize(
    ("outcomes", "expected", "strict", "exits_0"),
    [
        ("passed skipped", "", False, True),
        ("passed skipped", "", True, False),
        ("unsupported", "", False, False),
        ("passed failed", "", False, False),
        ("passed failed", "failed", True, True),
        ("passed failed", "failed passed", False, False),
        ("passed error", "error", False, False),
        ("passed failed error", "failed", False, False),
    ],
)
def test_the_exit_code_is_0_only_if_exactly_the_expected_checks_fail(outcomes, expected, strict, exits_0):
    run = run_of({each: each for each in outcomes.split()})
    assert run.is_as_expected(expected.split(), strict=strict) == exits_0


def test_a_filtered_run_is_partial():
    assert run_of({"oom-a": "passed"}, only=["oom"]).verdict == "partial"


def test_the_json_fits_the_schema_beside_it_and_reads_back(tmp_path):
    run = run_of(EVERY)
    written(tmp_path, run)
    data, schema = (
        json.loads((tmp_path / name).read_text()) for name in ("report.json", "report.schema.json")
    )

    jsonschema.validate(data, schema)
    assert read_report(tmp_path).runs == [run]
    assert data["schemaVersion"] == 1
    assert data["runs"][0]["counts"] == dict.fromkeys(Outcome, 1)
    data["runs"][0]["results"][0]["outcome"] = "flaky"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data, schema)


def test_junit_keeps_each_outcome_and_survives_control_characters(tmp_path):
    written(tmp_path, run_of(EVERY, text=f"\x1b[31m\0{MARKUP}"))
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")

    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert [case[-1].tag for case in suite] == ["properties", "failure", "error", "skipped", "skipped"]
    assert [each.get("value") for each in suite.iterfind(".//property[@name='outcome']")] == list(Outcome)
    assert suite.find(".//failure").text.endswith(MARKUP)


def test_a_browser_shows_a_column_for_each_run_and_markup_as_text(tmp_path):
    old = written(tmp_path / "old", run_of({"oom-passed": "unsupported", MARKUP: "failed"}, MARKUP, MARKUP))
    assert call("merge", written(tmp_path / "new", run_of(EVERY)), old, "--report", tmp_path).exit_code == 0
    browser = [
        require("chromium", "chromium"),
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/own",
    ]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]

    page = subprocess.run(
        [*browser, *offline, "--dump-dom", (tmp_path / "index.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
    ).stdout

    rows = [re.findall(r"<td.*?(?:<b class=\"(\w+)\"|(not chosen))", row) for row in page.split("<tr")[3:5]]
    assert [["".join(cell) for cell in row] for row in rows] == [
        ["passed", "unsupported"],
        ["failed", "not chosen"],
    ]
    assert page.count("<pre") == 3
    assert '&lt;/pre&gt;"&gt;&lt;img src=x&gt;' in page
    assert not re.search("<img|<script|<link", re.sub(r'="[^"]*"', "", page))


@pytest.mark.parametrize(
    ("before", "after", "word"),
    [
        ("passed", "failed", "REGRESSED"),
        ("passed", "skipped", "REGRESSED"),
        ("passed", "unsupported", "REGRESSED"),
        ("passed", None, "REGRESSED"),
        ("skipped", "error", "REGRESSED"),
        (None, "failed", "REGRESSED"),
        (None, "passed", "new"),
        ("failed", "passed", "fixed"),
        ("failed", "error", "changed"),
    ],
)
def test_a_check_that_stops_passing_or_starts_failing_is_a_regression(tmp_path, before, after, word):
    old, new = (
        written(tmp_path / name, run_of({"oom-same": "passed"} | ({"oom-a": each} if each else {})))
        for name, each in (("old", before), ("new", after))
    )

    told = call("compare", old, new / "report.json")

    assert told.stdout.split()[:2] == [word, "oom-a"]
    assert "oom-same" not in told.stdout
    assert told.exit_code == (word == "REGRESSED")


def test_runs_are_compared_release_by_release_and_a_lost_run_regresses(tmp_path):
    good, gap = {"oom-a": "passed"}, {"oom-a": "unsupported"}
    old = written(tmp_path / "old", run_of(good, "26.05.4"), run_of(gap, "24.11.5"))
    new = written(tmp_path / "new", run_of(gap, "24.11.6"), run_of(good, "26.05.5"))

    assert call("compare", old, new).stdout == "0 changed, 0 regressed.\n"
    assert call("compare", old, written(tmp_path / "less", run_of(gap, "24.11.6"))).exit_code == 1


def test_a_report_saved_again_on_windows_reads_the_same(tmp_path):
    path = written(tmp_path, run_of(EVERY)) / "report.json"
    clean = read_report(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_report(path) == clean


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "Invalid JSON"),
        (b"[" * 100_000, "recursion limit"),
        (b'{"runs": []}', "at runs"),
        (b'{"schemaVersion": 2}', "at schemaVersion"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=["empty", "deep", "no runs", "newer", "utf-16"],
)
def test_a_file_that_is_no_report_is_refused_with_the_cause(tmp_path, data, cause):
    (tmp_path / "report.json").write_bytes(data)
    with pytest.raises(Trouble, match=cause):
        read_report(tmp_path)


@pytest.mark.parametrize(
    "arguments",
    [
        "--slurm 23.02",
        "--context prod",
        "--context= --image a",
        "--image=",
        "--image a --slurm 26.05 --slurm 24.11",
        "--profile rocky",
        "--without brakes",
        "--kubeconfig absent --image a",
        "--only omm",
        "--only oom --expect-failure fallback-recovers",
    ],
)
def test_a_wrong_call_exits_2_before_anything_starts(tmp_path, arguments):
    assert call(*arguments.split(), "--report", tmp_path / "report").exit_code == 2
    assert not (tmp_path / "report").exists()


def test_without_the_extra_the_command_says_how_to_install_it():
    hidden = (
        "import sys; sys.modules.update(dict.fromkeys(['pytest', 'testcontainers', 'filelock', 'docker']))"
    )
    program = f"{hidden}; from reconciler.cli.main import main; main()"

    done = subprocess.run([sys.executable, "-c", program, "conformance"], capture_output=True, text=True)

    assert done.returncode == 1
    assert "slurmcd[lab]" in done.stderr and "Traceback" not in done.stderr


def test_a_run_that_the_old_report_lacks_is_new_even_where_it_fails(tmp_path):
    good = run_of({"oom-a": "passed"})
    new = written(tmp_path / "new", good, run_of({"oom-a": "failed"}, "24.11.6"))

    told = call("compare", written(tmp_path / "old", good), new)

    assert (told.stdout.split()[0], told.exit_code) == ("new", 0)


@pytest.mark.parametrize(("after", "word"), [("unsupported", "changed"), ("failed", "REGRESSED")])
def test_what_another_release_does_not_support_has_not_regressed(tmp_path, after, word):
    old = written(tmp_path / "old", run_of({"oom-a": "passed"}))
    new = written(tmp_path / "new", run_of({"oom-a": after}, "24.11.6"))

    assert call("compare", old, new).stdout.split()[0] == word
