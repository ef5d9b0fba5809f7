"""The values of Slinky's chart as a spec. tests/shared compares the resources with the real chart's."""

import pytest

from reconciler.candidate import candidate_in
from reconciler.findings import Trouble
from reconciler.spec.memory import MemoryTree
from tests.support.importing import run_import

# With this, 1.2 has nothing to say of a node set.
RETURNING = "controller: {extraConf: ReturnToService=2}\n"


def checked(values, slinky="1.2", release="prod", **files):
    settings = f'target: slinky\nslinky: "{slinky}"\nrelease: {release}\n'
    texts = {"cluster.yaml": settings, "values.yaml": values} | files
    return candidate_in(MemoryTree({f"lab/{path}": text for path, text in texts.items()}), "lab")


def found(candidate, severity):
    return [f"{each.id}:{each.line}" for each in candidate.findings if each.severity == severity]


def resource(candidate, kind):
    [only] = [each for each in candidate.rendered.objects if each["kind"] == kind]
    return only


@pytest.mark.parametrize("slinky", ["1.0", "1.1", "1.2"])
def test_the_charts_defaults_pass_in_silence(slinky):
    assert checked("", slinky).findings == []


@pytest.mark.parametrize(
    ("release", "values", "name"),
    [
        ("prod", "", "prod-slurm"),
        ("my-slurm", "", "my-slurm"),
        ("prod", "nameOverride: hpc\n", "prod-hpc"),
        ("prod", "fullnameOverride: whole\n", "whole"),
    ],
)
def test_the_resources_have_the_names_that_helm_gives_them(release, values, name):
    candidate = checked(values + "nodesets: {gpu: {}}", release=release)
    node_set = resource(candidate, "NodeSet")
    assert resource(candidate, "Controller")["metadata"]["name"] == name
    assert node_set["metadata"]["name"] == f"{name}-worker-gpu"
    assert node_set["spec"]["template"]["spec"]["hostname"] == "gpu-"


@pytest.mark.parametrize(
    ("setting", "warnings", "written"),
    [
        ("MinJobAge: 0", ["value-dropped:4"], []),
        ("TrackWCKey: NO", ["value-dropped:4"], []),
        ("TrackWCKey: YES", ["helm-garbles:4"], ["TrackWCKey=true"]),
        ("MaxJobCount: 1000000", ["helm-garbles:4"], ["MaxJobCount=1e+06"]),
        ("Licenses: a;MinJobAge=9", ["helm-garbles:4"], ["Licenses=a", "MinJobAge=9"]),
        ('WaitTime: "0"', [], ["WaitTime=0"]),
        ('MaxJobCount: "1000000"', [], ["MaxJobCount=1000000"]),
        ("PrivateData: [jobs, usage]", [], ["PrivateData=jobs,usage"]),
        ("MinJobAge: null", [], []),
    ],
)
def test_a_setting_is_written_as_the_chart_writes_it_with_a_warning_if_that_differs(
    setting, warnings, written
):
    candidate = checked(f"controller:\n  extraConfMap:\n    KillWait: 45\n    {setting}\n")
    assert found(candidate, "warning") == warnings
    assert resource(candidate, "Controller")["spec"]["extraConf"].split("\n") == ["KillWait=45", *written]


@pytest.mark.parametrize(
    ("slinky", "values", "expected"),
    [
        ("1.2", "controller:\n  extraConf: KillWait=9\n  extraConfMap: {MinJobAge: 9}", "value-dropped:3"),
        ("1.2", "partitions:\n  all: {enabled: true}\n  big: {nodesets: [ALL]}", "value-dropped:3"),
        ("1.1", "nodesets:\n  slinky: {replicas: 2}\n  gpu: {replicas: 2}", "value-dropped:3"),
        ("1.1", "loginsets:\n  mine: {replicas: 2}", "value-dropped:2"),
        ("1.1", "nodesets:\n  slinky:\n    extraConf: 'Weight=2 # why'", "value-dropped:3"),
        ("1.1", "nodesets:\n  slinky:\n    extraConfMap:\n      Weight: 0", "value-dropped:4"),
        ("1.1", "partitions:\n  all:\n    configMap:\n      Default: NO", "value-dropped:4"),
        ("1.1", "partitions:\n  all:\n    config: State=UP\n    configMap: {MaxTime: 5}", "value-dropped:4"),
        ("1.2", "accounting:\n  enabled: true\n  extraConfMap:\n    ArchiveJobs: no", "value-dropped:4"),
        ("1.2", "controller:\n  slurmctld:\n    image:\n      tag: 26.05", "helm-garbles:4"),
        ("1.2", "controller:\n  extraConfig: KillWait=9", "unknown-key:2"),
        ("1.2", "clusterName: a\nslurmKeyRef: {name: mine, key: k}", "no-effect:2"),
        ("1.1", "controller:\n  inplaceReconfigure: true", "no-effect:2"),
        ("1.2", "clusterName: a\nnodesets: {gpu: {}}", "nodes-stay-down:2"),
    ],
)
def test_what_the_chart_passes_over_in_silence_is_a_warning_at_its_line(slinky, values, expected):
    candidate = checked(values, slinky)
    assert (found(candidate, "warning"), found(candidate, "error")) == ([expected], [])


@pytest.mark.parametrize(
    ("slinky", "values", "expected"),
    [
        ("1.2", "partitions:\n  big: {enabled: true}", "partition-without-nodes:2"),
        ("1.2", "partitions:\n  big:\n    enabled: true\n    nodesets:\n    - gpu", "unknown-node-set:5"),
        ("1.2", "nodesets:\n  Gpu_1: {}", "bad-name:2"),
        ("1.2", "nodesets:\n  gpu:\n    extraConf: Features='a b'", "unsafe-value:3"),
        ("1.2", "nodesets:\n  gpu:\n    replicas: many", "wrong-type:3"),
        ("1.1", "nodesets:\n  gpu: {enabled: true}", "image-missing:2"),
        ("1.2", "controller:\n  extraConf: |\n    KillWait=9\n    SlurmctldPort=7", "owned-key:4"),
        ("1.2", "controller:\n  extraConf: |\n    KillWait=9\n    MinJobAge=soon", "bad-value:4"),
        ("1.1", "controller:\n  extraConf: SlurmctldParameters=idle_on_node_suspend", "configless-dropped:2"),
        ("1.2", "configFiles:\n  slurm.conf: KillWait=9", "reserved-file:2"),
        ("1.2", "controller:\n  external: true", "controller-external:2"),
        ("1.2", "clusterName: a\nnamespaceOverride: elsewhere", "bad-setting:2"),
        ("1.2", "extraObjects:\n- '{{ include \"x\" . }}'", "not-supported:2"),
        (
            "1.2",
            "extraObjects:\n- {apiVersion: v1, kind: A, metadata: {name: a, labels: []}}",
            "wrong-type:2",
        ),
        ("1.2", "vendor:\n  google:\n    a3mega: [{name: x}]", "not-supported:3"),
        ("1.2", "compute:\n  nodesets: []", "slinky-values:2"),
    ],
)
def test_what_could_not_run_is_an_error_at_its_line(slinky, values, expected):
    assert set(found(checked(values, slinky), "error")) == {expected}


def test_a_garbled_password_is_not_shown():
    candidate = checked("accounting:\n  enabled: true\n  extraConfMap:\n    StoragePass: 12345678\n")
    assert "helm-garbles:4" in found(candidate, "warning")
    assert not [each for each in candidate.findings if "2345678" in repr(each)]


def test_an_include_is_refused_since_slurmrestd_would_lack_the_file():
    values = "configFiles: {more.conf: KillWait=9}\ncontroller:\n  extraConf: Include more.conf\n"
    assert found(checked(values), "error") == ["include-not-on-rest:3"]


@pytest.mark.parametrize(
    ("slinky", "slurmd", "usable"),
    [
        ("1.2", "{}", {}),
        ("1.2", "{env: [{name: {POD_CPUS: 4}}]}", {}),
        ("1.2", "{resources: {limits: {cpu: 1500m, memory: 2Gi}}}", {"cpu": 2, "memory": 2048}),
        ("1.2", "{resources: {limits: {cpu: 8}}, env: [{name: POD_CPUS, value: '4'}]}", {"cpu": 4}),
        ("1.0", "{resources: {limits: {cpu: 2, memory: 2G}}}", {"cpu": 2, "memory": 2000}),
    ],
)
def test_a_workers_limits_are_what_its_jobs_can_use(slinky, slurmd, usable):
    [workers] = checked(f"nodesets: {{slinky: {{slurmd: {slurmd}}}}}", slinky).rendered.workers
    assert workers.usable == usable


def test_an_import_keeps_the_file_and_the_releases_names(tmp_path):
    text = f"# Ours.\n{RETURNING}nodesets:\n  gpu: {{replicas: 4}}  # Two racks.\n"
    (tmp_path / "v.yaml").write_text(text)
    done = run_import(tmp_path, tmp_path / "v.yaml", "--release=prod", "--namespace=hpc", "--slinky=1.2")
    metadata = resource(done.candidate, "NodeSet")["metadata"]
    assert (done.written["values.yaml"], done.candidate.findings) == (text, [])
    assert (metadata["namespace"], metadata["name"]) == ("hpc", "prod-slurm-worker-gpu")
    assert "which Helm release" not in done.said


@pytest.mark.parametrize(
    ("values", "slinky"),
    [
        ("nodesets: {slinky: {replicas: 2}}", "1.2"),
        ("nodesets: {slinky: {taintKubeNodes: true}}", "1.1"),
        ("jwtHs256KeyRef: {name: mine, key: k}", "1.0"),
    ],
)
def test_an_import_takes_the_newest_chart_that_reads_every_key_and_asks_for_the_release(
    tmp_path, values, slinky
):
    (tmp_path / "v.yaml").write_text(values)
    done = run_import(tmp_path, tmp_path / "v.yaml")
    assert (done.candidate.spec.target, done.candidate.spec.slinky) == ("slinky", slinky)
    assert "which Helm release" in done.said


@pytest.mark.parametrize("values", ["", "null", "clusterName: lab"])
def test_the_release_says_whose_values_they_are_if_no_key_does(tmp_path, values):
    (tmp_path / "v.yaml").write_text(values)
    done = run_import(tmp_path, tmp_path / "v.yaml", "--release=prod", "--slinky=1.1")
    assert resource(done.candidate, "NodeSet")["metadata"]["name"] == "prod-slurm-worker-slinky"


def test_sunks_values_are_not_imported_as_a_release_of_slinkys(tmp_path):
    (tmp_path / "v.yaml").write_text("login: {enabled: true}")
    with pytest.raises(Trouble, match="SUNK's values"):
        run_import(tmp_path, tmp_path / "v.yaml", "--release=prod")


def test_an_import_leaves_the_password_of_sssd_behind(tmp_path):
    (tmp_path / "v.yaml").write_text(
        "loginsets: {a: {}}\nsssd:\n  conf: |\n    [domain/x]\n    ldap_default_authtok = hunter2\n"
    )
    done = run_import(tmp_path, tmp_path / "v.yaml")
    assert "hunter2" not in str(done.written) + done.said
    assert "v.yaml:3" in done.said


@pytest.mark.parametrize(
    ("line", "errors", "warnings"),
    [
        ("scalingMode: Daemonset", ["bad-value:4"], []),
        ("updateStrategy: {type: Rolling}", ["bad-value:4"], []),
        ("slurmd: {volumeMounts: [{name: home, mountPath: /home}]}", ["unknown-volume:4"], []),
        ("slurmd: {volumeMounts: [{name: slurm-etc, mountPath: /copy}]}", [], []),
        ("slurmd: {resources: {requests: {cpu: 4}, limits: {cpu: 2500m}}}", ["bad-quantity:4"], []),
        ("slurmd: {resources: {requests: {cpu: 2}, limits: {cpu: 2500m}}}", [], []),
        ("replicas: 1\nrestapi: {replicas: 0}", [], ["rest-api-off:5"]),
        (
            "replicas: 1\naccounting: {enabled: true, slurmdbd: {image: {tag: 25.11-a}}}",
            [],
            ["upgrade-order:5"],
        ),
        ("slurmd: {image: {tag: 25.11-a}}", [], []),
    ],
)
def test_values_that_the_chart_renders_and_that_cannot_work_are_found_at_their_line(line, errors, warnings):
    candidate = checked(f"{RETURNING}nodesets:\n  cpu:\n    {line}\n")
    assert (found(candidate, "error"), found(candidate, "warning")) == (errors, warnings)
