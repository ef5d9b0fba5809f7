"""Today's commands read what a release stored, and answer as it did. tests/released has the recordings."""

import json
import re
from contextlib import closing

import pytest

from fixtures.stand_in_operator import crds, crusoe
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.findings import Trouble
from reconciler.kube.ref import Ref
from tests.support.charts import use_helm
from tests.support.compatible import losses, missing_lines
from tests.support.daemon import DaemonProcess
from tests.support.operated import CONTROLLER
from tests.support.released import TODAY, both, installed
from tests.support.repository import Repository
from tests.support.stored import STORED
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("stored", STORED, ids=str, indirect=True)

READER = """
import json, sys
from reconciler.kube.client import Clients
from reconciler.sync.reading import read_clusters
[known] = read_clusters(Clients().get(), sys.argv[1])
outcomes = [known.status, *map(known.outcome_of, sys.argv[2:])]
print(json.dumps([[each.state, each.desired_revision, each.live_revision] for each in outcomes]))
"""


@pytest.fixture
def stored(request, kube):
    objects = request.param.objects()
    for each in objects:
        kube.ensure_namespace(each["metadata"]["namespace"])
        kube.store(each)
    yield request.param
    for each in objects:
        kube.delete(Ref.of(each))


def answers(stored, *call):
    """The recorded answer's lines and today's, once the exit codes are seen to agree."""
    call = [call[0], stored.name, *call[1:]]
    old, new = stored.read("answers.json")[" ".join(call)], TODAY.slurmcd(*call)
    assert new.returncode == old["exit"], new
    assert "Traceback" not in new.stderr
    return old["stdout"], new.stdout.splitlines()


def as_json(stored, command):
    return [json.loads("\n".join(lines)) for lines in answers(stored, command, "--format", "json")]


def recorded(stored, command):
    return json.loads(
        "\n".join(stored.read("answers.json")[f"{command} {stored.name} --format json"]["stdout"])
    )


def state(version, stored):
    return json.loads(version.slurmcd("status", stored.name, "--format=json").stdout)["clusters"][0]["state"]


def test_status_gives_every_field_its_old_value(stored):
    old, new = as_json(stored, "status")
    [was], [now] = old["clusters"], new["clusters"]
    # It may also warn of something that the release had no word for, such as that no daemon is running.
    known = {each["id"] for each in was["findings"]}
    now["findings"] = [each for each in now["findings"] if each["id"] in known or each["severity"] == "error"]
    assert losses(old, new) == []


def test_status_as_text_has_the_old_headline_and_findings(stored):
    old, new = answers(stored, "status")
    assert new[0] == old[0]
    assert missing_lines([line for line in old if re.search(r":\d+: .*\]$", line)], new) == []


def test_history_gives_every_field_of_every_entry_its_old_value(stored):
    old, new = as_json(stored, "history")
    assert len(old["history"]) > 1
    assert losses(old, new) == []


def test_history_as_text_has_the_old_times_commits_and_states(stored):
    old, new = ([line.split()[:3] for line in lines] for lines in answers(stored, "history"))
    assert new == old


def test_topology_draws_the_same_from_the_stored_release(stored):
    old, new = answers(stored, "topology")
    assert missing_lines(old, new) == []


def test_waiting_for_any_commit_of_the_history_gives_its_outcome(stored):
    for entry in recorded(stored, "history")["history"]:
        done = TODAY.slurmcd(
            "status", stored.name, f"--wait={entry['desiredRevision']}", "--timeout=5", "--format=json"
        )
        [cluster] = json.loads(done.stdout)["clusters"]
        assert (done.returncode, cluster["state"]) == (int(entry["state"] != "Live"), entry["state"]), done


def test_a_program_that_reads_clusters_in_python_learns_the_same(stored):
    revisions = [each["desiredRevision"] for each in recorded(stored, "history")["history"]]
    old, new = (each.python("-c", READER, stored.name, *revisions) for each in both(stored.commit))
    assert old.returncode == 0, old.stderr
    assert new.stdout == old.stdout, new.stderr


def test_a_cluster_that_the_release_suspended_stays_so_until_it_is_resumed(stored):
    assert installed(stored.commit).slurmcd("suspend", stored.name).returncode == 0
    assert state(TODAY, stored) == "Suspended"
    assert TODAY.slurmcd("resume", stored.name).returncode == 0
    assert state(TODAY, stored) == recorded(stored, "history")["history"][0]["state"]


def test_the_last_commit_can_be_approved_if_it_was_held(stored):
    last = recorded(stored, "history")["history"][0]
    done = TODAY.slurmcd("approve", stored.name, f"--revision={last['desiredRevision']}")
    assert (done.returncode == 0) == (last["state"] == "Held"), done


@pytest.fixture
def applied(stored, kube, tools, monkeypatch):
    """The cluster's own objects are there too, though no pod of theirs ever starts."""
    use_helm(monkeypatch, tools)
    crds.install(kube)
    release = stored.active_release()
    # What a chart generated is kept apart, by the object's number.
    generated = release["details"].get("volatile", {})
    objects = [generated.get(str(number), each) for number, each in enumerate(release["objects"])]
    if stored.target == "managed":
        section = release["details"]["section"]
        objects = crusoe.provisioned(stored.name, CONTROLLER, "slurm", user_section=section)
    if stored.target == "slinky":
        # The release made these with the Controller. They are secret, and so in no recording.
        keys = {"metadata": {"name": f"{stored.name}-keys", "namespace": stored.name}}
        keys["stringData"] = dict.fromkeys(("slurm.key", "jwt.key"), "key")
        kube.create({"apiVersion": "v1", "kind": "Secret"} | keys)
    for each in objects:
        if namespace := each["metadata"].get("namespace"):
            kube.ensure_namespace(namespace)
        eventually(lambda each=each: is_served(kube, each))
        kube.apply(each)
    StandInOperator(kube, stored.name, "1.0" if stored.target == "managed" else "1.2").reconcile()


def is_served(kube, wanted):
    try:
        return kube.list(wanted["apiVersion"], wanted["kind"]) is not None
    except Trouble:
        return False


def set_key(stored, repository, key, value):
    if stored.target == "helm":
        file, line = "values.yaml", f"  {key}: {value}\n"
    else:
        file, line = "extra.conf", f"{key}={value}\n"
    with (repository / "clusters" / stored.name / file).open("a", encoding="utf-8") as text:
        text.write(line)


def test_diff_finds_just_the_change_that_was_made_since(stored, applied, tmp_path):
    repository = stored.check_out(tmp_path / "repository")
    unchanged = TODAY.slurmcd("diff", repository)
    # 33c38b6 left what follows a "#" out of the digest of x.conf, so that file is delivered once more.
    # The pods' scripts are today's.
    redelivered = (
        r"old-native:\n  Objects\n    ConfigMap/old-native-scripts .*\n    ConfigMap/old-native-config .*\n"
    )
    assert unchanged.returncode == 0, unchanged
    assert re.fullmatch(redelivered if stored.target == "native" else "", unchanged.stdout)

    set_key(stored, repository, "MaxArraySize", 99)

    old, new = (each.slurmcd("diff", repository) for each in both(stored.commit))
    # The effects, which follow, are prose.
    was, now = (each.stdout.partition("  Effects")[0].splitlines()[1:] for each in (old, new))
    now = [line for line in now if "ConfigMap/old-native-scripts" not in line]
    assert any("MaxArraySize" in line for line in was)
    assert [line.partition(" (")[0] for line in now[: len(was)]] == [line.partition(" (")[0] for line in was]
    # No slurmctld runs here, and a harmless change needs none.
    assert new.returncode == 0, new


def test_todays_daemon_adds_to_the_state_and_loses_none_of_it(stored, applied, kube, apiserver, tmp_path):
    repo = Repository(tmp_path)
    set_key(stored, stored.check_out(repo.work), "MaxArraySize", "many")
    revision = repo.push()
    url = stored.record()["source"].partition("#")[0]
    # Git turns the recorded address into the local repository, and may use no other protocol.
    git = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{repo.url}.insteadOf",
        "GIT_CONFIG_VALUE_0": url,
    }
    git["GIT_ALLOW_PROTOCOL"] = "file"

    with closing(DaemonProcess(tmp_path / "daemon", url, kubeconfig=apiserver.kubeconfig, **git)) as daemon:
        daemon.wait_for("state", cluster=stored.name, state="Rejected", desiredRevision=revision)

    old, new = as_json(stored, "history")
    newest, *earlier = new["history"]
    assert (newest["state"], newest["desiredRevision"]) == ("Rejected", revision)
    assert newest["liveRevision"] == recorded(stored, "status")["clusters"][0]["liveRevision"]
    assert losses(old["history"], earlier) == []
    assert kube.get(
        Ref("v1", "Secret", stored.name, f"slurmcd-release-{stored.name}-{stored.record()['good']}")
    )
