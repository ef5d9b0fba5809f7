"""The records, branches and releases that earlier releases stored, read by today's code."""

import base64
import json
from dataclasses import replace

import pytest

from reconciler.slurm import comments
from reconciler.state.branch import Branch
from reconciler.state.record import Hazard, Record
from reconciler.state.release import unpack
from reconciler.state.requests import APPROVED, take_up
from tests.support.stored import STORED, Stored

each_stored = pytest.mark.parametrize("stored", STORED, ids=str)
HELD = Stored("33c38b6", "slinky")


def loaded(data):
    return Record.load(json.dumps(data))


def unpacked(stored):
    secrets = {each["metadata"]["name"].rpartition("-")[2]: each for each in stored.read("releases.json")}
    assert stored.record()["active"] in secrets
    return {
        key: unpack(base64.b64decode(one["data"]["release.json.xz"]), key) for key, one in secrets.items()
    }


@each_stored
def test_a_record_loads_whole(stored):
    old = stored.record()
    record = loaded(old)
    for key in ("source", "folder", "pending", "active", "good", "fenced"):
        assert getattr(record, key) == old[key]
    assert [list(ref) for ref in record.inventory] == old["inventory"]
    for status, was in zip([record.status, *record.history], [old["status"], *old["history"]], strict=True):
        assert {key: status.to_json()[key] for key in was} == was
    assert Record.load(record.dump()) == record


@each_stored
def test_only_a_held_record_has_holds(stored):
    assert loaded(stored.record()).held == [Hazard("partition-in-use")] * (stored.target == "slinky")


@each_stored
def test_only_a_rolled_back_record_has_a_failure(stored):
    record = loaded(stored.record())
    if stored.target == "managed":
        assert record.failed.revision == record.status.desired_revision
        assert [each.id for each in record.failed.findings] == ["slurm-refused"]
    else:
        assert record.failed is None


def test_a_commit_that_was_approved_and_is_under_way_stays_approved():
    old = HELD.record()
    old["status"] |= {"state": "Applying", "findings": []}
    record = loaded(old)
    take_up(record, {APPROVED: record.status.desired_revision})
    assert record.approved == [Hazard("partition-in-use")]


def test_the_holds_of_an_earlier_commit_are_not_those_of_the_one_under_way():
    old = HELD.record()
    old["status"] |= {"state": "Applying", "findings": [], "desiredRevision": "f" * 40}
    assert loaded(old).held == []


def test_a_record_from_before_its_first_outcome_loads():
    assert loaded(HELD.record() | {"status": None, "history": []}).status is None


@each_stored
def test_a_branch_loads_whole(stored):
    text = stored.read("branch.json")["data"]["tip.json"]
    again = json.loads(Branch.load(text).dump())
    assert {key: again[key] for key in json.loads(text)} == json.loads(text)


@each_stored
def test_a_release_loads_whole(stored):
    for key, release in unpacked(stored).items():
        old, rendered = stored.releases()[key], release.rendered
        assert release.digest == key
        for name in ("revision", "target", "sunk", "shown", "partitions"):
            assert getattr(release, name) == old[name]
        assert (rendered.objects, rendered.details) == (old["objects"], old["details"])
        assert (rendered.controller_image, rendered.controller_pod) == (
            old["controllerImage"],
            old["controllerPod"],
        )
        assert {name: file.text for name, file in rendered.files.items()} == old["files"]
        assert [{**vars(each), "origin": None} for each in rendered.workers] == [
            {**each, "origin": None, "replicas": None, "usable": {}} for each in old["workers"]
        ]
        for name, origins in old["origins"].items():
            assert [each and [each.file, each.line] for each in rendered.files[name].origins] == origins


@each_stored
def test_a_digest_differs_from_its_key_only_by_a_conf_file_that_slurm_does_not_parse(stored, monkeypatch):
    """33c38b6 took `#` for a comment in x.conf too. `replace` has the digest worked out afresh."""
    releases = unpacked(stored)
    for key, release in releases.items():
        assert (replace(release).digest != key) == ("x.conf" in release.rendered.files)
    monkeypatch.setattr(comments, "_PARSED", comments._PARSED | {"x.conf"})
    assert [replace(each).digest for each in releases.values()] == list(releases)
