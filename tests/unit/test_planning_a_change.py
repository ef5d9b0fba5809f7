"""`diff --base`: what it says of each cluster, and of the order."""

import json
import os
import subprocess
import sys

import pytest

import slurmcd
from reconciler.findings import Refusal, Trouble
from reconciler.plan.compare import plan_at
from reconciler.plan.fold import groups_of
from reconciler.plan.text import as_text
from tests.support.planning import EXTENDS, FLEET, WINDOW, fleet_in
from tests.support.repository import git
from tests.support.sops import Key

BASE_CONF, EAST = "bases/cpu/extra.conf", "clusters/east/cluster.yaml"
LONGER_WAIT = {BASE_CONF: FLEET[BASE_CONF].replace("45", "60")}
RECONFIGURES = "slurmctld and the workers reconfigure; running jobs carry on"


@pytest.fixture
def fleet(tmp_path):
    return fleet_in(tmp_path)


def cpu(fields):
    return f"compute: {{nodes: {{cpu: {fields}}}}}\n"


def run(fleet, *options):
    command = [sys.executable, "-m", "reconciler", "diff", fleet.work, *options]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"KUBECONFIG": "/none"})


def test_a_change_of_a_base_is_told_once_with_its_order(fleet):
    fleet.write(LONGER_WAIT)
    done = run(fleet, "--base", "HEAD")
    assert (done.returncode, done.stdout) == (
        0,
        "east, staging, west:\n"
        "  Slurm\n"
        "    KillWait: 45 -> 60\n"
        "  Objects\n"
        "    ConfigMap/<cluster>-config configured (data.slurm.conf, data.slurmcd.controller)\n"
        "  Effects\n"
        f"    {RECONFIGURES}\n"
        "Rollout\n"
        "  1. staging: at once; then its smoke test must pass\n"
        "  2. east: after staging (soak 30m)\n"
        "  3. west: after east\n",
    )
    assert done.stderr.startswith("Changes to 3 clusters since ")


def test_an_error_has_its_line_and_exits_1_in_json_too(fleet):
    fleet.write({"clusters/east/extra.conf": "\nKillWait=soon\n"})
    done = run(fleet, "--base", "HEAD", "--format", "json")
    whole = json.loads(done.stdout)
    [error] = whole["clusters"][0]["errors"]
    assert (done.returncode, error["file"], error["line"]) == (1, "clusters/east/extra.conf", 2)
    assert (whole["base"], whole["groups"]) == (fleet.git("rev-parse", "HEAD"), [["east"]])
    assert [(each["name"], each["stopped"]) for each in whole["rollout"]] == [("east", True)]


@pytest.mark.parametrize("path", [BASE_CONF, "bases/cpu/values.yaml", EAST, "README.md"])
def test_a_comment_is_no_change(fleet, path):
    assert fleet.plan({path: f"# A note.\n{FLEET.get(path, '')}"}).is_empty


def test_a_cluster_that_overrides_the_key_is_left_out_and_not_waited_for(fleet):
    fleet.commit({"clusters/east/extra.conf": "KillWait=10\n"})
    plan = fleet.plan(LONGER_WAIT)
    assert [(each.name, each.stage, each.after) for each in plan.rollout] == [
        ("staging", 1, ()),
        ("west", 1, ()),
    ]


def test_one_clusters_folder_still_waits_for_the_upstreams_that_change(fleet):
    plan = fleet.plan(LONGER_WAIT, path="clusters/west")
    assert [each.name for each in plan.clusters] == ["west"]
    assert [each.name for each in plan.rollout] == ["staging", "east", "west"]


@pytest.mark.parametrize("target", ["native", "slinky"])
def test_a_roll_waits_for_a_window_and_a_reconfigure_or_a_shrink_does_not(fleet, target):
    values = "clusters/west/values.yaml"
    fleet.commit({"bases/cpu/cluster.yaml": f"target: {target}\n", values: cpu("{replicas: 4}")})

    plan = fleet.plan({values: cpu("{replicas: 4, image: {repository: example.com/slurm, tag: new}}")})
    [diff], [turn] = plan.clusters, plan.rollout
    assert diff.nodes[0].startswith("image of node set cpu: ")
    assert diff.nodes[0].endswith(" -> example.com/slurm:new")
    assert [each[:14] for each in diff.restarts] == ["west-cpu rolls"]
    assert (turn.window, turn.windows) == ("yes", ("sat,sun 22:00-02:00 Europe/Berlin",))

    plan = fleet.plan({values: cpu("{replicas: 2}"), "clusters/west/extra.conf": "KillWait=9\n"})
    [diff], [turn] = plan.clusters, plan.rollout
    assert diff.nodes == ["replicas of node set cpu: 4 -> 2"]
    assert diff.effects == [RECONFIGURES, "west-cpu shrinks to 2, once the other workers have drained"]
    assert (diff.restarts, turn.window) == ([], "no")


def test_resources_and_the_definition_of_a_node_set(fleet):
    values = "clusters/east/values.yaml"
    fleet.commit({values: cpu("{resources: {limits: {memory: 8Gi}}}")})
    [diff] = fleet.plan({values: cpu("{resources: {limits: {memory: 16Gi}}}")}).clusters
    assert "memory limit of node set cpu: 8Gi -> 16Gi" in diff.nodes
    assert any(line.startswith("definition of node set cpu: ") for line in diff.nodes)


def test_users_groups_accounts_qos_and_partitions(fleet):
    before = (
        "groups: {ops: {gid: 3000}}\nusers: {ada: {uid: 2001}, bob: {uid: 2002}}\nqos: {low: {Priority: 1}}\n"
    )
    after = (
        "groups: {ops: {gid: 3000, sudo: true}}\nusers: {ada: {uid: 2001, groups: [ops], accounts: [lab]}}\n"
        "accounts: {lab: {}}\nqos: {low: {Priority: 2}}\n"
    )
    fleet.commit({EAST: EXTENDS + before, "clusters/east/values.yaml": "accounting: {enabled: true}\n"})
    conf = {"clusters/east/extra.conf": "PartitionName=debug Nodes=ALL MaxTime=60\n"}
    [diff] = fleet.plan({EAST: EXTENDS + after, **conf}).clusters
    assert diff.users == [
        "group bob: removed",
        "sudo of group ops: (unset) -> yes",
        "groups of user ada: ada -> ada,ops",
        "user bob: removed",
    ]
    assert diff.slurm == [
        "PartitionName=debug: Nodes=ALL MaxTime=30 -> Nodes=ALL MaxTime=60",
        "account lab: added",
        "Priority of QoS low: 1 -> 2",
        "user ada in account lab: added",
    ]


def test_a_file_has_a_diff_that_is_bounded(fleet):
    script = "bases/cpu/files/prolog.d/10-x.sh"
    diff = fleet.diffs({script: "#!/bin/sh\necho two\n"})["east"]
    assert diff.files == {"prolog.d/10-x.sh": ["@@ -1,2 +1,2 @@", " #!/bin/sh", "-echo one", "+echo two"]}
    [lines] = fleet.diffs({script: "#!/bin/sh\n" + f"echo {'x' * 900}\n" * 500})["east"].files.values()
    assert (len(lines), lines[-1], max(map(len, lines))) == (61, "(and 443 more lines)", 206)


def test_secrets_are_told_by_name_and_key(fleet, tmp_path):
    key, path = Key(tmp_path / "key"), "clusters/east/secrets/db.yaml"
    sealed = key.seal("db", user="slurm", password="hunter2")
    assert fleet.diffs({path: sealed})["east"].secrets == ["Secret/db added (password, user)"]
    fleet.commit()
    [diff] = fleet.plan({path: key.set(sealed, "password", "hunter3")}).clusters
    assert (diff.secrets, diff.effects) == (["key password of Secret/db changed"], [])
    assert "ENC[" not in json.dumps(diff.to_json())
    assert fleet.diffs({path: None})["east"].secrets == [
        "Secret/db is no longer in Git, and is left as it is"
    ]


def test_a_change_of_policy_is_shown_and_rolls_nothing_out(fleet):
    plan = fleet.plan({EAST: f"{EXTENDS}{WINDOW}", "clusters/staging/smoke.sh": "#!/bin/sh\n"})
    assert [each.settings for each in plan.clusters] == [
        [
            "after: staging -> (unset)",
            "soak: 30m -> (unset)",
            "windows: (unset) -> sat,sun 22:00-02:00 Europe/Berlin",
        ],
        ["smoke: its script is changed"],
    ]
    assert plan.rollout == []


def test_a_value_that_shows_in_no_object_is_still_told(fleet):
    [diff] = fleet.plan({"clusters/east/values.yaml": "controller: {etcConfigMap: site}\n"}).clusters
    assert diff.settings == ["controller.etcConfigMap: (unset) -> site"]
    assert diff.unknown == ["the files in those ConfigMaps are not known"]


def test_who_gets_in_by_a_directory_is_told_beside_other_changes(fleet):
    server = "{source: ldap, ldap_uri: 'ldaps://ldap.example.org', ldap_base: dc=org, ldap_bind_dn: cn=a}"
    values = f"nsscache: {{existingSecret: d, sudoGroups: [ops], nsscacheConfig: {{default: {server}}}}}\n"
    [diff] = fleet.plan({"clusters/east/values.yaml": values}).clusters
    assert diff.objects
    assert diff.settings == [
        "nsscache.existingSecret: changed",
        "nsscache.nsscacheConfig.default.ldap_base: (unset) -> dc=org",
        "nsscache.nsscacheConfig.default.ldap_bind_dn: changed",
        "nsscache.nsscacheConfig.default.ldap_uri: (unset) -> ldaps://ldap.example.org",
        "nsscache.nsscacheConfig.default.source: (unset) -> ldap",
        'nsscache.sudoGroups: (unset) -> ["ops"]',
    ]


def test_helm_tells_values_and_charts_and_what_it_cannot_know(tmp_path):
    spec = f"target: helm\ncharts: [{{name: slurm, path: ../../charts/slurm}}]\n{WINDOW}"
    values, template = "clusters/h/values.yaml", "charts/slurm/templates/a.yaml"
    fleet = fleet_in(
        tmp_path,
        {
            "clusters/h/cluster.yaml": spec,
            "charts/slurm/Chart.yaml": "name: slurm\n",
            template: "a: 1\n",
            values: cpu("{enabled: true, replicas: 1}"),
        },
    )
    assert fleet.plan({values: "# A note.\n" + cpu("{enabled: true, replicas: 1}")}).is_empty
    edited = cpu("{enabled: true, replicas: 3}") + "slurmConfig: {KillWait: 7}\nown: {dsn: hunter2}\n"
    plan = fleet.plan({values: edited, template: "a: 2\n"})
    [diff] = plan.clusters
    assert "KillWait: 30 -> 7" in diff.slurm
    assert {
        "compute.nodes.cpu.replicas: 1 -> 3",
        "own.dsn: changed",
        "chart slurm: its files or its own values have changed",
    } <= {*diff.settings}
    assert "helm is not run" in diff.unknown[0]
    assert "waits for a window if anything restarts" in as_text(plan)


def test_managed_tells_the_user_section(tmp_path):
    conf = "clusters/m/extra.conf"
    fleet = fleet_in(tmp_path, {"clusters/m/cluster.yaml": "target: managed\n", conf: "KillWait=1\n"})
    [diff] = fleet.plan({conf: "KillWait=2\n"}).clusters
    assert (diff.slurm, diff.effects, len(diff.unknown)) == (["KillWait: 1 -> 2"], [RECONFIGURES], 1)
    assert "runs on as it is" in fleet.diffs({"clusters/m/cluster.yaml": None})["m"].alert


def events(plan):
    return {each.name: each.event for each in plan.clusters}


def test_clusters_that_come_go_and_move(fleet):
    plan = fleet.plan(
        {
            "clusters/west/cluster.yaml": None,
            "clusters/north/cluster.yaml": f"{EXTENDS}namespace: far\n",
            EAST: f"{FLEET[EAST]}context: eu\n",
            "clusters/staging/cluster.yaml": f"{EXTENDS}target: slinky\n",
        }
    )
    assert events(plan) == {"west": "deleted", "north": "added", "east": "moved", "staging": "replaced"}
    assert "!! MOVED from namespace east to namespace east of context eu" in as_text(plan)
    assert not plan.has_errors


def test_a_new_name_is_a_rename_and_a_new_folder_is_nothing(fleet):
    (fleet.work / "clusters/west").rename(fleet.work / "clusters/sunset")
    [diff] = fleet.plan().clusters
    assert (diff.name, diff.event, "west is DELETED" in diff.alert) == ("sunset", "renamed", True)
    deeper = FLEET["clusters/west/cluster.yaml"].replace("../../", "../../../")
    assert fleet.plan(
        {"clusters/sunset/cluster.yaml": None, "clusters/us/west/cluster.yaml": deeper}
    ).is_empty


def test_deleting_an_upstream_rejects_the_untouched_cluster_after_it(fleet):
    diffs = fleet.diffs({EAST: None})
    assert (diffs["east"].event, [each.id for each in diffs["west"].errors]) == (
        "deleted",
        ["unknown-upstream"],
    )


def test_a_cycle_and_a_name_taken_are_errors(fleet):
    diffs = fleet.diffs({**LONGER_WAIT, "clusters/staging/cluster.yaml": f"{EXTENDS}after: [west]\n"})
    assert {each.errors[0].id for each in diffs.values()} == {"after-cycle"}
    fleet.commit(FLEET)
    plan = fleet.plan({"clusters/a/east/cluster.yaml": ""})
    assert "name-taken" in [error.id for each in plan.clusters for error in each.errors]


def test_the_last_cluster_can_be_deleted_and_a_path_that_never_had_one_is_refused(tmp_path):
    fleet = fleet_in(tmp_path, {"clusters/a/cluster.yaml": ""})
    fleet.git("rm", "-r", "clusters")
    assert events(fleet.plan()) == events(fleet.plan(path="clusters/a")) == {"a": "deleted"}
    with pytest.raises(Refusal, match="does not exist"):
        fleet.plan(path="clusters/b")


def test_mending_a_cluster_that_was_broken_is_not_adding_it(fleet):
    fleet.commit({EAST: "extends: [\n"})
    [diff] = fleet.plan({EAST: FLEET[EAST]}).clusters
    assert (diff.event, "had an error at the base" in diff.unknown[0]) == ("", True)


def test_a_values_file_and_the_python_function(fleet):
    fleet.commit({"lone.yaml": "slurmConfig: {KillWait: 1}\n"})
    fleet.write({"lone.yaml": "slurmConfig: {KillWait: 2}\n"})
    [diff] = slurmcd.diff(fleet.work / "lone.yaml", base="HEAD")
    assert (type(diff), diff.slurm) == (slurmcd.Diff, ["KillWait: 1 -> 2"])


def test_only_the_same_change_is_folded(fleet):
    fleet.commit({"clusters/west/extra.conf": "MaxJobCount=30000\n"})
    plan = fleet.plan({"clusters/west/extra.conf": None, BASE_CONF: f"{FLEET[BASE_CONF]}MaxJobCount=40000\n"})
    assert [each.names for each in groups_of(plan)] == [["east", "staging"], ["west"]]


def test_what_others_merged_since_the_branch_left_is_not_shown(fleet):
    fleet.git("branch", "topic")
    fleet.commit(LONGER_WAIT)
    fleet.git("switch", "topic")
    fleet.commit({"clusters/east/extra.conf": "MinJobAge=77\n"})
    assert {name: each.slurm for name, each in fleet.diffs(base="main").items()} == {
        "east": ["MinJobAge: 300 -> 77"]
    }


def test_a_linked_worktree(fleet, tmp_path):
    fleet.commit(LONGER_WAIT)
    fleet.git("worktree", "add", tmp_path / "other")
    assert len(plan_at(tmp_path / "other", "HEAD~").clusters) == 3


@pytest.mark.parametrize("revision", ["mian", "--all", "", "HEAD:README.md"])
def test_an_unknown_revision_is_one_clear_line(fleet, revision):
    done = run(fleet, f"--base={revision}")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert f"Git knows no commit {revision!r}." in done.stderr


def test_a_shallow_clone_an_unrelated_branch_and_no_repository(fleet, tmp_path):
    fleet.git("branch", "old")
    fleet.commit(LONGER_WAIT)
    git(tmp_path, "clone", "--depth=1", "--no-single-branch", f"file://{fleet.work}", "shallow")
    for revision in ("HEAD~", "origin/old"):
        with pytest.raises(Trouble, match="shallow") as raised:
            plan_at(tmp_path / "shallow", revision)
        assert "--unshallow" in raised.value.fix
    with pytest.raises(Trouble, match="no commit in common"):
        fleet.plan(base=fleet.git("commit-tree", "HEAD^{tree}", "-m", "orphan"))
    with pytest.raises(Trouble, match="no Git repository"):
        plan_at(tmp_path, "HEAD")
