from conformance.checks.containers.scenario import ONE_WORKER, on_worker
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control, skip


@check(
    "containers-no-pyxis-is-reported",
    "On an image without Pyxis, compute.pyxis MUST go Live with a warning at its line, and jobs still run.",
    on=ONE_WORKER,
)
def no_pyxis_is_reported(cluster: Reconciled) -> None:
    if on_worker(cluster, "command -v enroot || true"):
        skip("The image has enroot.")
    # As enroot's package would.
    on_worker(cluster, "mkdir -p /etc/enroot")
    pyxis = {"plugstackOptions": ["container_scope=global"], "enrootConfig": {"ENROOT_MOUNT_HOME": "y"}}

    status = cluster.deploy(values={"compute": {"pyxis": pyxis}})

    [said] = [each for each in status.findings if each.id == "pyxis-missing"]
    lines = (cluster.work / said.file).read_text(encoding="utf-8").splitlines()
    assert lines[said.line - 1].strip() == "pyxis:"
    assert "Pyxis" in said.message and "enroot" in said.message
    assert on_worker(cluster, "cat /etc/enroot/enroot.conf") == "ENROOT_MOUNT_HOME y"
    assert cluster.sh("srun echo ran") == "ran"


@control(
    "containers-plain-stops-without-pyxis",
    "With Pyxis' own line, which requires the plugin, plain Slurm MUST run no job on such an image.",
)
def plain_stops_without_pyxis(plain: Plain) -> None:
    plain.start()
    if plain.sh("command -v enroot || true"):
        skip("The image has enroot.")
    plain.mount("", {"plugstack.conf": "required spank_pyxis.so\n"})

    assert "Failed to load plugin" in plain.sh("srun true 2>&1", check=False)
