import json
from functools import cache

import pytest
import yaml
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from reconciler.cli.main import app
from reconciler.spec.defaults import defaults


@cache
def validator(*arguments):
    schema = json.loads(CliRunner().invoke(app, ["schema", *arguments]).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize(
    ("text", "good"),
    [
        ("", True),
        ("{sunk: 8.2, slurm: 26.05, values: [a.yaml], target: slinky, slinky: '1.0', users: []}", True),
        ("{sunk: 7, values: a.yaml, namespace: a-b}", True),
        ("target: nativ", False),
        ("namepace: a", False),
        ("namespace: A", False),
        ("slurm: '19.05'", False),
    ],
)
def test_the_cluster_schema_tells_good_from_bad(text, good):
    assert validator().is_valid(yaml.safe_load(text)) is good


@pytest.mark.parametrize(
    ("text", "good"),
    [
        ("slurmConfig: {Prolog: null, KillWait: 5, TaskPlugin: [a], cgroupConfig: {A: no}}", True),
        ("compute: {nodes: {a: {replicas: 2, resources: {limits: {cpu: 1, memory: 1Gi}}}}}", True),
        ("slurm: {moco: {enabled: true}}\nother: 1", True),
        ("slurm: {rest: {enabled: 3}}", False),
        ("compute: {nodes: {a: {replicas: '2'}}}", False),
        ("controller: {resources: {limits: {memory: 4GB}}}", False),
        ("controller: {volumes: [a]}", False),
        ("controler: {}", False),
    ],
)
def test_the_values_schema_tells_good_from_bad(text, good):
    assert validator("values").is_valid(yaml.safe_load(text)) is good


def test_the_values_schema_accepts_the_defaults():
    validator("values").validate(defaults("8.2").plain())
