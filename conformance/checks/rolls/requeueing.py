import secrets

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import Scenario, check, control
from conformance.suite.needs import Need
from reconciler.slurm.node import Node
from reconciler.slurm.scontrol import parse_records
from reconciler.state.status import State

_BY_PARTITION = {"method": "partition", "partitions": "lo.|spot"}
_LIMIT = 8


def _prepare(cluster: Reconciled) -> None:
    lines = (f"PartitionName={name} Nodes=ALL OverSubscribe=FORCE:8\n" for name in ("low", "lower"))
    cluster.write({"extra.conf": "".join(lines)})
    # Only the backfill scheduler starts a heterogeneous job.
    cluster.values(slurmConfig={"SchedulerParameters": "bf_interval=1"})
    cluster.values(compute={"maxUnavailable": "100%"})


ROLLING = Scenario("rolls", _prepare, needs=(Need.VALUES, Need.ENTRYPOINTS))


def _roll(cluster: Reconciled, policy: dict[str, str] | None, script: str = "true") -> str:
    """Pushes the policy and new pods, which run `script` as they start."""
    cluster.values(syncer=None)
    section = {"enabled": bool(policy), **(policy or {})}
    s6 = {"start": {"type": "oneshot", "script": f"{script} # {secrets.token_hex(4)}"}}
    syncer = {"config": {"syncer": {"nodesetUpdateJobPreemption": section}}}
    return cluster.push(values={"syncer": syncer, "compute": {"s6": s6}})


def _shown(cluster: Reconciled, job: str, field: str) -> int:
    return int(cluster.sh(f"SLURM_TIME_FORMAT=%s squeue -h -j {job} -O {field}").split()[0])


def _await_status(cluster: Reconciled, *words: str) -> None:
    def says_so() -> bool:
        status = cluster.status()
        return status is not None and all(each in status.message for each in words)

    cluster.eventually(says_so, f"the status to say {words}")


def _await_requeue(cluster: Reconciled, job: str) -> None:
    cluster.eventually(lambda: cluster.jobs()[job] == "PENDING", f"job {job} to be requeued")


@check(
    "rolls-only-named-jobs-are-requeued",
    "A roll MUST requeue the batch jobs of the named partitions, and wait for the others and say why.",
    on=ROLLING,
)
def only_named_jobs_are_requeued(cluster: Reconciled) -> None:
    first, second = sorted(cluster.workers())
    unnamed = cluster.start_job(
        f"-p lower -w {first}", "sleep 3600 & wait; exit 1", setup="trap 'exit 0' USR1"
    )
    unwilling = start_witness(cluster, f"-p low -w {first}")
    cluster.sh(f"salloc --no-shell -p low -w {first} --mem=1 --oversubscribe")
    array = cluster.submit(f"-p low -w {second} --array=1-2")
    named = [f"{array}_1", f"{array}_2"]
    cluster.eventually(lambda: {cluster.jobs().get(job) for job in named} == {"RUNNING"}, "the array to run")

    revision = _roll(cluster, _BY_PARTITION)

    for job in named:
        _await_requeue(cluster, job)
    _await_status(cluster, "partition is not named", "does not allow requeueing", "no batch job")
    assert [_shown(cluster, job, "RestartCnt") for job in (*named, unnamed)] == [1, 1, 0]
    assert named[0] in cluster.kubectl("get", "events", "--field-selector=reason=JobsRequeued")
    assert has_survived(cluster, unnamed) and has_survived(cluster, unwilling)
    cluster.sh(f"scancel --state=RUNNING --nodelist={first}")
    assert cluster.settled(revision).state is State.LIVE


@check(
    "rolls-time-limit-counts-from-the-drain",
    "With a timeLimit, a heterogeneous job MUST be requeued whole once that long has passed since the drain, "
    "though the daemon restarts meanwhile.",
    on=ROLLING,
)
def time_limit_counts_from_the_drain(cluster: Reconciled) -> None:
    job = cluster.submit("-p lower : -p lower")
    cluster.eventually(lambda: cluster.jobs().get(f"{job}+1") == "RUNNING", "the job to run")

    def drained_at() -> int:
        nodes = parse_records(cluster.sh("SLURM_TIME_FORMAT=%s scontrol -o show nodes"))
        return min(Node(each).closed_at for each in nodes)

    revision = _roll(cluster, {"method": "time", "timeLimit": str(_LIMIT)})
    since = cluster.eventually(drained_at, "the workers to be drained")
    cluster.stop_daemon()
    cluster.start_daemon()

    assert cluster.settled(revision).state is State.LIVE
    assert [_shown(cluster, f"{job}+{part}", "RestartCnt") for part in (0, 1)] == [1, 1]
    # Slurm gives a requeued job a new time of submission.
    assert _shown(cluster, f"{job}+0", "SubmitTime") >= since + _LIMIT


@check(
    "rolls-broken-pods-cost-one-worker",
    "A commit whose pods can't start MUST be RolledBack with the jobs of only one worker requeued.",
    on=ROLLING,
)
def broken_pods_cost_one_worker(cluster: Reconciled) -> None:
    jobs = [cluster.start_job(f"-p low -w {node}") for node in cluster.workers()]

    revision = _roll(cluster, _BY_PARTITION, script="false")

    assert cluster.settled(revision).state is State.ROLLED_BACK
    assert sorted(_shown(cluster, job, "RestartCnt") for job in jobs) == [0, 1]


@control(
    "rolls-wait-unless-asked",
    "With nodesetUpdateJobPreemption off, a roll MUST wait for the same job.",
    on=ROLLING,
)
def wait_unless_asked(cluster: Reconciled) -> None:
    job = cluster.start_job("-p low")
    before = cluster.incarnations()

    revision = _roll(cluster, None)

    # By then the job's worker has been drained for several passes.
    cluster.eventually(lambda: cluster.incarnations().items() - before.items(), "the idle worker's new pod")
    _await_status(cluster, f"which runs job {job} ")
    assert (cluster.jobs()[job], _shown(cluster, job, "RestartCnt")) == ("RUNNING", 0)
    cluster.sh(f"scancel {job}")
    assert cluster.settled(revision).state is State.LIVE
