"""--fix makes the smallest edit that keeps today's behaviour. `fix` also checks that a second run is idle."""

import random

import pytest
import yaml

from reconciler.upgrade.rehearsal import rehearse
from tests.support.rehearsing import PINNED, SUBJECT, fix, tree_of

# «...» is what the fix adds, and ⟦...⟧ is what it takes away.
EDITS = [
    "login:\n  groups:\n  - name: a  # ours\n«    userPods: true\n»\n"
    "  # theirs\n  - {name: 'b'«, userPods: true»}\n",
    "login:\n  groups:\n    - userPods:« true» # later\n      name: é😀\n"
    "    - name: b«\n      userPods: true»",
    "slurm:\n  compute:\n    ssh: {«enabled: false»}  # why\n"
    "    cacheDropper:\n«      enabled: false\n»other: 1\n",
    "compute:\n    ssh: ⟦~⟧«{enabled: false}»\n    cacheDropper:  # off\n«        enabled: false\n»",
    "compute:\n  cacheDropper:\n    resources:\n      limits: {cpu: 1}\n«    enabled: false\n»# end\n",
    'compute: {securityContext: {capabilities: {add: ["SYS_NICE"«, "SYS_RESOURCE"»]}}}\n',
    "compute: {securityContext: {capabilities: {add: [«SYS_RESOURCE»]}}}\n",
    "compute:\n securityContext:\n  capabilities:\n   add:\n   - 'A' # a\n«   - 'SYS_RESOURCE'\n»",
    "compute:\n securityContext:\n  capabilities:\n   add: [\n    A«,» # a\n«    SYS_RESOURCE\n»   ]\n",
    "compute:\n securityContext:\n  capabilities:\n   add: [\n    A,\n«    SYS_RESOURCE,\n»   ]\n",
    "login:\n securityContext:\n  capabilities:\n   drop: [NET_RAW]\n«   add: [SYS_RESOURCE]\n»",
    '{"login": {"groups": [{"name": "a"«, "userPods": true»}]}}',
    'slurmConfig:\n  MpiDefault: ⟦""⟧«null» # none\n  PrologFlags: ⟦[]⟧«null»\n  PreemptType: ""\n',
    "slurmConfig: {KillWait: 1}\n---\nslurmConfig: {cgroupConfig: {ConstrainCores: ⟦''⟧«null»}}\n---\na: b\n",
    "controller:\n  securityContext:\n    «# »seccompProfile: # x\n    «# »  type: A\n    runAsUser: 1\n",
    "controller:\n  securityContext:« {}» # hard\n"
    "    «# »procMount: A\n    «# »readOnlyRootFilesystem: true\n",
    "munge: {securityContext: {⟦procMount: A, ⟧runAsUser: 1⟦, readOnlyRootFilesystem: true⟧}}\n",
    # One edit serves both users of an anchor.
    "compute: {securityContext: &s {capabilities: {add: [A«, SYS_RESOURCE»]}}}\n"
    "login: {securityContext: *s}\n",
    "x-group: &g {groupPods: true}\nlogin:\n groups:\n - <<: *g\n   name: a\n«   userPods: true\n»",
    # Here the anchor has another user, which must stay as it is.
    "controller: {securityContext: {capabilities: {add: &c [A]}}}\n"
    "compute: {securityContext: {capabilities: {add: ⟦*c⟧«[A, SYS_RESOURCE]»}}}\n",
    "controller: {labels: &none {}}\ncompute: {ssh: «{<<: »*none«, enabled: false}»}\n",
]


def both_sides(edit):
    def side(keep, drop):
        parts = edit.replace(drop[1], drop[0]).split(drop[0])[::2]
        return "".join(parts).replace(keep[0], "").replace(keep[1], "")

    return side("⟦⟧", "«»"), side("«»", "⟦⟧")


def as_saved(text, style):
    return "\ufeff" + text.replace("\n", "\r\n") if style == "windows" else text


@pytest.mark.parametrize("style", ["unix", "windows"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_changes_these_bytes_and_no_others(edit, style):
    before, after = (as_saved(text, style) for text in both_sides(edit))
    if "\n" not in before.rstrip():
        before, after = (text.replace("\r\n", "\n") for text in (before, after))
    assert fix(tree_of(PINNED, "", files={"v1.yaml": before})) == {"v1.yaml": after}


@pytest.mark.parametrize(
    "edit",
    [
        "compute:\n  gpusd:\n    enabled: true\n«    version: 1.0.0\n»",
        "compute:\n  s6:\n    a:\n      script: |\n        echo\n«  gpusd:\n    version: 1.0.0\n»a: b\n",
        "# Nothing yet.«\ncompute:\n  gpusd:\n    version: 1.0.0\n»",
    ],
)
def test_gpusd_is_pinned_to_todays_version(edit):
    before, after = both_sides(edit)
    assert fix(tree_of(before)) == {"v0.yaml": after}


def test_an_edit_goes_to_the_layer_that_has_the_say():
    base = "login: {groups: [{name: a}]}\ncompute: {ssh: {}}\nmunge: {securityContext: {procMount: A}}\n"
    overlay = PINNED + "login: {groups: [{name: b}]}\nmunge: {securityContext: {procMount: B}}\n"
    assert fix(tree_of(base, overlay)) == {
        "v0.yaml": base.replace("ssh: {}", "ssh: {enabled: false}").replace("procMount: A", ""),
        "v1.yaml": overlay.replace("b}", "b, userPods: true}").replace("procMount: B", ""),
    }


def test_a_7x_file_gets_the_default_itself_since_null_would_delete_it_there():
    values = "slurmConfig: {MpiDefault: '', SlurmctldParameters: a}\n"
    assert fix(tree_of(values), old="7") == {"v0.yaml": values.replace("''", "'pmix'")}


def test_an_error_is_never_guessed_at():
    values = """
        slurmConfig: {KillWait: 30s, TopologyPlugin: tree}
        syncer: {config: {syncer: {slurmNodeCleanUp: "false"}}}
        compute: {securityContext: {appArmorProfile: {type: Unconfined}}}
    """
    assert fix(tree_of(PINNED, values)) == {}


def test_an_edit_that_would_reach_something_else_is_left_out():
    shared = "compute: {ssh: &none {}}\ncontroller: {labels: *none}\nlogin: {groups: [{name: a}]}\n"
    assert fix(tree_of(PINNED, shared)) == {"v1.yaml": shared.replace("a}", "a, userPods: true}")}


@pytest.mark.parametrize("seed", range(30))
def test_values_in_any_yaml_style_are_fixed_to_the_same_meaning(seed):
    def values(fixed):
        added = {"add": ["A", *["SYS_RESOURCE"] * fixed]}
        context = {"capabilities": added} | ({} if fixed else {"seccompProfile": {"type": "A"}})
        return {
            "login": {"groups": [{"name": name} | ({"userPods": True} if fixed else {}) for name in "abc"]},
            "compute": {"securityContext": context, "ssh": {"enabled": False} if fixed else {}}
            | ({"gpusd": {"version": "1.0.0"}} if fixed else {}),
            "slurmConfig": {"Prolog": None if fixed else "", "KillWait": "30"},
        }

    choose = random.Random(seed).choice
    text = yaml.safe_dump(
        values(False),
        default_flow_style=choose([True, False, None]),
        default_style=choose([None, None, '"', "'"]),
        indent=choose([2, 3, 4]),
        width=choose([20, 60, 200]),
        sort_keys=choose([True, False]),
        explicit_start=choose([True, False]),
        explicit_end=choose([True, False]),
        line_break=choose(["\n", "\r\n"]),
    )
    edits = fix(tree_of("", files={"v0.yaml": text}))
    assert yaml.safe_load(edits["v0.yaml"]) == values(True)
    assert rehearse(SUBJECT, tree_of("", files=edits), "8.1", "8.2").advice == []
