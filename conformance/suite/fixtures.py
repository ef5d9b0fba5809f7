"""The subjects that a check can ask for by name."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from conformance.subjects.hosts import host_for
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.plugin import check_in
from conformance.suite.settings import Settings, current_settings


class Stage:
    """Holds the one scenario that this process is working through."""

    def __init__(self, folders: pytest.TempPathFactory) -> None:
        self._folders, self._stack = folders, ExitStack()
        self._scenario: Scenario | None = None
        self._made: Reconciled | BaseException

    def cluster_of(self, scenario: Scenario) -> Reconciled:
        if scenario != self._scenario:
            self.clear()
            self._scenario = scenario
            try:
                self._made = self._deploy(scenario)
            except (Exception, pytest.skip.Exception) as cause:
                # Its other checks then end at once, and for the same reason.
                self._made = cause
        elif isinstance(self._made, Reconciled):
            self._made.tidy()
        if isinstance(self._made, BaseException):
            raise self._made
        return self._made

    def _deploy(self, scenario: Scenario) -> Reconciled:
        folder = self._folders.mktemp(scenario.name)
        cluster = self._stack.enter_context(Reconciled(folder, scenario.name, current_settings()))
        cluster.values(compute={"nodes": {"cpu": {"replicas": scenario.workers}}})
        scenario.prepare(cluster)
        cluster.operator.provide(cluster, scenario.workers)
        cluster.deploy()
        cluster.operator.started(cluster)
        return cluster

    def clear(self) -> None:
        self._scenario = None
        self._stack.close()


STAGE = pytest.StashKey[Stage]()


@pytest.fixture(scope="session")
def stage(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stage]:
    made = request.config.stash[STAGE] = Stage(tmp_path_factory)
    yield made
    made.clear()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    """A cluster goes as soon as its last check is done, which frees the machine for the others."""
    if STAGE in item.config.stash and nextitem and check_in(nextitem).scenario != check_in(item).scenario:
        item.config.stash[STAGE].clear()


@pytest.fixture
def settings() -> Settings:
    return current_settings()


@pytest.fixture
def cluster(request: pytest.FixtureRequest, stage: Stage) -> Reconciled:
    """The cluster of the check's scenario: Live, with no jobs and no drains."""
    scenario = check_in(request.node).scenario
    assert scenario, "A check that takes `cluster` names its scenario with on=."
    return stage.cluster_of(scenario)


@pytest.fixture
def plain(settings: Settings) -> Iterator[Plain]:
    """The image with nothing of slurmcd's in it. `plain.start()` starts Slurm."""
    with host_for(settings.image, settings.prefix, in_lab=settings.in_lab) as host:
        yield Plain(host, settings.auth)
