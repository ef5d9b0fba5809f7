from collections.abc import Iterator
from contextlib import contextmanager

from conformance.checks.metrics.scraping import ONE_WORKER
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.kube.ref import Ref
from reconciler.state.status import State


def _key(cluster: Reconciled) -> str:
    return f"conformance.slurmcd.io/{cluster.name}"


def _following(cluster: Reconciled, *, on: bool) -> dict[str, object]:
    labels = {_key(cluster): {"prefix": "gen-"}} if on else None
    return {"compute": {"nodes": {"cpu": {"dynamicFeatures": labels}}}}


def _label(cluster: Reconciled, value: str | None) -> None:
    for pod in cluster.workers().values():
        cluster.label(Ref("v1", "Node", "", pod["spec"]["nodeName"]), {_key(cluster): value})


@contextmanager
def _labelled(cluster: Reconciled, value: str) -> Iterator[None]:
    _label(cluster, value)
    try:
        yield
    finally:
        _label(cluster, None)


def _await_features(cluster: Reconciled, *wanted: str) -> None:
    def has_them() -> bool:
        shown = [set(each["ActiveFeatures"].split(",")) for each in cluster.nodes().values()]
        return shown == [{"cpu", *wanted}]

    cluster.eventually(has_them, f"the features {wanted}")


@check(
    "features-follow-a-label",
    "A worker's features MUST follow its Node's label with no commit, and cost no queued job at a "
    "reconfigure, with a new pod or while the label is gone.",
    on=ONE_WORKER,
    disruptive=True,
)
def follow_a_label(cluster: Reconciled) -> None:
    with _labelled(cluster, "a"):
        cluster.deploy(values=_following(cluster, on=True))
        _await_features(cluster, "gen-a")
        job = cluster.submit("--constraint=gen-a --hold", "true")
        cluster.replace_pods(*cluster.workers())
        cluster.await_idle()
        _await_features(cluster, "gen-a")

        _label(cluster, "b")
        _await_features(cluster, "gen-b")
        cluster.sh(f"scontrol release {job}")
        cluster.deploy({"extra.conf": "KillWait=44\n"})
        assert cluster.jobs()[job] == "PENDING"

        _label(cluster, "a")
        assert cluster.await_end(job) == "COMPLETED"


@check(
    "features-stay-for-a-queued-job",
    "A commit MUST NOT take a label's feature away while a queued job asks for it.",
    on=ONE_WORKER,
    disruptive=True,
)
def stay_for_a_queued_job(cluster: Reconciled) -> None:
    with _labelled(cluster, "a"):
        cluster.deploy(values=_following(cluster, on=True))
        _await_features(cluster, "gen-a")
        job = cluster.submit("--constraint=gen-a --hold", "true")

        revision = cluster.push(values=_following(cluster, on=False))

        def names_the_job() -> bool:
            status = cluster.status()
            return bool(status and status.state is State.APPLYING and f"job {job} " in status.message)

        cluster.eventually(names_the_job, "the commit to wait for the job")
        cluster.sh(f"scontrol release {job}")
        assert cluster.await_end(job) == "COMPLETED"
        assert cluster.settled(revision).state is State.LIVE
        _await_features(cluster)


@control(
    "features-of-other-labels",
    "A label that the values do not name MUST give no feature.",
    on=ONE_WORKER,
    disruptive=True,
)
def of_other_labels(cluster: Reconciled) -> None:
    with _labelled(cluster, "a"):
        cluster.deploy({"extra.conf": "KillWait=43\n"}, _following(cluster, on=False))

        assert "Invalid feature" in cluster.sh("sbatch -C gen-a --wrap true 2>&1", check=False)
