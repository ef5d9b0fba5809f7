"""The area's clusters."""

from contextlib import AbstractContextManager

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.sharing import Guests, guests_of, share_workers
from conformance.subjects.whole import require_every_program, small_accounting
from conformance.suite.check import Scenario
from conformance.suite.needs import Need


def _with_accounts(cluster: Reconciled) -> None:
    require_every_program(cluster.settings)
    share_workers(cluster)
    cluster.values(**small_accounting(cluster.settings.image))
    users = {
        "serving": {"accounts": ["inference", "research"]},
        "ada": {"uid": 2002, "accounts": ["inference"]},
        "bob": {"uid": 2003, "accounts": ["inference"]},
    }
    owners = {cluster.namespace: {"users": ["serving", "ada"], "accounts": ["inference"]}}
    accounts: dict[str, object] = {"inference": {}, "research": {}}
    cluster.edit("cluster.yaml", {"users": users, "accounts": accounts, "podOwners": owners})


ACCOUNTED = Scenario("pods", _with_accounts, workers=3, needs=(Need.VALUES, Need.ENTRYPOINTS, Need.DATABASE))
SHARED = Scenario("gangs", share_workers, workers=3, needs=(Need.VALUES, Need.ENTRYPOINTS))


def guests_in(cluster: Reconciled) -> AbstractContextManager[Guests]:
    return guests_of(cluster, cluster.settings.image)


def fill(cluster: Reconciled) -> dict[str, str]:
    """A batch job on each worker, by worker."""
    jobs = {name: cluster.submit(f"--nodelist={name}") for name in cluster.nodes()}
    cluster.eventually(
        lambda: {*map(cluster.jobs().get, jobs.values())} == {"RUNNING"}, "the batch jobs to run"
    )
    return jobs


def node_under(cluster: Reconciled, worker: str) -> str:
    return str(cluster.workers()[worker]["spec"]["nodeName"])
