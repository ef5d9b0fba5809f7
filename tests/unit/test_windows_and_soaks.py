import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from reconciler.probe.smoke import result_of
from reconciler.spec.policy import duration, stages
from reconciler.spec.windows import Window, as_local, next_opening
from tests.support.specs import load, places, refused


def opening(window, now):
    found = next_opening(
        load(settings=f"windows: [{{{window}}}]").policy.windows, datetime.fromisoformat(now).timestamp()
    )
    return found and as_local(found)


@pytest.mark.parametrize(
    ("window", "now", "expected"),
    [
        (
            "days: [sat, sun], from: 02:00, to: 06:00, zone: Europe/Berlin",
            "2027-01-01T12:00Z",
            "Saturday 2027-01-02 02:00 Europe/Berlin",
        ),
        ("days: Saturday, from: 2:00, to: 06:00", "2027-01-02T02:00Z", None),
        ("days: sat, from: 02:00, to: 06:00", "2027-01-02T06:00Z", "Saturday 2027-01-09 02:00 UTC"),
        ("days: fri, from: 22:00, to: 04:00", "2027-01-02T03:59Z", None),
        ("days: fri, from: 22:00, to: 04:00", "2027-01-01T03:59Z", "Friday 2027-01-01 22:00 UTC"),
        ("days: sat-mon, from: 00:00, to: 24:00", "2027-01-04T23:59Z", None),
        (
            "from: 09:00, to: 10:00, zone: Pacific/Auckland",
            "2027-01-01T12:00Z",
            "Saturday 2027-01-02 09:00 Pacific/Auckland",
        ),
        # That night has no such hour.
        (
            "days: sun, from: 02:00, to: 03:00, zone: Europe/Berlin",
            "2027-03-27T12:00Z",
            "Sunday 2027-04-04 02:00 Europe/Berlin",
        ),
        ("days: sun, from: 02:00, to: 03:00, zone: Europe/Berlin", "2027-10-31T01:30Z", None),
    ],
)
def test_the_next_opening(window, now, expected):
    assert opening(window, now) == expected


@pytest.mark.parametrize("seed", range(40))
def test_a_window_is_open_just_when_the_clock_on_the_wall_says_so(seed):
    chance = random.Random(seed)
    opens, zone = chance.randrange(1440), chance.choice(["UTC", "Asia/Kathmandu", "America/St_Johns"])
    window = Window(tuple(chance.sample(range(7), 2)), opens, opens + chance.randrange(1, 1440), zone)

    def is_open(moment):
        wall = datetime.fromtimestamp(moment, ZoneInfo(zone))
        minutes = wall.hour * 60 + wall.minute
        return any(
            (wall.weekday() - back) % 7 in window.days
            and window.opens <= minutes + back * 1440 < window.closes
            for back in (0, 1)
        )

    for now in (1_798_804_800 + chance.randrange(30 * 86400) for _ in range(20)):
        found = next_opening([window], now)
        assert (found is None) == is_open(now)
        assert found is None or (is_open(found.timestamp()) and not is_open(found.timestamp() - 1))


@pytest.mark.parametrize(
    ("text", "id"),
    [
        *(
            (f"windows: [{{{each}}}]", "bad-window")
            for each in (
                "from: 02:00",
                "from: 25:00, to: 06:00",
                "from: 2, to: 6",
                "from: 02:00, to: 02:00",
                *(
                    f"from: 02:00, to: 06:00, {more}"
                    for more in (
                        "day: sat",
                        "days: []",
                        "days: s",
                        "days: [1]",
                        "days: {a: b}",
                        "days: [sat, [sun]]",
                        "days: [sat, ~]",
                        "zone: Mars",
                        "zone: ../x",
                        "zone: Europe",
                        "zone: localtime",
                        "zone: [a]",
                        "zone: ''",
                    )
                ),
            )
        ),
        *((f"{each}: x", "unknown-key") for each in ("After", "afer", "window", "saok", "extend")),
        ("windows: weekends", "wrong-type"),
        *((f"soak: {each}", "bad-setting") for each in ("30", "-1m", "31d", "soon", "1.5h")),
        ("after: {a: b}", "wrong-type"),
        ("smoke: missing.sh", "unreadable-file"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(text, id):
    assert places(refused(settings=f"\n{text}")) == [(id, "cluster.yaml", 2)]


@pytest.mark.parametrize(
    ("text", "seconds"), [("0s", 0), ("45s", 45), ("30m", 1800), ("1h30m", 5400), ("2d", 172800)]
)
def test_a_soak_is_shown_as_it_is_written(text, seconds):
    assert (load(settings=f"after: a\nsoak: {text}").policy.soak, duration(seconds)) == (seconds, text)


def test_a_soak_on_a_cluster_that_waits_for_none_is_warned_of():
    assert places(load(settings="soak: 30m").findings) == [("no-effect", "cluster.yaml", 1)]


def test_a_cluster_is_one_stage_after_its_last_upstream():
    after = {"w": ["s", "e"], "e": ["s"], "s": [], "x": ["gone"], "loop": ["loop"]}
    assert stages(after) == {"s": 0, "x": 0, "e": 1, "w": 2, "loop": 3}


@pytest.mark.parametrize(
    ("records", "state"),
    [
        ([], "forgotten"),
        ([{"JobState": "COMPLETED"}, {"JobState": "PENDING", "Reason": "Resources"}], "queued"),
        ([{"JobState": "COMPLETED"}, {"JobState": "TIMEOUT"}], "failed"),
        ([{"JobState": "PENDING", "Reason": "launch_failed_requeued_held"}], "failed"),
        ([{"JobState": "PENDING", "Reason": "PartitionTimeLimit"}], "failed"),
        ([{"JobState": "RUNNING", "TimeLimit": "UNLIMITED", "StartTime": "1"}], "failed"),
        ([{"JobState": "RUNNING", "TimeLimit": "1-00:00:00", "StartTime": "1"}], "running"),
    ],
)
def test_what_a_smoke_jobs_records_come_to(records, state):
    assert result_of([{"JobId": "7", **each} for each in records], 5000).state == state
