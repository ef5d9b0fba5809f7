from typing import Any

from conformance.checks.scheduler.scenarios import ACCOUNTED, guests_in
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

# By a Pod's name: what it has, the Event's reason, and words of its message.
_FAULTS: dict[str, tuple[dict[str, Any], str, str]] = {
    "no-requests": ({"requests": {}}, "SlurmPodRefused", "requests no cpu and no memory"),
    "long-grace": ({"terminationGracePeriodSeconds": 25}, "SlurmPodRefused", "must be below 25"),
    "no-partition": ({"annotations": {"partition": "nowhere"}}, "SlurmJobSubmitFailed", "invalid partition"),
    "no-node": ({"nodeSelector": {"disk": "punched-cards"}}, "SlurmNodeUnsuitable", "disk=punched-cards"),
    "no-room": ({"requests": {"cpu": "1m", "memory": "9Pi"}}, "SlurmNodeUnsuitable", "lacks memory"),
}
_TRESPASSES = {
    "as-root": ({"user-id": "0"}, "can't run jobs as uid 0"),
    "as-bob": ({"user-id": "2003"}, "can't run jobs as uid 2003"),
    "in-roots-group": ({"group-id": "0"}, "is not in the group 0"),
    "on-research": ({"account": "research"}, "can't charge the account 'research'"),
}


@check(
    "scheduler-refusals-are-events",
    "A Pod that Slurm or no Node could run MUST get no job, and an Event that says why.",
    on=ACCOUNTED,
)
def refusals_are_events(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        for name, (fault, _, _) in _FAULTS.items():
            guests.pod(name, **fault)

        for name, (_, reason, words) in _FAULTS.items():
            assert words in guests.await_event(name, reason)
            assert not guests.node_of(name)
        assert not guests.placeholders()


@check(
    "scheduler-pods-charge-only-their-own",
    "A Pod MUST NOT get a job as a user, in a group or on an account that its namespace is not given.",
    on=ACCOUNTED,
)
def pods_charge_only_their_own(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        for name, (annotations, _) in _TRESPASSES.items():
            guests.pod(name, annotations)

        for name, (_, words) in _TRESPASSES.items():
            assert words in guests.await_event(name, "SlurmPodRefused")
        assert not guests.placeholders()


@control(
    "scheduler-allowed-annotations-are-taken",
    "A Pod MUST get the user and the account that its namespace is given, and its comment as plain text.",
    on=ACCOUNTED,
)
def allowed_annotations_are_taken(cluster: Reconciled) -> None:
    comment = 'it\'s $(touch /tmp/ran) `touch /tmp/ran`; "--uid=0" é'
    with guests_in(cluster) as guests:
        guests.await_running(
            guests.pod("as-ada", {"user-id": "2002", "account": "inference", "comment": comment})
        )

        assert (
            cluster.sh(f"squeue -h -j {guests.job_of('as-ada')} -o '%u %a %k'") == f"ada inference {comment}"
        )
        assert not cluster.sh("ls /tmp/ran", check=False)
