import random

import pytest

from reconciler.slurm.batches import batches, command_of
from reconciler.slurm.sacctmgr import Catalog, Entry

ROOT = "root|||||\nroot|root||||\n"
OURS = "slurmcd c 0"


def commands(steps):
    return [" ".join(step.words) for step in steps]


def test_only_qos_are_added_before_the_controller_has_registered():
    entries = [Entry("qos", "high"), Entry("account", "a", "root")]
    assert [step.key[0] for step in Catalog("c", "", "").additions(entries)] == ["qos"]
    assert [step.key[0] for step in Catalog("c", "", ROOT).additions(entries)] == ["qos", "account"]


def test_an_entry_is_set_once_and_what_leaves_git_is_cleared():
    before = [Entry("qos", "q", options={"MaxWall": "60", "GrpTRES": "cpu=4,gres/gpu:a100=1"})]
    [step] = Catalog("c", "q||by hand", ROOT).settings(before)
    catalog = Catalog("c", f"q||{step.words[-1].removeprefix('Description=')}", ROOT)
    assert list(catalog.settings(before)) == []

    cleared, _ = catalog.settings([Entry("qos", "q", options={"GrpTRES": "cpu=4"})])

    assert cleared.words[5:] == ["grptres=gres/gpu:a100=-1", "maxwall=-1"]


def test_only_this_clusters_entries_go_and_children_first():
    qos = f"mine||{OURS}\nhand||hand\nother||slurmcd c2 0"
    rows = f"a|||root||{OURS}\nb|||a||{OURS}\na|ada||||{OURS}\nb|ada||||{OURS}\nhand|||root||\n"

    steps, kept = Catalog("c", qos, ROOT + rows).removals([])

    assert kept == {}
    assert commands(steps) == [
        "delete user where name=ada cluster=c account=a,b partition=''",
        "delete account where name=b cluster=c",
        "delete account where name=a cluster=c",
        "delete qos where name=mine",
    ]


def test_what_a_hand_made_entry_needs_stays():
    rows = f"a|||root|+q|{OURS}\nb|||a||{OURS}\nb|guest||||\n"

    steps, kept = Catalog("c", f"q||{OURS}", ROOT + rows).removals([])

    assert steps == []
    assert [key[1] for key in kept] == ["b", "a", "q"]


def test_the_normal_qos_is_cleared_and_never_deleted():
    steps, _ = Catalog("c", f"normal||{OURS} priority", ROOT).removals([])
    assert commands(steps) == ["modify qos where name=normal set priority=-1 Description=normal"]


def test_entries_that_differ_only_in_their_names_share_a_command():
    entries = [Entry("account", name, "root") for name in "ab"]
    entries += [Entry("user", f"u{number}", "ab"[number % 2], is_default=True) for number in range(10_000)]
    catalog = Catalog("c", "", ROOT)

    joined = [command_of(each) for each in batches(catalog.additions(entries))]

    assert joined[0][:4] == ["add", "account", "a,b", "parent=root"]
    assert [len(each[2].split(",")) for each in joined[1:]] == [1000] * 10


def test_a_plain_new_entry_needs_no_second_command_but_for_a_known_users_new_default():
    entries = [Entry("user", name, "a", is_default=True) for name in ("new", "root")]
    marks = [step.words[-1].removeprefix("Comment=") for step in Catalog("c", "", ROOT).additions(entries)]
    catalog = Catalog("c", "", f"{ROOT}a|new||||{marks[0]}\na|root||||{marks[1]}\n")
    assert {step.key[1] for step in catalog.settings(entries)} == {"root"}


@pytest.mark.parametrize("seed", range(20))
def test_joined_steps_are_all_there_and_keep_the_order_that_matters(seed):
    chance, accounts, entries = random.Random(seed), ["root"], []
    for name in "abcdef":
        entries.append(Entry("account", name, chance.choice(accounts)))
        accounts.append(name)
    for name in (f"u{number}" for number in range(30)):
        options = chance.choice([{}, {"MaxJobs": "1"}, {"MaxJobs": "2"}])
        some = chance.sample(accounts, chance.randint(1, 3))
        entries += [Entry("user", name, each, options, each == some[0]) for each in some]
    catalog = Catalog("c", "", ROOT)
    steps = [*catalog.additions(entries), *catalog.settings(entries)]

    joined = [*batches(steps)]

    flat = [step for batch in joined for step in batch]
    assert len(joined) < len(flat) == len(steps)
    assert all(command_of([step]) == step.words for step in steps)
    for name in {each.name for each in entries}:
        assert [each for each in flat if each.key[1] == name] == [
            each for each in steps if each.key[1] == name
        ]
    added = {
        step.key[1]: n
        for n, batch in enumerate(joined)
        for step in batch
        if step.words[:2] == ["add", "account"]
    }
    assert all(added.get(each.account, -1) < added[each.name] for each in entries if each.kind == "account")


def test_only_users_that_are_new_are_loaded_from_a_file_and_only_into_accounts_that_are_there():
    places = [
        ("new", "b", True),
        ("new", "a", False),
        ("root", "a", True),
        ("lost", "nowhere", True),
        ("lost", "a", False),
    ]
    entries = [Entry("user", name, account, is_default=first) for name, account, first in places]
    text = Catalog("c", "", f"{ROOT}a|||root||\nb|||root||\n").new_users(entries)
    assert [line.partition(":Comment=")[0] for line in text.splitlines()] == [
        "Cluster - 'c'",
        *("Parent - 'b'", "User - 'new':DefaultAccount='b'"),
        *("Parent - 'a'", "User - 'new':DefaultAccount='b'"),
    ]
