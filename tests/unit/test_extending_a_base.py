import json
import random

import pytest
from typer.testing import CliRunner

from reconciler.candidate import candidate_in, candidates_at
from reconciler.cli.main import app
from reconciler.findings import Origin, Refusal, Trouble
from reconciler.slurm import conf
from reconciler.spec.load import load_cluster, placement
from reconciler.spec.memory import MemoryTree

OWN = "clusters/a"
EXTENDS = "extends: ../../base\n"


def tree_of(base, own, **others):
    folders = {"base": base, OWN: {"cluster.yaml": EXTENDS} | own, **others}
    return {f"{folder}/{path}": text for folder, files in folders.items() for path, text in files.items()}


def load(base, own, **others):
    return load_cluster(MemoryTree(tree_of(base, own, **others)), OWN)


def lines(spec):
    return [(text, str(at)) for text, at in spec.extra_conf.lines()]


def places(findings):
    return [(each.id, each.file, each.line) for each in findings]


def written(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def test_settings_and_values_merge_deeply_and_null_removes_an_entry():
    base = {
        "cluster.yaml": "namespace: hpc\nusers: {ada: {uid: 1001}, bob: {uid: 1002}}\naccounts: {a: , b: }\n",
        "values.yaml": "compute: {nodes: {cpu: {replicas: 2, enabled: true}, gpu: {enabled: true}}}\n",
    }
    own = {
        "cluster.yaml": EXTENDS + "users: {ada: {shell: /bin/zsh}, bob: null}\naccounts: {b: null, c: }\n",
        "values.yaml": "compute: {nodes: {cpu: {replicas: 3}, gpu: null}}\n",
    }
    spec = load(base, own)
    assert spec.settings.get("users").plain() == {"ada": {"uid": 1001, "shell": "/bin/zsh"}}
    assert [*spec.settings.get("accounts").entries] == ["a", "c"]
    assert placement(MemoryTree(tree_of(base, own)), OWN) == ("hpc", None)
    [workers] = candidate_in(MemoryTree(tree_of(base, own)), OWN).rendered.workers
    assert (workers.name, workers.replicas) == ("cpu", 3)


def test_a_bare_heading_that_would_remove_a_bases_users_is_warned_of():
    spec = load({"cluster.yaml": "users: {ada: {uid: 1001}}"}, {"cluster.yaml": f"{EXTENDS}users:\n"})
    assert places(spec.findings) == [("empty-section", f"{OWN}/cluster.yaml", 2)]


def test_a_path_starts_at_the_file_that_has_it():
    base = {
        "cluster.yaml": "trial: t.sh\nvalues: v.yaml\nextraConf: e",
        "t.sh": "#!x",
        "v.yaml": "",
        "e": "A=1",
    }
    spec = load(base, {"values.yaml": "", "extra.conf": "B=1"})
    assert (spec.trial_path, spec.values_files) == ("base/t.sh", ("base/v.yaml", f"{OWN}/values.yaml"))
    assert lines(spec) == [("A=1", "base/e:1"), ("B=1", f"{OWN}/extra.conf:1")]


@pytest.mark.parametrize(
    ("base", "own", "merged"),
    [
        ("KillWait=1\nMinJobAge=2", "killwait = 3", "MinJobAge=2\nkillwait = 3"),
        ("Prolog=/a\nProlog=/b", "Prolog=/c\nProlog=/d", "Prolog=/c\nProlog=/d"),
        ("Prolog=/a\nProlog=/b\nA=1", "-prolog # no", "A=1"),
        (
            "PartitionName=a \\\n X=1\nPartitionName=b",
            "PartitionName=a Y=1",
            "PartitionName=b\nPartitionName=a Y=1",
        ),
        ("PartitionName=a X=1\nPartitionName=A", "\ufeff-PartitionName=a\r\n", "PartitionName=A"),
        ("Include a.conf\nInclude b.conf", "-Include a.conf\ninclude b.conf", "include b.conf"),
        ("NodeName=DEFAULT X=1\nNodeName=a", "NodeName=default X=2", "NodeName=default X=2\nNodeName=a"),
        (
            "NodeName=a\nNodeName=DEFAULT X=1\nA=1",
            "NodeName=a Y=1",
            "NodeName=a Y=1\nNodeName=DEFAULT X=1\nA=1",
        ),
        ("A=1 \\", "B=1", "A=1 \\\n\nB=1"),
        ("oops", "again", "oops\nagain"),
    ],
)
def test_extra_conf_merges_by_key(base, own, merged):
    spec = load({"extra.conf": base}, {"extra.conf": own})
    assert (spec.extra_conf.text, spec.findings) == (f"{merged}\n", ())


def test_the_clusters_values_win_over_a_bases_extra_conf():
    files = tree_of({"extra.conf": "KillWait=1\n"}, {"values.yaml": "slurmConfig: {killwait: 2}"})
    assert conf.effective(candidate_in(MemoryTree(files), OWN).rendered.files).value("KillWait") == "2"


def test_files_merge_by_path_and_can_be_removed():
    base = {f"files/{each}": "base" for each in ("a", "b", "d/1", "d/2", "e/1", "f", "keep")}
    own = {
        "cluster.yaml": f"{EXTENDS}removeFiles: [b, files/d/]",
        "files/a": "own",
        "files/e": "own",
        "files/f/1": "own",
    }
    files = load(base, own).files
    assert {name: each.text for name, each in files.items()} == {
        "a": "own",
        "e": "own",
        "f/1": "own",
        "keep": "base",
    }


def test_removing_what_no_base_has_is_warned_of():
    own = {"cluster.yaml": f"{EXTENDS}removeFiles: prolg.sh", "extra.conf": "\n-KilWait"}
    found = load({"extra.conf": "KillWait=1", "files/prolog.sh": ""}, own).findings
    assert [(each.line, each.fix) for each in found] == [
        (2, "Did you mean prolog.sh?"),
        (2, "Did you mean killwait?"),
    ]


def test_a_finding_keeps_the_file_and_line_of_its_base():
    files = tree_of({"extra.conf": "# one\nA=1\nKillWait=soon\n"}, {"extra.conf": "-A\n"})
    assert [each[1:] for each in places(candidate_in(MemoryTree(files), OWN).findings)] == [
        ("base/extra.conf", 3)
    ]


@pytest.mark.parametrize(
    ("extends", "id"),
    [
        ("../clusters/a", "extends-cycle"),
        (".", "extends-cycle"),
        ("../../elsewhere", "unreadable-file"),
        ("/etc", "unreadable-file"),
        ("../missing", "unreadable-file"),
        ("cluster.yaml", "unreadable-file"),
        ("{a: b}", "wrong-type"),
        ("[[a]]", "wrong-type"),
    ],
)
def test_a_base_that_cannot_be_had_is_refused_with_the_line(extends, id):
    with pytest.raises(Refusal) as refusal:
        load({"cluster.yaml": f"# A base.\nextends: {extends}"}, {})
    assert places(refusal.value.findings) == [(id, "base/cluster.yaml", 2)]


def test_a_link_out_of_the_repository_is_no_base(tmp_path):
    root = written(tmp_path / "repo", {".git/HEAD": "", f"{OWN}/cluster.yaml": EXTENDS})
    (root / "base").symlink_to(written(tmp_path / "outside", {"extra.conf": "KillWait=1"}))
    [candidate] = candidates_at(root)
    assert places(candidate.findings) == [("unreadable-file", f"{OWN}/cluster.yaml", 1)]


def test_too_many_bases_are_refused():
    chain = {f"b{number}": {"cluster.yaml": f"extends: ../b{number + 1}"} for number in range(2000)}
    with pytest.raises(Refusal, match="at most 32 bases"):
        load({"cluster.yaml": "extends: ../b0"}, {}, **chain)


@pytest.mark.parametrize("seed", range(30))
def test_the_last_folder_to_name_a_key_decides_it_however_bases_are_nested(seed):
    chance, folders, order = random.Random(seed), {}, []
    parents = {number: chance.sample(range(number), min(number, 2)) for number in range(6)}
    for number, some in parents.items():
        keys = chance.sample(["A", "B", "PartitionName=p", "PartitionName=q"], 2)
        text = "\n".join(chance.choice([f"-{key}", f"{key}{' X' * ('=' in key)}={number}"]) for key in keys)
        folders[f"b{number}"] = {
            "cluster.yaml": f"extends: {[f'../b{each}' for each in some]}",
            "extra.conf": text,
        }

    def visit(number):
        for each in parents[number]:
            visit(each)
        order.extend({number} - {*order})

    visit(5)
    expected = {}
    for number in order:
        for line, text in enumerate(folders[f"b{number}"]["extra.conf"].split("\n"), 1):
            key = text[1:] if text[0] == "-" else text[:-2].removesuffix(" X")
            expected[key] = None if text[0] == "-" else (text, Origin(f"b{number}/extra.conf", line))
    spec = load({"cluster.yaml": "extends: ../b5"}, {}, **folders)
    assert {*spec.extra_conf.lines()} == {*expected.values()} - {None}


@pytest.fixture
def explain(tmp_path):
    base = {
        "cluster.yaml": "users: {bob: {uid: 1002}}\nsoak: 1m\n",
        "values.yaml": "slurmConfig:\n  KillWait: 10\naccounting:\n  config: {StoragePass: hunter2}\n",
        "extra.conf": "KillWait=20\nPartitionName=p Nodes=ALL\n",
        "files/x.sh": "",
    }
    own = {
        "cluster.yaml": f"{EXTENDS}users: {{bob: null}}\nsoak: 0\nremoveFiles: x.sh\n",
        "extra.conf": "-PartitionName=p\nKillWait=30\n",
    }
    root = written(tmp_path, tree_of(base, own))
    return lambda *arguments: (
        CliRunner().invoke(app, ["explain", "a", *arguments, "--path", root], catch_exceptions=False).output
    )


@pytest.mark.parametrize(
    ("key", "said"),
    [
        (
            "killwait",
            [
                "KillWait: 30",
                "set at clusters/a/extra.conf:2",
                "over 20 at base/extra.conf:1",
                "over 10 at base/values.yaml:2",
            ],
        ),
        (
            "PartitionName=p",
            [
                "PartitionName=p is not set",
                "removed at clusters/a/extra.conf:1",
                "was Nodes=ALL at base/extra.conf:2",
            ],
        ),
        (
            "users",
            [
                "users.bob.uid is not set",
                "removed at clusters/a/cluster.yaml:2",
                "was 1002 at base/cluster.yaml:1",
            ],
        ),
        (
            "files/x.sh",
            [
                "files/x.sh is not set",
                "removed at clusters/a/cluster.yaml:4",
                "was (a file) at base/files/x.sh:1",
            ],
        ),
        ("soak", ["soak: 0", "set at clusters/a/cluster.yaml:3", "over 1m at base/cluster.yaml:2"]),
        ("target", ["target: native", "by default"]),
    ],
)
def test_explain_gives_the_value_its_line_and_what_it_overrides(explain, key, said):
    assert [each.strip() for each in explain(key).splitlines()] == said


def test_explain_hides_secrets_prints_json_and_suggests_a_key(explain):
    assert "StoragePass" in explain("accounting") and "hunter2" not in explain("accounting")
    [found] = json.loads(explain("KillWait", "--format=json"))["keys"]
    assert found["inForce"] == [{"value": "30", "file": "clusters/a/extra.conf", "line": 2}]
    with pytest.raises(Trouble) as trouble:
        explain("KilWait")
    assert trouble.value.fix == "Did you mean KillWait?"


def test_check_refuses_an_order_that_cannot_be_kept_also_for_one_folder(tmp_path):
    afters = {"a": "after: b", "b": "\nafter: [c, stagin]", "c": "after: a", "staging": "extends: ../../base"}
    files = {f"clusters/{name}/cluster.yaml": text for name, text in afters.items()}
    root = written(tmp_path, files | {"base/cluster.yaml": "after: staging"})
    [one] = candidates_at(root / "clusters/b")
    assert [(each.id, each.line) for each in one.findings] == [("after-cycle", 2), ("unknown-upstream", 2)]
    assert "b after c after a after b" in one.findings[0].message
    assert [bool(each.findings) for each in candidates_at(root)] == [True, True, True, False]
