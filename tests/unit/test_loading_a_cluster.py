import pytest

from reconciler.findings import Origin, Refusal
from reconciler.spec.load import find_clusters, load_cluster, load_values, placement
from reconciler.spec.memory import MemoryTree
from reconciler.spec.tree import MAX_FILE_BYTES
from tests.support.specs import FOLDER, load, places, refused


def test_an_empty_cluster_yaml_is_a_whole_spec():
    spec = load()
    assert (spec.name, spec.namespace, spec.context) == ("demo", "demo", None)
    assert (spec.target, spec.sunk, spec.slurm, spec.findings) == ("native", "8.2", "26.05", ())
    assert spec.values.at("slurmConfig.KillWait").text == "30"
    assert spec.values.at("slurmConfig.KillWait").origin is None


def test_releases_need_no_quotes():
    spec = load(settings="sunk: 8.1\nslurm: 24.11\ntarget: slinky\nslinky: 1.0\nnamespace: 2026")
    assert (spec.sunk, spec.slurm, spec.settings.get("slinky").data, spec.namespace) == (
        "8.1",
        "24.11",
        "1.0",
        "2026",
    )
    assert spec.findings == ()


@pytest.mark.parametrize(
    ("line", "id", "fix"),
    [
        ("target: Slinki", "bad-setting", "Did you mean slinky?"),
        ("sunk: 9", "bad-setting", "8.0, 8.1, 8.2, 8.3."),
        ("slurm: 26.5", "bad-setting", "26.05"),
        ("namespace: My_Team", "bad-name", "my-team"),
        ("context: [a]", "wrong-type", "text"),
        ("topology: tree", "wrong-type", "key: value"),
        ("values: [gone.yaml]", "unreadable-file", "path"),
        ("values: ../../../base.yaml", "unreadable-file", "inside the repository"),
        ("extraConf: /etc/passwd", "unreadable-file", "inside the repository"),
    ],
)
def test_a_bad_setting_is_refused_at_its_line(line, id, fix):
    (finding,) = refused(settings=f"# demo\n{line}\n")
    assert places([finding]) == [(id, "cluster.yaml", 2)]
    assert fix in finding.fix


@pytest.mark.parametrize("name", ["Prod_1", "a" * 41, "a.b"])
def test_a_folder_name_that_kubernetes_would_refuse_is_refused(name):
    with pytest.raises(Refusal, match="names the cluster"):
        load_cluster(MemoryTree({f"clusters/{name}/cluster.yaml": ""}), f"clusters/{name}")


def test_a_stray_setting_says_where_it_belongs():
    typo, value, idle = load(settings="namepace: a\nslurmConfig: {}\ncharts: [a]\n").findings
    assert (typo.severity, typo.fix) == ("warning", "Did you mean namespace?")
    assert "values.yaml" in value.fix
    assert (idle.id, idle.line) == ("no-effect", 3)


def test_layers_merge_in_order_and_each_value_remembers_its_file():
    base = "slurmConfig:\n  MaxJobCount: 1\n  MaxArraySize: 2\n"
    spec = load(
        settings="values: [../base.yaml, values.yaml]",
        files={"../base.yaml": base, "values.yaml": "\n\nslurmConfig: {MaxJobCount: 3}"},
    )
    assert spec.values.at("slurmConfig.MaxJobCount").origin == Origin(f"{FOLDER}/values.yaml", 3)
    assert spec.values.at("slurmConfig.MaxArraySize").origin == Origin("clusters/base.yaml", 3)


def test_files_saved_on_windows_load_the_same():
    clean = {
        "cluster.yaml": "namespace: a\n",
        "values.yaml": "compute:\n  s6:\n    a:\n      script: |\n        one\n        two\n",
        "extra.conf": "A=1\nB=2\n",
        "files/prolog.d/10-x.sh": "#!/bin/sh\ntrue\n",
    }
    spec = load(files=clean)
    assert spec.files["prolog.d/10-x.sh"].origin(2) == Origin(f"{FOLDER}/files/prolog.d/10-x.sh", 2)
    assert spec.extra_conf.text == "A=1\nB=2\n"
    assert load(files={path: "\ufeff" + text.replace("\n", "\r\n") for path, text in clean.items()}) == spec


def test_every_broken_file_is_named_in_one_run():
    files = {"extra.conf": "A=1".encode("utf-16"), "files/a b": "", "files/lib.so": b"one\n\0"}
    assert places(refused("a: [", "b:\n\tc: 1", files=files)) == [
        ("not-text", "extra.conf", 1),
        ("bad-name", "files/a b", 1),
        ("not-text", "files/lib.so", 2),
        ("yaml-syntax", "v0.yaml", 1),
        ("yaml-syntax", "v1.yaml", 2),
    ]


def test_too_much_is_refused():
    assert "larger than 4 MiB" in refused("#" * (MAX_FILE_BYTES + 1))[0].message
    assert refused(files={f"files/{n}": "" for n in range(1001)})[0].id == "too-large"


def test_placeholders_for_git_are_not_delivered():
    assert load(files={"files/prolog.d/.gitkeep": ""}).files == {}


def test_a_file_that_looks_used_and_is_not_gets_a_warning():
    assert places(load(files={"values.yml": "a: 1"}).findings) == [("no-effect", "values.yml", 1)]
    assert places(load("", files={"values.yaml": ""}).findings) == [("no-effect", "values.yaml", 1)]


def test_placement_needs_only_a_readable_namespace_and_context():
    def placed(settings):
        return placement(MemoryTree({"c/a/cluster.yaml": settings, "c/a/values.yaml": "["}), "c/a")

    assert placed("") == ("a", None)
    assert placed("namespace: b\ncontext: east\ntarget: nope") == ("b", "east")
    assert [placed("["), placed("namespace: [b]"), placed("context: {a: b}")] == [None] * 3


def test_clusters_are_found_at_any_depth_but_not_among_delivered_files():
    paths = [
        "a/cluster.yaml",
        "a/files/cluster.yaml",
        "east/b/cluster.yaml",
        "base.yaml",
        "files/cluster.yaml",
    ]
    tree = MemoryTree({f"clusters/{path}": "" for path in paths})
    assert find_clusters(tree) == ["clusters/a", "clusters/east/b", "clusters/files"]


def test_bare_values_are_named_after_the_file_and_their_layout_is_detected():
    tree = MemoryTree({"My Values.prod.yaml": "moco: {enabled: true}", "new.yaml": "partitions: {}"})
    old = load_values(tree, ["My Values.prod.yaml"])
    assert (old.name, old.sunk) == ("my-values-prod", "7")
    assert load_values(tree, ["new.yaml"]).sunk == "8.2"
    assert load_values(tree, ["My Values.prod.yaml"], sunk="8.1").sunk == "8.1"
    with pytest.raises(Refusal, match="sunk can't be '6'"):
        load_values(tree, ["new.yaml"], sunk="6")


def test_the_same_files_load_under_another_release():
    versions = [
        load(settings="sunk: 8.1", sunk=sunk).values.at("compute.gpusd.version").text
        for sunk in (None, "8.2")
    ]
    assert versions == ["1.0.0", "1.1.0"]
