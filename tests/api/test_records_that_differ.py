"""A record that is damaged, or that another version of slurmcd stored."""

import pytest

from reconciler.state.store import Store
from tests.support.answers import found, ids_in, rows
from tests.support.released import TODAY
from tests.support.sources import chart, edited, edited_release, record_of, status, value_of
from tests.support.sources import source as source


@pytest.fixture
def neighbour(source, name):
    source.deploy(chart(name, 1) | chart(f"{name}-next", 1))
    return f"{name}-next"


def cut_short(kube, name):
    kube.patch(record_of(name), {"data": {"record.json": '{"format": '}})


def of_format(number):
    def renumber(kube, name):
        with edited(kube, record_of(name)) as record:
            record["format"] = number

    return renumber


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(cut_short, "is damaged"), (of_format(99), "newer slurmcd"), (of_format(0), "is damaged")],
    ids=["cut short", "a newer format", "a format before the first"],
)
def test_a_record_that_cannot_be_read_is_one_bad_row_that_says_why(
    source, kube, name, neighbour, spoil, words
):
    spoil(kube, name)

    done = TODAY.slurmcd("status", "--format=json")

    shown = rows(done)
    assert (done.returncode, shown[name]["state"], shown[neighbour]["state"]) == (1, "Degraded", "Live")
    assert words in found(shown[name])["record-unreadable"]

    spoilt = kube.get(record_of(name))
    source.push(chart(name, 2) | chart(neighbour, 2))
    assert ids_in(source.once().stdout) == {"record-unreadable"}
    assert (value_of(kube, name), value_of(kube, neighbour), kube.get(record_of(name))) == ("1", "2", spoilt)


def test_the_partitions_that_slurmcd_has_closed_are_known_without_the_record(source, kube, name):
    source.deploy(chart(name, 1))

    def after_losing_the_record(fenced):
        store = Store(kube, name, name)
        record = store.read()
        record.fenced = fenced
        store.save(record)
        store.delete_record()
        return Store(kube, name, name).read().fenced

    assert after_losing_the_record({"all": "UP"}) == {"all": "UP"}
    assert after_losing_the_record({}) == {}


def test_fields_that_a_later_version_added_are_passed_over(source, kube, name):
    source.deploy(chart(name, 1))
    source.push(chart(name, 2, "{{ nonsense }}"))
    source.once()
    before = status(name)
    with edited(kube, record_of(name)) as record:
        for part in (record, record["status"], record["status"]["findings"][0], record["history"][0]):
            part["addedLater"] = {"by": "a later version"}

    assert status(name) == before

    source.deploy(chart(name, 3, ""))
    assert value_of(kube, name) == "3"


def test_a_release_of_a_newer_format_is_not_restored_as_if_it_were_known(source, kube, name):
    source.deploy(chart(name, 1))
    with edited_release(kube, name) as release:
        release["format"] = 99
        release["objects"][0]["data"]["value"] = "meant otherwise"
    source.push(chart(name, 2, "{{ nonsense }}"))

    source.once()

    assert (status(name)["state"], value_of(kube, name)) == ("Rejected", "1")
