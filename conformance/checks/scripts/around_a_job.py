from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, worker
from conformance.suite.check import check, control
from conformance.suite.needs import Need


def _part(word: str) -> str:
    return f"#!/bin/sh\necho {word} >>/tmp/parts.$SLURM_JOB_ID\n"


def _words_of_a_job(cluster: Reconciled) -> list[str]:
    job = cluster.submit(command="echo job >>/tmp/parts.$SLURM_JOB_ID")
    # A job is COMPLETING until its epilog has ended.
    assert cluster.await_end(job) == "COMPLETED"
    return cluster.sh(f"cat /tmp/parts.{job}", worker(cluster)).split()


@check(
    "scripts-parts-go-live",
    "The parts of prolog.d and epilog.d MUST run in order of name, whether from files/, the values or a "
    "ConfigMap, and an edit go live with no pod restarted.",
    on=WHOLE,
    needs=[Need.WORKER_FILES],
)
def parts_go_live(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    cluster.kubectl("create", "configmap", "parts", f"--from-literal=30-map.sh={_part('map')}")
    cluster.kubectl("create", "configmap", "etc", "--from-literal=site.txt=here")
    compute = {"prologConfigMap": "parts", "managedEpilogConfig": {"10-end.sh": _part("end")}}

    cluster.deploy(
        {"files/prolog.d/20-file.sh": _part("old")},
        {"compute": compute, "controller": {"etcConfigMap": "etc"}},
    )
    assert _words_of_a_job(cluster) == ["old", "map", "job", "end"]
    assert cluster.sh("cat /etc/slurm/site.txt") == "here"

    cluster.deploy({"files/prolog.d/20-file.sh": _part("new")}, {"compute": dict.fromkeys(compute)})
    assert _words_of_a_job(cluster) == ["new", "job"]
    assert cluster.incarnations() == pods


@control(
    "scripts-other-files-do-not-run",
    "A script outside prolog.d MUST NOT run.",
    on=WHOLE,
    needs=[Need.WORKER_FILES],
)
def other_files_do_not_run(cluster: Reconciled) -> None:
    cluster.deploy({"files/prolog.old/10-stray.sh": _part("stray")})

    assert "stray" not in _words_of_a_job(cluster)
