import subprocess
from pathlib import Path

import pytest

from reconciler.candidate import candidate_of
from reconciler.workloads import bundle
from tests.support.rendering import spec_of

NODES = "compute:\n  nodes: {cpu: {enabled: true, replicas: 1}}\n"
CRUN = "containers: {runtime: crun}"
ON = "  pyxis: {enabled: true}\n"


def rendered(values="", **parts):
    return candidate_of(spec_of(NODES + values, **parts)).accepted()[1]


def found(values="", **parts):
    findings = candidate_of(spec_of(NODES + values, **parts)).findings
    return [f"{each.id} {Path(each.file).name}:{each.line}" for each in findings if each.severity != "info"]


def pods(made):
    sets = [each for each in made.objects if each["kind"] == "StatefulSet"]
    return {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in sets}


def with_pyxis_images(made):
    return {name for name, pod in pods(made).items() if "-pyxis:" in pod["containers"][0]["image"]}


def plugstack(made):
    return made.files["plugstack.conf"].text.splitlines()[1:]


@pytest.mark.parametrize("sunk", ["", "sunk: '7'"])
@pytest.mark.parametrize(
    "values", ["", "  pyxis: {}\n", "  pyxis: {enabled: false, plugstackOptions: [a]}\n"]
)
def test_sunks_defaults_turn_nothing_on(values, sunk):
    made = rendered(values, settings=sunk)
    assert not (plugstack(made) or with_pyxis_images(made) or "oci.conf" in made.files)


def test_the_plugin_is_optional_and_comes_after_the_users_own():
    made = rendered("  plugstackConfig: [required x.so]\n  pyxis: {plugstackOptions: [a=1, b=2]}\n")
    assert plugstack(made) == ["required x.so", "optional spank_pyxis.so a=1 b=2"]
    made = rendered(ON, files={"plugstack.conf": "# no pyxis here\noptional x.so pyxis"})
    assert plugstack(made) == ["optional x.so pyxis", "optional spank_pyxis.so"]


@pytest.mark.parametrize(
    "files",
    [
        {"plugstack.conf": "include /usr/share/pyxis/*\n"},
        {"plugstack.conf": "include /etc/slurm/p.d/*\n", "p.d/a.conf": "optional /opt/spank_pyxis.so\n"},
    ],
)
def test_a_line_of_the_users_own_is_not_doubled(files):
    assert rendered(ON, files=files).files["plugstack.conf"].text == files["plugstack.conf"]
    assert found("  pyxis: {plugstackOptions: [a]}\n", files=files) == ["no-effect values.yaml:3"]


def test_slinkys_pyxis_images_stand_in_only_where_no_image_is_named():
    assert with_pyxis_images(rendered(ON)) == {"lab-cpu", "lab-login"}
    for repository in ("example.org/mine", "ghcr.io/slinkyproject/slurmd"):
        values = f"compute:\n  nodes: {{cpu: {{enabled: true, image: {{repository: {repository}}}}}}}\n{ON}"
        assert with_pyxis_images(candidate_of(spec_of(values)).rendered) == {"lab-login"}


def test_profiles_are_set_only_when_written_and_only_on_workers():
    assert "Localhost" not in str(rendered(ON, settings="sunk: '7'").objects)
    context = "{seccompProfile: {localhostProfile: profiles/enroot}}"
    made = pods(rendered(f"  pyxis: {{appArmorProfile: localhost/enroot, podSecurityContext: {context}}}\n"))
    worker = made.pop("lab-cpu")
    assert worker["securityContext"]["seccompProfile"]["type"] == "Localhost"
    profile = worker["containers"][0]["securityContext"]["appArmorProfile"]
    assert profile == {"type": "Localhost", "localhostProfile": "enroot"} and "Localhost" not in str(made)


def test_enroots_settings_are_written_as_typed():
    made = rendered("  pyxis: {enrootConfig: {B: y, A: /run/user-$(id -u), C: null}}\n")
    assert made.files["slurmcd/enroot.conf"].text == "A /run/user-$(id -u)\nB y\n"


@pytest.mark.parametrize(
    ("line", "id"),
    [
        ('plugstackOptions: ["a\\nrequired b.so"]', "unsafe-value"),
        ("plugstackOptions: ['a#b']", "unsafe-value"),
        ('enrootConfig: {A: "b\\nC d"}', "unsafe-value"),
        ("enrootConfig: {A: [b]}", "unsafe-value"),
        ("enrootConfig: {A B: c}", "unsafe-value"),
        ("appArmorProfile: enroot", "bad-setting"),
    ],
)
def test_a_bad_value_is_told_at_its_line(line, id):
    assert found(f"  pyxis:\n    {line}\n") == [f"{id} values.yaml:4"]


def test_crun_changes_no_pod():
    assert pods(rendered(settings=CRUN)) == pods(rendered())


def test_what_would_keep_crun_from_working_is_told_at_its_line():
    assert found(settings=CRUN) == []
    assert found(settings="containers: {runtime: runc}") == ["bad-setting cluster.yaml:1"]
    assert found(settings=CRUN, files={"oci.conf": ""}) == ["file-given-twice cluster.yaml:1"]
    confined = "  securityContext: {seccompProfile: {type: RuntimeDefault}}\n"
    assert found(confined, settings=CRUN) == ["container-runtime-unusable values.yaml:3"]


def test_a_pod_refuses_containers_whenever_its_files_have_no_oci_conf(tmp_path):
    def switch(write):
        script = f"{bundle.script('files.sh')}\nset -e; ETC={tmp_path}; install_people() {{ :; }}"
        script += f'\ntree=$(new_tree); {write}; switch_to "$tree"; remove_old_trees'
        subprocess.run(["sh", "-c", script], check=True)
        return (tmp_path / "oci.conf").read_text()

    assert "exit 1" in switch(":")
    assert switch('echo mine >"$tree/oci.conf"') == "mine\n"
    assert "exit 1" in switch(":")
