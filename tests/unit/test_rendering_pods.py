import pytest

from reconciler.render.node_sets import node_sets
from reconciler.render.pods import container_settings, pod_metadata, pod_settings
from reconciler.render.stock import image_of
from tests.support.rendering import spec_of


def controller(values):
    spec = spec_of(values)
    component = spec.values.get("controller")
    return pod_settings(spec, component), container_settings(spec, component)


def worker(values):
    spec = spec_of(values)
    component = node_sets(spec)[0][0].values
    return pod_settings(spec, component, compute=True), container_settings(spec, component)


def test_the_defaults_need_nothing_of_coreweaves():
    pod, container = controller("")
    assert pod == {"terminationGracePeriodSeconds": 30}
    assert container == {
        "resources": {"requests": {"cpu": "4", "memory": "16Gi"}, "limits": {"memory": "16Gi"}}
    }


def test_the_clusters_placement_reaches_the_control_plane_and_not_the_workers():
    values = """
        slurmCluster:
          spec:
            affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1.0}]}}
            tolerations: [{key: a, value: 1}]
            priorityClassName: high
            imagePullSecrets: [one, {name: two}]
            dnsConfig: {additionalSearches: [team, example.org]}
        controller: {tolerations: [{key: b, value: null}], securityContext: {runAsUser: 64030}}
        compute: {nodes: {cpu: {enabled: true}}}
    """
    everywhere = {
        "imagePullSecrets": [{"name": "one"}, {"name": "two"}],
        "dnsConfig": {"searches": ["team.svc.cluster.local", "example.org"]},
    }
    pod, container = controller(values)
    assert pod == everywhere | {
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}},
        "tolerations": [{"key": "a", "value": "1"}, {"key": "b"}],
        "priorityClassName": "high",
        "terminationGracePeriodSeconds": 30,
    }
    assert container["securityContext"] == {"runAsUser": 64030}
    assert worker(values)[0] == everywhere


def test_the_api_gets_text_where_it_takes_only_text():
    pod, container = worker("""
        compute:
          nodes:
            cpu:
              enabled: true
              env: [{name: A, value: 010}, {name: B, value: on}]
              resources: {limits: {cpu: 0.5, nvidia.com/gpu: 1}}
              volumes: [{name: s, secret: {secretName: s, defaultMode: 0440, optional: true}}]
              containers: [{name: side, args: [5], ports: [{containerPort: 80}]}]
    """)
    assert container["env"] == [{"name": "A", "value": "010"}, {"name": "B", "value": "on"}]
    assert container["resources"] == {"limits": {"cpu": "0.5", "nvidia.com/gpu": "1"}}
    assert pod["volumes"][0]["secret"] == {"secretName": "s", "defaultMode": 0o440, "optional": True}
    assert pod["containers"] == [{"name": "side", "args": ["5"], "ports": [{"containerPort": 80}]}]


def test_a_components_labels_go_over_the_clusters():
    spec = spec_of("slurmCluster: {spec: {labels: {a: 1.10, b: x}}}\ncontroller: {labels: {b: yes}}")
    metadata = pod_metadata(spec, spec.values.get("controller"))
    assert metadata == {"labels": {"a": "1.10", "b": "yes"}, "annotations": {}}


@pytest.mark.parametrize(
    ("given", "requests", "limits"),
    [
        (
            "limits: {cpu: 500m, memory: 1Gi}",
            {"cpu": "500m", "memory": "1Gi"},
            {"cpu": "500m", "memory": "1Gi"},
        ),
        ("requests: {memory: 32Gi}", {"cpu": "4", "memory": "32Gi"}, {"memory": "32Gi"}),
        ("limits: {memory: 32Gi}", {"cpu": "4", "memory": "16Gi"}, {"memory": "32Gi"}),
    ],
)
def test_a_default_never_puts_a_request_above_its_limit(given, requests, limits):
    _, container = controller(f"controller: {{resources: {{{given}}}}}")
    assert container["resources"] == {"requests": requests, "limits": limits}


def test_the_users_probe_action_replaces_the_default_one():
    _, container = worker("compute: {readinessProbe: {tcpSocket: {port: 6818}}, nodes: {a: {enabled: true}}}")
    assert "exec" not in container["readinessProbe"]
    assert container["readinessProbe"]["tcpSocket"] == {"port": 6818}


def test_storage_is_mounted():
    pod, container = controller("storage: [{name: home, mountPath: /home, claimName: nfs, readOnly: true}]")
    assert pod["volumes"] == [{"name": "home", "persistentVolumeClaim": {"claimName": "nfs"}}]
    assert container["volumeMounts"] == [{"name": "home", "mountPath": "/home", "readOnly": True}]


@pytest.mark.parametrize(
    ("shared", "own", "expected"),
    [
        ("", "", "ghcr.io/slinkyproject/slurmctld:24.11-ubuntu24.04"),
        ("", "tag: 25.10", "ghcr.io/slinkyproject/slurmctld:25.10"),
        ("repository: all, tag: v1", "", "all:v1"),
        ("repository: all, tag: v1", "repository: own", "own:v1"),
        ("repository: all, digest: 'sha256:0a'", "", "all@sha256:0a"),
        ("repository: all, digest: 'sha256:0a'", "tag: v2", "all:v2"),
        ("", "repository: 'host:5000/own', tag: v2, digest: 'sha256:0b'", "host:5000/own:v2@sha256:0b"),
        ("tag: v1", "repository: 'own:v3'", "own:v3"),
    ],
)
def test_an_image_is_the_components_then_the_clusters_then_slinkys(shared, own, expected):
    values = f"slurmCluster: {{spec: {{slurmImage: {{{shared}}}}}}}\ncontroller: {{image: {{{own}}}}}"
    spec = spec_of(values, settings='slurm: "24.11"')
    assert image_of(spec, spec.values.at("controller.image"), "slurmctld") == expected
