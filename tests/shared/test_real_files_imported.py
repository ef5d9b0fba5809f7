"""The cases of real-files.json that are about `import`, or about the YAML files of other tools."""

import pytest
import yaml

from tests.support.real_files import run_case


@pytest.fixture
def case(shared, tmp_path):
    return lambda id, command=None: run_case(shared, tmp_path, id, command)


def values_of(ran):
    return yaml.safe_load((ran.folder / "clusters/demo/values.yaml").read_text())


def test_cpus_beat_procs(case):
    assert values_of(case("import-procs-beats-cpus"))["compute"]["nodes"]["n"]["config"]["CPUs"] == 32


@pytest.mark.parametrize(
    ("id", "limits"),
    [
        ("import-amd-as-nvidia", {"amd.com/gpu": 8}),
        ("import-second-gpu-type", {"nvidia.com/gpu": 2, "nvidia.com/mig-1g.10gb": 14}),
    ],
)
def test_a_pod_asks_for_its_nodes_gpus(case, id, limits):
    assert values_of(case(id))["compute"]["nodes"]["g1"]["resources"]["limits"] == limits


def test_the_old_hosts_values_are_listed_and_left_out(case):
    ran = case("import-keeps-old-host-values")
    listed = "".join(ran.lines_with("belong to the old hosts"))
    assert all(key in listed for key in ("AccountingStorageHost", "AccountingStoragePass", "PluginDir"))
    assert ran.lines_with("AccountingStorageHost=demo-accounting")
    assert not any(map(ran.lines_with, ("localhost", "munge.socket", "/usr/local/lib")))
    assert values_of(ran)["accounting"] == {"enabled": True}


def test_power_saving_is_left_out(case):
    ran = case("import-keeps-power-saving")
    assert len(ran.lines_with("warning: Power saving is left out")) == 1
    assert not any(map(ran.lines_with, ("SuspendTime=", "Program=")))


def test_a_spec_without_workers_says_so(case):
    assert case("import-no-workers").lines_with(
        "warning: There is no NodeName line, so the spec has no compute.nodes"
    )


@pytest.mark.parametrize("id", ["import-absolute-include-copy", "import-absolute-include-subfolder"])
def test_an_absolute_include_is_found_in_the_folder(case, id):
    ran = case(id)
    assert ran.lines_with("NodeSet=n Feature=n")
    assert ran.lines_with("PartitionName=") == ["PartitionName=work Nodes=n Default=YES"]


def test_expected_drops_are_two_notes(case):
    ran = case("import-expected-drops-as-warnings", "slurmcd import demo slurm.conf")
    assert not ran.lines_with("warning:")
    keys, addresses = ran.lines_with("[not-imported]")
    assert "SlurmctldHost, SlurmUser, SlurmctldPidFile" in keys
    assert "NodeAddr" in addresses


def test_an_obsolete_key_is_called_obsolete(case):
    ran = case("import-obsolete-called-mistyped")
    assert ran.lines_with("obsolete in Slurm 26.05, and left out: AccountingStorageUser.")
    assert not ran.lines_with("mistyped")
    assert values_of(ran)["slurmConfig"]["SlurmdParameters"] == "config_overrides"


def test_select_linear_is_blamed_and_replaced(case):
    ran = case("import-linear-blames-maxnodecount")
    assert ran.lines_with("slurm.conf:3: warning: Pods are dynamic nodes, which need select/cons_tres")
    assert ran.lines_with("0 errors")


def test_a_controllers_manifest_is_checked_and_imported(case):
    ran = case("slinky-controller-manifest")
    assert [line.split(" ")[0] for line in ran.lines_with("[two-directives]")] == ["controller.yaml:6:"]
    assert ran.lines_with("rc=1")
    assert "target: managed" in (ran.folder / "clusters/demo/cluster.yaml").read_text()


def test_an_applications_values_are_checked_and_imported(case):
    ran = case("argo-application")
    assert ran.lines_with("app.yaml:11: error: MaxJobCount")
    assert ran.lines_with("rc=1")
    assert list(values_of(ran)) == ["slurmConfig", "compute"]
    assert ran.lines_with("NO-GO: 1 error, ")


def test_the_values_of_slinky_0_are_one_error(case):
    ran = case("slinky-0x-values-not-recognised")
    assert len(ran.lines_with("[slinky-values]")) == 1
    assert ran.said.endswith("1 error, 0 warnings\nrc=1\n")


@pytest.mark.parametrize("id", ["slinky-1x-values-go", "slinky-values-on-slinky-target"])
def test_the_values_of_slinky_1_are_read(case, id):
    ran = case(id)
    assert ran.lines_with("values.yaml:3: error:")
    assert ran.lines_with("rc=1")
    assert not ran.lines_with("[unknown-key]")
    assert not any(line.startswith("GO") for line in ran.said.splitlines())
    path = "c" if (ran.folder / "c").exists() else "values.yaml"
    mended = ran.then(f"sed -i 's| Prolog=/x||' $(find . -name values.yaml); slurmcd render {path}")
    assert mended.lines_with("kind: NodeSet")


@pytest.mark.parametrize(
    "command", ["check values.yaml", "import demo values.yaml", "rehearse values.yaml --to 8.2"]
)
def test_another_charts_values_are_one_error(case, command):
    ran = case("other-chart-values-go", f"slurmcd {command}")
    assert ran.code == 1
    assert len(ran.lines_with(": error: ")) == len(ran.lines_with("[not-a-spec]")) == 1
    assert not (ran.folder / "clusters").exists()


def test_bare_values_of_sunk_get_no_advice_to_remove_keys(case):
    ran = case("sunk-values-told-to-remove")
    assert ran.lines_with("0 errors, 0 warnings")
    assert not ran.lines_with("Remove")
