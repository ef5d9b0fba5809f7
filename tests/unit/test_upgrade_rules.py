"""Each clause of SUNK 8.2's changes to values: where it fires, and where it stays quiet."""

import pytest

from tests.support.rehearsing import differences, found, marks, rehearsed

SCHEDULER = "scheduler: {enabled: true}\n"
PREEMPTION = "syncer:\n config:\n  syncer:\n   nodesetUpdateJobPreemption:\n"
AFFINITY = "slurmCluster:\n spec:\n  affinity:\n"
REQUIRED = (
    "   nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{a: b}]}}\n"
)
PREFERRED = "   nodeAffinity:\n    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]\n"
TOLERATIONS = "slurmCluster:\n spec:\n  tolerations: [{key: a}]\n"
APP_ARMOR = "compute:\n securityContext:\n  appArmorProfile: "
NODES = "compute:\n nodes:\n  gpu:\n   enabled: true\n"
LIMIT = "   resources:\n    limits: {memory: 64Gi}\n"
GROUPS = "login:\n groups:\n  - name: a\n"


def capabilities(owner, text):
    keys = [*owner.split("."), "securityContext", "capabilities"]
    return "".join(f"{' ' * depth}{key}:\n" for depth, key in enumerate(keys)) + f"{' ' * len(keys)}{text}\n"


def config(component, section, text):
    return f"{component}:\n config:\n  {section}:\n   {text}\n"


FIRES = {
    "user-pods-default": [
        (GROUPS + "    userPods: true\n  - name: b\n", "warning", 5, "group b loses"),
        (GROUPS + "    groupPods: false\n", "warning", 3, "no login pod at all"),
    ],
    "topology-plugin": [
        ("slurmConfig:\n TopologyPlugin: topology/block\n", "info", 2, "is topology/block."),
        ("slurmConfig:\n TopologyPlugin: topology/tree\n", "info", 2, "is topology/tree."),
        ("slurmConfig:\n TopologyPlugin: topology/flat\n", "info", 2, "is topology/flat."),
        ("slurmConfig:\n TopologyPlugin: topology/none\n", "info", 2, "is topology/flat."),
        ("slurmConfig:\n topologyplugin: topology/default\n", "info", 2, "is topology/flat."),
        ("slurmConfig:\n TopologyPlugin: null\n", "info", 2, "is topology/tree."),
        ('slurmConfig:\n TopologyPlugin: ""\n', "warning", 2, "is topology/flat. Today it is topology/tree"),
        ("slurmConfig:\n TopologyPlugin: topology/3d_torus\n", "error", 2, "SlurmClusterAvailable"),
        ("slurmConfig:\n TopologyPlugin: tree\n", "error", 2, "does not take"),
    ],
    "sys-resource": [
        (capabilities("compute", "add: [SYS_NICE]"), "warning", 4, "slurmd"),
        (capabilities("compute", "add: []"), "warning", 4, "slurmd"),
        (capabilities("compute", "drop: [SYS_RESOURCE]"), "warning", 4, "drops"),
        (capabilities("login.common.pod", "add: [SYS_CHROOT]"), "warning", 6, "sshd"),
        (capabilities("login.common.pod", "drop: [NET_RAW]"), "warning", 5, "sshd"),
        (capabilities("login.userPods.pod", "add: [SYS_CHROOT]"), "warning", 6, "sshd"),
        (capabilities("login", "add: [SYS_CHROOT]"), "warning", 4, "sshd"),
        (NODES + "   securityContext: {capabilities: {add: [IPC_LOCK]}}\n", "warning", 5, "nodes.gpu"),
    ],
    "security-context": [
        ("controller:\n securityContext:\n  readOnlyRootFilesystem: true\n", "warning", 3, "was ignored"),
        ("compute:\n securityContext:\n  seccompProfile: {type: Unconfined}\n", "warning", 3, "seccomp"),
        ("munge:\n securityContext:\n  allowPrivilegeEscalation: false\n", "warning", 3, "munge"),
        (APP_ARMOR + "{type: Unconfined}\n", "error", 3, "localhost/enroot by default"),
        (APP_ARMOR + "localhost/enroot\n pyxis: {appArmorProfile: localhost/x}\n", "error", 3, "localhost/x"),
        (APP_ARMOR + "{type: Unconfined}\n pyxis: {enabled: false}\n", "warning", 3, "was ignored"),
    ],
    "empty-section-enables": [
        ("compute:\n ssh: {}\n", "warning", 2, "sshd"),
        ("compute:\n ssh:\n", "warning", 2, "sshd"),
        ("compute:\n cacheDropper: {}\n", "warning", 2, "is empty"),
        ("compute:\n cacheDropper:\n  resources: {limits: {cpu: 1}}\n", "warning", 2, "only resources"),
        (
            "compute:\n cacheDropper:\n  enabled: true\n  resources: {limits: {cpu: 1}}\n",
            "warning",
            4,
            "applies",
        ),
    ],
    "empty-value-removes-default": [
        ('slurmConfig:\n MpiDefault: ""\n', "warning", 2, "default, pmix"),
        ("slurmConfig:\n prologflags: []\n", "warning", 2, "default, Alloc,Serial"),
        ("slurmConfig:\n cgroupConfig:\n  ConstrainCores: ''\n", "warning", 3, "default, yes"),
        ('accounting:\n config:\n  PurgeJobAfter: ""\n', "warning", 3, "default, 12month"),
    ],
    "config-schema": [
        (config("syncer", "syncer", 'slurmNodeCleanUp: "false"'), "error", 4, "true or false"),
        (config("scheduler", "slurm", 'poolSize: "5"'), "error", 4, "whole number"),
        (config("scheduler", "slurm", "poolSize: 0"), "error", 4, "below 1"),
        (config("syncer", "syncer", "maxConcurrentReconciles: -1"), "error", 4, "below 1"),
        (config("syncer", "syncer", "pollInterval: -10s"), "error", 4, "negative"),
        (config("syncer", "hooksAPI", "waitForNodeLockedTimeout: 2d"), "error", 4, "not a duration"),
        (config("scheduler", "scheduler", "terminationOffset: 5"), "error", 4, "must be a string"),
        (config("scheduler", "scheduler", "orphanJobSweep: {interval: -1m}"), "error", 4, "negative"),
        (config("scheduler", "scheduler", "gpuTypes: [a100]"), "error", 4, "must be a map"),
        (PREEMPTION + "    enabled: false\n    method: oldest\n", "error", 6, "even while preemption is off"),
        (PREEMPTION + "    enabled: true\n    method: qos\n", "error", 6, "needs qos"),
        (PREEMPTION + "    {enabled: true, method: qos, qos: a, partitions: b}\n", "error", 5, "not allow"),
        (PREEMPTION + "    partitions: [a]\n", "error", 5, "must be a string"),
        (config("syncer", "syncer", "pollIntervall: 1s"), "warning", 4, "drops it"),
        (config("syncer", "slurm", "protocolVersion: '25_05'"), "warning", 4, "drops it"),
    ],
    "cluster-affinity": [
        (TOLERATIONS, "warning", 3, "slurmdbd is unavailable"),
        (AFFINITY + PREFERRED + "jwt: {existingSecret: s}\n", "warning", 5, "preferred"),
        (
            AFFINITY + "   podAntiAffinity: {a: [b]}\njwt: {existingSecret: s}\n",
            "warning",
            4,
            "anti-affinity",
        ),
        (AFFINITY + REQUIRED + SCHEDULER, "info", 3, "the scheduler and the JWT secret Job"),
    ],
    "gpusd-version": [("compute:\n gpusd:\n  enabled: true\n", "warning", 3, "1.1.0, and slurmd opens TCP")],
    "kill-wait": [
        *((f"slurmConfig:\n KillWait: {bad}\n", "error", 2, "65535") for bad in ("30s", -1, 65536, 1.5)),
        ("slurmConfig:\n KillWait: 120\n" + SCHEDULER, "warning", 2, "below 115, where it was 25"),
        ("slurmConfig:\n killwait: '0'\n" + SCHEDULER, "warning", 2, "KillWait=0"),
    ],
    "chart-order": [("\n".join(["# a", SCHEDULER]), "info", 2, "before the sunk chart")],
    "real-memory": [
        (NODES + LIMIT, "warning", 6, "to 61440 MiB, its limit of 64Gi less the reserved 4Gi"),
        (NODES + LIMIT + " reservedMemory: 64Gi\n", "error", 6, "no RealMemory"),
    ],
    "login-spread": [(GROUPS, "info", 2, "maxSkew 1")],
    "node-set-edits": [(NODES, "info", 2, "ignored instead of reverted")],
    "pods-roll": [(NODES, "info", 2, "gpu are replaced once"), (GROUPS, "info", 2, "SSH sessions")],
}

QUIET = {
    "user-pods-default": [
        GROUPS + "    userPods: true\n",
        GROUPS + "    userPods: false\n",
        GROUPS + " enabled: no\n",
    ],
    "topology-plugin": ["compute: {generateTopology: false}\n"],
    "sys-resource": [
        "compute: {securityContext: {privileged: true, capabilities: {}}}\n",
        *(capabilities("compute", f"add: [{name}]") for name in ("SYS_RESOURCE", "CAP_SYS_RESOURCE", "ALL")),
        capabilities("login.common.pod", "add: [SYS_RESOURCE]"),
        capabilities("login.common.pod", "add: []") + " enabled: false\n",
        capabilities("controller", "add: [SYS_NICE]"),
        capabilities("compute.nodes.unused", "add: []"),
    ],
    "security-context": [
        "compute: {securityContext: {privileged: true, runAsUser: 1, runAsGroup: 1, runAsNonRoot: true}}\n",
        "accounting: {securityContext: {readOnlyRootFilesystem: true}}\n",
        APP_ARMOR + "{type: Localhost, localhostProfile: enroot}\n",
        APP_ARMOR + "{type: RuntimeDefault}\n pyxis: {appArmorProfile: runtime/default}\n",
    ],
    "empty-section-enables": [
        "compute: {ssh: {enabled: false}, cacheDropper: {enabled: true}}\n",
        "compute: {cacheDropper: {enabled: false, resources: {limits: {cpu: 1}}}}\n",
        "compute: {cacheDropper: {enabled: true, resources: {limits: {memory: 32Mi}}}}\n",
    ],
    "empty-value-removes-default": [
        "slurmConfig: {MpiDefault: null, InactiveLimit: 0, cgroupConfig: {ConstrainCores: no}}\n",
        "slurmConfig: {PreemptType: ''}\n",
        "accounting: {enabled: false, config: {PurgeJobAfter: ''}}\n",
    ],
    "config-schema": [
        config("syncer", "syncer", "{pollInterval: 1m30s, orphanedPodDelay: '0', slurmNodeCleanUp: false}"),
        config("scheduler", "scheduler", "{gpuTypes: {ANY_NAME: l4}, maxConcurrentReconciles: 1}"),
        PREEMPTION + "    {enabled: false, method: null}\n",
        PREEMPTION + "    {enabled: true, method: partition, partitions: 'a,b'}\n",
    ],
    "cluster-affinity": [
        TOLERATIONS + "accounting: {database: {backend: external}}\n",
        TOLERATIONS + "accounting: {enabled: false}\n",
        "slurmCluster: {spec: {tolerations: [], affinity: {podAffinity: {}}}}\n",
        AFFINITY + REQUIRED + "jwt: {existingSecret: s}\n",
    ],
    "gpusd-version": [f"compute: {{gpusd: {{{key}}}}}\n" for key in ("enabled: false", "version: 1.1.0")],
    "kill-wait": [
        "slurmConfig: {KillWait: 65535}\n",
        *(f"slurmConfig: {{KillWait: {same}}}\n{SCHEDULER}" for same in (30, "''", "null")),
    ],
    "chart-order": ["scheduler: {enabled: false}\n"],
    "real-memory": [
        NODES,
        NODES + LIMIT + "   realMemory: 1000\n",
        NODES + LIMIT + "   config: {RealMemory: 9}\n",
    ],
    "login-spread": [GROUPS + " topologySpreadConstraints: []\n", GROUPS + " enabled: false\n"],
    "node-set-edits": ["compute: {nodes: {layer: {enabled: false}}}\n"],
    "pods-roll": [NODES + "   replicas: 0\n"],
}


@pytest.mark.parametrize(
    ("id", "values", "severity", "line", "words"), [(id, *case) for id in FIRES for case in FIRES[id]]
)
def test_a_clause_fires_once_at_its_line(id, values, severity, line, words):
    findings = found(id, values)
    assert marks(findings) == [f"{severity} v0.yaml:{line}"]
    assert words in findings[0].message


@pytest.mark.parametrize(("id", "values"), [(id, values) for id in QUIET for values in QUIET[id]])
def test_a_clause_that_does_not_apply_stays_quiet(id, values):
    assert found(id, values) == []


def test_default_values_give_only_what_changes_for_everyone():
    assert [(each.id, each.severity) for each in rehearsed("").findings] == [
        ("gpusd-version", "warning"),
        ("topology-plugin", "info"),
        ("leaf-switch-names", "info"),
    ]


def test_layers_are_judged_as_merged():
    assert found("empty-section-enables", "compute: {ssh: {enabled: false}}", "compute: {ssh: {}}") == []
    emptied = found(
        "empty-value-removes-default", "slurmConfig: {MpiDefault: a}", "slurmConfig: {MpiDefault: ''}"
    )
    assert marks(emptied) == ["warning v1.yaml:1"]


def test_replicated_mysql_has_no_outage():
    [finding] = found("cluster-affinity", TOLERATIONS + "database: {mysqlCluster: {replicas: 3}}\n")
    assert "slurmdbd" not in finding.message


def test_extra_conf_counts_where_sunk_reads_slurm_conf_and_not_where_it_reads_values():
    files = {"extra.conf": "TopologyPlugin=topology/block\nKillWait=99999\n"}
    assert marks(found("kill-wait", "", files=files)) == ["error extra.conf:2"]
    assert marks(found("topology-plugin", "", files=files))[0] == "warning extra.conf:1"


def test_the_difference_covers_files_capabilities_ports_and_pods():
    seen = differences(NODES + LIMIT + "slurmConfig: {Prolog: '', KillWait: 9}\n")
    assert seen["slurm.conf: Prolog"] == ("/usr/share/sunk/bin/prolog.sh", "not set")
    assert seen["node set gpu: RealMemory"] == ("the machine's", "61440")
    assert seen["slurmd"][1] == f"{seen['slurmd'][0]}, SYS_RESOURCE"
    assert seen["slurmd, for gpusd"] == ("10400-10407", "10400-10407, 10500")
    assert seen["slurmctld"] == ("running", "restarts once")
    assert "slurm.conf: KillWait" not in seen


def test_values_that_neither_render_nor_load_are_still_rehearsed():
    broken = "controller:\n replicas: two\ncompute: {nodes: {Bad_Name: {enabled: true, gresGpu: '::'}}}\n"
    findings = rehearsed(broken + GROUPS).findings
    assert marks(each for each in findings if each.id == "user-pods-default") == ["warning v0.yaml:6"]
    assert [(each.id, each.line) for each in findings if each.severity == "error"] == [("wrong-type", 2)]


def test_a_7x_file_hears_first_of_8_0_and_then_of_its_translated_values():
    findings = rehearsed("syncer:\n maxConcurrentReconciles: 0\n", old="7").findings
    assert "SUNK 8.0 is built anew" in findings[0].message
    assert "accounting database" in findings[0].message
    assert marks(each for each in findings if each.id == "config-schema") == ["error v0.yaml:2"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ("mysql: {enabled: true}", "Bitnami"),
        ("directoryService: {directories: [{name: a}]}", "SSSD"),
        ("slurm-login: {enabled: true}", "slurm-login"),
        ("login: {replicas: 2}", "shared login replicas"),
        ("compute: {volumes: [{name: a}]}", "no longer reach login"),
        ("slurmConfig: {JobContainerType: job_container/tmpfs}", "Per-job /tmp"),
        (SCHEDULER, "wait forever"),
    ],
)
def test_what_8_0_takes_away_is_named_only_on_the_way_from_7(values, words):
    _, loss = found("release-between", f"# a\n{values}", old="7")
    assert (loss.line, words in loss.message) == (2, True)
    assert found("release-between", values) == []


def test_a_key_that_a_no_break_space_hides_from_the_rules_is_reported():
    findings = found("unknown-key", "login:\n groups\u00a0: [{name: a}]\n typo: 1\n")
    assert marks(findings) == ["warning v0.yaml:2", "warning v0.yaml:3"]
    assert "no-break space" in findings[0].fix
