"""A script that was written against a release can make the same calls, and read the answers as it did."""

import json
import re
import shlex
import shutil

import pytest
import yaml

from tests.support.compatible import losses, places
from tests.support.files import write_files
from tests.support.released import TODAY, both, every_release, installed

FAULTY = {
    "clusters/typo/cluster.yaml": "",
    "clusters/typo/extra.conf": "MaxJobCount=20000 KillWait=45\nMinJobAge=020\nMaxJobCont=1\n",
    "clusters/types/cluster.yaml": "",
    "clusters/types/values.yaml": "compute:\n  nodes:\n    cpu: {replicas: many}\nlogn: {}\n",
    "clusters/managed/cluster.yaml": "target: managed\n",
    "clusters/managed/extra.conf": "SlurmctldPort=7000\n",
}
BEFORE_AN_UPGRADE = {
    "cluster.yaml": 'sunk: "8.1"\n',
    "values.yaml": "slurmConfig: {KillWait: 600}\ncompute: {generateTopology: false, ssh: {}}\n",
    "files/topology.conf": "SwitchName=leaf Nodes=n[1-2]\n",
}
# These have free wording, which is for people.
PROSE = {"message", "fix", "plan", "subject", "before", "after"}


def narrowed(was, now):
    """The ways in which a parameter now refuses a call that it took, or takes it differently."""
    for key in ("default", "type", "flag", "negates"):
        if was.get(key) != now.get(key):
            yield key
    for key in ("variable", "repeatable"):
        if was[key] and was[key] != now[key]:
            yield key
    if now["required"] and not was["required"]:
        yield "required"
    if now["choices"] and not (was["choices"] and set(was["choices"]) <= set(now["choices"])):
        yield "choices"
    for key, wider in (("least", min), ("most", max)):
        if now[key] is not None and (was[key] is None or wider(was[key], now[key]) != now[key]):
            yield key


def without_prose(answer):
    if isinstance(answer, dict):
        return {
            key: type(value).__name__ if key in PROSE else without_prose(value)
            for key, value in answer.items()
        }
    return [without_prose(each) for each in answer] if isinstance(answer, list) else answer


def lost_entries(old, new):
    """The old entries that no new one matches."""
    return [each for each in old if all(losses(each, other) for other in new)]


@every_release
def test_every_command_takes_every_parameter_that_it_took(commit):
    old, new = (each.surface("commands") for each in both(commit))
    assert old["slurmcd lab run"]["--workers"]["most"], "The probe no longer understands Typer."
    assert old["slurmcd run"]["--drift"]["choices"], "The probe no longer understands Typer."
    faults = [f"{command} is gone" for command in old.keys() - new.keys()]
    for command in old.keys() & new.keys():
        was, now = old[command], new[command]
        faults += [f"{command}: {name} is gone" for name in was.keys() - now.keys()]
        faults += [
            f"{command}: {name} is new and required"
            for name in now.keys() - was.keys()
            if now[name]["required"]
        ]
        faults += [
            f"{command}: {name}'s {key} was {was[name].get(key)} and is {now[name].get(key)}"
            for name in was.keys() & now.keys()
            for key in narrowed(was[name], now[name])
        ]
    assert faults == []


@every_release
@pytest.mark.parametrize(
    "call",
    [
        "check --slurm=?",
        "import new --slurm=?",
        "rehearse . --to=?",
        "rehearse . --to=8.2 --from=?",
        "rehearse . --to=8.2 --slurm-from=?",
        "rehearse . --to=8.2 --slurm-to=?",
        "conformance --profile=?",
        "lab run --slurm=? true",
    ],
)
def test_a_flag_that_checks_its_own_value_still_offers_each_choice(commit, call, tmp_path):
    old, new = (each.slurmcd(*call.split(), cwd=tmp_path) for each in both(commit))
    assert (old.returncode, new.returncode) == (2, 2)
    offered = set(re.findall(r"[\w.-]*\w", old.stderr.partition("choose")[2])) - {"from", "or"}
    assert offered
    assert offered <= set(re.findall(r"[\w.-]*\w", new.stderr))


@every_release
def test_conformance_still_takes_each_release_of_slurm(commit, tmp_path):
    """Its refusal's wording is fixed, so each is tried, with a later fault that ends the call."""
    offered = re.findall(
        r"\d+\.\d+", installed(commit).slurmcd("conformance", "--slurm=?", cwd=tmp_path).stderr
    )
    assert offered
    done = TODAY.slurmcd(
        "conformance", *(f"--slurm={each}" for each in offered), "--only=nothing", cwd=tmp_path
    )
    assert (done.returncode, re.findall(r"for '?(--\w+)", done.stderr)) == (2, ["--only"]), done.stderr


@every_release
def test_every_finding_id_is_kept(commit):
    """test_the_manual.py holds this page to the source."""
    pages = ([*each.folder.glob("docs/**/findings.md")] for each in both(commit))
    texts = ("".join(page.read_text(encoding="utf-8") for page in each) for each in pages)
    old, new = (set(re.findall(r"(?m)^\| `([^`]+)` \|", each)) for each in texts)
    assert old
    assert old - new == set()


@every_release
def test_every_conformance_check_keeps_its_id(commit):
    old, new = (
        set(re.findall(r"(?m)^\S+$", each.slurmcd("conformance", "list").stdout)) for each in both(commit)
    )
    assert old
    assert old - new == set()


@every_release
def test_check_reports_the_same_faults_in_every_format(commit, tmp_path):
    write_files(tmp_path, FAULTY)

    def check(format):
        done = [each.slurmcd("check", f"--format={format}", cwd=tmp_path) for each in both(commit)]
        assert [each.returncode for each in done] == [1, 1]
        return [each.stdout for each in done]

    old, new = (without_prose(json.loads(each))["findings"] for each in check("json"))
    assert {file.split("/")[1] for _, _, file, _ in places(old)} == {"typo", "types", "managed"}
    assert lost_entries(old, new) == []
    for format, pattern in {"text": r"(?m)^(\S+:\d+: \w+): .* (\[\S+\])$", "github": r"(?m)^::.*?::"}.items():
        was, now = (set(re.findall(pattern, each)) for each in check(format))
        assert len(was) == len(places(old))
        assert was <= now


@every_release
def test_the_releases_examples_and_starter_pass_todays_check(commit, tmp_path):
    release = installed(commit)
    shutil.copytree(release.folder / "clusters", tmp_path / "clusters")
    assert release.slurmcd("init", "started", cwd=tmp_path).returncode == 0
    done = TODAY.slurmcd("check", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@every_release
def test_a_rehearsal_has_every_field_that_it_had(commit, tmp_path):
    write_files(tmp_path / "clusters/prod", BEFORE_AN_UPGRADE)
    done = [each.slurmcd("rehearse", ".", "--to=8.2", "--format=json", cwd=tmp_path) for each in both(commit)]
    old, new = (without_prose(json.loads(each.stdout)) for each in done)
    assert done[0].returncode == done[1].returncode
    [old_cluster], [new_cluster] = old["clusters"], new["clusters"]
    for was, now, key in (
        (old, new, "findings"),
        (old_cluster, new_cluster, "differences"),
        (old_cluster, new_cluster, "conversions"),
    ):
        assert was[key]
        assert lost_entries(was.pop(key), now[key]) == []
    assert losses(old, new) == []


def keys_and_choices(schema, path=""):
    if isinstance(schema, list):
        for each in schema:
            yield from keys_and_choices(each, path)
    elif isinstance(schema, dict):
        yield from (f"{path}={each}" for each in schema.get("enum", ()))
        for word in ("properties", "$defs", "definitions"):
            for key, below in schema.get(word, {}).items():
                yield f"{path}/{key}"
                yield from keys_and_choices(below, f"{path}/{key}")
        for word in ("items", "additionalProperties", "anyOf", "oneOf", "allOf"):
            yield from keys_and_choices(schema.get(word), path)


@every_release
@pytest.mark.parametrize("file", ["cluster", "values"])
def test_a_schema_has_every_key_and_choice_that_it_had(commit, file):
    old, new = (
        set(keys_and_choices(json.loads(each.slurmcd("schema", file).stdout))) for each in both(commit)
    )
    assert old
    assert old - new == set()


@every_release
def test_a_releases_conformance_report_is_read_and_written_whole(commit, tmp_path):
    release = installed(commit)
    facts = dict.fromkeys(["image", "profile", "kubernetes", "slurmcd"], "some") | {
        "slurm": "26.05.5",
        "place": "lab",
    }
    result = {
        "id": "oom-a",
        "area": "oom",
        "kind": "control",
        "must": "It MUST.",
        "outcome": "failed",
        "log": "No.",
    }
    run = {"environment": facts, "started": "2026-01-01T00:00:00Z", "seconds": 1, "results": [result]}
    (tmp_path / "seed.json").write_text(json.dumps({"runs": [run]}))

    for version, source, report in ((release, "seed.json", "old"), (TODAY, "old", "new")):
        done = version.slurmcd("conformance", "merge", source, f"--report={report}", cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    def read(file):
        return [json.loads((tmp_path / report / file).read_text()) for report in ("old", "new")]

    assert losses(*read("report.json")) == []
    old, new = (set(keys_and_choices(each)) for each in read("report.schema.json"))
    assert old <= new
    assert [
        each.name for each in (tmp_path / "old").iterdir() if not (tmp_path / "new" / each.name).exists()
    ] == []
    assert TODAY.slurmcd("conformance", "compare", "old", "new", cwd=tmp_path).returncode == 0


@every_release
def test_each_pre_commit_hook_is_kept_and_its_old_command_stops_a_fault(commit, tmp_path):
    write_files(tmp_path, FAULTY | {"slurm.conf": FAULTY["clusters/typo/extra.conf"]})
    old, new = (
        {hook["id"]: hook for hook in yaml.safe_load(each.read(".pre-commit-hooks.yaml"))}
        for each in both(commit)
    )
    assert old
    for id, hook in old.items():
        assert (
            losses({key: hook[key] for key in hook.keys() - {"name", "description", "entry"}}, new.get(id))
            == []
        )
        files = ["slurm.conf"] if hook.get("pass_filenames", True) else []
        for entry in {hook["entry"], new[id]["entry"]}:
            program, *arguments = shlex.split(entry)
            done = TODAY.slurmcd(*arguments, *files, cwd=tmp_path)
            assert program in TODAY.project["scripts"]
            assert (done.returncode, "[two-directives]" in done.stdout) == (1, True), done
