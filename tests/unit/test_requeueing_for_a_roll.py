import random
import shlex
from dataclasses import replace

import pytest

from reconciler.candidate import candidate_of
from reconciler.components.requeue.decide import TRUSTED_AFTER, Drained, Renewed, Roll, decide
from reconciler.components.requeue.jobs import Record, parse_records, requeue_script
from reconciler.components.requeue.live import workers_of
from reconciler.components.requeue.policy import Policy
from reconciler.kube.write import Write
from reconciler.slurm.node import Node
from reconciler.targets.native.effects import effects_of
from reconciler.workers.pool import Worker
from tests.support.rendering import spec_of

NOW = 10_000
LOW = Policy("partition", ("low", "spot-.*"))
WORKING = Renewed(name="a-9", node_set="a", since=NOW - TRUSTED_AFTER)


def job(id, *nodes, **fields):
    return Record(id=id, nodes=nodes or ("a-0",), **{"partition": "low", **fields})


def drained(*names, since=NOW - 60):
    return [Drained(name=name, node_set=name[0], since=since) for name in names]


def decided(*records, policy=LOW, **fields):
    """The jobs that are requeued, and the reason for each other one."""
    fields = {"drained": drained("a-0"), "renewed": [WORKING], **fields}
    decision = decide(policy, Roll(id="r1", now=NOW, records=records, **fields))
    staying = {each.job: why for why, some in decision.staying.items() for each in some}
    return [each.job for each in decision.requeue], staying


def test_a_pattern_matches_a_whole_name():
    names = ["low", "lower", "slow", "spot-1", "spot", "LOW"]
    assert decided(*(job(name, partition=name) for name in names))[0] == ["low", "spot-1"]


def test_a_job_without_a_qos_is_named_by_no_pattern():
    jobs = job("1", qos="normal"), job("2")
    assert decided(*jobs, policy=Policy("qos", (".*",))) == (["1"], {"2": "its QoS is not named"})


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert not Policy("partition", ("(a+)+b", "(a|aa)*c")).names("a" * 200, "")


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"is_batch": False}, "it is no batch job"),
        ({"allows_requeue": False}, "it does not allow requeueing"),
        ({"partition": "high"}, "its partition is not named"),
    ],
)
def test_one_component_keeps_a_whole_heterogeneous_job(fields, why):
    assert decided(job("1+0", "b-0"), job("1+1")) == (["1"], {})
    assert decided(job("1+0", "b-0", **fields), job("1+1")) == ([], {"1": why})


def test_only_the_running_tasks_of_an_array_on_drained_workers_go():
    others = job("1_2", "a-1"), job("1_3", state="COMPLETED"), job("1_4", state="COMPLETING")
    assert decided(job("1_1"), job("1_5", state="SUSPENDED"), *others) == (["1_1", "1_5"], {})


def test_slurmcds_own_jobs_are_left_and_a_users_of_that_name_is_not():
    jobs = job("1", name="slurmcd-probe", user="root"), job("2", name="slurmcd-probe", user="ada")
    assert decided(*jobs) == (["2"], {})


@pytest.mark.parametrize(("since", "goes"), [(NOW - 600, True), (NOW - 599, False), (0, False)])
def test_the_time_limit_counts_from_a_drain_that_slurm_has_dated(since, goes):
    found = decided(job("1"), policy=Policy("time", seconds=600), drained=drained("a-0", since=since))
    assert found == ((["1"], {}) if goes else ([], {"1": "it has 10m from the drain"}))


def test_nothing_is_requeued_outside_a_window():
    assert decided(job("1"), is_window_open=False) == ([], {"1": "no window is open"})


def marked(record, roll):
    words = shlex.split(requeue_script([record], roll))
    return replace(record, admin_comment=words[3].removeprefix("AdminComment="))


def test_a_roll_requeues_a_job_once_and_the_mark_alone_does_not_count():
    once = marked(job("1", restarts=2), "r1")
    assert decided(once)[0] == ["1"]
    assert decided(replace(once, restarts=3)) == ([], {"1": "this roll has requeued it once"})
    assert decided(replace(marked(once, "r0"), restarts=3))[0] == ["1"]


def test_the_mark_keeps_an_admins_comment_as_text_and_does_not_pile_up():
    comment = 'it\'s $(x) "y"\n; z'
    twice = marked(marked(job("1", admin_comment=comment), "r0"), "r1")
    assert twice.admin_comment == f"{comment} slurmcd: requeued for roll r1 as restart 1"


EVERYWHERE = job("1", "a-0"), job("2", "a-1"), job("3", "b-0")
ALL = drained("a-0", "a-1", "b-0")


@pytest.mark.parametrize(
    ("renewed", "ended", "expected"),
    [
        ([], [], ["1"]),
        ([replace(WORKING, since=None)], [], []),
        ([replace(WORKING, since=NOW - 5)], [], []),
        ([replace(WORKING, since=NOW - 5)], [job("9", "a-9", state="FAILED", started=NOW)], []),
        ([replace(WORKING, since=NOW - 5)], [job("9", "a-9", state="COMPLETED", started=NOW - 6)], []),
        (
            [replace(WORKING, since=NOW - 5)],
            [job("9", "a-9", state="COMPLETED", started=NOW)],
            ["1", "2", "3"],
        ),
    ],
)
def test_one_worker_goes_first_until_a_new_pod_has_worked(renewed, ended, expected):
    assert decided(*EVERYWHERE, *ended, drained=ALL, renewed=renewed)[0] == expected


def test_the_first_is_a_worker_that_requeueing_empties_and_none_if_one_is_empty():
    assert decided(*EVERYWHERE, job("4", is_batch=False), drained=ALL, renewed=[])[0] == ["2"]
    assert decided(*EVERYWHERE[1:], drained=ALL, renewed=[])[0] == []


@pytest.mark.parametrize("seed", range(100))
def test_while_no_new_pod_works_pass_after_pass_costs_only_named_jobs_of_one_worker(seed):
    rng, names = random.Random(seed), ["a-0", "a-1", "a-2", "b-0", "b-1"]
    workers = [each for name in names[:4] for each in drained(name, since=NOW - rng.randrange(3))]
    jobs = [
        job(
            str(number),
            *rng.sample(names, rng.choice([1, 1, 2])),
            partition=rng.choice(["low", "low", "high"]),
            allows_requeue=rng.random() < 0.8,
        )
        for number in range(14)
    ]
    lost = []
    for _ in range(5):
        rng.shuffle(workers)
        chosen = decided(*jobs, drained=workers, renewed=[])[0]
        lost += [each for each in jobs if each.id in chosen]
        jobs = [each for each in jobs if each.id not in chosen]
    assert all(each.partition == "low" and each.allows_requeue for each in lost)
    assert set(names[:4]).intersection(*(each.nodes for each in lost))


def test_the_queue_is_read_whole_or_not_at_all():
    row = "7_1|RUNNING|ada|a\nb|low|(null)|a-[0-1]|1|0|2|55|(null)|\n"
    [found] = parse_records(row, "|")
    assert (found.nodes, found.qos, found.allows_requeue, found.restarts) == (("a-0", "a-1"), "", False, 2)
    for broken in (row[:-5], row.replace("|1|", "|x|"), row.replace("1]", "1")):
        with pytest.raises(ValueError, match=r"cut short|literal|never closed"):
            parse_records(broken, "|")


def candidate(*lines, enabled="true"):
    section = "".join(f"        {line}\n" for line in (f"enabled: {enabled}", *lines))
    head = "compute: {nodes: {cpu: {enabled: true, replicas: 1}}}\nsyncer:\n  config:\n    syncer:\n"
    return candidate_of(spec_of(f"{head}      nodesetUpdateJobPreemption:\n{section}"))


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([], ("bad-requeue-policy", 6)),
        (["method: all"], ("bad-requeue-policy", 7)),
        (["method: qos"], ("bad-requeue-policy", 7)),
        (["method: qos", "qos: a", "partitions: b"], ("bad-requeue-policy", 9)),
        *(
            (["method: qos", f"qos: '{bad}'"], ("bad-requeue-policy", 8))
            for bad in ("(a", "*", "a,,b", r"(a)\1", "a{9999}", "a" * 1001)
        ),
        *(
            (["method: time", f"timeLimit: {bad}"], ("bad-requeue-policy", 8))
            for bad in ("-1", "1.5", "soon")
        ),
        (["method: partition", "partitions: al"], ("no-effect", 8)),
    ],
)
def test_a_mistake_is_told_at_its_line(lines, expected):
    assert [(each.id, each.line) for each in candidate(*lines).findings if each.severity != "info"] == [
        expected
    ]


@pytest.mark.parametrize(
    ("lines", "policy"),
    [
        (["method: qos", "qos: 'a{1,3}, b'"], Policy("qos", ("a{1,3}", "b"))),
        (["method: time", "timeLimit: 90"], Policy("time", seconds=90)),
        (["method: time", "timeLimit: 1h30m"], Policy("time", seconds=5400)),
    ],
)
def test_the_policy_is_stored_and_changes_no_file_or_pod(lines, policy):
    on, off = candidate(*lines).rendered, candidate(*lines, enabled="false").rendered
    assert Policy.stored(on.details["requeue"]) == policy and "requeue" not in off.details
    assert (on.objects, on.files) == (off.objects, off.files)


def test_the_plan_of_a_roll_says_that_jobs_are_requeued():
    made = candidate("method: partition", "partitions: all").rendered
    old = {"spec": {"template": {"metadata": {}}}}
    [effect], _ = effects_of(made, [Write("configured", made.objects[-1], old)])
    assert effect.endswith("once it has drained; jobs of partition all are requeued")


def test_only_the_rolls_own_drains_count_and_none_on_the_way_back():
    old, new = (
        candidate_of(
            spec_of(f"compute: {{nodes: {{cpu: {{enabled: true, env: [{{name: {name}}}]}}}}}}")
        ).rendered
        for name in "AB"
    )
    reasons = ["slurmcd: update", "slurmcd: scale down", "slurmcd: Kubernetes node cordoned", "update", "fan"]
    nodes = {
        f"lab-cpu-{number}": Node({"State": "MIXED+DRAIN", "Reason": f"{reason} [root@77]"})
        for number, reason in enumerate([*reasons, reasons[0]])
    }

    def seen(wanted, good, has):
        template = has.objects[-1]["spec"]["template"]
        workers = [
            Worker({**template, "metadata": {**template["metadata"], "name": name}, "status": {}}, node)
            for name, node in [*nodes.items()][:-1]
        ]
        return workers_of("lab", wanted, good, workers, nodes)

    assert seen(new, old, has=old) == (
        [Drained(name="lab-cpu-0", node_set="cpu", since=77)],
        [Renewed(name="lab-cpu-5", node_set="cpu")],
    )
    assert seen(new, old, has=new)[0] == []
    assert seen(old, old, has=new) == ([], [])
