import random
import string

import pytest

from reconciler.cli.init import starter_files
from reconciler.kube.ref import Ref
from tests.support.fleet import Branch, ids, record_writes


def starter(name, **more):
    return {f"clusters/{name}/{file}": text for file, text in (starter_files() | more).items()}


def noise(kibibytes):
    return "".join(random.Random(1).choices(string.ascii_letters + string.digits + "\n", k=kibibytes * 1024))


@pytest.fixture
def branch(kube, name):
    return Branch(name)


def test_server_defaults_cause_no_second_write_and_no_key_is_made_again(branch, kube, name, monkeypatch):
    values = starter_files()["values.yaml"].replace("cpu: 10m", "cpu: 1000m")
    status = branch.commit(starter(name, **{"values.yaml": values}))[name]
    assert (status.state, status.wait.reason) == ("Applying", "the controller's pod")
    assert set(kube.get(Ref("v1", "Secret", name, f"{name}-keys"))["data"]) >= {"slurm.key", "jwt.key"}
    writes = record_writes(monkeypatch)
    branch.restart()
    assert branch.again(name).state == "Applying"
    assert writes == []


def test_a_file_of_600_kib_is_applied(branch, kube, name):
    assert branch.commit(starter(name, **{"files/big": noise(600)}))[name].state == "Applying"
    assert kube.get(Ref("v1", "ConfigMap", name, f"{name}-config"))["data"]["big"] == noise(600)


def test_a_file_of_over_a_mib_is_refused_by_name_before_any_write(branch, kube, name):
    status = branch.commit(starter(name, **{"files/big": noise(1126)}))[name]
    assert (status.state, status.findings[0].file) == ("Rejected", f"clusters/{name}/files/big")
    assert kube.list("apps/v1", "StatefulSet", name) == []


def test_a_misspelt_pod_field_is_refused_at_its_node_set(branch, name):
    values = starter_files()["values.yaml"] + "      tolerations: [{kye: gpu, operator: Exists}]\n"
    status = branch.commit(starter(name, **{"values.yaml": values}))[name]
    assert ids(status) == ["object-refused"]
    assert "kye" in status.message
    assert values.split("\n")[status.findings[0].line - 1].strip() == "cpu:"
