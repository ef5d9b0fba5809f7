import pytest

from fixtures.stand_in_operator.slurm_conf import slurm_conf
from reconciler.candidate import candidate_of
from reconciler.findings import Origin, errors_in
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.targets.slinky.render import render
from tests.support.slinky_values import EVERYTHING, slinky_spec
from tests.support.specs import places

RELEASES = ["1.0", "1.1", "1.2"]
BARE = "accounting: {enabled: false}\nslurmConfig: {cgroupConfig: {CgroupPlugin: disabled}}\n"
SCRIPT = "#!/bin/sh\n"


def of_kind(rendered, kind):
    return next(each for each in rendered.objects if each["kind"] == kind)


def errors(spec):
    return places(errors_in(candidate_of(spec).findings))


def settings(files):
    return {key: [line.value for line in lines] for key, lines in conf.effective(files).settings.items()}


@pytest.mark.parametrize("release", RELEASES)
def test_the_same_values_give_every_kind_and_no_warning(release):
    candidate = candidate_of(slinky_spec(EVERYTHING, release=release))
    kinds = [each["kind"] for each in candidate.rendered.objects]
    assert kinds[2:] == ["Accounting", "Controller", "RestApi", "NodeSet", "NodeSet", "LoginSet"]
    assert candidate.findings == []
    assert conf.effective(candidate.rendered.files).value("AccountingStorageHost") == "demo-accounting"


@pytest.mark.parametrize("release", RELEASES)
def test_our_slurm_conf_comes_to_what_the_stand_in_makes_of_the_controller(release):
    removed = "slurmConfig: {ReturnToService: null, CommunicationParameters: null, MaxNodeCount: null}"
    rendered = render(slinky_spec(BARE, removed, release=release))
    theirs = SlurmFile(slurm_conf(of_kind(rendered, "Controller"), [], release))
    assert settings(rendered.files) == settings({"slurm.conf": theirs})


def test_keys_that_1_2_no_longer_sets_are_written_for_every_release():
    for release in RELEASES:
        extra = of_kind(render(slinky_spec(EVERYTHING, release=release)), "Controller")["spec"]["extraConf"]
        assert {"TaskPlugin=task/cgroup,task/affinity", "GresTypes=gpu"} <= set(extra.split("\n"))
        assert "SlurmctldHost" not in extra


def test_a_change_of_slurms_files_touches_nothing_that_reaches_a_pod():
    def without_config(**files):
        objects = render(slinky_spec(EVERYTHING, **files)).objects[1:]
        objects[2]["spec"].pop("extraConf")
        return objects

    assert without_config() == without_config(**{"extra.conf": "KillWait=9\n", "files/prolog.d/a": SCRIPT})
    assert without_config()[2]["metadata"] == {
        "name": "demo",
        "namespace": "demo",
        "labels": {"slurmcd.io/cluster": "demo"},
    }


def test_a_nodes_options_are_words_that_the_operator_can_split():
    pools = {each["metadata"]["name"]: each["spec"] for each in render(slinky_spec(EVERYTHING)).objects[5:7]}
    assert all("=" in word and '"' not in word for word in pools["demo-gpu"]["extraConf"].split(" "))
    assert "Reason=Node_added_" in pools["demo-gpu"]["extraConf"]
    assert ("replicas" in pools["demo-burst"], pools["demo-gpu"]["replicas"]) == (False, 4)


def test_prolog_scripts_are_named_so_that_the_controller_sends_them_to_workers():
    rendered = render(
        slinky_spec(BARE, **{"files/prolog.d/20-b.sh": SCRIPT, "files/prolog.d/10-a.sh": SCRIPT})
    )
    assert settings(rendered.files)["prolog"] == ["prolog-10-a.sh", "prolog-20-b.sh"]
    assert of_kind(rendered, "ConfigMap")["data"]["prolog-10-a.sh"] == SCRIPT


def test_someone_elses_config_map_is_referred_to_and_read_but_not_copied():
    spec = slinky_spec(BARE, "controller: {etcConfigMap: topograph}")
    tree = SlurmFile("SwitchName=s Nodes=\n", (Origin("v1.yaml"),))
    rendered = render(spec, {"controller.etcConfigMap": {"topology.conf": tree}})
    refs = of_kind(rendered, "Controller")["spec"]["configFileRefs"]
    assert refs == [{"name": "demo-files"}, {"name": "topograph"}]
    assert (rendered.files["topology.conf"], settings(rendered.files)["topologyplugin"]) == (
        tree,
        ["topology/tree"],
    )
    assert "topology.conf" not in of_kind(rendered, "ConfigMap")["data"]


@pytest.mark.parametrize(
    ("values", "files", "expected"),
    [
        ("slurmConfig: {authtype: auth/munge}", {}, ("owned-key", "v0.yaml", 1)),
        ("", {"extra.conf": "slurmdspooldir=/x\n"}, ("owned-key", "extra.conf", 1)),
        ("accounting: {config: {StorageHost: db}}", {}, ("owned-key", "v0.yaml", 1)),
        (
            "",
            {"extra.conf": "SlurmctldParameters=rl_enable KillWait=3\n"},
            ("two-directives", "extra.conf", 1),
        ),
        (
            "",
            {"extra.conf": "Prolog=/etc/slurm/a\n", "files/a": SCRIPT},
            ("script-not-on-workers", "extra.conf", 1),
        ),
        ("", {"files/lib/a.lua": "x"}, ("file-not-deliverable", "files/lib/a.lua", 1)),
        (
            "compute: {nodes: {a: {enabled: true, config: {Comment: a b}}}}",
            {},
            ("unsafe-value", "v0.yaml", 1),
        ),
        ("compute: {maxUnavailable: 0, nodes: {a: {enabled: true}}}", {}, ("bad-quantity", "v0.yaml", 1)),
    ],
)
def test_what_slinky_cannot_do_is_refused_at_its_line(values, files, expected):
    assert expected in errors(slinky_spec(values, **files))


def test_an_included_file_takes_the_place_of_its_line_since_slurmrestd_has_no_other():
    files = {
        "extra.conf": "KillWait=41\nInclude a.conf\nWaitTime=44\n",
        "files/a.conf": "MinJobAge=42\nInclude /etc/slurm/b.conf\n",
        "files/b.conf": "# Why.\nMaxArraySize=many\n",
    }
    candidate = candidate_of(slinky_spec(BARE, **files))
    text = of_kind(candidate.rendered, "Controller")["spec"]["extraConf"]
    assert "KillWait=41\nMinJobAge=42\nMaxArraySize=many\nWaitTime=44\n" in text
    assert "Include" not in text
    assert places(errors_in(candidate.findings)) == [("bad-value", "files/b.conf", 2)]


@pytest.mark.parametrize("files", [{}, {"files/a.conf": "Include a.conf"}], ids=["missing", "endless"])
def test_an_include_that_cannot_be_followed_is_refused(files):
    found = errors(slinky_spec(BARE, **{"extra.conf": "KillWait=41\nInclude a.conf"}, **files))
    assert ("include-not-on-rest", "extra.conf", 2) in found


def test_a_slurm_too_old_for_the_operator_is_refused():
    assert ("slurm-too-old", "cluster.yaml", 3) in errors(slinky_spec(settings='slurm: "24.11"'))


def test_1_2_is_known_to_spoil_a_path_with_capitals():
    values = "slurmConfig: {AuthAltParameters: jwks=/etc/Keys/a.json}"
    for release, expected in (("1.1", False), ("1.2", True)):
        found = [each.id for each in render(slinky_spec(values, release=release)).findings]
        assert ("path-lower-cased" in found) is expected
