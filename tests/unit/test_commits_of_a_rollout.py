import random

import pytest

from reconciler.daemon.page import render_page
from reconciler.daemon.status_cache import StatusCache
from reconciler.git.lineage import line_of_descent
from reconciler.git.process import GitRunner
from reconciler.rollout.commits import has, transposed
from reconciler.rollout.overlay import with_edit
from reconciler.state.status import Gate, State, Status
from tests.support.repository import Repository


def test_a_merge_is_one_commit_also_when_the_old_head_is_its_second_parent(tmp_path):
    repository = Repository(tmp_path)
    first = repository.commit({"a": "1"})
    repository.git("checkout", "-b", "topic")
    topic = repository.commit({"b": "1"})
    repository.git("checkout", "main")
    second = repository.commit({"a": "2"})
    repository.git("merge", "--no-edit", "topic")
    head = repository.git("rev-parse", "HEAD")

    def since(revision, to=head):
        return line_of_descent(GitRunner(60), repository.work / ".git", revision, to)

    assert [since(each) for each in (first, second, topic, head)] == [(second, head), (head,), (head,), ()]
    assert [since(topic, second), since(head, first), since("0" * 40), since("--all")] == [None] * 4


@pytest.mark.parametrize("seed", range(50))
def test_an_edit_is_made_without_the_edits_before_it(seed):
    chance = random.Random(seed)
    lines = [[f"line {number}\n"] for number in range(12)]
    waiting, ahead = (chance.sample(range(start, 12, 2), 2) for start in (0, 1))
    edits = {
        number: chance.choice([[], [f"new {number}\n"], [*lines[number], f"more {number}\n"]])
        for number in (*waiting, *ahead)
    }

    def text(edited):
        return "".join(
            line for number, own in enumerate(lines) for line in (edits[number] if number in edited else own)
        ).encode()

    made = with_edit(text([]), text(waiting), text(waiting + ahead))
    assert sorted(made.split(b"\n")) == sorted(text(ahead).split(b"\n"))


@pytest.mark.parametrize("seed", range(10))
def test_transposing_keeps_every_bit(seed):
    chance = random.Random(seed)
    rows = [chance.getrandbits(9) for _ in range(7)]
    columns = transposed(rows, 9)
    assert all(has(rows[row], each) == has(columns[each], row) for row in range(7) for each in range(9))


def test_the_page_has_a_row_for_each_stage_and_one_card_for_clusters_that_are_alike():
    cache, old, new = StatusCache("fleet"), "1" * 40, "2" * 40
    cache.reset(leading=True)
    cache.advance(new, [])
    cache.record("s", 1, Status(name="s", namespace="s", state=State.LIVE, desired_revision=new))
    for name in ("east", "west"):
        gate = Gate(reason="<s>", upstream="s", waiting=(new,))
        waits = {"state": State.WAITING, "message": "Waiting for <s>.", "gate": gate, "after": ("s",)}
        cache.record(
            name, 1, Status(name=name, namespace=name, desired_revision=new, live_revision=old, **waits)
        )

    first, second = (
        render_page(cache.overview()).partition("<ol>")[2].partition("</ol>")[0].split("</li>")[:-1]
    )

    assert "2222222</code>, the newest commit" in first
    assert second.count('class="card') == 1
    assert all(each in second for each in ("#east", "#west", "1111111", "Waiting for &lt;s&gt;."))


def test_the_page_counts_the_replay_and_the_trial_once():
    cache, steps = StatusCache("fleet"), {"check": 1, "replay": 2, "trial": 3, "judge": 3.5}
    cache.reset(leading=True)
    cache.record("s", 1, Status(name="s", namespace="s", state=State.LIVE, desired_revision="1", steps=steps))

    assert "4.50 s in all" in render_page(cache.overview())
