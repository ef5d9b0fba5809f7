import pytest

from reconciler.state import requests
from reconciler.state.status import State
from tests.support.rollout import World

BASE, SCRIPT = "base/extra.conf", "base/files/prolog.sh"
STAGING, EAST = "clusters/staging/extra.conf", "clusters/east/extra.conf"
SOAK = 100
FLEET = {
    BASE: "A=0\n",
    "clusters/staging/cluster.yaml": "extends: ../../base\nsmoke: smoke.sh\n",
    "clusters/staging/smoke.sh": "#!/bin/sh\n",
    "clusters/east/cluster.yaml": f"extends: ../../base\nafter: staging\nsoak: {SOAK}s\n",
    "clusters/west/cluster.yaml": f"extends: ../../base\nafter: east\nsoak: {SOAK}s\n",
}
WEEKEND = 'windows: [{days: [sat], from: "02:00", to: "06:00", zone: Europe/Berlin}]\n'


@pytest.fixture
def world(monkeypatch):
    world = World(monkeypatch, FLEET)
    assert states(world) == ["Live", "Waiting", "Waiting"]
    world.wait(3 * SOAK)
    assert states(world) == ["Live"] * 3
    return world


def states(world):
    return [world[name].status.state for name in ("staging", "east", "west")]


def values(world, key="A"):
    return [world[name].values.get(key) for name in ("staging", "east", "west")]


def test_a_shared_change_goes_through_in_order_and_each_says_for_whom_and_how_long(world):
    before, revision = world.head.revision, world.commit({BASE: "A=1\n"})
    world.wait(10)
    east, west = world["east"].status, world["west"].status
    assert (east.desired_revision, east.live_revision, east.gate.waiting) == (revision, before, (revision,))
    assert east.message == "Waiting for staging to stay Live and healthy with it for 1m40s."
    assert east.gate.until == "2027-01-01T12:06:40+00:00"
    assert west.message.startswith("Waiting for east, which waits for staging")
    assert [world.outcome("east", each) for each in (before, revision)] == [State.LIVE, None]
    for seconds, expected in [(SOAK - 11, "100"), (2, "110"), (SOAK - 2, "110"), (2, "111")]:
        world.wait(seconds)
        assert values(world) == [*expected]
    assert states(world) == ["Live"] * 3


def test_a_fleet_at_rest_writes_nothing_and_nor_does_one_that_is_blocked(world):
    for files in ({"README": "x"}, {SCRIPT: "bad"}):
        world.commit(files)
        world.wait(2 * SOAK)
        saves = [each.saves for each in world.clusters.values()]
        world.wait(10 * SOAK)
        assert [each.saves for each in world.clusters.values()] == saves


@pytest.mark.parametrize("fault", ["bad", "smoky"])
@pytest.mark.parametrize(
    "later",
    [
        {BASE: "A=1\n"},
        {"README": "x"},
        {"clusters/staging/files/prolog.sh": "good"},
        {"clusters/staging/cluster.yaml": "extends: ../../base\nsmoke: smoke.sh\nremoveFiles: prolog.sh\n"},
        {SCRIPT: None, "clusters/east/files/prolog.sh": "FAULT"},
    ],
)
@pytest.mark.parametrize("rewrites", [False, True])
def test_what_failed_upstream_passes_inside_no_later_commit(world, fault, later, rewrites):
    world.commit({SCRIPT: fault})
    world.wait(10)
    world.commit(
        {path: text and text.replace("FAULT", fault) for path, text in later.items()}, rewrites=rewrites
    )
    world.restart()
    world.wait(5 * SOAK)
    assert world["east"].writes == [{"A": "0"}]
    assert (world["east"].status.state, world["east"].status.gate.is_blocked) == (State.WAITING, True)


@pytest.mark.parametrize("name", ["prolog.sh", "renamed.sh"])
def test_a_failed_script_that_is_edited_out_of_the_upstreams_sight_stays_blocked(world, name):
    def leaving_out(file):
        return {"clusters/staging/cluster.yaml": f"extends: ../../base\nremoveFiles: {file}\n"}

    world.commit({SCRIPT: "bad"})
    world.commit(leaving_out("prolog.sh"))
    for text in ("bad too", "bad still"):
        world.commit({SCRIPT: None} | {f"base/files/{name}": text} | leaving_out(name))
    world.wait(3 * SOAK)
    assert (world["east"].writes, world["east"].status.gate.is_blocked) == ([{"A": "0"}], True)


def test_an_upstream_that_overrides_a_change_before_it_runs_it_leaves_the_proof_to_the_other(world):
    world.commit(
        {"clusters/west/cluster.yaml": f"extends: ../../base\nafter: [staging, east]\nsoak: {SOAK}s"}
    )
    world.commit({BASE: "A=1\n"})
    world.commit({EAST: "A=2\n"})
    world.wait(SOAK - 1)
    assert values(world) == ["1", "2", "0"]
    world.wait(2)
    assert values(world) == ["1", "2", "1"]


def test_a_fault_in_both_folders_is_not_let_by_when_only_the_upstreams_is_mended(world):
    world.commit({STAGING: "B=bad1\n", EAST: "B=bad2\n"})
    world.commit({STAGING: "B=good\n"})
    world.wait(3 * SOAK)
    assert "B" not in world["east"].values
    assert "the change of b, which its own files now override" in world["east"].status.message


def test_a_failure_after_live_ends_the_soak_and_the_commit_before_it_still_arrives(world):
    world.commit({BASE: "A=1\n"})
    world.wait(20)
    world.commit({SCRIPT: "late"})
    world.wait(20)
    world.find_out("staging")
    world.wait(5 * SOAK)
    assert [each.values for each in world.clusters.values()] == [{"A": "1"}] * 3
    assert states(world) == ["RolledBack", "Waiting", "Waiting"]


def test_a_head_with_an_error_is_rejected_at_once_and_the_commit_before_it_still_arrives(world):
    good = world.commit({BASE: "A=1\n"})
    world.commit({BASE: "A=1\noops\n"})
    assert states(world) == ["Rejected"] * 3
    assert world["east"].status.message.startswith("base/extra.conf:2")
    assert world.outcome("east", good) is None
    world.wait(3 * SOAK)
    assert (values(world), states(world)) == (["1"] * 3, ["Rejected"] * 3)
    assert world.outcome("east", good) is State.LIVE


@pytest.mark.parametrize(("is_one_key", "queued", "running"), [(False, 0, 25), (True, 0, 25), (False, 25, 3)])
def test_a_steady_flow_of_commits_starves_nobody(world, is_one_key, queued, running):
    world.queue_seconds, world.smoke_seconds = queued, running
    for number in range(1, 61):
        world.commit({BASE: f"A={number}\n"} if is_one_key else {f"base/files/{number}": "x"})
        world.wait(SOAK / 10)
    assert len(world["east"].writes) > 3 and len(world["west"].writes) > 1


@pytest.mark.parametrize("second", ["A=0\nB=1\n", "A=2\n"])
def test_a_change_that_is_taken_back_or_replaced_during_its_soak_never_arrives(world, second):
    world.commit({BASE: "A=1\n"})
    world.wait(SOAK * 0.8)
    world.commit({BASE: second})
    world.wait(5 * SOAK)
    assert "1" not in [each["A"] for each in world["east"].writes]
    assert states(world) == ["Live"] * 3


@pytest.mark.parametrize("waiting", [{}, {SCRIPT: "good"}, {SCRIPT: "bad"}])
def test_a_fix_for_one_cluster_is_not_delayed_and_takes_nothing_with_it(world, waiting):
    first = world.commit(waiting)
    world.ask("staging", requests.SUSPENDED)
    fix = world.commit({EAST: "B=1\n"})
    world.restart()
    assert world["east"].values == {"A": "0", "B": "1"}
    assert [world.outcome("east", each) for each in (first, fix)] == [
        None if waiting else State.LIVE,
        State.LIVE,
    ]


def test_a_fix_goes_ahead_line_by_line_but_not_inside_a_script_that_waits(world):
    script = "clusters/east/files/x.sh"
    world.commit({BASE: "A=1\n", EAST: "B=1\n", script: "one\n"})
    world.commit({EAST: "B=1\nC=1\n"})
    world.commit({script: "one\ntwo\n"})
    assert world["east"].values == {"A": "0", "C": "1"}
    world.wait(SOAK + 1)
    assert world["east"].values == {"A": "1", "B": "1", "C": "1", "x.sh": "one\ntwo\n"}


def test_a_revert_goes_ahead_of_a_blocked_line_in_the_same_file(world):
    world.commit({BASE: "A=1\n"})
    world.wait(3 * SOAK)
    world.commit({BASE: "A=1\nB=bad\n"})
    world.commit({BASE: "A=0\nB=bad\n"})
    assert [world[each].values for each in ("east", "west")] == [{"A": "0"}] * 2


def test_an_upstream_that_cannot_be_read_holds_back_a_base_but_not_a_fix(world):
    world.commit({"clusters/staging/cluster.yaml": "extends: [\n"})
    world.commit({SCRIPT: "smoky"})
    world.commit({EAST: "B=1\n"})
    world.wait(3 * SOAK)
    assert world["east"].values == {"A": "0", "B": "1"}


@pytest.mark.parametrize("seconds", [0, 10, 2 * SOAK])
def test_a_change_that_works_only_with_a_later_one_never_arrives_without_it(world, seconds):
    world.queue_seconds = 1
    world.commit({BASE: "A=smoky\n"})
    world.wait(seconds)
    world.commit({BASE: "A=smoky\nB=cure\n"})
    world.wait(3 * SOAK)
    assert world["east"].writes == [{"A": "0"}, {"A": "smoky", "B": "cure"}]


@pytest.mark.parametrize(("tried", "moved"), [("B=smoky\n", "A=0\nB=smoky\n"), ("-A\n", "")])
def test_a_change_that_moves_from_the_upstream_into_the_base_waits_for_its_proof(world, tried, moved):
    world.commit({STAGING: tried})
    world.commit({STAGING: "", BASE: moved})
    world.wait(SOAK - 1)
    assert world["east"].writes == [{"A": "0"}]
    world.wait(2)
    assert world["east"].writes == [{"A": "0"}, *[{}] * (not moved)]


def test_moving_a_line_past_a_default_is_a_change(world):
    lines = ["PartitionName=p Nodes=ALL\n", "PartitionName=DEFAULT MaxTime=1\n"]
    world.commit({BASE: "".join(lines)})
    world.wait(3 * SOAK)
    world.commit({BASE: "".join(lines[::-1])})
    assert states(world) == ["Live", "Waiting", "Waiting"]


def test_adding_after_in_the_middle_of_a_roll_does_not_undo_it(monkeypatch):
    world = World(monkeypatch, FLEET | {"clusters/east/cluster.yaml": "extends: ../../base\n"})
    world.commit({BASE: "A=slow\n"})
    world.commit({"clusters/east/cluster.yaml": FLEET["clusters/east/cluster.yaml"]})
    assert world["east"].writes == [{"A": "0"}, {"A": "slow"}]


def test_the_script_of_a_commit_that_is_rolled_back_does_not_judge_the_one_before_it(world):
    world.commit({BASE: "A=1\n"})
    world.wait(10)
    world.commit({SCRIPT: "bad", "clusters/staging/smoke.sh": "#!/bin/sh\nnew\n"})
    world.wait(SOAK)
    assert (len(world["staging"].jobs), values(world)[1]) == (2, "1")


def test_a_long_soak_wakes_those_that_wait_only_at_its_end(world):
    world.commit({BASE: "A=1\n"})
    world.wait(10)
    before = world["east"].passes
    world.wait(SOAK - 11)
    assert world["east"].passes - before <= 2


def test_the_last_of_many_stages_is_not_starved(monkeypatch):
    names = [f"s{number}" for number in range(6)]
    fleet = {
        f"clusters/{name}/cluster.yaml": f"extends: ../../base\nafter: {names[:number]}\n"
        for number, name in enumerate(names)
    }
    world = World(monkeypatch, fleet | {BASE: "A=0", "base/cluster.yaml": "soak: 8s"})
    world.wait(60)
    for number in range(30):
        world.commit({f"base/files/{number}": "x"})
        world.wait(2)
    assert len(world["s5"].writes) > 3


def test_a_commit_without_its_signature_is_never_what_a_cluster_runs(world):
    world.commit({EAST: "B=1\n"}, is_signed=False, is_pushed=False)
    world.commit({BASE: "A=1\n"})
    assert world["east"].values == {"A": "0"}


@pytest.mark.parametrize("how", ["revert", "reset", "past another"])
def test_going_back_never_waits_and_going_forward_again_does(world, how):
    world.commit({BASE: "A=1\n"})
    world.wait(3 * SOAK)
    world.commit({SCRIPT: "bad"} if how == "past another" else {})
    world.ask("staging", requests.SUSPENDED)
    world.commit({BASE: "A=0\n"}, rewrites=how == "reset")
    assert values(world) == ["1", "0", "0"]
    world.commit({BASE: "A=1\nB=1\n"})
    assert values(world) == ["1", "0", "0"]


def test_a_waiting_cluster_still_repairs_drift(world):
    world.commit({SCRIPT: "bad"})
    world["east"].values = {"A": "by hand"}
    world.look("east")
    assert (world["east"].values, world["east"].status.state) == ({"A": "0"}, State.WAITING)


def test_an_approval_lets_one_commit_by_and_the_history_says_who(world):
    first, second = world.commit({BASE: "A=1\n"}), world.commit({BASE: "A=1\nB=1\n"})
    world.ask("east", requests.LET_BY, first)
    assert world["east"].values == {"A": "1"}
    assert (world["east"].status.gate.waiting, world["east"].status.approved_by) == ((second,), "")
    world.wait(SOAK + 1)
    live = [
        (each.desired_revision, each.approved_by)
        for each in world["east"].record.history
        if each.state == "Live"
    ]
    assert live[:2] == [(second, ""), (first, "ada")]


def test_a_failed_smoke_job_is_a_warning_there_and_can_be_run_again(world):
    world.commit({SCRIPT: "smoky"})
    world.wait(5)
    status = world["staging"].status
    assert (status.state, [each.id for each in status.findings]) == (State.LIVE, ["smoke-failed"])
    assert world["east"].status.message == "Waiting for the smoke job of staging, which has failed."
    world.ask("staging", requests.RETRY)
    assert len(world["staging"].jobs) == 3


def test_an_upstream_that_falls_ill_blocks_and_its_soak_starts_again(world):
    world.commit({BASE: "A=1\n"})
    world.wait(SOAK - 10)
    world["staging"].is_well = False
    world.wait(SOAK)
    assert "staging, which is not healthy (controller down)" in world["east"].status.message
    world["staging"].is_well = True
    world.look("staging")
    world.wait(SOAK - 1)
    assert values(world) == ["1", "0", "0"]
    world.wait(2)
    assert values(world) == ["1", "1", "0"]


def test_a_soak_survives_a_change_of_leader_and_no_clock_ends_it(world):
    world.commit({BASE: "A=1\n"})
    world.wait(SOAK / 2)
    world.clock_error, world.now = 86400, world.now + 3600
    world.restart()
    world.wait(SOAK / 2 - 1)
    assert values(world) == ["1", "0", "0"]
    world.wait(SOAK / 10)
    assert values(world) == ["1", "1", "0"]


def test_a_deleted_upstream_and_a_circle_are_refused_with_the_line(world):
    world.commit({"clusters/staging/cluster.yaml": "extends: ../../base\nafter: west\n"})
    assert {each.status.findings[0].id for each in world.clusters.values()} == {"after-cycle"}
    world.commit({"clusters/staging/cluster.yaml": None, BASE: "A=1\n"})
    [finding] = world["east"].status.findings
    assert (finding.id, finding.line, world["east"].values) == ("unknown-upstream", 2, {"A": "0"})


@pytest.fixture
def windowed(monkeypatch):
    return World(monkeypatch, {"clusters/east/cluster.yaml": WEEKEND, EAST: "Image=1\n"})


def test_outside_a_window_only_a_commit_that_replaces_pods_waits_and_it_waits_whole(windowed):
    windowed.commit({EAST: "Image=1\nA=1\n"})
    windowed.commit({EAST: "Image=2\nA=2\n"})
    status = windowed["east"].status
    assert (status.state, status.gate.until) == (State.WAITING, "2027-01-02T01:00:00+00:00")
    assert "opens on Saturday 2027-01-02 02:00 Europe/Berlin, since cpu rolls" in status.message
    windowed.now += 12.9 * 3600
    windowed.wait(359)
    assert windowed["east"].values == {"Image": "1", "A": "1"}
    windowed.wait(2)
    assert windowed["east"].values == {"Image": "2", "A": "2"}


@pytest.mark.parametrize("then", ["the window", "an approval", "a revert"])
def test_a_fix_goes_ahead_of_a_commit_that_waits_for_a_window(windowed, then):
    east, roll = windowed["east"], windowed.commit({EAST: "Image=2\n"})
    fix = windowed.commit({EAST: "Image=2\nA=1\n"})
    windowed.wait(1)
    windowed.restart()
    assert (east.values, east.status.gate.waiting, east.status.gate.ahead) == (
        {"Image": "1", "A": "1"},
        (roll,),
        (fix,),
    )
    assert [windowed.outcome("east", each) for each in (roll, fix)] == [None, State.LIVE]
    last = windowed.commit({EAST: "Image=3\nA=1\n"})
    windowed.wait(1)
    assert (east.status.state, east.values["Image"], east.passes < 10) == (State.WAITING, "1", True)
    if then == "the window":
        windowed.now += 13 * 3600
        windowed.wait(1)
    elif then == "an approval":
        windowed.ask("east", requests.APPROVED, last)
    else:
        windowed.commit({EAST: "Image=1\nA=1\n"})
    assert (east.status.state, east.values) == (
        State.LIVE,
        {"Image": "1" if then == "a revert" else "3", "A": "1"},
    )


def test_an_approval_for_the_upstream_lasts_until_the_window_and_does_not_open_it(monkeypatch):
    settings = "clusters/east/cluster.yaml"
    world = World(monkeypatch, FLEET | {settings: FLEET[settings] + WEEKEND})
    world.wait(3 * SOAK)
    world.ask("staging", requests.SUSPENDED)
    first, second = world.commit({BASE: "Image=2\n"}), world.commit({BASE: "Image=2\nB=1\n"})
    world.ask("east", requests.LET_BY, first)
    world.wait(SOAK)
    assert (world["east"].values, world["east"].status.gate.upstream) == ({"A": "0"}, "")
    world.ask("east", requests.APPROVED, second)
    assert (world["east"].values, world["east"].status.gate.waiting) == ({"Image": "2"}, (second,))


def test_an_approval_opens_the_window_for_one_commit_and_a_rollback_needs_none(windowed):
    east = windowed["east"]
    for image, state in (("bad", State.ROLLED_BACK), ("2", State.LIVE)):
        revision = windowed.commit({EAST: f"Image={image}\n"})
        assert east.values == {"Image": "1"}
        windowed.ask("east", requests.APPROVED, revision)
        assert (east.status.state, east.status.approved_by) == (state, "ada")
    windowed.commit({EAST: "Image=1\n"})
    assert east.values == {"Image": "1"}
    windowed.commit({EAST: "Image=2\n"})
    assert east.status.state is State.WAITING
