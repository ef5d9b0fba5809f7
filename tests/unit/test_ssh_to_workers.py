"""What `compute.ssh` renders. The conformance area `ssh` has what sshd and Slurm make of it."""

import pytest

from reconciler.candidate import candidate_of
from reconciler.slurm.conf import effective
from tests.support.rendering import spec_of


def candidate(ssh="{enabled: true}", more="", replicas=2, **parts):
    values = f"compute:\n  ssh: {ssh}\n  nodes: {{cpu: {{enabled: true, replicas: {replicas}}}}}\n{more}"
    return candidate_of(spec_of(values, **parts))


def rendered(*arguments, **parts):
    return candidate(*arguments, **parts).accepted()[1]


def given(name, *arguments, **parts):
    return rendered(*arguments, **parts).files[f"slurmcd/ssh/{name}"].text


@pytest.mark.parametrize("ssh", ["{}", "null", "{enabled: false}", "{enabled: null}"])
def test_only_writing_true_turns_it_on(ssh):
    files = rendered(ssh).files
    assert not [path for path in files if "ssh" in path]
    assert "Contain" not in effective(files).value("PrologFlags")


def test_turning_it_on_changes_no_pod():
    off, on = (
        [o for o in rendered(ssh).objects if o["kind"] != "ConfigMap"] for ssh in ("{}", "{enabled: true}")
    )
    assert on == off


def test_contain_joins_the_users_own_flags():
    assert effective(rendered(extra="PrologFlags=Serial\n").files).items("PrologFlags") == [
        "Contain",
        "Serial",
    ]


def test_a_flag_that_slurm_refuses_beside_contain_is_refused_at_its_line():
    errors = [each for each in candidate(extra="\nPrologFlags=NoHold\n").findings if each.severity == "error"]
    assert [(each.id, each.file, each.line) for each in errors] == [
        ("conflicting-settings", "clusters/lab/extra.conf", 2)
    ]


@pytest.mark.parametrize(("plugin", "needs_help"), [("cgroup", False), ("linuxproc", True), ("pgid", True)])
def test_slurmcd_ends_sessions_only_where_slurm_does_not(plugin, needs_help):
    assert ("end-with-job" in given("pam", extra=f"ProctrackType=proctrack/{plugin}\n")) == needs_help


def test_workers_trust_this_clusters_login_pods_and_workers():
    more = "login: {replicas: 2, groups: [{name: staff, userPods: true}]}\nslurmConfig: {MaxNodeCount: 50}"
    settings = "clusterDomain: k8s\ngroups: {staff: {gid: 3000}}\nusers: {ada: {uid: 2001, groups: [staff]}}"
    assert given("pods", more=more, settings=settings).splitlines() == [
        "lab-login-staff lab-login-staff.lab.svc.k8s 2",
        "lab-user-ada lab-user-ada.lab.svc.k8s 1",
        "lab-cpu lab-nodes.lab.svc.k8s 50",
    ]


def test_scaling_a_set_changes_no_file():
    assert rendered(replicas=0).files == rendered(replicas=9).files


def test_the_login_pods_own_sshd_settings_do_not_reach_workers():
    loose = "login: {sshdConfig: {PasswordAuthentication: 'yes', PermitRootLogin: 'yes'}}"
    assert given("sshd_config", more=loose) == given("sshd_config")
