"""The API server that the api tier runs on."""

import pytest

from conformance.lab.programs import run
from reconciler.findings import Trouble


def test_objects_outlast_a_stop_and_a_start(apiserver, tools):
    kubectl = (tools.kubectl, "--kubeconfig", apiserver.kubeconfig)
    run(*kubectl, "create", "configmap", "outlasts", "--from-literal=key=kept")
    apiserver.stop()
    try:
        with pytest.raises(Trouble, match="refused"):
            run(*kubectl, "get", "configmap", "outlasts")
    finally:
        apiserver.start()
    assert run(*kubectl, "get", "configmap", "outlasts", "-o=jsonpath={.data.key}") == "kept"


def test_an_account_with_no_role_is_forbidden(apiserver, tools, tmp_path):
    admin = (tools.kubectl, "--kubeconfig", apiserver.kubeconfig)
    run(*admin, "create", "serviceaccount", "roleless")
    token = run(*admin, "create", "token", "roleless").strip()
    with pytest.raises(Trouble, match="Forbidden"):
        run(
            tools.kubectl, "--kubeconfig", apiserver.kubeconfig_for(token, tmp_path / "config"), "get", "pods"
        )
