"""Fixtures for every tier. A test's tier is its folder: unit, shared, api, slurm or kind."""

import os
from collections import Counter
from pathlib import Path

import pytest

from conformance.lab.apiserver import ApiServer
from conformance.lab.running import Lab
from conformance.lab.slinky import Slinky
from conformance.lab.tools import fetch_tools
from reconciler.findings import Trouble

TESTS = Path(__file__).parent
LAB_TIERS = ("slurm", "kind")
NOT_RUN = "tier not run: "


def tier_of(path):
    return path.relative_to(TESTS).parts[0]


def cannot_run(trouble):
    reason = f"{trouble} {trouble.fix}".strip()
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(NOT_RUN + reason)


def pytest_configure():
    """Hide the user's own clusters from tests and their children, before any import reads them."""
    os.environ["KUBECONFIG"] = os.devnull
    for name in ("KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def own_kubeconfig(request, monkeypatch):
    """KUBECONFIG names the lab in the lab's tiers, and nothing in the others until a test sets it."""
    if tier_of(request.path) in LAB_TIERS:
        monkeypatch.setenv("KUBECONFIG", str(request.getfixturevalue("lab").kubeconfig))


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("SLURMCD_SHARED"):
        pytest.skip(NOT_RUN + "SLURMCD_SHARED does not name a folder of outside test data.")
    return Path(os.environ["SLURMCD_SHARED"])


@pytest.fixture(scope="session")
def tools():
    try:
        return fetch_tools()
    except Trouble as trouble:
        cannot_run(trouble)


@pytest.fixture(scope="session")
def apiserver(tools, tmp_path_factory):
    """One for each xdist worker, so a test may stop it, as long as it starts it again."""
    server = ApiServer(tools, tmp_path_factory.mktemp("apiserver"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def lab():
    try:
        return Lab.current()
    except Trouble as trouble:
        cannot_run(trouble)


@pytest.fixture(scope="session")
def slinky(lab):
    """The real operator. Its absence is no failure, since a machine with no registry can't have it."""
    try:
        named = Slinky.named(lab)
    except Trouble as trouble:
        pytest.skip(f"{NOT_RUN}{trouble} {trouble.fix}")
    with named.installed(lab):
        yield named


@pytest.fixture(scope="module", autouse=True)
def lab_for_its_tiers(request):
    """Skip before a module's own fixtures reach for Docker or kubectl."""
    if tier_of(request.path) in LAB_TIERS:
        request.getfixturevalue("lab")


def pytest_terminal_summary(terminalreporter, config):
    missed = Counter(
        (tier_of(config.rootpath / report.fspath), report.longrepr[2].partition(NOT_RUN)[2])
        for report in terminalreporter.stats.get("skipped", [])
        if isinstance(report.longrepr, tuple) and NOT_RUN in report.longrepr[2]
    )
    for (tier, reason), count in sorted(missed.items()):
        terminalreporter.write_line(f"NOT RUN: {count} of the {tier} tier's tests. {reason}", yellow=True)
