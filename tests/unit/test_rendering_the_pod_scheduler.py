"""`scheduler` and `podOwners`: what they add, what is refused, and the daemon's rights."""

import pytest

from reconciler.components.scheduler.policy import Policy
from reconciler.daemon.manifests import Installation
from reconciler.plan.pods import pod_effects
from reconciler.slurm import conf
from reconciler.targets.native.render import render
from tests.support.specs import load

VALUES = """compute:
  nodes:
    cpu:
      enabled: true
      replicas: 2
      resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2, memory: 8Gi}}
"""
ON = "scheduler:\n  enabled: true\n"
OWNERS = "podOwners:\n  team: {users: [root]}\n"


def rendered(values=ON, settings=OWNERS, **files):
    return render(load(VALUES, values, settings=settings, files=files))


def policy(values):
    return Policy(**rendered(values).details["scheduler"])


def test_turning_it_on_changes_no_pod_and_finds_no_fault():
    off, on = rendered("{}", ""), rendered()

    assert [each for each in on.objects if each not in off.objects] == [on.objects[1]]
    assert on.objects[1]["kind"] == "ConfigMap"
    assert on.findings == off.findings


def test_its_epilog_runs_ahead_of_the_users_and_ends_before_their_timeout():
    extra = "Epilog=/bin/true\nKillWait=60\nPrologFlags=Serial\nPrologEpilogTimeout=78\n"
    made = rendered(**{"extra.conf": extra, "files/epilog.d/a": "#!/bin/sh\n"})
    view = conf.effective(made.files)

    epilogs = [each.value.removeprefix("/etc/slurm/slurmcd/") for each in view.all("Epilog")]
    assert epilogs == ["scheduler/epilog.sh", "epilog.sh", "/bin/true"]
    assert "+ 70))" in made.files["slurmcd/scheduler/epilog.sh"].text
    assert "Alloc" in view.value("PrologFlags")
    assert made.details["scheduler"]["kill_wait"] == 60


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("{}", None),
        ("{type: namespace, namespaces: [team, b]}", ["b", "team"]),
        ("{type: namespace, namespaces: 'team, b'}", ["b", "team"]),
        ("{type: namespace, namespaces: ''}", [load("{}").namespace]),
    ],
)
def test_the_scope_is_a_list_or_a_text_with_commas(scope, expected):
    assert policy(f"{ON}  scope: {scope}").scope == expected


def test_it_takes_only_its_own_name_in_its_own_scope():
    made = policy(f"{ON}  scope: {{type: namespace, namespaces: [team]}}\n  name: mine")

    assert [made.takes(*each) for each in (("mine", "team"), ("mine", "b"), ("x", "team"))] == [
        True,
        False,
        False,
    ]
    assert not Policy().takes("", "team")


def config(text):
    return f"{ON}  config:\n    scheduler:\n      {text}"


@pytest.mark.parametrize(
    ("values", "settings", "id", "line", "words"),
    [
        (config("name: default-scheduler"), OWNERS, "bad-scheduler", 5, "Kubernetes' own"),
        (config("name: My,Scheduler"), OWNERS, "bad-scheduler", 5, "schedulerName"),
        (config("pollInterval: 0s"), OWNERS, "bad-scheduler", 5, "from 1s to 1h"),
        (config("gpuTypes: {H100: 'h100:8,x'}"), OWNERS, "bad-scheduler", 5, "not a name"),
        (f"{ON}  scope: {{type: Namespace, namespaces: [team]}}", OWNERS, "bad-scheduler", 3, "not a scope"),
        (f"{ON}  scope: {{namespaces: [team]}}", OWNERS, "no-effect", 3, "every namespace"),
        (
            f"{ON}  scope: {{type: namespace}}",
            OWNERS + "  '*': {users: [root]}",
            "no-effect",
            2,
            "outside scheduler.scope",
        ),
        (f"{ON}slurmConfig: {{KillWait: 5}}", OWNERS, "bad-scheduler", 3, "no grace period"),
        (f"{ON}controller: {{securityContext: {{runAsUser: 401}}}}", OWNERS, "bad-scheduler", 3, "only root"),
        (
            f"{ON}compute: {{nodes: {{cpu: {{resources: {{requests: {{cpu: 2}}}}}}}}}}",
            OWNERS,
            "no-room-for-pods",
            3,
            "cpu",
        ),
        (ON, "", "no-pod-owners", 2, "any namespace"),
        (f"{ON}  scope: {{type: namespace, namespaces: [team, b]}}", OWNERS, "no-pod-owners", 2, "from b,"),
        (ON, "podOwners:\n  team: {users: [roto]}", "unknown-pod-owner", 2, "'roto'"),
        (f"{ON}slurmConfig: {{PreemptMode: 'SUSPEND,GANG'}}", OWNERS, "pods-suspended", 3, "be suspended"),
        (ON, "podOwners:\n  team: {accounts: [ml]}", "bad-scheduler", 2, "has no users"),
        (ON, "podOwners:\n  Team: {users: [root]}", "bad-scheduler", 2, "not a namespace"),
        (ON, "podOwners:\n  team: {users: [root], accounts: ['-x y']}", "bad-scheduler", 2, "not a name"),
        ("{}", OWNERS, "no-effect", 1, "scheduler is off"),
    ],
)
def test_a_fault_has_its_line(values, settings, id, line, words):
    [found] = [each for each in rendered(values, settings).findings if each not in rendered().findings]

    assert (found.id, found.line) == (id, line)
    assert words in found.message


@pytest.mark.parametrize(
    ("values", "settings", "words"),
    [
        ("{}", "", "-scheduler are no longer scheduled"),
        (config("name: other"), OWNERS, "-scheduler are no longer scheduled"),
        (f"{ON}  scope: {{type: namespace}}", OWNERS, "in team are no longer scheduled"),
        (ON, "podOwners: {b: {users: [root]}}", "in team are no longer scheduled"),
        (f"{ON}slurmConfig: {{KillWait: 20}}", OWNERS, "of 15 s or more are refused"),
    ],
)
def test_a_plan_says_which_new_pods_a_commit_turns_away(values, settings, words):
    [effect] = pod_effects(rendered(), rendered(values, settings))

    assert words in effect
    assert not [*pod_effects(rendered(), rendered())]


def bindings(*scheduled):
    made = Installation(
        namespace="home",
        image="i",
        replicas=1,
        managed=["slurm"],
        arguments=[],
        repo_from_secret=True,
        scheduled=scheduled,
    ).objects()
    roles = [each["metadata"]["name"] for each in made if "pods/binding" in str(each.get("rules"))]
    return [
        each["metadata"].get("namespace") for each in made if each.get("roleRef", {}).get("name") in roles
    ]


def test_the_daemon_may_bind_pods_only_where_it_is_told():
    assert (bindings(), bindings("a", "b"), bindings("a", "*")) == ([], ["a", "b"], [None])
