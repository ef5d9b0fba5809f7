import json

import pytest
import yaml
from jsonschema import Draft7Validator

from reconciler.findings import Refusal
from reconciler.spec.defaults import defaults
from reconciler.spec.folder import FolderTree
from reconciler.spec.load import load_values
from reconciler.spec.merge import merge, over_defaults
from reconciler.spec.scalars import as_helm_names, as_helm_prints, typed
from reconciler.spec.schema import values_schema
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml
from tests.support.specs import load


def read(text):
    return parse_yaml("f.yaml", text.removeprefix("\ufeff"))[0]


def as_helm_holds(value):
    if isinstance(value.data, dict):
        return {as_helm_names(typed(key)): as_helm_holds(each) for key, each in value.data.items()}
    return value.plain()


def without_nulls(plain):
    if not isinstance(plain, dict):
        return plain
    return {key: without_nulls(value) for key, value in plain.items() if value is not None}


def outcome(case):
    layers = [read(text) for text in case["files"]]
    if case["subchart_values"] is None:
        return over_defaults(merge(Value({}), *layers), read(case["chart_values"]))
    given = merge(read(case["chart_values"]), *layers).get("slurm")
    return over_defaults(given, read(case["subchart_values"] + "global: {}"))


def test_files_merge_and_scalars_print_as_in_every_measured_case(shared):
    # slurmcd has no --set.
    cases = [case for case in json.loads((shared / "cases/helm-values.json").read_text()) if not case["set"]]
    assert len(cases) > 35
    for case in cases:
        # Where the two differ, documents go as in Helm 4 and nulls as in Helm 3.
        helm = case["helm"]["4.2.0" if case["case"] == "multi document" else "3.19.0"]
        if "error" in helm:
            with pytest.raises(Refusal):
                outcome(case)
            continue
        result = outcome(case)
        held = as_helm_holds(result) if case["case"] == "keys" else result.plain()
        assert held == json.loads(json.dumps(helm["values"]), parse_int=float), case["case"]
        for key, printed in helm["printed"].items():
            if printed["kind"] in ("bool", "float64", "string"):
                assert as_helm_prints(result.get(key).data) == printed["text"], key


def rows(shared, release):
    return json.loads((shared / f"reference/sunk-{release}-parameters.json").read_text())


def nested(key, value):
    for part in reversed(key.replace("[", ".[").split(".")):
        value = [value] if part.startswith("[") else {part: value}
    return value


@pytest.mark.parametrize("release", ["7", "8.2"])
def test_every_documented_key_is_known_takes_its_default_and_refuses_a_wrong_type(shared, release):
    for row in rows(shared, release):
        spec = load(json.dumps(nested(row["key"], row.get("default"))), settings="target: helm", sunk=release)
        assert [each for each in spec.findings if each.id != "helm-garbles"] == [], row["key"]
        wrong = [[{}]] if row["type"] in ("object", "map") else {"a": {"b": {}}}
        if row["key"] in ("login.sshdConfig", "moco.mysqlCluster.config"):
            wrong = [1]  # Typed as text, with a map for an example.
        try:
            findings = load(json.dumps(nested(row["key"], wrong)), sunk=release).findings
        except Refusal as refusal:
            findings = refusal.findings
        assert "wrong-type" in [each.id for each in findings], row["key"]


def test_the_8_2_defaults_are_the_documented_ones(shared):
    for row in rows(shared, "8.2"):
        documented = without_nulls(row.get("default"))
        if documented or documented is False:
            ours = defaults("8.2").at(row["key"]).plain()
            if row["key"] == "slurmConfig":
                del ours["namespaceConfig"]
            assert ours == documented, row["key"]


def test_the_7x_slurm_settings_are_the_documented_ones(shared):
    documented = {}
    for row in rows(shared, "7"):
        if row["key"].startswith(("slurmConfig.", "accounting.config.")) and row["default"] not in (None, []):
            items = row["default"] if isinstance(row["default"], list) else [row["default"]]
            documented.setdefault(row["key"].partition("[")[0], []).extend(map(str, items))
    del documented["slurmConfig.cgroupConfig"]
    ours = {
        f"{section}.{key}": value.text
        for section in ("slurmConfig", "accounting.config")
        for key, value in defaults("7").at(section).entries.items()
        if value.text
    }
    assert ours == {key: ",".join(items) for key, items in documented.items()}


@pytest.mark.parametrize("overlay", ["eks", "generic"])
def test_coreweaves_files_load_as_7x_with_no_unknown_key(shared, overlay):
    tree, names = (
        FolderTree(shared / "corpus/sunk"),
        [f"sunk-anywhere-{name}.yaml" for name in ("base", overlay)],
    )
    spec = load_values(tree, names)
    assert spec.sunk == "7"
    assert {each.id for each in spec.findings} == {"no-effect"}
    assert spec.values.at("database.mysqlCluster.persistence.storageClassName").origin.file == names[1]
    assert spec.values.at("login.common.pod.volumeMounts").plain() == [
        {"name": "shared-home", "mountPath": "/home"}
    ]
    for name in names:
        Draft7Validator(values_schema()).validate(yaml.safe_load(tree.read(name)))
