from collections.abc import Callable

from conformance.checks.scheduler.scenarios import SHARED, fill, guests_in, node_under
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.sharing import Guests
from conformance.suite.check import check, control, must_fail
from reconciler.kube.ref import Object


def _nodes(pods: list[Object]) -> list[str]:
    return sorted(filter(None, (pod["spec"].get("nodeName") for pod in pods)))


def _await_running(cluster: Reconciled, guests: Guests, gang: str, count: int) -> list[str]:
    def running() -> list[str] | None:
        found = [
            pod["metadata"]["name"] for pod in guests.members(gang) if pod["status"]["phase"] == "Running"
        ]
        return found if len(found) == count else None

    return cluster.eventually(running, f"{count} Pods of {gang} to run")


def _must_take_none_of_two(cluster: Reconciled, guests: Guests, create: Callable[[], list[Object]]) -> str:
    """Returns the batch job that is left."""
    *others, last = fill(cluster).values()
    cluster.sh(f"scancel {' '.join(others)}")
    cluster.eventually(lambda: len(create()) == 3 and guests.placeholders(), "three Pods, and a job")
    cluster.sh("sleep 6")
    assert not _nodes(create()), "Some of the three are bound, though only two workers are free."
    return last


@check(
    "scheduler-gang-waits-until-all-fit",
    "A Job's three Pods MUST wait, in one Slurm job, until three workers are free, and then get one each.",
    on=SHARED,
)
def gang_waits_until_all_fit(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        last = _must_take_none_of_two(cluster, guests, lambda: guests.members(guests.gang("three", 3)))
        [job] = guests.placeholders()

        cluster.sh(f"scancel {last}")

        names = _await_running(cluster, guests, "three", 3)
        assert _nodes(guests.members("three")) == sorted(
            node_under(cluster, each) for each in cluster.nodes()
        )
        assert {*map(guests.job_of, names)} == {job}
        for name in names:
            guests.end(name)
        assert cluster.await_end(job) == "COMPLETED"


@control(
    "scheduler-single-pods-take-what-is-free",
    "Of three Pods that are in no gang, two MUST take the two free workers.",
    on=SHARED,
)
def single_pods_take_what_is_free(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests, must_fail("Some of the three are bound"):
        _must_take_none_of_two(
            cluster, guests, lambda: [*filter(None, (guests.get(guests.pod(n)) for n in "abc"))]
        )


@check(
    "scheduler-two-gangs-take-turns",
    "Two gangs of two on three workers MUST run one after the other, and neither hold a worker meanwhile.",
    on=SHARED,
)
def two_gangs_take_turns(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        both = [guests.gang(name, 2) for name in ("left", "right")]
        cluster.eventually(
            lambda: sorted(guests.placeholders().values()) == ["PENDING", "RUNNING"], "two jobs"
        )
        first = cluster.eventually(
            lambda: next((each for each in both if _nodes(guests.members(each))), None), "one"
        )
        [second] = {*both} - {first}

        names = _await_running(cluster, guests, first, 2)
        assert not _nodes(guests.members(second))
        for name in names:
            guests.end(name)

        _await_running(cluster, guests, second, 2)


@check(
    "scheduler-gang-mends-and-falls-as-one",
    "A gang MUST give a failed Pod's place to its successor, and lose all its Pods with its job.",
    on=SHARED,
)
def gang_mends_and_falls_as_one(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        failing, lasting = _await_running(cluster, guests, guests.gang("pair", 2, backoffLimit=1), 2)
        job, before = guests.job_of(lasting), _nodes(guests.members("pair"))

        guests.end(failing, 1)

        cluster.eventually(lambda: failing not in str(guests.members("pair")), "the Pod to fail")
        names = _await_running(cluster, guests, "pair", 2)
        assert ({*map(guests.job_of, names)}, _nodes(guests.members("pair"))) == ({job}, before)

        cluster.sh(f"scancel {job}")

        for name in names:
            guests.await_gone(name)
        cluster.await_idle()


@check(
    "scheduler-unlike-members-are-refused",
    "Pods labelled as a LeaderWorkerSet's group MUST wait for each other, and be refused if they differ.",
    on=SHARED,
)
def unlike_members_are_refused(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:

        def member(name: str, memory: str) -> str:
            pod, lws = (
                guests.template(requests={"cpu": "10m", "memory": memory}),
                "leaderworkerset.sigs.k8s.io",
            )
            pod["metadata"]["labels"] |= {f"{lws}/name": "model", f"{lws}/group-index": "0"}
            pod["metadata"]["annotations"] |= {f"{lws}/size": "2"}
            return guests.create("v1", "Pod", name, pod)

        assert "is to have 2 Pods" in guests.await_event(member("model-0", "32Mi"), "SunkGangWaiting")
        said = guests.await_event(member("model-0-1", "48Mi"), "SunkGangValidationFailed")
        assert "differ in the request for memory" in said
        assert not guests.placeholders()

        guests.delete("model-0-1")
        guests.await_running(member("model-0-2", "32Mi"))
        assert guests.job_of("model-0") == guests.job_of("model-0-2")
