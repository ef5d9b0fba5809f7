"""Rendering health checks, and what the daemon makes of the workers' reports."""

import random
from dataclasses import replace

import pytest

from reconciler.components.health import verdict
from reconciler.components.health.checks import RUNNER, SETTINGS, Checks
from reconciler.components.health.reports import Complaint, drained_by, report_of, without_report
from reconciler.findings import Origin
from reconciler.probe.evidence import take_in
from reconciler.slurm.conf import effective
from reconciler.slurm.node import Node
from reconciler.slurm.queue import PROBE
from reconciler.slurm.scontrol import parse_records
from reconciler.state.watch import Try
from reconciler.targets.native.render import render
from reconciler.workers.pool import our_reason
from tests.support.guards import job, node
from tests.support.rendering import spec_of
from tests.support.watches import SINCE, drained, look, watch

PASSES = "#!/bin/sh\ntrue\n"
OLD = {"health.d/old": PASSES}


def rendered(values="", **parts):
    return render(spec_of(values, **parts))


def found(release):
    return [
        f"{each.id} {each.file.removeprefix('clusters/lab/')}:{each.line}"
        for each in release.findings
        if "health" in each.id or each.id == "part-not-run"
    ]


@pytest.mark.parametrize(
    ("parts", "interval"),
    [
        ({"settings": "health: {}"}, "120"),
        ({"files": OLD}, "120"),
        ({"extra": "HealthCheckInterval=90\n"}, "90"),
        ({"values": "slurmConfig: {healthcheckinterval: 70}"}, "70"),
    ],
)
def test_each_way_of_asking_turns_them_on_and_changes_no_pod(parts, interval):
    release, plain = rendered(**parts), rendered()
    view = effective(release.files)

    assert view.value("HealthCheckProgram") == f"/etc/slurm/{RUNNER}"
    assert view.value("HealthCheckInterval") == interval
    assert "disk" in Checks.of(release).versions
    assert not found(release)
    sets = [[each for each in one.objects if each["kind"] == "StatefulSet"] for one in (release, plain)]
    assert sets[0] == sets[1]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({}, []),
        ({"extra": "HealthCheckInterval=0\n"}, []),
        ({"extra": "HealthCheckInterval=90\nHealthCheckProgram=/usr/sbin/nhc\n"}, []),
        ({"extra": "\nHealthCheckProgram=/usr/sbin/nhc\n", "files": OLD}, ["part-not-run extra.conf:2"]),
        ({"extra": "HealthCheckProgram=/etc/slurm/health.d/old\n", "files": OLD}, []),
        ({"extra": "HealthCheckInterval=0\n", "files": OLD}, ["part-not-run extra.conf:1"]),
    ],
)
def test_they_are_off_unasked_or_beside_the_users_own_program(parts, expected):
    release = rendered(**parts)

    assert RUNNER not in release.files
    assert RUNNER not in release.files["slurm.conf"].text
    assert not Checks.of(release).stamp
    assert found(release) == expected


@pytest.mark.parametrize(
    "line",
    [
        *("timeout: 0", "timeout: 46", "maxDrained: 0", "maxDrained: 101%", "maxDrained: $(id)"),
        *("maxDrained: 1.5", "disk: {full: 5}", "disk: {full: 900}", "disk: {paths: [tmp]}"),
        *("disk: {paths: ['/a b']}", 'disk: {paths: ["/a\\n"]}', f"disk: {{paths: {['/a'] * 9}}}"),
    ],
)
def test_a_bad_setting_is_refused_at_its_line(line):
    assert found(rendered(settings=f"health:\n  {line}\n")) == ["bad-health-setting cluster.yaml:2"]


def test_files_and_states_that_would_not_work_are_named():
    many = {f"health.d/c{number:02}": PASSES for number in range(21)}

    assert found(rendered(files=many)) == ["bad-health-check files/health.d/c20:1"]
    assert found(rendered(files={"health.d/disk": PASSES})) == ["bad-health-check files/health.d/disk:1"]
    assert not found(rendered(files={"health.d/disk": PASSES}, settings="health: {disk: {enabled: false}}"))
    assert found(rendered(files={"health.d/notes": "x\n"})) == ["part-not-run files/health.d/notes:1"]
    assert found(rendered(files=OLD, extra="HealthCheckNodeState=NONDRAINED_IDLE,CYCLE\n")) == [
        "health-never-resumes extra.conf:1"
    ]


def test_they_can_be_turned_off_with_the_files_kept_and_a_nested_one_is_warned_of():
    assert "health" not in rendered(settings="health: {enabled: false}", files=OLD).details
    assert "part-not-run" in [each.id for each in rendered(files=OLD | {"health.d/a/b": PASSES}).findings]


def test_checks_are_cut_off_before_slurm_kills_the_runner():
    assert "TIMEOUT=15\n" in rendered(files=OLD, extra="HealthCheckTimeout=20\n").files[SETTINGS].text


@pytest.mark.parametrize(
    ("limit", "nodes", "cap"), [("10%", 2, 1), ("10%", 29, 2), ("100%", 7, 7), ("3", 9, 3)]
)
def test_the_cap_rounds_down_but_never_to_nothing(limit, nodes, cap):
    assert Checks(max_drained=limit).cap(nodes) == cap


def round_of(release, **sets):
    """Each set is given what its nodes report after the stamp. After a !, another check has drained it."""
    checks, nodes = Checks.of(release), {}
    for name, reports in sets.items():
        for number, said in enumerate(reports):
            comment = f"slurmcd-health {checks.stamp}" + (f" | {said.lstrip('!')}" if said else "")
            state, reason = ("IDLE+DRAIN", "slurmcd-health: x: y") if said[:1] == "!" else ("IDLE", "")
            nodes[f"{name}-{number}"] = node(f"{name}-{number}", state, Comment=comment, Reason=reason)
    set_of = {name: name.partition("-")[0] for name in nodes}
    return verdict.Round(checks=checks, files=release.files, nodes=nodes, set_of=set_of, at=Origin("c"))


def blamed(before, after, **sets):
    finding = verdict.bad_check(round_of(after, **sets), Checks.of(before), before.files)
    return finding and f"{finding.file.removeprefix('clusters/lab/')}:{finding.line}"


NEW = "new fails: no"


@pytest.mark.parametrize(
    ("sets", "is_bad"),
    [
        ({"cpu": [NEW, NEW, ""]}, True),
        ({"cpu": [NEW]}, True),
        ({"cpu": [""] * 30, "gpu": [NEW, NEW]}, True),
        ({"cpu": [NEW, ""]}, False),
        ({"cpu": [f"!{NEW}", f"!{NEW}", NEW, ""]}, False),
        ({"cpu": [""], "gpu": [NEW]}, False),
        ({"cpu": [NEW, NEW, *[""] * 18]}, False),
        ({"cpu": ["new warns: no"] * 3}, False),
        ({"cpu": ["old fails: no"] * 3}, False),
        ({"cpu": ["new fails as in 00000000: no"] * 3}, True),
    ],
)
def test_a_commit_is_blamed_only_for_its_own_check_on_too_many_nodes(sets, is_bad):
    before, after = rendered(files=OLD), rendered(files=OLD | {"health.d/new": PASSES})

    assert blamed(before, after, **sets) == ("files/health.d/new:1" if is_bad else None)


def test_a_check_that_fails_on_the_only_node_awake_is_blamed():
    before, after = rendered(files=OLD), rendered(files=OLD | {"health.d/new": PASSES})
    now = round_of(after, cpu=[NEW])
    asleep = {f"cpu-{number}": node(f"cpu-{number}", "IDLE+CLOUD+POWERED_DOWN") for number in (1, 2, 3)}

    assert verdict.bad_check(replace(now, nodes={**now.nodes, **asleep}), Checks.of(before), before.files)


def test_the_edited_line_is_blamed_unless_the_check_failed_before():
    before, after = rendered(files=OLD), rendered(files={"health.d/old": f"{PASSES}exit 2\n"})
    shared = rendered(files=OLD | {"health.d/lib": "x=1\n"})
    stricter = rendered(files=OLD, settings="health:\n  maxDrained: 1\n  disk:\n    full: 20%\n")

    assert blamed(before, after, cpu=["old fails: no"] * 2) == "files/health.d/old:3"
    assert blamed(before, shared, cpu=["old fails: no"] * 2) == "files/health.d/lib:1"
    assert blamed(before, stricter, cpu=["disk fails: no"] * 2) == "cluster.yaml:4"
    assert not blamed(before, after, cpu=[f"old fails as in {Checks.of(before).stamp}: no"] * 2)


def test_a_report_of_other_checks_blames_nothing_and_is_awaited():
    before, after = rendered(files=OLD), rendered(files={"health.d/old": f"{PASSES}exit 0\n"})
    old = round_of(before, cpu=["old fails: no"] * 2)
    now = verdict.Round(
        checks=Checks.of(after), files=after.files, nodes=old.nodes, set_of=old.set_of, at=old.at
    )

    assert verdict.bad_check(now, Checks.of(before), before.files) is None
    assert now.silent({"cpu-1"}) == ["cpu-1"]


def test_warnings_are_one_for_each_check_and_name_what_is_over_the_cap():
    now = round_of(rendered(files=OLD), cpu=["!old fails: a", "old fails: b", "disk warns: c", ""])

    said = {each.id: each.message for each in verdict.warnings(now)}

    assert said.keys() == {"worker-unhealthy", "health-warning", "health-cap-reached"}
    assert "fails on cpu-0, cpu-1. On cpu-0 it says: a" in said["worker-unhealthy"]
    assert "still go to cpu-1," in said["health-cap-reached"]


def test_the_daemon_lifts_only_a_checks_drain_that_no_runner_can():
    ours = "slurmcd-health: old: no [root@1]"
    nodes = {
        "awake": node("awake", "IDLE+DRAIN", Reason=ours),
        "asleep": node("asleep", "IDLE+DRAIN+POWERED_DOWN", Reason=ours),
        "admins": node("admins", "IDLE+DRAIN", Reason="was slurmcd-health: old: no [root@1]"),
        "rolled": node("rolled", "IDLE+DRAIN", Reason="slurmcd: update [root@1]"),
    }

    assert verdict.to_lift(Checks(), nodes) == ["awake", "asleep"]
    assert verdict.to_lift(Checks(stamp="0" * 8), nodes) == ["asleep"]
    assert (drained_by(nodes["awake"]), our_reason(nodes["awake"])) == ("old", None)


def test_a_report_is_read_whatever_an_admin_has_put_after_it():
    choose = random.Random(1).choices
    pieces = [" ", "|", " || ", " | x fails: y", " Ticket=7", "slurmcd-health 11111111", "é", ":"]
    for _ in range(300):
        admins = "a" + "".join(choose(pieces, k=5))
        comment = f"slurmcd-health 0123abcd draining | a.sh fails as in 99999999: b: c || {admins}"
        [record] = parse_records(f"NodeName=n State=IDLE Comment={comment}")

        assert report_of(Node(record)).complaints == (Complaint("a.sh", True, "b: c", "99999999"),)
        assert without_report(comment) == admins
        assert not report_of(node("n", "IDLE", Comment=admins)).stamp


@pytest.mark.parametrize(("state", "is_blamed"), [("IDLE", True), (drained("slurmcd-health: x: y"), False)])
def test_a_probe_that_waits_for_a_node_that_a_check_has_drained_has_not_failed(state, is_blamed):
    watched = watch(tries={"cpu-0": Try(since=SINCE, job="9")})
    probe = job(9, state="PENDING", reason="ReqNodeNotAvail", name=PROBE, user="root")

    take_in(watched, look(probe, after=100, cpu=[state]))

    assert bool(watched.failed) == is_blamed
