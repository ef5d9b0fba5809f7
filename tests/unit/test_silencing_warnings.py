import json
import random
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from reconciler.candidate import candidate_in
from reconciler.catalogue.entries import entries
from reconciler.cli.main import app
from reconciler.findings import Finding, Origin, Refusal, error, errors_in, warning
from reconciler.spec.entries import entries_of
from reconciler.spec.memory import MemoryTree
from reconciler.spec.silence import ALWAYS_SHOWN, Accepted, Silence, comments_in
from reconciler.state.record import Record
from reconciler.state.release import Release, pack
from reconciler.state.status import State, Status
from reconciler.sync.context import Context
from reconciler.sync.report import status_of
from reconciler.sync.steps.check import check
from tests.support.files import write_files

VALUES = "compute:\n  nodes:\n    cpu: {enabled: true, replicas: 1}\n"
OCTAL = "MaxJobCount=020000"
IGNORE = "# slurmcd: ignore surprising-number"


def tree_of(files):
    return MemoryTree({"prod/cluster.yaml": "", "prod/values.yaml": VALUES} | files)


def sifted(files):
    candidate = candidate_in(tree_of(files), "prod")
    found = candidate.silence.sift(candidate.findings)
    return [(each.id, each.line) for each in found.shown], [(each.id, each.line) for each in found.silenced]


def said(files):
    candidate = candidate_in(tree_of(files), "prod")
    [found] = [each for each in candidate.silence.sift(candidate.findings).shown if each.id == "bad-ignore"]
    return f"{found.file}:{found.line}: {found.message} {found.fix}"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(files, *arguments):
        write_files(tmp_path, files)
        return CliRunner().invoke(app, [*arguments], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"{OCTAL} {IGNORE}\n", 1),
        (f"{IGNORE}\n{OCTAL}\n", 2),
        (f"\ufeff{IGNORE}\r\n\r\n# Why.\r\n{OCTAL}\r\n", 4),
        (f"  ## SlurmCD:Ignore  [Surprising-Number]\n{OCTAL}", 2),
        (f"{OCTAL} # slurmcd: ignore repeated-key , surprising-number, as we like octal\n", None),
        (f"{OCTAL} # slurmcd: ignore repeated-key,surprising-number since we like octal, too\n", 1),
        (f"{OCTAL} # From 1999. {IGNORE}\n", 1),
        (f"{OCTAL} # From 1999. slurmcd: ignore surprising-number\n", 1),
        (f"MaxJobCount=\\\n020000 {IGNORE}\n", 1),
    ],
)
def test_a_comment_silences_its_own_line_or_if_alone_the_next(text, line):
    shown, silenced = sifted({"prod/extra.conf": text})
    assert silenced == [("surprising-number", line or 1)]
    # After a comma, a word is taken for an id.
    assert shown == ([] if line else [("bad-ignore", 1)])


@pytest.mark.parametrize(
    "text",
    [
        f"KillWait=30 {IGNORE}\n\n{OCTAL}\n",
        f"{IGNORE}\nKillWait=30\n{OCTAL}\n",
        f"#KillWait=030 {IGNORE}\n\n{OCTAL}\n",
        f"\n\n{OCTAL}\n{IGNORE}\n",
        f"\n\n{OCTAL} # slurmcd: ignore repeated-key\n",
    ],
)
def test_a_comment_leaves_other_lines_and_other_ids(text):
    assert sifted({"prod/extra.conf": text}) == ([("surprising-number", 3)], [])


def test_a_comment_leaves_that_line_of_another_file():
    assert sifted({"prod/cluster.yaml": IGNORE, "prod/extra.conf": OCTAL}) == ([("surprising-number", 1)], [])


@pytest.mark.parametrize(
    ("values", "silenced"),
    [
        ("  ours: 1 # slurmcd: ignore unknown-key\n", ("unknown-key", 2)),
        ("  # slurmcd: ignore unknown-key\n  ours:\n    a: 1\n", ("unknown-key", 3)),
        (f"  extraConf: |\n    KillWait=30\n    {OCTAL} {IGNORE}\n", ("surprising-number", 4)),
        (f"  extraConf: |\n    {IGNORE}\n    {OCTAL}\n", ("surprising-number", 4)),
    ],
)
def test_a_comment_works_in_yaml_and_in_a_block_of_text(values, silenced):
    files = {"prod/values.yaml": f"controller:\n{values}", "prod/cluster.yaml": "target: slinky\nrelease: a"}
    shown, found = sifted(files)
    assert (silenced in shown, found) == (False, [silenced])


@pytest.mark.parametrize(
    "ids", ["[surprising-number]", "surprising-number", "repeated-key, Surprising-Number"]
)
def test_ignore_is_for_the_whole_cluster_and_comes_from_a_base(ids):
    files = {"base/cluster.yaml": f"ignore: {ids}", "prod/extra.conf": OCTAL}
    found = [("surprising-number", 1)]
    assert sifted(files | {"prod/cluster.yaml": "extends: ../base"}) == ([], found)
    assert sifted(files | {"prod/cluster.yaml": "extends: ../base\nignore: []"}) == (found, [])


def test_a_warning_stays_silenced_beside_an_error_that_stops_the_loading():
    files = {"prod/cluster.yaml": "ours: 1\nignore: [unknown-key]\ntarget: nothing\n"}
    assert sifted(files) == ([("bad-setting", 3)], [("unknown-key", 1)])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"prod/cluster.yaml": "\nignore: [partition-in-use]"},
            "cluster.yaml:2: partition-in-use is an error,",
        ),
        ({"prod/extra.conf": "Typo=1 # slurmcd: ignore unknown-key"}, "unknown-key is an error here,"),
        ({"prod/cluster.yaml": "ignore: [repeated-keys]"}, "Did you mean repeated-key?"),
        ({"prod/files/gres.conf": "\n# slurmcd: ignore no_effect"}, "Did you mean no-effect?"),
        ({"prod/extra.conf": "# slurmcd: ignore\n"}, "extra.conf:1: This names no warning"),
        ({"prod/extra.conf": f"{IGNORE}\n" * 5000}, "extra.conf:1001: Only the first 1000"),
        ({"prod/cluster.yaml": "ignore: [drift]"}, "drift can't be silenced"),
        ({"prod/cluster.yaml": "ignore: [bad-ignore]"}, "bad-ignore can't be silenced"),
    ],
)
def test_what_silences_nothing_is_said_at_its_line(files, expected):
    assert expected in said(files)


def test_the_ids_that_are_always_shown_exist_and_the_manual_names_them(pytestconfig):
    page = (pytestconfig.rootpath / "docs/how-to/warnings.md").read_text()
    assert [id for id in ALWAYS_SHOWN if id not in entries() or f"`{id}`" not in page] == []


@pytest.mark.parametrize("seed", range(20))
def test_no_error_is_ever_dropped_and_nothing_else_goes_uncounted(seed):
    chance = random.Random(seed)
    ids = sorted({*chance.sample(sorted(entries()), 6), "unknown-key", "bad-ignore", "no-such-id"})
    pieces = ["# slurmcd: ignore ", "#", "A=1 ", "\\", ",", " ", "\n", "\n", "[", *ids]
    text = "".join(chance.choices(pieces, k=300)) + "\n# slurmcd: ignore unknown-key"
    accepted = [*comments_in("a", text), *(Accepted(id, Origin("c")) for id in chance.sample(ids, 4))]
    findings = [
        Finding(id, severity, file, line, "", "")
        for id in ids
        for severity in ("error", "warning", "info")
        for file in "ab"
        for line in range(1, text.count("\n") + 2)
    ]
    found = Silence(tuple(accepted)).sift(findings)
    assert errors_in(found.shown) == errors_in(findings)
    assert found.silenced
    assert sorted(map(repr, found.silenced + [each for each in found.shown if not each.message])) == sorted(
        map(repr, findings)
    )


def test_silencing_changes_neither_the_release_nor_what_a_rollout_compares():
    def outcome(files):
        tree = tree_of(files)
        spec, rendered = candidate_in(tree, "prod").accepted()
        release = Release(revision="a", target="native", sunk="8.2", rendered=rendered)
        return release.digest, entries_of(tree, spec), pack(release)

    plain = outcome({"prod/extra.conf": OCTAL})
    assert outcome({"prod/extra.conf": OCTAL, "prod/cluster.yaml": "ignore: [surprising-number]"}) == plain
    assert outcome({"prod/extra.conf": f"{IGNORE}\n{OCTAL} {IGNORE}"})[:2] == plain[:2]


def test_a_status_counts_the_live_warnings_that_are_silenced_and_keeps_every_hold():
    candidate = candidate_in(
        tree_of({"prod/cluster.yaml": "ignore: [oom-uncontained, upgrade-order]"}), "prod"
    )
    site, at = SimpleNamespace(name="prod", namespace="prod"), Origin("prod/cluster.yaml")
    context = Context(site=site, store=None, record=Record.empty(), revision="a")
    with pytest.raises(Refusal):
        check(context, replace(candidate, rendered=None), inputs=None)
    findings = [warning("oom-uncontained", at, "A.", ""), error("upgrade-order", at, "B.", "")]
    status = status_of(context, State.HELD, findings)
    assert ([each.id for each in status.findings], status.silenced) == (["upgrade-order", "bad-ignore"], 1)
    assert Status.from_json(status.to_json()) == status


def test_check_counts_what_is_silenced_in_a_plain_file_and_its_includes(run):
    files = {"extra.conf": f"{OCTAL} {IGNORE}\nInclude b.conf\n", "b.conf": f"{IGNORE}\nMaxArraySize=010\n"}
    result = run(files, "check", "extra.conf")
    assert (result.stdout, result.stderr) == ("", "0 errors, 0 warnings, 2 silenced\n")
    assert json.loads(run({}, "check", "extra.conf", "--format=json").stdout) == {
        "findings": [],
        "silenced": 2,
    }


def test_a_bases_warning_is_shown_while_one_of_its_clusters_has_not_accepted_it(run):
    accepting = "extends: ../../base\nignore: [surprising-number, not-provided]"
    files = {"base/values.yaml": VALUES, "base/extra.conf": OCTAL, "clusters/a/cluster.yaml": accepting}
    assert run(files, "check").stderr == "0 errors, 0 warnings, 2 silenced\n"
    assert run({}, "render", ".").stderr == ""
    assert "[surprising-number]" in run({"clusters/b/cluster.yaml": "extends: ../../base"}, "check").stdout


def test_render_leaves_a_silenced_warning_out_of_its_refusal(run):
    files = {"a/cluster.yaml": "{}", "a/values.yaml": VALUES, "a/extra.conf": f"{OCTAL} {IGNORE}\nTypo=1\n"}
    with pytest.raises(Refusal) as refusal:
        run(files, "render", "a")
    assert [each.id for each in refusal.value.findings] == ["unknown-key"]


def test_rehearse_counts_an_accepted_warning_and_fix_leaves_it(run, tmp_path):
    files = {"prod/cluster.yaml": "sunk: '8.1'\n", "prod/values.yaml": VALUES}
    assert "[gpusd-version]" in run(files, "rehearse", "prod", "--to=8.2").stdout
    files["prod/cluster.yaml"] += "ignore: [gpusd-version]\n"
    page = run(files, "rehearse", "prod", "--to=8.2", "--fix").stdout
    assert "[gpusd-version]" not in page
    assert ", 1 silenced" in page
    assert "gpusd" not in (tmp_path / "prod/values.yaml").read_text()


def test_import_leaves_out_a_remark_that_its_file_silences(run):
    line = "SlurmctldPidFile=/run/a.pid"
    text = f"ClusterName=a\nSlurmctldHost=h\n{line}\nNodeName=n1 CPUs=2\nPartitionName=p Nodes=n1\n"
    assert "slurm.conf:2: " in run({"slurm.conf": text}, "import", "a", "slurm.conf").stderr
    text = text.replace("=h", "=h # slurmcd: ignore not-imported, changed-by-import")
    assert "slurm.conf:2: " not in run({"slurm.conf": text}, "import", "b", "slurm.conf").stderr


def test_a_plan_says_that_a_hold_cannot_be_silenced(run):
    run({"clusters/a/cluster.yaml": "{}", "clusters/a/values.yaml": VALUES}, "check")
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *command.split()], check=True)
    plan = run({"clusters/a/cluster.yaml": "ignore: [node-in-use]"}, "diff", ".", "--base=HEAD").stdout
    assert "an error or a hold can't be silenced. [bad-ignore]" in plan
