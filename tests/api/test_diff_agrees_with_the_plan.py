"""The live `diff` and `diff --base` tell one change alike, on a real API server where no pod ever starts."""

import json

from reconciler.state.store import Store, record_ref
from tests.support.fleet import Branch
from tests.support.planning import FLEET, WINDOW, fleet_in
from tests.support.released import TODAY


def files(name, number):
    cluster = {
        "cluster.yaml": f"users: {{ada: {{uid: 200{number}}}}}\n{WINDOW}",
        "base.yaml": FLEET["bases/cpu/values.yaml"],
        "values.yaml": f"compute: {{nodes: {{cpu: {{image: {{tag: v{number}}}}}}}}}\n",
        "extra.conf": f"KillWait=4{number}\n",
        "files/notes.txt": f"{number}\n",
    }
    cluster["cluster.yaml"] += "values: [base.yaml, values.yaml]\n"
    return {f"clusters/{name}/{file}": text for file, text in cluster.items()}


def test_both_tell_the_same_keys_nodes_users_and_files(kube, name, tmp_path):
    fleet = fleet_in(tmp_path, files(name, 1))
    try:
        Branch(name).commit(files(name, 1))
        # With no pod, a pass never gets this far.
        record = (store := Store(kube, name, name)).read()
        record.active, record.pending = record.pending, None
        store.save(record)
        fleet.write(files(name, 2))
        live, offline = (
            json.loads(TODAY.slurmcd("diff", str(fleet.work), "--format=json", option).stdout)["clusters"][0]
            for option in ("--no-preflight", "--base=HEAD")
        )
        markdown = TODAY.slurmcd("diff", str(fleet.work), "--no-preflight", "--format=markdown").stdout
    finally:
        kube.delete(record_ref(name, name))
    for part in ("slurm", "nodes", "users", "files"):
        assert live[part] == offline[part]
        assert live[part]
    # With no slurmctld to ask it is held, and so has no effects.
    assert (bool(live["holds"]), live["effects"]) == (True, [])
    assert markdown.startswith("**Changes to 1 cluster against what is live")
