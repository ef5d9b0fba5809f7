import itertools
import os

import pytest

from reconciler.kube.client import Clients

_NUMBERS = itertools.count()


@pytest.fixture
def kube(apiserver, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(apiserver.kubeconfig))
    return Clients().get()


@pytest.fixture
def name():
    """For a cluster and its namespace, since a bare API server never finishes deleting one."""
    return f"c{os.getpid()}-{next(_NUMBERS)}"
