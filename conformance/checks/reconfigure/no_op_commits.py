from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from conformance.suite.needs import Need


@check(
    "reconfigure-no-op-does-nothing",
    "A commit that changes no setting MUST go Live with no reconfigure, restart or change to a workload.",
    on=TWO_WORKERS,
    needs=[Need.VALUES],
)
def no_op_does_nothing(cluster: Reconciled) -> None:
    def footprint() -> object:
        generations = cluster.kubectl("get", "statefulsets", "-o=jsonpath={.items[*].metadata.generation}")
        return cluster.loads(), cluster.incarnations(), generations

    before = footprint()
    values = (cluster.spec / "values.yaml").read_text(encoding="utf-8")

    cluster.deploy({"values.yaml": f"# Reviewed.\n{values}", "README.md": "Ask the admins.\n"})
    cluster.deploy()

    assert footprint() == before
    cluster.deploy(values={"slurmConfig": {"WaitTime": 600}})
    assert footprint() != before, "A real change left no trace either."


@control(
    "reconfigure-sidecar-reloads-for-a-comment",
    "The polling sidecar MUST reconfigure Slurm for a change that is only a comment.",
)
def sidecar_reloads_for_a_comment(plain: Plain) -> None:
    plain.start(sidecar=True)
    loads = plain.loads()

    plain.mount("# Reviewed.")

    plain.eventually(lambda: plain.loads() > loads, "a reconfigure")
