"""Sets each key of the table in turn, to see that the native target does what the table says of it."""

import json

import pytest

from conformance.driver import merged
from reconciler.spec.keys import VALUES
from reconciler.targets.native.render import render
from tests.support.specs import load

SCRIPT = {"type": "oneshot", "script": "true"}
LOGIN = {"groups": [{"name": "g", "userPods": True}]}
# Enough is on for every key to have something to act on.
BASE = {
    "compute": {"nodes": {"x": {"enabled": True, "replicas": 2}, "probe": {"replicas": 1, "gresGpu": "a:1"}}},
    "partitions": {"x1": {"enabled": True, "feature": "x"}},
    "rest": {"enabled": True},
    "login": LOGIN,
    "scheduler": {"enabled": True},
    "nsscache": {"nsscacheConfig": {"default": {"source": "ldap"}}},
}
REPORTS = ("no-effect", "node-selector-ignored")
PEOPLE = "groups: {g: {gid: 2000}}\nusers: {u: {uid: 1001, groups: [g]}}"
PROBES = {
    "bool": [True, False],
    "int": [7],
    "string": ["probe"],
    "scalar": [7],
    "quantity": ["7Gi"],
    "names": ["probe"],
    "setting": [7],
    "any": ["probe"],
    "text-or-map": [{"name": "probe"}],
    "map": [{"exec": {"command": ["probe"]}}],
    "list": [["probe"]],
}
# By the end of a key's path: a value that the general probe would not do for, and what must be beside it.
SPECIAL = {
    "s6.x.type": ("longrun", SCRIPT),
    **{f"s6.x.{key}": (None, SCRIPT) for key in ("script", "timeoutUp", "timeoutDown", "x")},
    "service.externalName": (None, {"type": "ExternalName"}),
    "service.clusterIP": (None, {"type": "ClusterIP"}),
    "service.externalTrafficPolicy": (None, {"type": "NodePort"}),
    "service.loadBalancerClass": (None, {"type": "LoadBalancer"}),
    "database.storageHost": (None, {"backend": "external"}),
    "database.storagePort": (None, {"backend": "external"}),
    "database.backend": ("external", {}),
    **{
        f"externalDB.{key}": (None, {"enabled": True})
        for key in VALUES.keys["accounting"].keys["externalDB"].keys
        if key != "enabled"
    },
    **{f"mysqlCluster.image.{key}": (None, {"repository": "mariadb"}) for key in ("tag", "digest")},
    "partitions.x": ("Nodes=ALL", {}),
    "initialState": ("drain", {}),
    "initialStateReason": (None, {"initialState": "drain"}),
    "nodes.x.skuCpu": (None, {"resources": {"limits": {"memory": "64Gi"}}}),
    "reservedMemory": (None, {"nodes": {"x": {"resources": {"limits": {"memory": "64Gi"}}}}}),
    "pyxis.appArmorProfile": ("localhost/enroot", {}),
    "pyxis.enrootConfig": ({"ENROOT_MOUNT_HOME": "y"}, {}),
    "nodesetUpdateJobPreemption.method": ("qos", {"enabled": True}),
    "nodesetUpdateJobPreemption.partitions": (None, {"enabled": True, "method": "partition"}),
    "nodesetUpdateJobPreemption.qos": (None, {"enabled": True, "method": "qos"}),
    "nodesetUpdateJobPreemption.timeLimit": ("7", {"enabled": True, "method": "time"}),
    "scope.type": ("namespace", {}),
    "scope.namespaces": (None, {"type": "namespace"}),
    **{key: ("7s", {}) for key in ("scheduler.pollInterval", "terminationOffset", "orphanJobSweep.interval")},
    "managedPrologConfig": ({"10-a.sh": "#!/bin/sh"}, {}),
    "managedEpilogConfig": ({"10-a.sh": "#!/bin/sh"}, {}),
}
# Its files are read from Kubernetes, which the conformance check scripts-parts-go-live covers.
NEEDS_A_CLUSTER = {"controller.etcConfigMap"}
# The native target has a warning for any value other than 1.
ALWAYS_ONE = {"controller.replicas", "accounting.replicas"}


def leaves(shape, path=(), acts=True):
    """Each key that has none below it, and whether the table says that it acts on the native target."""
    acts = acts if shape.targets is None else "native" in shape.targets
    if not shape.keys:
        yield path, shape.kind, acts
    for key, below in shape.keys.items():
        yield from leaves(below, (*path, 0 if shape.kind == "list" else key.replace("*", "x")), acts)


def nested(path, value):
    for key in reversed(path):
        value = [value] if key == 0 else {key: value}
    return value


def outcome(values):
    spec = load(json.dumps(values), settings=PEOPLE)
    rendered = render(spec)
    made = rendered.objects, {path: file.text for path, file in rendered.files.items()}, rendered.details
    return made, [each for each in [*spec.findings, *rendered.findings] if each.id in REPORTS]


@pytest.mark.parametrize("section", VALUES.keys)
def test_a_key_either_changes_what_is_rendered_or_is_reported_and_the_table_says_which(section):
    lies = []
    plain = outcome(BASE)
    for path, kind, acts in leaves(VALUES.keys[section], (section,)):
        name = ".".join(map(str, path))
        value, beside = next((v for end, v in SPECIAL.items() if name.endswith(f".{end}")), (None, {}))
        base = merged(BASE, nested(path[:-1], beside)) if beside else BASE
        before, said_before = outcome(base) if beside else plain
        changes = is_reported = False
        for probe in [value] if value else PROBES[kind]:
            after, said = outcome(merged(base, nested(path, probe)))
            changes |= after != before
            is_reported |= said != said_before
        acts &= name not in ALWAYS_ONE
        if name.startswith("nsscache.nsscacheConfig."):
            continue  # Only keys of known names act there, which test_reading_a_directory.py covers.
        if name not in NEEDS_A_CLUSTER and (changes != acts or not (changes or is_reported)):
            lies.append(f"{name}: the table says {acts}, changes {changes}, reported {is_reported}")
    assert not lies, "\n".join(lies)
