"""With no slurmctld to ask, what could cost jobs is held and the rest goes through."""

import pytest
import yaml

from conformance.driver import merged
from reconciler.cli.init import starter_files
from reconciler.kube.ref import Ref
from tests.support.answers import found, ids_in
from tests.support.charts import in_folder
from tests.support.released import TODAY
from tests.support.sources import edited, first_state, record_of, releases_of, status
from tests.support.sources import source as source

SPARE = "PartitionName=spare Nodes=ALL\n"
YAML = {
    "cluster.yaml": {
        "slurm": "26.05",
        "qos": {"high": {"Priority": 100}},
        "accounts": {"physics": {}},
        "users": {"ada": {"uid": 2001, "accounts": ["root"]}},
    },
    "values.yaml": merged(yaml.safe_load(starter_files()["values.yaml"]), {"accounting": {"enabled": True}}),
}


def changed(file, changes):
    return {file: yaml.safe_dump(merged(YAML[file], changes))}


def topology(*leaves):
    switches = [{"switch": "top", "children": ",".join(leaves)}, *({"switch": each} for each in leaves)]
    return {"files/topology.yaml": yaml.safe_dump([{"topology": "racks", "tree": {"switches": switches}}])}


FIRST = {
    **changed("cluster.yaml", {}),
    **changed("values.yaml", {}),
    **topology("left", "right"),
    "extra.conf": SPARE,
}
# Each is a commit, and words of the hold that it must get.
COSTLY = {
    "a user removed": (changed("cluster.yaml", {"users": None}), "user ada"),
    "a user renumbered": (changed("cluster.yaml", {"users": {"ada": {"uid": 2002}}}), "user ada"),
    "an account removed": (changed("cluster.yaml", {"accounts": None}), "account physics"),
    "a QoS removed": (changed("cluster.yaml", {"qos": None}), "QoS high"),
    "a switch removed": (topology("left"), "racks:right"),
    "an older Slurm": (
        changed("values.yaml", {"slurmCluster": {"spec": {"slurmImage": {"tag": "25.11"}}}})
        | changed("cluster.yaml", {"slurm": "25.11"}),
        "from 26.05 to 25.11",
    ),
}
LOSSES = {
    "the record": lambda kube, name: [record_of(name)],
    "the release": lambda kube, name: [*map(Ref.of, releases_of(kube, name))],
    "both": lambda kube, name: [record_of(name), *map(Ref.of, releases_of(kube, name))],
}


def state_after(source, name, files):
    revision = source.push(in_folder(name, files))
    with source.daemon("--no-preflight") as daemon:
        return first_state(daemon, name, revision)["state"]


def slurm_conf(kube, name):
    return kube.get(Ref("v1", "ConfigMap", name, f"{name}-config"))["data"]["slurm.conf"]


@pytest.fixture(autouse=True)
def a_cluster_that_has_run(source, kube, name):
    """No pod starts here, so its record is told that the release was loaded."""
    assert state_after(source, name, FIRST) == "Applying", status(name)
    with edited(kube, record_of(name)) as record:
        record |= {"active": record["pending"], "good": record["pending"], "pending": None}


@pytest.mark.parametrize("case", COSTLY)
def test_a_change_that_could_cost_jobs_is_held(source, name, case):
    files, words = COSTLY[case]
    assert state_after(source, name, files) == "Held"
    holds = found(status(name))
    assert words in " ".join(holds.values())
    assert ids_in(TODAY.slurmcd("diff", str(source.work)).stdout) == holds.keys()


@pytest.mark.parametrize("lost", LOSSES)
def test_removing_a_partition_is_held_even_when_stored_state_is_lost_too(source, kube, name, lost):
    for ref in LOSSES[lost](kube, name):
        kube.delete(ref)

    assert state_after(source, name, {"extra.conf": ""}) == "Held"

    assert found(status(name)).keys() == {"jobs-unknown"}
    assert "PartitionName=spare" in slurm_conf(kube, name)


def test_a_harmless_fix_is_written(source, kube, name):
    assert state_after(source, name, {"extra.conf": f"{SPARE}KillWait=45\n"}) == "Applying"
    assert "KillWait=45" in slurm_conf(kube, name)
