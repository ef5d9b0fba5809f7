"""What the scaler does for each state of a node and its pod."""

import random

import pytest

from reconciler.components.autoscale.moves import RETRY_SECONDS, Move, Pod, moves_for
from reconciler.components.autoscale.policy import Policy
from reconciler.slurm.node import Node
from reconciler.slurm.power import GIVEN_UP
from reconciler.state.health import Health

NOW = 100_000
POLICY = Policy(idle=60, start_timeout=100)
ASLEEP, STARTING, UP = Pod(is_placeholder=True), Pod(seconds_up=5), Pod(seconds_up=5, started=NOW - 3)
WAKING = "MIXED+NOT_RESPONDING+POWERING_UP"


def node(state, reason="", *, name="n-0", idle=0, closed=0, heard=None, made="CLOUD+DYNAMIC_NORM"):
    fields = {"NodeName": name, "State": f"{state}+{made}", "LastBusyTime": str(NOW - idle)}
    fields |= {"Reason": f"{reason} [root@{NOW - closed}]"} if reason else {}
    return Node(fields | {"SlurmdStartTime": str(heard)})


@pytest.mark.parametrize(
    ("found", "pod", "move"),
    [
        (node("IDLE+POWERED_DOWN"), ASLEEP, None),
        # Slurm would ignore a slurmd that started before it had asked.
        (node("MIXED+POWERED_DOWN"), ASLEEP, None),
        (node(WAKING), ASLEEP, Move.START_POD),
        (node(WAKING), None, None),
        (node(WAKING), Pod(is_placeholder=True, is_outdated=True), Move.DELETE_POD),
        (node(WAKING), STARTING, None),
        (node(WAKING, heard=NOW - 500), UP, None),
        (node(WAKING, heard=NOW - 2), UP, Move.DELETE_POD),
        (node(WAKING, heard=NOW - 900), Pod(seconds_up=999, started=NOW - 901), Move.DELETE_POD),
        (node(WAKING), Pod(is_broken=True), Move.GIVE_UP),
        (node(WAKING), Pod(is_broken=True, is_outdated=True), Move.DELETE_POD),
        (node(WAKING), Pod(seconds_up=101), Move.GIVE_UP),
        (node("IDLE", idle=59), UP, None),
        (node("IDLE", idle=60), UP, Move.POWER_DOWN),
        (node("IDLE+DRAIN", "mine", idle=999), UP, None),
        (node("IDLE+RESERVED", idle=999), UP, None),
        (node("IDLE+DRAIN", "slurmcd: update"), ASLEEP, Move.START_POD),
        (node("IDLE+POWER_DOWN+NOT_RESPONDING"), ASLEEP, None),
        (node("MIXED+POWER_DOWN"), UP, None),
        (node("IDLE+POWERING_DOWN"), UP, Move.DELETE_POD),
        (node("IDLE+POWERING_DOWN"), Pod(is_leaving=True), None),
        (node("IDLE+POWERING_DOWN"), ASLEEP, Move.RESUME),
        (node("IDLE+POWERING_DOWN", made="DYNAMIC_NORM"), ASLEEP, Move.DRAIN_UNTIL_RENEWED),
        (node("IDLE+POWERED_DOWN", made="DYNAMIC_NORM"), ASLEEP, Move.DRAIN_UNTIL_RENEWED),
        (node("IDLE+POWERING_DOWN", "POWER_DOWN_ASAP"), ASLEEP, Move.RESUME),
        (node("IDLE+POWERING_DOWN", "mine"), UP, Move.DRAIN_AGAIN),
        (node("IDLE+DRAIN+POWERING_DOWN", "mine"), ASLEEP, None),
        (node("IDLE+POWERED_DOWN"), UP, Move.POWER_DOWN),
        (node("IDLE+DRAIN+POWERED_DOWN", "mine"), UP, Move.DELETE_POD),
        (node("IDLE+DRAIN+POWERED_DOWN", "mine", closed=9999), ASLEEP, None),
        (node("IDLE+DRAIN+POWERED_DOWN", f"{GIVEN_UP}why", closed=RETRY_SECONDS - 1), ASLEEP, None),
        (node("IDLE+DRAIN+POWERED_DOWN", f"{GIVEN_UP}why", closed=RETRY_SECONDS), ASLEEP, Move.RESUME),
        (node("DOWN+POWERED_DOWN", "ResumeTimeout reached"), ASLEEP, Move.RESUME),
        (node("DOWN+POWERED_DOWN", "ResumeTimeout reached"), None, Move.DRAIN_AS_GIVEN_UP),
        (node("DOWN+POWERED_DOWN", "mine"), ASLEEP, None),
    ],
)
def test_the_next_move(found, pod, move):
    assert moves_for([(found, pod)], POLICY, NOW).get("n-0") is move


def test_a_worker_with_a_suspended_job_only_looks_idle():
    assert moves_for([(node("IDLE", idle=999), UP)], POLICY, NOW, {"n-0"}) == {}


def test_the_minimum_stays_awake_and_busy_workers_count():
    states = ["IDLE", "IDLE", "ALLOCATED", "IDLE"]
    workers = [(node(state, name=f"n-{number}", idle=999), UP) for number, state in enumerate(states)]

    assert moves_for(workers, Policy(least=2), NOW) == {"n-3": Move.POWER_DOWN, "n-1": Move.POWER_DOWN}


def test_the_minimum_is_made_up_from_workers_that_are_not_drained():
    workers = [
        (node("IDLE+DRAIN+POWERED_DOWN", "mine", name="n-0"), ASLEEP),
        (node("IDLE+POWERED_DOWN+POWER_UP", name="n-1"), ASLEEP),
        (node("IDLE+POWERED_DOWN", name="n-2"), ASLEEP),
        (node("IDLE+POWERED_DOWN", name="n-3"), ASLEEP),
    ]

    assert moves_for(workers, Policy(least=2), NOW) == {"n-2": Move.POWER_UP}


def test_nothing_ends_a_worker_that_may_run_a_job_or_lifts_an_admins_drain():
    dice = random.Random(6)
    flags = ["DRAIN", "COMPLETING", "NOT_RESPONDING", "POWER_DOWN", "POWER_UP", "RESERVED"]
    for _ in range(5000):
        power = dice.choice([[], ["POWERING_UP"], ["POWERING_DOWN"], ["POWERED_DOWN"]])
        states = [dice.choice(["IDLE", "MIXED", "ALLOCATED", "DOWN"]), *power]
        states += dice.sample(flags, dice.randrange(3))
        found = node("+".join(states), "mine" * ("DRAIN" in states), idle=999, closed=9999, heard=NOW)
        pod = Pod(
            is_outdated=dice.random() < 0.5,
            is_broken=dice.random() < 0.5,
            seconds_up=dice.choice([0, 999]),
            started=dice.choice([None, NOW - 9]),
        )

        move = moves_for([(found, pod)], Policy(least=dice.randrange(2), idle=60), NOW).get("n-0")

        assert power or move not in (Move.DELETE_POD, Move.GIVE_UP), states
        assert "DRAIN" not in states or move not in (Move.RESUME, Move.POWER_DOWN), states


def test_health_counts_sleepers_apart_and_only_where_there_are_some():
    nodes = [node("IDLE+POWERED_DOWN", name="a"), node(WAKING, name="b"), node("IDLE", name="c")]

    health = Health.of(nodes, "none", stopped={"b"})

    assert (str(health), health.unavailable) == ("controller up; nodes: 1 up, 2 asleep", ())
    assert "asleep" not in Health.of(nodes[2:], "none").nodes
