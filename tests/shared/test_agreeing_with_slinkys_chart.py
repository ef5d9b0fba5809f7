"""Our resources against those of `helm template` on Slinky's real chart."""

import base64
import os
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from conformance.lab.slinky import CHARTS
from reconciler.candidate import candidate_in
from reconciler.findings import errors_in
from reconciler.spec.memory import MemoryTree
from tests.support.chart_values import random_values

# Each says why our resources are not the chart's.
EXPLAINING = {"slinky-values", "not-a-spec", "not-supported", "image-missing", "partition-without-nodes"}
EXPLAINING |= {"unknown-node-set", "wrong-type"}


@pytest.fixture(scope="module")
def chart():
    if not os.environ.get(CHARTS):
        pytest.skip(f"Slinky's chart is not here. Name the helm/ folder of its source in {CHARTS}.")
    folder = Path(os.environ[CHARTS], "slurm")
    return folder, yaml.safe_load((folder / "Chart.yaml").read_text())["version"].rpartition(".")[0]


def tidy(data):
    """Less what neither Kubernetes nor the operator can tell from nothing."""
    if isinstance(data, dict):
        kept = {key: tidy(each) for key, each in data.items() if each is not None}
        droppable = ("imagePullSecrets", "priorityClassName", "env", "globalDefault", "description")
        return {key: each for key, each in kept.items() if each or key not in droppable}
    return list(map(tidy, data)) if isinstance(data, list) else data


def comparable(objects):
    found = {}
    for each in map(tidy, filter(None, objects)):
        for holder in (each, each.get("spec", {}).get("template", {})):
            metadata = holder.get("metadata", {})
            labels = metadata.pop("labels", {}).items()
            marks = ("helm.sh/", "app.kubernetes.io/", "slurmcd.io/", "loginset.slinky.slurm.net/")
            metadata["labels"] = {key: value for key, value in labels if not key.startswith(marks)}
            holder["metadata"] = {key: value for key, value in metadata.items() if value}
        if each["kind"] == "Secret":
            texts = each.pop("stringData", {}).items()
            each["data"] = each.get("data", {}) | {k: base64.b64encode(v.encode()).decode() for k, v in texts}
        if each["kind"] == "PriorityClass":
            each["value"] = float(each["value"])
        if each["metadata"]["name"].endswith("-dcgm"):
            each["data"] = sorted(each["data"])
        found[each["kind"], each["metadata"]["name"]] = each
    return found


def differences(ours, theirs, path=()):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours.keys() | theirs.keys():
            yield from differences(ours.get(key), theirs.get(key), (*path, key))
    elif ours != theirs:
        yield path, ours, theirs


def compare(tools, chart, text):
    """Returns whether there were resources to compare."""
    folder, release = chart
    settings = f'target: slinky\nslinky: "{release}"\nrelease: prod\nnamespace: hpc\n'
    ours = candidate_in(MemoryTree({"c/cluster.yaml": settings, "c/values.yaml": text}), "c")
    command = [tools.helm, "template", "prod", folder, "--namespace=hpc", "--values=-"]
    theirs = subprocess.run(command, input=text, capture_output=True, text=True)
    if {each.id for each in errors_in(ours.findings)} & EXPLAINING:
        return False
    # The chart crashes on `resources: null` beside DCGM.
    if "interface conversion" in theirs.stderr or any("LoginSets" in each.message for each in ours.findings):
        return False
    assert theirs.returncode == 0, (theirs.stderr, text)
    made_once = {("Secret", name) for name in ours.rendered.details["secrets"]}
    expected = comparable(yaml.safe_load_all(theirs.stdout))
    assert made_once <= expected.keys(), text
    # 1.0 makes its keys even where the values name others.
    unused = {key for key in expected if key[0] == "Secret" and "-auth-" in key[1] and release == "1.0"}
    expected = {key: each for key, each in expected.items() if key not in made_once | unused}
    assert list(differences(comparable(ours.rendered.objects), expected)) == [], text
    return True


def test_each_real_file_gives_the_charts_resources_or_a_finding_says_why_not(tools, chart, shared):
    files = sorted((shared / "corpus/slinky").rglob("*.yaml"))
    compared = [file.name for file in files if compare(tools, chart, file.read_text())]
    assert {"slurm-bridge-hybrid.yaml", "slurm-bridge-external.yaml"} <= {*compared}


def test_the_charts_own_defaults_are_ours(tools, chart):
    assert compare(tools, chart, "{}")
    assert compare(tools, chart, (chart[0] / "values.yaml").read_text())


def test_random_values_give_the_charts_resources(tools, chart):
    texts = [random_values(random.Random(seed), chart[1]) for seed in range(150)]
    assert sum(compare(tools, chart, text) for text in texts) > 100
