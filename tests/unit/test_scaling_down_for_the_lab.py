import pytest

from conformance.rehearsal_model import model_of
from reconciler.candidate import candidate_in
from reconciler.findings import errors_in
from reconciler.slurm.conf import effective
from reconciler.spec.memory import MemoryTree
from reconciler.upgrade.live import LiveRun
from reconciler.upgrade.report import Report
from tests.support.rehearsing import rehearsed

VALUES = """
    slurmConfig: {KillWait: 45, SchedulerParameters: "", JobCompHost: db.example, Epilog: /notify.sh}
    partitions: {debug: {config: {Nodes: c, MaxTime: 12:00:00, Hidden: YES}}}
    controller: {securityContext: {allowPrivilegeEscalation: false}}
    compute:
      nodes:
        a: {enabled: true, replicas: 64, gresGpu: "h100:8", resources: {limits: {memory: 1Ti}}}
        b: {enabled: true, replicas: 9}
        c: {enabled: true, replicas: 9}
"""
EXTRA = "MaxJobCount=20000\nNodeName=real1 \\\n NodeAddr=real.example\n"


def rendered(model, upgraded):
    files = {f"lab/{name}": text for name, text in model.files(upgraded=upgraded).items()}
    candidate = candidate_in(MemoryTree(files), "lab")
    assert errors_in(candidate.findings) == []
    return candidate.rendered


def test_the_model_keeps_slurms_settings_and_nothing_that_reaches_outside_the_lab():
    model = model_of(rehearsed(VALUES, files={"extra.conf": EXTRA}), "24.11", "26.05")
    before, after = rendered(model, False), rendered(model, True)
    old, new = effective(before.files), effective(after.files)

    assert [each["replicas"] for each in model.values["compute"]["nodes"].values()] == [1, 1, 0]
    assert (new.value("KillWait"), new.value("MaxJobCount")) == ("45", "20000")
    assert [new.partitions["debug"].option(key) for key in ("MaxTime", "Hidden")] == ["12:00:00", "YES"]
    assert (bool(old.value("SchedulerParameters")), new.value("SchedulerParameters")) == (True, "")
    assert [each.controller_image[-5:] for each in (before, after)] == ["24.11", "26.05"]
    assert [
        "allowPrivilegeEscalation" in str(each.controller_pod["containers"][0]) for each in (before, after)
    ] == [False, True]
    assert not any(word in after.files["slurm.conf"].text for word in (".example", "notify"))
    assert "JobCompHost, Epilog, NodeName" in model.notes[-1]


@pytest.mark.parametrize(
    ("state", "survived", "go"), [("Live", True, True), ("Live", False, False), ("RolledBack", True, False)]
)
def test_a_lost_job_or_a_commit_that_is_not_live_is_a_no_go(state, survived, go):
    assert Report(rehearsed(""), live=LiveRun(state=state, jobs=[{"survived": survived}])).go is go
