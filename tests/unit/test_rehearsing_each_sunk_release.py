"""The rules of SUNK's releases other than 8.2, and how the steps between two releases add up."""

from itertools import combinations

import pytest
import yaml

from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import settled
from reconciler.upgrade.rehearsal import Subject, rehearse, upgrade_errors
from reconciler.upgrade.releases import RELEASES, is_upgrade

SUBJECT = Subject(files=["v.yaml"])
SCHEDULER = "scheduler: {enabled: true}\n"
GROUPS = "nsscache:\n  nsscacheConfig: {default: {scim_users_parameters: 'filter=x&groups=a,b,c'}}\n"
JOB = "kind: Job\nmetadata: {name: train}\nspec:\n  template: {spec: {schedulerName: slurm-scheduler}}\n"
SPOT = "compute:\n  nodes:\n    gpu-spot: {enabled: true}\n"


def nodes(cpus=8, memory="36Gi", more=""):
    return (
        "compute:\n  nodes:\n    cpu:\n      enabled: true\n      replicas: 2\n"
        f"      resources: {{limits: {{cpu: {cpus}, memory: {memory}}}}}\n{more}"
    )


def rehearsed(way, values, **files):
    tree = MemoryTree({"v.yaml": values} | {name.replace("_", "."): text for name, text in files.items()})
    return rehearse(SUBJECT, tree, *way.split())


def said(id, way, values, **files):
    found = (each for each in rehearsed(way, values, **files).findings if each.id == id)
    return [f"{each.severity} {each.file}:{each.line} {each.message} {each.fix}" for each in found]


def fixed(way, values):
    tree = MemoryTree({"v.yaml": values})
    draft, after = settled(SUBJECT, Draft(tree), rehearse(SUBJECT, tree, *way.split()))
    assert after.advice == []
    return yaml.safe_load(draft.text("v.yaml"))


FIRES = [
    ("memory-now-counted", "7.2 7.3", "", "CR_Core to CR_CPU_MEMORY"),
    ("release-between", "7.6 8.0", "", "don't keep accounting in MOCO"),
    ("release-between", "7.6 8.0", "", "no pod to log in to"),
    ("release-between", "7.6 8.0", "compute: {volumes: [{name: data}]}", "Jobs keep data, but"),
    ("default-changed", "7 8.0", "", "controller 64Gi to 16Gi, accounting 64Gi to 16Gi, syncer 24Gi to 1Gi."),
    ("default-changed", "7 8.0", "syncer: {resources: {requests: {memory: 2Gi}}}", "requests 2Gi, so"),
    ("default-changed", "7 8.0", "", "stateVolume.storageClassName: shared-vast"),
    ("default-changed", "7 8.0", "", "10 requests a second"),
    ("default-changed", "7 8.0", SCHEDULER, "every namespace"),
    ("default-changed", "7 8.0", nodes(), "workers of cpu will ask Kubernetes for only"),
    ("default-changed", "7 8.0", "slurmConfig: {MpiDefault: null}", "run under MpiDefault=pmix"),
    ("gpusd-version", "7 8.3", "", "turns on by default"),
    ("old-slurm-image", "7 8.0", "login: {image: {tag: v25.05.3-coreweave.5}}", "login.common.pod.image.tag"),
    ("rest-version", "7 8.0", "rest: {enabled: true, args: [-v, -dv0.0.40]}", "error v.yaml:1"),
    ("user-groups", "7 8.0", GROUPS + "  groups: [a]", "error v.yaml:3 From 8.0"),
    ("user-groups", "7 8.0", GROUPS + "  groups: [a]", "only in b, c lose their logins, and within a minute"),
    ("user-groups", "7 8.0", GROUPS + "  groups: [a]\n  slurmUserProvisioning: {dryRun: true}", "warning"),
    ("user-groups", "7 8.0", "nsscache: {existingSecret: s}", "slurm-users"),
    ("token-read-once", "7 8.0", "nsscache: {existingSecret: s}", "info"),
    ("old-keys", "7 8.0", "compute: {partitions: {a: Nodes=ALL}}", "Your partitions would go"),
    ("old-keys", "7 8.0", "secretJob: {}", "no counterpart of secretJob"),
    ("job-isolation", "7.6 8.0", "", "will see each other's files"),
    ("job-isolation", "8.0 8.1", "", "warning v.yaml:1 From 8.1 each job gets its own PIDs"),
    ("job-isolation", "7.6 8.1", "", "info v.yaml:1 From 8.1 each job gets its own PIDs"),
    ("job-isolation", "8.0 8.1", "slurmConfig: {PrologFlags: [Alloc, NoHold]}", "has NoHold"),
    ("job-isolation", "7 8.2", "syncer: {config: {slurm: {protocolVersion: '25_05'}}}", "is 25_05"),
    ("job-isolation", "8.0 8.1", "slurmConfig: {namespaceConfig: {defaults: {basePath: /tmp/a}}}", "inside"),
    ("job-isolation", "8.0 8.1", nodes(more="  volumeMounts: [{mountPath: /tmp/a}]"), "v.yaml:7 A volume"),
    (
        "job-isolation",
        "8.0 8.1",
        "compute:\n  managedPrologConfig:\n    a.sh: |\n      ls /var/tmp # /tmp\n      mkdir /tmp/a\n",
        "v.yaml:5 This prolog",
    ),
    ("controller-not-root", "8.0 8.1", "slurmConfig: {PrologSlurmctld: /a}", "can run /a"),
    ("controller-not-root", "8.0 8.1", "controller: {volumeMounts: [{mountPath: /a}]}", "files in /a"),
    ("gang-scheduling", "7.5 7.6", SCHEDULER, "one Slurm job"),
    ("gang-scheduling", "7.6 8.1", SCHEDULER, "8.1 has no gang scheduling"),
    ("user-groups", "8.2 8.3", "nsscache:\n  groups:\n  - ok\n  - ML Team", "warning v.yaml:4"),
    ("user-groups", "8.2 8.3", GROUPS, "info v.yaml:2"),
    ("spot-requeue", "8.2 8.3", SPOT, "info v.yaml:3"),
    ("spot-requeue", "8.2 8.3", SPOT + "    gpu: {enabled: true}", "partition all can land there"),
]
QUIET = [
    ("memory-now-counted", "7.2 7.3", "slurmConfig: {SelectTypeParameters: CR_Core_Memory}"),
    ("memory-now-counted", "7.3 8.3", ""),
    ("gpusd-version", "7 8.3", "compute: {gpusd: {enabled: false}}"),
    ("old-slurm-image", "7 8.0", "controller: {image: {tag: v25.11.6-coreweave.2}}"),
    ("rest-version", "7 8.0", "rest: {args: [-dv0.0.40]}"),
    ("user-groups", "7 8.0", GROUPS),
    ("user-groups", "7 8.0", GROUPS + "  groups: [c, b, a, d]"),
    ("user-groups", "7 8.3", "nsscache: {groups: [A B], nsscacheConfig: {default: {source: ldap}}}"),
    ("old-keys", "7 7.6", "compute: {partitions: {a: Nodes=ALL}}"),
    ("job-isolation", "8.0 8.1", "slurmConfig: {namespaceConfig: {enabled: false}}"),
    ("job-isolation", "8.1 8.3", ""),
    ("spot-requeue", "8.2 8.3", "compute: {nodes: {hotspots: {enabled: true}}}"),
    ("rules-incomplete", "8.1 8.2", ""),
    # These come and go on the way.
    ("gang-scheduling", "7.5 8.1", SCHEDULER),
    ("gang-scheduling", "7.6 8.2", SCHEDULER),
    ("job-isolation", "7.5 8.0", ""),
]


@pytest.mark.parametrize(("id", "way", "values", "words"), FIRES)
def test_a_rule_fires(id, way, values, words):
    assert sum(words in each for each in said(id, way, values)) == 1


@pytest.mark.parametrize(("id", "way", "values"), QUIET)
def test_a_rule_that_does_not_apply_stays_quiet(id, way, values):
    assert said(id, way, values) == []


def test_any_release_can_be_rehearsed_to_any_later_one_and_only_8_2_has_all_its_rules():
    ways = [pair for pair in combinations(RELEASES, 2) if is_upgrade(*pair)]
    assert len(ways) == 65
    assert [way for way in ways if not rehearsed(" ".join(way), "").gaps] == [("8.1", "8.2")]


def test_a_gang_that_could_never_start_is_named():
    def never(job):
        found = said("gang-scheduling", "8.1 8.2", SCHEDULER + nodes(), job_yaml=job)
        return [each for each in found if "never start" in each]

    [finding] = never(JOB + "  parallelism: 3\n")
    assert finding.startswith("warning job.yaml:5 Job train will need 3 nodes at once")
    assert never(JOB + "  parallelism: 2\n") == never(JOB + "  parallelism: 3\n  completions: 2\n") == []
    assert len(never(JOB.replace("Job", "LeaderWorkerSet") + "  startupPolicy: LeaderReady\n")) == 1


def test_a_segment_is_missed_only_in_8_0():
    job = JOB.replace("train}", "train, annotations: {sunk.coreweave.com/segment: '2'}}")
    counts = [len(said("gang-scheduling", f"7.5 {new}", SCHEDULER, job_yaml=job)) for new in ("8.0", "8.1")]
    assert counts == [1, 0]


@pytest.mark.parametrize(
    ("way", "values", "words"),
    [
        ("7.2 7.3", nodes(memory="16Gi"), "at most 4 such jobs of one CPU at a time, though it has 8"),
        ("8.1 8.2", nodes(memory="32Gi"), "at most 7 CPUs there. Today it can have 8 CPUs. Set slurmConfig"),
        ("8.1 8.2", nodes(memory="32Gi") + "slurmConfig: {SelectTypeParameters: CR_Core}", "at most 7 CPUs"),
        ("8.1 8.2", nodes(memory="32Gi"), "DefMemPerCPU to 3584 or less"),
        ("8.1 8.2", nodes(more="      config: {MemSpecLimit: 2048}"), "DefMemPerCPU to 3840 or less"),
        ("8.1 8.2", nodes(memory="6Gi"), "no such job will run there. Today it can have at least 1 CPU."),
        ("8.1 8.2", nodes() + "slurmConfig: {DefMemPerNode: 34000}", "no such job will run there"),
        ("8.1 8.2", nodes() + "slurmConfig: {DefMemPerCPU: ''}", "one such job at a time, and not 8."),
        (
            "8.1 8.2",
            nodes(memory="32Gi", more="      gresGpu: a:2\nslurmConfig: {DefCpuPerGPU: 4}"),
            "7 CPUs there, or 1 GPU at DefCpuPerGPU=4",
        ),
    ],
)
def test_jobs_that_fit_today_and_will_not_are_worked_out(way, values, words):
    # The node set's own partition shares out what its nodes have, so only `all` is short.
    [finding] = said("jobs-stop-fitting", way, values)
    assert "In partition all," in finding
    assert words in finding


@pytest.mark.parametrize(
    ("way", "values"),
    [
        ("8.1 8.2", nodes()),
        ("8.2 8.3", nodes(memory="6Gi")),
        ("7.3 8.1", nodes(memory="6Gi")),
        ("8.1 8.2", nodes(memory="32Gi", more="      realMemory: 9000")),
        ("7.2 7.3", nodes(memory="32Gi")),
        ("8.1 8.2", nodes(memory="32Gi") + "partitions: {all: {config: {DefMemPerCPU: 100}}}"),
        ("8.1 8.2", nodes(cpus="null", memory="960Gi")),
    ],
)
def test_jobs_that_fit_as_before_get_no_finding(way, values):
    assert said("jobs-stop-fitting", way, values) == []


def test_a_batch_script_that_no_node_will_hold_is_named():
    script = "#!/bin/sh\n#SBATCH --mem=32G\n#SBATCH -N1 --mem=33G\n#SBATCH --mem=1T\n##SBATCH --mem=33G\n"
    [finding] = said("jobs-stop-fitting", "8.1 8.2", nodes(), job_sh=script)
    assert finding.startswith("warning job.sh:3 This script asks for 33792 MiB")


def test_fix_pins_what_7x_had_in_the_files_own_layout():
    moco = "moco: {enabled: true, mysqlCluster: {persistence: {storageClassName: x}}}\n"
    values = fixed("7.2 8.3", moco + "rest: {enabled: true, args: [-v, -dv0.0.40]}\n")
    assert values["moco"]["mysqlCluster"] == {"persistence": {"storageClassName": "x", "size": "128Gi"}}
    assert values["controller"] == {
        "resources": {"limits": {"memory": "64Gi"}},
        "stateVolume": {"storageClassName": "shared-vast"},
    }
    assert values["slurmConfig"] == {
        "SelectTypeParameters": "CR_Core",
        "SlurmctldParameters": "idle_on_node_suspend,node_reg_mem_percent=95",
        "cgroupConfig": {"CgroupPlugin": "autodetect"},
    }
    assert (values["rest"]["args"], values["compute"]) == (["-v"], {"gpusd": {"enabled": False}})


def test_fix_turns_isolation_off_only_where_the_next_chart_knows_the_key():
    assert fixed("8.0 8.1", "") == {"slurmConfig": {"namespaceConfig": {"enabled": False}}}
    assert "namespaceConfig" not in fixed("7.5 8.1", "")["slurmConfig"]


def test_fix_keeps_every_group_that_has_access_today():
    assert fixed("7 8.0", GROUPS + "  groups:\n  - a\n")["nsscache"]["groups"] == ["a", "b", "c"]


def cluster(settings, values):
    return MemoryTree({"c/cluster.yaml": settings, "c/values.yaml": values})


def test_fix_keeps_the_schedulers_name_where_the_release_is_known():
    chart = "{name: hpc, chart: slurm, repository: 'oci://charts.example', version: 7.5.0}"
    tree = cluster(f"{{target: helm, sunk: '7', namespace: ns, charts: [{chart}]}}", SCHEDULER)
    draft, _ = settled(Subject("c"), Draft(tree), rehearse(Subject("c"), tree, "7", "8.2"))
    scheduler = yaml.safe_load(draft.text("c/values.yaml"))["scheduler"]
    assert scheduler["config"] == {"scheduler": {"name": "ns-hpc-scheduler"}}


@pytest.mark.parametrize(("target", "errors"), [("native", []), ("helm", ["rest-version"])])
def test_only_sunks_own_chart_upgrades_slurm_with_it(target, errors):
    tree = cluster(f"{{target: {target}, sunk: '8.0'}}", "rest: {enabled: true, args: [-dv0.0.40]}")
    assert [each.id for each in upgrade_errors(Subject("c").load(tree), tree, "7")] == errors
