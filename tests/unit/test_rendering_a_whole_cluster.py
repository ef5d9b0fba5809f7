import base64
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from conformance.lab.images import project_folder
from reconciler.candidate import candidate_of, candidates_at
from reconciler.cli.init import starter_files
from reconciler.slurm.conf import effective
from reconciler.workloads import bundle
from tests.support.rendering import spec_of

NODES = "compute:\n  nodes: {cpu: {enabled: true, replicas: 1}}\n"
BLOB = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes(32)
KEY = f"ssh-ed25519 {base64.b64encode(BLOB).decode()}"
TEAM = f"""groups: {{lab: {{gid: 3000, sudo: true}}}}
users:
  ada: {{uid: 2001, groups: [lab], accounts: [physics], sshKeys: [{KEY} ada@laptop]}}
  b.c: {{uid: 2002, gid: 3000, accounts: [physics], shell: /bin/zsh}}
accounts:
  physics:
"""
PART = "#!/bin/sh\n"


def rendered(values="", **parts):
    return candidate_of(spec_of(NODES + values, **parts)).accepted()[1]


def found(values="", **parts):
    findings = candidate_of(spec_of(NODES + values, **parts)).findings
    return [f"{each.id} {Path(each.file).name}:{each.line}" for each in findings if each.severity != "info"]


def of_kind(made, kind):
    return {each["metadata"]["name"]: each["spec"] for each in made.objects if each["kind"] == kind}


def pod(made, name):
    return of_kind(made, "StatefulSet")[name]["template"]["spec"]


def env(made, name):
    return {each["name"]: each["value"] for each in pod(made, name)["containers"][0]["env"]}


def test_every_example_cluster_passes_check_without_a_warning():
    candidates = list(candidates_at(project_folder("clusters")))
    assert {"demo", "gpu", "crusoe"} <= {each.name for each in candidates}
    assert [f for each in candidates for f in each.findings if f.severity != "info"] == []


def test_the_starter_has_only_a_controller_and_workers():
    made = candidate_of(spec_of(starter_files()["values.yaml"])).rendered
    assert list(of_kind(made, "StatefulSet")) == ["lab-controller", "lab-cpu"]
    assert bundle.for_workers(made.files) == {}


def test_users_and_prolog_parts_change_no_pod():
    made = rendered(settings=TEAM, files={"prolog.d/10-a.sh": PART})

    assert of_kind(made, "StatefulSet") == of_kind(rendered(), "StatefulSet")
    assert made.files["slurmcd/passwd"].text == (
        "ada:*:2001:2001::/home/ada:/bin/bash\nb.c:*:2002:3000::/home/b.c:/bin/zsh\n"
    )
    assert made.files["slurmcd/group"].text == "lab:*:3000:ada,b.c\nada:*:2001:ada\n"
    assert made.files["slurmcd/authorized_keys"].text == f"ada {KEY}\n"
    assert effective(made.files).value("Prolog") == "/etc/slurm/slurmcd/prolog.sh"


@pytest.mark.parametrize(
    ("settings", "finding"),
    [
        ("users:\n  root: {uid: 2001}", "bad-name"),
        ("users:\n  'a:0': {uid: 2001}", "bad-name"),
        ("users:\n  ada:", "bad-id"),
        ("users:\n  ada: {uid: 0}", "bad-id"),
        ("users:\n  ada: {uid: 02001}", "bad-id"),
        ("users: {ada: {uid: 2001, accounts: [root]},\n  bob: {uid: 2001}}", "id-taken"),
        ("groups: {admins: {gid: 2001, sudo: true}}\nusers: {ada: {uid: 2001}}", "id-taken"),
        ("users:\n  ada: {uid: 2001, groups: [nope]}", "unknown-group"),
        ('users:\n  ada: {uid: 2001, shell: "/bin/sh\\nx::0:0::/:"}', "unsafe-value"),
        (f"users:\n  ada: {{uid: 2001, sshKeys: [{KEY[:-8]}]}}", "bad-ssh-key"),
        (f'users:\n  ada: {{uid: 2001, sshKeys: ["{KEY} a\\nbob {KEY}"]}}', "bad-ssh-key"),
        ("qos:\n  high: {Priorty: 1}", "unknown-key"),
        ("qos:\n  high: {MaxWall: soon}", "bad-value"),
        ("qos:\n  High: {}", "bad-name"),
        ("accounts:\n  a: {parent: b}\n  b: {parent: a}", "account-cycle"),
        ("accounts:\n  a: {parent: b}", "undeclared-account"),
        ("accounts:\n  a: {config: {QOS: [normal, nope]}}", "undeclared-qos"),
        ("users:\n  ada: {uid: 2001}", "user-without-account"),
    ],
)
def test_a_fault_in_an_identity_or_an_entry_is_named_at_its_line(settings, finding):
    assert found(settings=settings) == [f"{finding} cluster.yaml:2"]


@pytest.mark.parametrize(
    ("values", "finding"),
    [
        ("accounting: {config: {DbdPort: 1}}", "owned-key"),
        ("accounting: {config: {PurgeJobsAfter: 1month}}", "unknown-key"),
        ("accounting: {database: {backend: external}}", "missing-key"),
        ("accounting: {database: {backend: cwdb}}", "bad-setting"),
        ('accounting: {database: {storageUser: "a\'b"}}', "unsafe-value"),
        ("login: {sshdConfig: {port: 2222}}", "owned-key"),
        ("login: {groups: [{name: nope}]}", "unknown-group"),
        ("login: {s6: {a: {type: daemon, script: x}}}", "bad-script"),
        ("  managedPrologConfig: {../a.sh: x}", "bad-script"),
        ("  managedPrologConfig: {a.sh: echo}", "part-not-run"),
        ("partitions: {all: {config: {QOS: nope}}}", "undeclared-qos"),
    ],
)
def test_a_fault_in_the_values_is_named_at_its_line(values, finding):
    assert found(values) == [f"{finding} values.yaml:3"]


def test_workers_that_could_run_only_roots_jobs_are_reported():
    values = "  securityContext: {capabilities: {add: [%s]}}"
    assert found(values % "SYS_ADMIN", settings=TEAM) == ["missing-capability values.yaml:3"]
    assert found(values % "SYS_NICE", settings=TEAM) == []


def test_a_password_in_git_is_refused_and_appears_nowhere():
    candidate = candidate_of(spec_of(NODES + "accounting: {config: {storagepass: hunter2}}"))
    assert [each.id for each in candidate.findings if each.severity == "error"] == ["secret-in-git"]
    assert "hunter2" not in repr([candidate.findings, candidate.rendered])


def test_slurmdbd_conf_reaches_only_slurmdbd():
    made = rendered()
    holders = [each["metadata"]["name"] for each in made.objects if "StorageLoc" in json.dumps(each)]
    assert holders == ["lab-accounting"]
    assert "StorageLoc" not in bundle.write_tree(made.files)


def test_an_external_database_and_ones_own_jwt_key_are_only_referred_to():
    database = "{backend: external, storageHost: db.example, existingSecret: pass}"
    made = rendered(f"accounting: {{database: {database}}}\njwt: {{existingSecret: mine}}")

    assert "lab-database" not in of_kind(made, "StatefulSet")
    assert "StorageHost=db.example\n" in made.files["slurmdbd.conf"].text
    assert '"secretName": "pass"' in json.dumps(pod(made, "lab-accounting"))
    for name in ("lab-controller", "lab-accounting"):
        [keys] = [each for each in pod(made, name)["volumes"] if each["name"] == "slurmcd-keys"]
        own = {"secret": {"name": "mine", "items": [{"key": "jwt.key", "path": "jwt.key"}]}}
        assert own in keys["projected"]["sources"]


def test_another_slurmdbd_is_used_as_it_is():
    values = "slurmConfig: {AccountingStorageHost: dbd.example}"
    assert "lab-accounting" not in of_kind(rendered(values), "StatefulSet")
    assert found(values, settings="qos: {high: {}}") == ["no-effect cluster.yaml:1"]


def test_slurmrestd_mounts_no_secret():
    assert "secret" not in json.dumps(pod(rendered("rest: {enabled: true}"), "lab-rest")).lower()


def test_a_login_group_gets_one_pod_and_its_users_get_theirs_only_if_asked():
    def login_sets(group):
        made = rendered(f"login: {{groups: [{group}]}}", settings=TEAM)
        names = [name for name in of_kind(made, "StatefulSet") if name.startswith(("lab-login", "lab-user"))]
        assert set(names) <= of_kind(made, "Service").keys()
        return {name[:12]: env(made, name)["SLURMCD_SSHD_CONFIG"].partition("\n")[0] for name in names}

    assert login_sets("{name: lab}") == {"lab-login-la": "AllowGroups lab"}
    assert login_sets("{name: lab, groupPods: false, userPods: true}") == {
        "lab-user-ada": "AllowUsers ada",
        "lab-user-b-c": "AllowUsers b.c",
    }


def test_login_pods_spread_unless_that_is_turned_off():
    [spread] = pod(rendered(), "lab-login")["topologySpreadConstraints"]
    assert (spread["maxSkew"], spread["topologyKey"]) == (1, "kubernetes.io/hostname")
    assert "topologySpreadConstraints" not in pod(
        rendered("login: {topologySpreadConstraints: []}"), "lab-login"
    )


def test_a_node_set_may_not_take_a_parts_name():
    spec = spec_of("compute:\n  nodes:\n    login: {enabled: true, replicas: 1}")
    assert ("bad-node-set-name", 3) in [(each.id, each.line) for each in candidate_of(spec).findings]


def test_parts_that_the_user_runs_are_not_run_twice():
    made = rendered(extra="Prolog=/etc/slurm/prolog.d/*\n", files={"prolog.d/a.sh": PART})
    assert [each.value for each in effective(made.files).all("Prolog")] == ["/etc/slurm/prolog.d/*"]
    assert found("slurmConfig: {Prolog: /x}", files={"prolog.d/a.sh": PART}) == ["part-not-run values.yaml:3"]


def test_an_s6_script_stays_one_word_whatever_it_holds():
    text = "echo 'a' \"$(id)\"\n`b` \\"
    made = rendered(f"  s6: {{a: {{type: oneshot, timeoutUp: 1500, script: {json.dumps(text)}}}}}")
    call = env(made, "lab-cpu")["SLURMCD_S6"].replace("$$", "$")
    assert shlex.split(call) == ["oneshot", "a", text, "1.500"]


def test_merging_users_keeps_the_images_own_and_those_added_since(tmp_path):
    ours, passwd = tmp_path / "ours", tmp_path / "passwd"
    passwd.write_text("root\n")

    def merge():
        script = f'{bundle.script("files.sh")}\nmerge_lines "$1" "$2"'
        subprocess.run(["sh", "-ec", script, "-", ours, passwd], check=True)
        return passwd.read_text().split()

    ours.write_text("ada\nbob\n")
    assert merge() == merge() == ["ada", "bob", "root"]
    passwd.write_text(passwd.read_text() + "nginx\n")
    ours.write_text("bob\n")
    assert merge() == ["bob", "root", "nginx"]
    ours.unlink()
    assert merge() == ["root", "nginx"]
