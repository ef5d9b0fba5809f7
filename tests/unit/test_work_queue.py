import threading
from collections import Counter

import pytest

from reconciler.daemon.background_task import BackgroundTask
from reconciler.daemon.queue import OVERFLOW, WorkQueue
from reconciler.findings import Trouble
from tests.support.waiting import eventually

NEVER = 3600


class Work:
    """Names that begin with "slow" run until they are let go."""

    def __init__(self):
        self.started = []
        self.let_go = threading.Event()
        self.queues = []

    def __call__(self, name):
        self.started.append(name)
        if name.startswith("slow"):
            self.let_go.wait()

    def queue(self, concurrency, patience=NEVER, **options):
        self.queues.append(WorkQueue(self, concurrency, patience=patience, **options))
        return self.queues[-1]


@pytest.fixture
def work():
    work = Work()
    yield work
    work.let_go.set()
    for queue in work.queues:
        queue.close()


def test_requests_during_a_pass_coalesce_into_one_more(work):
    queue = work.queue(4)
    queue.add("slow")
    eventually(lambda: work.started)
    for n in range(50):
        queue.add("slow", urgent=n % 2 == 0)
    queue.add("marker")
    eventually(lambda: "marker" in work.started)
    assert work.started == ["slow", "marker"]
    work.let_go.set()
    assert queue.wait_idle(60)
    assert Counter(work.started) == {"slow": 2, "marker": 1}


def test_a_full_context_waits_and_delays_no_other(work):
    queue = work.queue(2, group_of=lambda name: name[:4])
    for n in range(200):
        queue.add(f"slow{n}")
    queue.add("well")
    eventually(lambda: "well" in work.started and len(work.started) >= 3)
    assert sorted(work.started) == ["slow0", "slow1", "well"]
    work.let_go.set()
    assert queue.wait_idle(60)
    assert len(work.started) == 201


def test_a_commit_does_not_wait_behind_a_resync(work):
    queue = work.queue(1)
    for name in ("slow0", "slow1", "pushed"):
        queue.add(name)
    queue.add("pushed", urgent=True)
    queue.add("pushed")
    eventually(lambda: "pushed" in work.started)
    assert "slow1" not in work.started


def test_a_slow_pass_gives_up_its_place_within_a_bound(work):
    queue = work.queue(1, patience=0.01)
    for name in ("slow", "well", *(f"slow{n}" for n in range(20))):
        queue.add(name)
    eventually(lambda: len(work.started) > OVERFLOW)
    assert "well" in work.started
    assert not queue.wait_idle(0.2)
    assert len(work.started) == OVERFLOW + 1


def test_work_runs_again_when_it_asks_to():
    answers = [None, 0.01, 0]
    queue = WorkQueue(lambda name: answers.pop(), 1)
    queue.add("a")
    eventually(lambda: not answers)
    queue.close()


def test_a_crash_is_logged_and_stops_nothing(caplog):
    done = []
    queue = WorkQueue(lambda name: done.append(1 / int(name)), 1)
    queue.add("0")
    queue.add("1")
    assert queue.wait_idle(60)
    queue.close()
    assert done == [1]
    assert "ZeroDivisionError" in caplog.text


def test_a_closed_queue_starts_nothing(work):
    queue = work.queue(1)
    queue.add("slow")
    eventually(lambda: work.started)
    queue.add("next")
    queue.close()
    work.let_go.set()
    assert queue.wait_idle(60)
    assert work.started == ["slow"]


def test_a_chore_in_trouble_is_tried_again_and_complains_once(caplog):
    tries = []

    def work():
        tries.append(1)
        if len(tries) < 3:
            raise Trouble(f"No answer after {len(tries)} ms.")

    task = BackgroundTask("errand", work)
    task.request()
    eventually(lambda: tries)
    task.request()
    eventually(lambda: len(tries) == 3)
    task.finish(60)
    assert caplog.text.count("No answer") == 1
