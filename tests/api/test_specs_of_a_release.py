"""A spec renders as it did under a release, so that upgrading slurmcd changes no object and restarts no pod.

These need no API server, but they do need helm.
"""

import pytest
import yaml

from tests.support.charts import use_helm
from tests.support.compatible import losses
from tests.support.released import TODAY, both, every_release, installed
from tests.support.stored import STORED


@pytest.fixture(autouse=True)
def helm(monkeypatch, tools):
    use_helm(monkeypatch, tools)


def render(version, *arguments):
    done = version.slurmcd("render", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def by_name(objects):
    found = {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}
    # The digests of the files are in no pod's template. 33c38b6 wrongly left out what follows any "#".
    for data in (each.get("data") or {} for each in found.values()):
        data.update(dict.fromkeys(data.keys() & {"slurmcd.controller", "slurmcd.everywhere"}))
    # Nor are the scripts, which a running pod has read already.
    return {name: each for name, each in found.items() if "supervise.sh" not in (each.get("data") or {})}


def differences(commit, folder):
    old, new = (by_name(yaml.safe_load_all(render(each, folder))) for each in both(commit))
    was, now = (render(each, folder, "--file=slurm.conf").splitlines() for each in both(commit))
    assert was
    # A field that has come restarts a pod as surely as one that has gone.
    return losses(old, new) + losses(new, old, "in reverse: ") + losses(was, now, "slurm.conf")


@pytest.mark.parametrize("stored", STORED, ids=str)
def test_a_recorded_spec_gives_the_objects_that_it_gave(stored):
    assert differences(stored.commit, stored.repository) == []


@every_release
def test_each_of_the_releases_examples_gives_the_objects_that_it_gave(commit):
    examples = sorted(installed(commit).folder.glob("clusters/*"))
    assert examples
    assert [f"{each.name}: {one}" for each in examples for one in differences(commit, each)] == []


@pytest.mark.parametrize("stored", [each for each in STORED if each.target in ("native", "slinky")], ids=str)
def test_the_workloads_are_those_that_the_release_really_applied(stored):
    """This one needs no history, and also sees a change that comes from a newer package."""
    rendered = by_name(yaml.safe_load_all(render(TODAY, stored.repository)))
    applied = by_name(each for each in stored.active_release()["objects"] if each["kind"] != "ConfigMap")
    assert applied
    assert {name: rendered.get(name) for name in applied} == applied
