"""What an upgrade of Slinky does, and that --fix keeps today's cluster."""

import random
from textwrap import dedent, indent

import pytest
import yaml

from reconciler.findings import Refusal
from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import settled
from reconciler.upgrade.rehearsal import Subject, rehearse
from reconciler.upgrade.rendering import Rendering
from tests.support.chart_values import random_values

CLUSTER, FILE = Subject("c"), Subject(files=["v.yaml"])
IMAGES = "slurmd: {image: {repository: r, tag: 25.11-x}}, logfile: {image: {repository: r, tag: t}}"
LOGIN_IMAGES = IMAGES.replace("slurmd", "login").replace("logfile", "initconf")
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: prod}
spec:
  destination: {namespace: hpc}
  source:
    chart: slurm
    targetRevision: 1.0.5
"""
HELM_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: prod, namespace: hpc}
spec:
  chart: {spec: {chart: slurm, version: 1.0.5}}
"""
CONTROLLER = """\
apiVersion: slinky.slurm.net/v1beta1
kind: Controller
metadata: {name: prod, namespace: hpc}
spec:
"""
WRAPPERS = {
    "file": lambda values: values,
    "wrapper chart": lambda values: f"slurm:\n{indent(values, '  ')}",
    "valuesObject": lambda values: f"{APPLICATION}    helm:\n      valuesObject:\n{indent(values, ' ' * 8)}",
    "values text": lambda values: f"{APPLICATION}    helm:\n      values: |\n{indent(values, ' ' * 8)}",
    "pasted file": lambda values: WRAPPERS["values text"](f"# Ours.\n---\n{values}"),
    "HelmRelease": lambda values: f"{HELM_RELEASE}  values:\n{indent(values, ' ' * 4)}  interval: 1h\n",
}


def cluster(values, files=None, settings="target: slinky\nrelease: prod\n"):
    files = {"cluster.yaml": settings, "values.yaml": dedent(values).lstrip("\n"), **(files or {})}
    return MemoryTree({f"c/{path}": text for path, text in files.items()})


def rehearsed(tree, old="1.1", new="1.2", subject=CLUSTER):
    return rehearse(subject, tree, f"slinky-{old}", f"slinky-{new}")


def found(id, tree, *arguments, **options):
    findings = rehearsed(tree, *arguments, **options).findings
    return [
        f"{each.severity} {each.file.removeprefix('c/')}:{each.line}" for each in findings if each.id == id
    ]


def fix(tree, old="1.1", new="1.2", subject=CLUSTER):
    """The fixed files and their rehearsal. A second run must change nothing."""
    draft, rehearsal = settled(subject, Draft(tree), rehearsed(tree, old, new, subject))
    assert settled(subject, draft, rehearsal)[0].texts == draft.texts
    return draft, rehearsal


def essence(tree, release, subject=CLUSTER):
    """All that --fix promises to keep."""
    side = Rendering.of(subject.load(tree, f"slinky-{release}"))
    [controller] = side.of_kind("Controller").values()
    settings = {key: lines[-1].value.replace("_hs256", "") for key, lines in side.conf.settings.items()}
    # 1.2 always adds this one.
    settings["slurmctldparameters"] = {*settings["slurmctldparameters"].split(",")} - {"reconfig_on_restart"}
    containers = ("slurmctld", "reconfigure", "slurmdbd", "slurmrestd", "slurmd", "login")
    resources = [each for each in side.rendered.objects if "slinky" in each["apiVersion"]]
    return {
        "settings": settings,
        "sets": {each.name: (each.replicas, each.conf) for each in side.rendered.workers},
        "logins": {
            name: each.get("service", {}).get("spec", {}).get("type", "ClusterIP")
            for name, each in side.of_kind("LoginSet").items()
        },
        "partitions": {
            name: {*line.options} - {("State", "UP")} for name, line in side.conf.partitions.items()
        },
        "keys": [controller["slurmKeyRef"], controller.get("jwtKeyRef") or controller["jwtHs256KeyRef"]],
        "images": {
            (each["metadata"]["name"], name): each["spec"][name]["image"]
            for each in resources
            for name in containers
            if name in each["spec"]
        },
    }


def test_the_default_node_set_and_partition_are_errors_at_the_users_lines():
    tree = cluster(
        "clusterName: a\nnodesets:\n  b: {enabled: false}\npartitions:\n  all: {config: Default=YES}\n"
    )
    assert found("set-deleted", tree) == ["error values.yaml:2"]
    assert found("partition-gone", tree) == ["error values.yaml:5"]
    rows = {each.subject: each.after for each in rehearsed(tree).differences}
    assert rows["NodeSet prod-slurm-worker-slinky"] == "deleted"
    assert rows["node set slinky"] == "deleted, with no drain"


def test_a_default_that_was_turned_off_stays_off():
    tree = cluster("nodesets: {slinky: {enabled: false}}\npartitions: {all: {enabled: false}}")
    assert found("set-deleted", tree) == found("partition-gone", tree) == []
    assert found("set-appears", cluster("nodesets: {slinky: null}")) == ["warning values.yaml:1"]


def test_without_return_to_service_it_is_a_no_go():
    assert "error values.yaml:1" in found("operator-line-dropped", cluster("controller: {}"))
    tree = cluster("controller: {extraConf: ReturnToService=0}")
    assert "error values.yaml:1" not in found("operator-line-dropped", tree)


@pytest.mark.parametrize(
    ("id", "values", "expected"),
    [
        ("key-secret-changed", "{}", ["error"]),
        ("key-secret-changed", "slurmKeyRef: {name: a, key: b}", ["error", "error"]),
        ("key-secret-changed", "jwtHs256KeyRef: &k {name: a, key: b}\njwtKey: {secretRef: *k}", ["warning"]),
        ("key-not-kept", "{}", ["warning"]),
        ("partition-gone", "{}", ["error"]),
        (
            "jwt-key-renamed",
            "controller: {extraConf: AuthAltParameters=jwt_key=/etc/slurm/jwt_hs256.key}",
            ["error"],
        ),
        ("value-ignored", "loginsets: {slinky: {enabled: true, sssdConf: '[sssd]'}}", ["error"]),
        ("value-ignored", "loginsets: {slinky: {sssdConf: '[sssd]'}}", []),
        ("value-ignored", "priorityClassName: high", ["warning"]),
        ("node-size", "nodesets: {slinky: {slurmd: {resources: {limits: {memory: 2Gi}}}}}", ["warning"]),
        ("roll-pace", f"nodesets: {{a: {{enabled: true, {IMAGES}}}}}", ["warning"]),
        ("value-wakes", "nodesets: {slinky: {scalingMode: DaemonSet}}", ["warning"]),
        ("value-wakes", "nodesets: {slinky: {scalingMode: StatefulSet, ssh: {enabled: false}}}", []),
        ("slurm-upgraded-too", "{}", []),
        ("operator-line-dropped", "{}", []),
    ],
)
def test_arriving_at_1_1(id, values, expected):
    assert [each.split()[0] for each in found(id, cluster(values), "1.0", "1.1")] == expected


@pytest.mark.parametrize(
    ("id", "values", "expected"),
    [
        ("key-secret-changed", "{}", []),
        ("set-appears", "loginsets: {slinky: {replicas: 2}}", ["warning"]),
        ("login-exposed", f"loginsets: {{a: {{enabled: true, {LOGIN_IMAGES}}}}}", ["warning"]),
        ("slurm-upgraded-too", "{}", ["warning"]),
        (
            "slurm-upgraded-too",
            "{nodesets: {slinky: {}}, controller: {slurmctld: {image: 'r:25.11'}}}",
            ["error"],
        ),
        ("gpu-detection-dropped", "nodesets: {slinky: {extraConf: 'Gres=gpu:8'}}", ["error"]),
        (
            "gpu-detection-dropped",
            "{nodesets: {slinky: {extraConf: 'Gres=gpu:8'}}, configFiles: {gres.conf: '#'}}",
            [],
        ),
        ("gres-type-missing", "nodesets: {slinky: {extraConf: 'Gres=gpu:8'}}", ["error"]),
        ("reconfigure-restarts", "{}", ["warning"]),
        ("reconfigure-restarts", "controller: {inplaceReconfigure: false}", []),
        ("value-ignored", "nodesets: {slinky: {taintKubeNodes: true}}", ["warning"]),
        ("path-lower-cased", "controller: {extraConf: AuthAltParameters=jwks=/A}", ["warning"]),
        ("option-overruled", "controller: {extraConf: AuthAltParameters=jwt_key=/a}", ["warning"]),
        (
            "value-wakes",
            "nodesetDefaults: {slurmd: {image: {tag: 25.11-ubuntu24.04}}}\nnodesets: {slinky: {}}",
            [],
        ),
        ("operator-line-dropped", "controller: {external: true}", []),
        ("unknown-key", "nodesets: {slinky: {replica: 2}}", ["warning"]),
    ],
)
def test_arriving_at_1_2(id, values, expected):
    assert [each.split()[0] for each in found(id, cluster(values))] == expected


def test_values_that_the_old_chart_fails_on_are_not_taken_for_todays():
    with pytest.raises(Refusal, match="chart fails on these values"):
        rehearsed(cluster("nodesets: {a: {enabled: true}}"))


def test_login_sets_that_the_first_chart_swallowed_appear():
    values = f"loginsets: {{a: {{enabled: true, {LOGIN_IMAGES}}}, slinky: {{enabled: true}}}}"
    assert found("set-appears", MemoryTree({"v.yaml": values}), "1.0", "1.1", FILE) == ["warning v.yaml:1"]


def test_a_node_set_in_the_repository_counts_only_if_it_names_this_controller():
    node_set = "apiVersion: slinky.slurm.net/v1beta1\nkind: NodeSet\nspec:\n  controllerRef: {name: NAME}\n"
    node_set += "  partition: {config: State=UP}\n"
    files = {f"{name}.yaml": node_set.replace("NAME", name) for name in ("prod-slurm", "other")}
    marks = found("resource-default", cluster("{}", files), "1.0", "1.1")
    assert marks == ["warning prod-slurm.yaml:5", "warning prod-slurm.yaml:3"]


def test_sunks_values_have_nothing_to_lose_but_operator_lines():
    tree = cluster("compute: {nodes: {a: {enabled: true, replicas: 1}}}", settings="target: slinky")
    assert rehearsed(tree, "1.0").go
    assert essence(fix(tree, "1.0")[0], "1.2") == essence(tree, "1.0")


@pytest.mark.parametrize(("old", "new"), [("1.0", "1.1"), ("1.1", "1.2"), ("1.0", "1.2")])
def test_fixed_random_values_give_todays_cluster_under_every_release_on_the_way(old, new):
    for seed in range(12):
        rng = random.Random(f"{old} {new} {seed}")
        text = WRAPPERS[rng.choice([*WRAPPERS])](random_values(rng, old))
        tree = MemoryTree({"v.yaml": text.replace("\n", rng.choice(["\n", "\r\n"]))})
        draft, rehearsal = fix(tree, old, new, FILE)
        assert rehearsal.advice == [], text
        for release in (old, "1.1", new):
            assert essence(draft, release, FILE) == essence(tree, old, FILE), text


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_fix_only_adds_lines_and_puts_slurms_into_the_users_block(wrapper):
    values = "controller:\n  extraConf: |  # ours\n    KillWait=45 # why\n\n  # Later.\nrestapi: {}\n"
    text = "\ufeff" + WRAPPERS[wrapper](values).replace("\n", "\r\n")
    draft, rehearsal = fix(MemoryTree({"v.yaml": text}), subject=FILE)
    fixed = draft.text("v.yaml")
    assert [each.severity for each in rehearsal.findings] == ["info"]
    remaining = iter(fixed.split("\r\n"))
    assert all(
        line in remaining for line in text.replace("restapi: {}\r\n", "@").split("\r\n") if "@" not in line
    )
    assert "\n" not in fixed.replace("\r\n", "")
    assert rehearsal.after.given.at("controller.extraConf").text.startswith(
        "KillWait=45 # why\nReturnToService=2\n"
    )


@pytest.mark.parametrize(
    "manifest",
    [
        APPLICATION,
        HELM_RELEASE,
        APPLICATION + "    helm: {parameters: [{name: restapi.replicas, value: '2'}]}\n",
    ],
)
def test_a_manifest_with_no_values_gets_its_first(manifest):
    tree = MemoryTree({"v.yaml": manifest})
    draft, rehearsal = fix(tree, "1.0", subject=FILE)
    assert rehearsal.go
    assert rehearsal.after.given.at("jwtKey.secretRef.name").text == "prod-slurm-auth-jwths256"
    assert essence(draft, "1.2", FILE) == essence(tree, "1.0", FILE)


def test_fix_leaves_another_charts_values_in_the_same_file():
    other = HELM_RELEASE.replace("slurm", "other") + "  values:\n    priorityClass: {enabled: true}\n---\n"
    ours = HELM_RELEASE + "  values:\n    priorityClass: {enabled: true}\n"
    draft, rehearsal = fix(MemoryTree({"v.yaml": other + ours}), "1.0", subject=FILE)
    assert rehearsal.go
    assert draft.text("v.yaml").startswith(other)


@pytest.mark.parametrize(
    "text",
    [
        HELM_RELEASE + "  valuesFrom: [{kind: Secret, name: more}]\n  values: {restapi: {}}\n",
        APPLICATION + '    helm: {values: "restapi: {}"}\n',
        HELM_RELEASE + "  values: &both {restapi: {}}\n  postRenderers: [*both]\n",
    ],
)
def test_an_edit_that_is_not_safe_is_left_out_and_its_finding_stays(text):
    draft, rehearsal = fix(MemoryTree({"v.yaml": text}), subject=FILE)
    assert (draft.texts, rehearsal.go) == ({}, False)


def test_lines_go_where_the_user_keeps_them():
    draft, _ = fix(cluster("controller:\n  extraConfMap:\n    ReturnToService: 0\n"))
    assert yaml.safe_load(draft.text("c/values.yaml"))["controller"]["extraConfMap"]["ReturnToService"] == "2"
    draft, _ = fix(cluster("{}", {"extra.conf": "KillWait=45"}))
    assert draft.text("c/extra.conf").startswith("KillWait=45\nReturnToService=2\n")
    assert "extraConf" not in draft.text("c/values.yaml")


def test_a_file_does_not_say_its_release_so_the_secrets_name_is_not_overwritten():
    tree = MemoryTree(
        {"v.yaml": "jwtKey: {create: false, secretRef: {name: a-auth-jwths256, key: jwt_hs256.key}}"}
    )
    draft, rehearsal = fix(tree, "1.0", "1.1", FILE)
    assert "a-auth-jwths256" in draft.text("v.yaml")
    assert [each.id for each in rehearsal.findings] == ["key-secret-unproved", "pods-roll"]


def test_a_controller_gets_its_lines_above_the_providers_block():
    block = "    # ===START===\n    TaskPlugin=task/none\n    # ===END===\n".replace("===", "=" * 8)
    tree = MemoryTree({"v.yaml": f"{CONTROLLER}  extraConf: |\n    KillWait=45\n{block}"})
    assert found("operator-line-dropped", tree, subject=FILE)[0] == "error v.yaml:5"
    draft, rehearsal = fix(tree, subject=FILE)
    text = draft.text("v.yaml")
    assert rehearsal.go
    assert "    KillWait=45\n    ReturnToService=2\n" in text
    assert text.endswith(f"{block}  inplaceReconfigure: true\n")
    assert text.count("TaskPlugin") == 1


def test_a_managed_cluster_gets_no_line_that_depends_on_what_is_unseen():
    draft, rehearsal = fix(cluster("", settings="target: managed"))
    assert "ReturnToService=2\n" in draft.text("c/extra.conf")
    assert "AccountingStorageTRES" not in draft.text("c/extra.conf")
    assert any("AccountingStorageTRES" in each.message for each in rehearsal.findings)


def test_the_helm_target_is_rehearsed_if_it_runs_slinkys_chart():
    charts = "charts: [{name: a, chart: slurm, repository: 'oci://r', version: 8.2.0}]"
    _, rehearsal = fix(cluster("restapi: {}", settings=f"target: helm\n{charts}"), "1.0")
    assert rehearsal.go
    assert rehearsal.after.given.at("jwtKey.secretRef.name").text == "a-slurm-auth-jwths256"
