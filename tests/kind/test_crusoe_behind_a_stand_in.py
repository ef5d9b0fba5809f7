"""The managed target with real Slurm. The operator is the stand-in in fixtures/, and not Crusoe's."""

import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from fixtures.stand_in_operator import crusoe
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.cli.init import starter_files
from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.slurm.scontrol import parse_config
from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster
from tests.support.operated import CONTROLLER, extra_conf, provision, set_extra_conf

pytestmark = pytest.mark.long

EXAMPLE = (Path(__file__).parents[2] / "clusters/crusoe/extra.conf").read_text()
BY_HAND = "# Raised by hand.\nMaxJobCount = 20000\n\n"
# No static check can know that this image has no such script, and slurmctld will not start without it.
FAULT = "JobSubmitPlugins=lua\n"


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "crusoe") as cluster:
        kube = Clients().get()
        scripts = {"name": "scripts", "configMap": {"name": "scripts", "defaultMode": 0o755}}
        with StandInOperator(kube, cluster.namespace, "1.0"):
            ref = provision(
                kube,
                cluster.namespace,
                lab.image_for_slinky(),
                user_section=BY_HAND,
                worker_volumes=[(scripts, "/home/scripts")],
            )
            texts = [
                f"--from-literal={name}.sh=#!/bin/sh\ntouch /tmp/{name}" for name in ("prolog", "epilog")
            ]
            cluster.kubectl("create", "configmap", "scripts", *texts)
            cluster.write({"cluster.yaml": 'target: managed\nslurm: "26.05"\n', "values.yaml": None})

            def sh(script, check=True):
                return cluster.sh(script, pod=f"{CONTROLLER}-controller-0", check=check)

            cluster.eventually(lambda: "idle" in sh("sinfo -h -o %t", check=False), "a worker")
            job = sh("sbatch --parsable --chdir=/tmp --mem=10 --wrap 'sleep 3600'")
            cluster.eventually(lambda: sh(f"squeue -h -j {job} -o %T") == "RUNNING", "the job to run", 40)
            yield SimpleNamespace(
                cluster=cluster,
                kube=kube,
                ref=ref,
                sh=sh,
                config=lambda: parse_config(sh("scontrol show config")),
                pods_and_job=lambda: (cluster.incarnations(), sh(f"squeue -h -j {job} -o %T")),
                as_it_began=(cluster.incarnations(), "RUNNING"),
            )


def test_a_first_push_that_fails_past_preflight_brings_back_the_lines_that_were_there(site):
    cluster = site.cluster
    revision = cluster.push({"extra.conf": EXAMPLE + FAULT})
    cluster.start_daemon("--no-preflight")
    try:
        status = cluster.settled(revision)
    finally:
        cluster.stop_daemon()

    assert status.state is State.ROLLED_BACK, cluster.diagnostics()
    [fault] = errors(status)
    assert (fault.id, Path(fault.file).name, fault.line) == ("slurm-refused", "extra.conf", 6), fault
    assert extra_conf(site.kube, site.ref) == BY_HAND + crusoe.block()
    assert site.config()["JobSubmitPlugins"] == "(null)"
    assert site.pods_and_job() == site.as_it_began


def test_the_guides_worked_example_goes_live_from_a_push(site):
    status = site.cluster.deploy({"extra.conf": EXAMPLE})

    shown = site.config()
    assert (shown["MaxJobCount"], shown["SchedulerParameters"]) == ("20000", "defer,bf_continue")
    assert (shown["Prolog[0]"], shown["Epilog[0]"]) == ("/home/scripts/prolog.sh", "/home/scripts/epilog.sh")
    assert extra_conf(site.kube, site.ref).endswith(f"END USER SECTION =====\n\n{crusoe.block()}")
    assert [each.id for each in status.findings] == ["watching"]
    assert site.pods_and_job() == site.as_it_began


def test_two_directives_on_a_line_never_reach_the_controller(site):
    site.cluster.deploy({"extra.conf": EXAMPLE})
    before = site.kube.get(site.ref)

    status = site.cluster.settled(
        site.cluster.push({"extra.conf": EXAMPLE + "KillWait=45 MaxArraySize=99\n"})
    )

    assert status.state is State.REJECTED
    assert [(each.id, each.line) for each in errors(status)] == [("two-directives", 6)]
    assert site.kube.get(site.ref) == before


def test_preflight_finds_a_script_that_the_workers_lack(site):
    site.cluster.deploy({"extra.conf": EXAMPLE})

    status = site.cluster.settled(site.cluster.push({"extra.conf": EXAMPLE.replace("epilog.sh", "typo.sh")}))

    assert status.state is State.REJECTED
    assert [(each.id, each.line) for each in errors(status)] == [("missing-script", 4)]


def test_a_change_of_the_operators_block_goes_live_beside_ours(site):
    site.cluster.deploy({"extra.conf": EXAMPLE})
    crusoe.rewrite_block(site.kube, site.ref, lambda lines: f"KillWait=77\n{lines}")

    status = site.cluster.deploy({"extra.conf": EXAMPLE + "killwait=45\nMaxArraySize=99\n"})

    assert (site.config()["KillWait"], site.config()["MaxArraySize"]) == ("77 sec", "99")
    assert ("overridden-by-operator", 6) in [(each.id, each.line) for each in status.findings]
    assert site.pods_and_job() == site.as_it_began


def test_a_controller_left_with_a_broken_hand_edit_is_mended_once_that_is_approved(site):
    cluster = site.cluster
    cluster.deploy({"extra.conf": EXAMPLE})
    set_extra_conf(site.kube, site.ref, f"MaxJobCount=30000 Prolog=/x\n{crusoe.block()}")

    def is_broken():
        pod = Ref("v1", "Pod", cluster.namespace, f"{CONTROLLER}-controller-0")
        site.kube.patch(pod, {"metadata": {"annotations": {"sync": str(int(time.time()))}}})
        return "Parse error" in site.sh("scontrol ping 2>&1", check=False)

    cluster.eventually(is_broken, "scontrol to stop working")
    revision = cluster.push({"extra.conf": "MaxJobCount=30000\n"})
    assert [each.id for each in errors(cluster.settled(revision))] == ["hand-written-lines"]

    cluster.slurmcd("approve", cluster.name, "--revision", revision)
    cluster.reaches(State.LIVE, revision)
    assert site.config()["MaxJobCount"] == "30000"
    assert site.pods_and_job() == site.as_it_began


def test_removing_the_folder_leaves_the_providers_cluster_as_it_is(site):
    cluster = site.cluster
    revision = cluster.deploy({"extra.conf": EXAMPLE}).live_revision
    before = extra_conf(site.kube, site.ref)

    cluster.git("rm", "-r", "clusters")
    cluster.push({"../../README": "No clusters."})

    cluster.eventually(lambda: cluster.status() is None, "the record to go")
    assert (set(site.sh("sinfo -h -o %a").split()), extra_conf(site.kube, site.ref)) == ({"up"}, before)
    assert site.pods_and_job() == site.as_it_began
    cluster.git("read-tree", "-u", "--reset", revision)


def test_a_move_to_another_target_leaves_the_providers_partitions_open(site):
    cluster = site.cluster
    cluster.deploy({"extra.conf": EXAMPLE})
    revision = cluster.push({**starter_files(), "extra.conf": None})
    assert "target-changed" in [each.id for each in errors(cluster.settled(revision))]

    cluster.slurmcd("approve", cluster.name, "--revision", revision)

    cluster.reaches(State.LIVE, revision)
    assert set(site.sh("sinfo -h -o %a").split()) == {"up"}
