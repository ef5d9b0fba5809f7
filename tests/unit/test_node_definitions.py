import json
import random
from fractions import Fraction

import pytest

from reconciler.render.quantity import parse_quantity
from tests.support.rendering import render


def nodes(compute=None, **definitions):
    return json.dumps({"compute": {"nodes": definitions, **(compute or {})}}, indent=1)


def one_set(compute=None, settings="", **definition):
    return render(nodes(compute, cpu={"enabled": True, **definition}), settings=settings)


def ids(rendering):
    return [finding.id for finding in rendering.findings]


def affinity(*terms):
    selector = {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}


def within(key, *values):
    return {"key": key, "operator": "In", "values": list(values)}


def test_layers_apply_in_listed_order_and_the_sets_own_values_last():
    result = render("""
        compute:
          labels: {from: compute, shared: compute}
          nodes:
            deep: {gresGpu: "a100:8", replicas: 9, labels: {from: deep, deep: x}}
            first: {definitions: [deep], replicas: 1, labels: {from: first}}
            second: {replicas: 2, labels: {from: second}}
            b: {enabled: true, definitions: [first, second]}
            a: {enabled: true, definitions: [second, first], gresGpu: null, labels: {from: a}}
    """)
    a, b = result.sets.values()
    assert (a.name, a.replicas, a.gres, a.values.at("labels.from").text) == ("a", 1, None, "a")
    assert (b.replicas, b.gres) == (2, "gpu:a100:8")
    assert b.values.get("labels").plain() == {"from": "second", "shared": "compute", "deep": "x"}
    assert (b.origin.line, b.values.get("gresGpu").origin.line) == (7, 4)


def test_tolerations_add_up_volumes_go_by_name_and_mounts_by_path():
    values = (
        render("""
        compute:
          volumes: [{name: home, emptyDir: {}}, {name: tmp, emptyDir: {}}]
          volumeMounts: [{name: home, mountPath: /home}, {name: tmp, mountPath: /tmp}]
          nodes:
            base: {tolerations: [{key: a}, {key: b}]}
            cpu:
              enabled: true
              definitions: [base]
              tolerations: [{key: b}, {key: c}]
              volumes: [{name: home, hostPath: {path: /h}}]
              volumeMounts: [{name: home, mountPath: /tmp}]
    """)
        .sets["cpu"]
        .values.plain()
    )
    assert [each["key"] for each in values["tolerations"]] == ["a", "b", "c"]
    assert values["volumes"] == [
        {"name": "home", "hostPath": {"path": "/h"}},
        {"name": "tmp", "emptyDir": {}},
    ]
    assert [each["name"] for each in values["volumeMounts"]] == ["home", "home"]


def test_match_expressions_merge_by_key_into_the_first_term():
    base = {"affinity": affinity([within("pool", "a"), within("os", "linux")], [within("dropped", "x")])}
    own = {"enabled": True, "definitions": ["base"], "affinity": affinity([within("pool", "b", "a")])}
    merged = render(nodes(base=base, cpu=own)).sets["cpu"].values.get("affinity")
    assert merged.plain() == affinity([within("pool", "a", "b"), within("os", "linux")])


def test_layers_that_cannot_be_used_are_reported_at_their_lines():
    result = render("""
        compute:
          nodes:
            a: {definitions: [b]}
            b: {definitions: [a]}
            other: {enabled: true, replicas: 5}
            cpu:
              enabled: true
              nodeSelector: {pool: cpu}
              definitions:
                - a
                - cu130
                - other
    """)
    assert result.found == [
        "node-selector-ignored values.yaml:8",
        "definition-cycle values.yaml:4",
        "unknown-definition values.yaml:11",
        "enabled-definition-as-layer values.yaml:12",
    ]
    assert [each.severity for each in result.findings] == ["warning", "error", "warning", "warning"]
    assert result.sets["cpu"].replicas is None
    assert result.sets["cpu"].values.get("nodeSelector").is_null


@pytest.mark.parametrize(("depth", "expected"), [(30, []), (2000, ["definitions-too-deep"])])
def test_a_ladder_of_doubled_layers_neither_explodes_nor_overflows(depth, expected):
    ladder = {
        f"d{n}": {"definitions": [f"d{n + 1}"] * 2, "tolerations": [{"key": "k"}]} for n in range(depth)
    }
    result = render(nodes(**ladder, **{f"d{depth}": {}}, cpu={"enabled": True, "definitions": ["d0"]}))
    assert sorted(set(ids(result))) == expected
    assert len(result.sets["cpu"].values.get("tolerations").elements) == 1


@pytest.mark.parametrize("seed", range(20))
def test_layering_gives_the_last_scalar_and_every_toleration(seed):
    rng = random.Random(seed)
    definitions, expected = {}, {}
    for name in "abcdef":
        layers = rng.sample(sorted(definitions), rng.randint(0, len(definitions)))
        own = {"replicas": rng.randrange(9)} if rng.random() < 0.4 else {}
        definitions[name] = {"definitions": layers, "tolerations": [{"key": name}], **own}
        counts = [expected[layer][0] for layer in layers] + [own.get("replicas")]
        last = next((count for count in reversed(counts) if count is not None), None)
        expected[name] = last, {name}.union(*(expected[layer][1] for layer in layers))
    definitions["f"]["enabled"] = True
    made = render(nodes(**definitions)).sets["f"]
    assert made.replicas == expected["f"][0]
    assert sorted(each["key"] for each in made.values.get("tolerations").plain()) == sorted(expected["f"][1])


def test_slurmd_is_told_the_sets_features_gpus_cpus_memory_and_config():
    result = one_set(
        staticFeatures=["ssd", "ib"],
        gresGpu="h100:8",
        skuCpu="128",
        resources={"limits": {"cpu": "110500m", "memory": "960Gi"}},
        config={"weight": 1, "Gres": "nic:2", "feature": "x"},
        initialState="drain",
        initialStateReason="new, rack=4",
    )
    assert result.sets["cpu"].conf == (
        "Features=cpu,ib,ssd,x Gres=gpu:h100:8,nic:2 CPUs=110 RealMemory=978944 "
        'State=DRAIN Reason="new, rack=4" weight=1'
    )
    assert result.findings == []


@pytest.mark.parametrize(
    ("sunk", "own", "expected"),
    [
        ("8.2", {}, 12288),
        ("8.1", {}, None),
        ("7", {}, None),
        ("8.2", {"realMemory": 16000}, 16000),
        ("7", {"realMemory": "2Gi"}, 2048),
        ("8.2", {"config": {"realmemory": 900}}, 900),
        ("8.2", {"resources": {}}, None),
    ],
)
def test_real_memory_is_the_limit_less_the_reserve_from_8_2(sunk, own, expected):
    result = one_set(settings=f'sunk: "{sunk}"', **{"resources": {"limits": {"memory": "16Gi"}}} | own)
    assert result.sets["cpu"].real_memory == expected


@pytest.mark.parametrize(("reserve", "line"), [("", 6), ("  reservedMemory: 8Gi\n", 7)])
def test_no_memory_left_is_an_error_at_the_users_line(reserve, line):
    values = (
        "compute:\n  nodes:\n    cpu:\n      enabled: true\n      resources:\n        limits: {memory: 4Gi}\n"
    )
    assert render(values + reserve).found == [f"no-memory-for-jobs values.yaml:{line}"]


@pytest.mark.parametrize(("text", "expected"), [("2048", ["memory-without-unit"]), ("0", []), ("2Gi", [])])
def test_a_reserve_with_no_unit_gets_a_warning(text, expected):
    assert ids(one_set({"reservedMemory": text})) == expected


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"realMemory": 0}, "no-memory-for-jobs"),
        ({"realMemory": "lots"}, "no-memory-for-jobs"),
        ({"skuCpu": "many"}, "bad-quantity"),
        ({"skuCpu": 100000}, "bad-quantity"),
        ({"config": {"CPUs": "4G"}}, "bad-quantity"),
        ({"staticFeatures": ["a b"]}, "bad-feature"),
        ({"gresGpu": "h100:8 Weight=1"}, "bad-gres"),
        ({"gresGpu": "h100"}, "gpu-count-missing"),
        ({"gresGpu": "h100:8", "resources": {"limits": {"nvidia.com/gpu": 4}}}, "gpu-count-mismatch"),
        ({"resources": {"limits": {"nvidia.com/gpu": 4}}}, "gpus-without-gres"),
        ({"config": {"nodeName": "x"}}, "owned-key"),
        ({"config": {"Weight": "1 Port=9"}}, "unsafe-value"),
        ({"initialState": "asleep"}, "bad-initial-state"),
    ],
)
def test_a_faulty_definition_gets_one_finding(definition, expected):
    assert ids(one_set(**definition)) == [expected]


@pytest.mark.parametrize("name", ["GPU", "a_b", "a-", "a b", "all", "x" * 49])
def test_a_name_that_kubernetes_or_slurm_would_not_take_is_refused(name):
    result = render(nodes(**{name: {"enabled": True}, "x" * 48: {"enabled": True}}))
    assert ids(result) == ["bad-node-set-name"]
    assert list(result.sets) == ["x" * 48]


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("500m", Fraction(1, 2)),
        ("1.5Gi", 3 * 2**29),
        ("1G", 10**9),
        ("1e3", 1000),
        ("1E", 10**18),
        (".5", 0.5),
    ]
    + [(text, None) for text in ("", "4GB", "4gi", "1K", "1e3Mi", "1 Gi", "1e999999999", "1\n")],
)
def test_quantities_are_read_as_kubernetes_reads_them(text, amount):
    assert parse_quantity(text) == amount
