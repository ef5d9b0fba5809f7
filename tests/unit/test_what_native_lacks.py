import pytest

from reconciler.checkout import findings_at
from reconciler.components.lacking import lacking_note
from tests.support.importing import run_import
from tests.support.rendering import spec_of

NOTHING = """
compute:
  gpusd: {enabled: false}
  cacheDropper: {enabled: false}
  pyxis: {enabled: false}
  ssh: {enabled: false}
nsscache: {enabled: false}
slurmConfig:
  namespaceConfig: {enabled: false}
"""
ANSWERED = "metrics: false\nhealth: {disk: {enabled: false}}\n"


def test_what_is_on_by_default_is_listed_with_what_to_use_instead():
    [note] = lacking_note(spec_of("clusterName: a\n"))
    assert (note.id, note.severity, note.file, note.line) == (
        "not-provided",
        "info",
        "clusters/lab/values.yaml",
        1,
    )
    assert "lacks GPUSD and the cache dropper" in note.message
    assert "ssh to workers" in note.message
    assert "compute.ssh.enabled: true" in note.fix
    assert "MOCO" not in note.message


def test_the_defaults_are_those_of_the_specs_release():
    [note] = lacking_note(spec_of("clusterName: a\n", settings='sunk: "7"'))
    assert "GPUSD" not in note.message
    assert "disk check" not in note.message
    assert "private /tmp" not in note.message


def test_values_that_turn_nothing_on_get_no_note():
    assert lacking_note(spec_of(NOTHING, settings=ANSWERED)) == []


def test_it_stands_at_what_the_user_has_turned_on():
    [note] = lacking_note(
        spec_of(f"{NOTHING}database:\n  mysqlCluster:\n    replicas: 3\n", settings=ANSWERED)
    )
    assert note.line == 11
    assert note.message.endswith("lacks MOCO's replicas.")
    assert "backend: external" in note.fix


def test_what_has_been_asked_for_is_not_listed():
    [note] = lacking_note(spec_of("compute:\n  ssh: {enabled: true}\n"))
    assert "ssh" not in note.message


def test_check_says_it_once_for_a_fleet_and_only_of_native_clusters(tmp_path):
    for name, target in (("a", "native"), ("b", "native"), ("c", "native"), ("d", "slinky")):
        (folder := tmp_path / "clusters" / name).mkdir(parents=True)
        (folder / "cluster.yaml").write_text(f"target: {target}\n")
        (folder / "values.yaml").write_text("compute:\n  nodes:\n    cpu: {enabled: true, replicas: 1}\n")
    [note] = [each for each in findings_at(tmp_path, "26.05", False) if each.id == "not-provided"]
    assert note.file == "clusters/a/values.yaml"
    assert note.message.endswith("So it is for 2 more clusters.")


def test_whoever_never_had_sunk_hears_only_of_what_they_turn_on():
    assert lacking_note(spec_of("clusterName: a\n", settings="fromSunk: false")) == []
    [note] = lacking_note(spec_of("compute:\n  gpusd: {enabled: true}\n", settings="fromSunk: false"))
    assert note.message.endswith("for these values, the native target lacks GPUSD.")


@pytest.mark.parametrize(
    ("file", "text", "is_said"),
    [
        ("slurm.conf", "ClusterName=c\nSlurmctldHost=h\nNodeName=n1 RealMemory=900\n", False),
        ("values.yaml", "compute:\n  nodes:\n    cpu: {enabled: true, replicas: 1}\n", True),
    ],
)
def test_imported_values_get_it_and_an_imported_slurm_conf_does_not(tmp_path, file, text, is_said):
    (tmp_path / file).write_text(text)
    folder = run_import(tmp_path, tmp_path / file).folder
    assert ("not-provided" in {each.id for each in findings_at(folder, "26.05", False)}) == is_said
