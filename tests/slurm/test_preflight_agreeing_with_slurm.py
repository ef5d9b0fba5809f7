import json

from reconciler.findings import errors_in
from tests.support.scratch_slurm import files_of, idle_container, verdict_on

BASE = """ClusterName=lab
SlurmctldHost=ctl(127.0.0.1)
ProctrackType=proctrack/linuxproc
NodeName=n[1-{count}] NodeHostname=ctl NodeAddr=127.0.0.1 Port=[17001-1700{count}] CPUs=2 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
"""
# A controller starts with these, but its workers or their jobs do not.
NOT_FOR_WORKERS = {"bad_task_plugin", "bad_proctrack_plugin", "bad_mpi_default"}


def test_the_preflight_refuses_what_slurm_was_seen_to_refuse_at_a_line_of_the_users(shared, lab):
    wrong, refused = [], 0
    with idle_container(lab.image()) as controller, idle_container(lab.image()) as worker:
        for case in json.loads((shared / "cases/slurm-lines.json").read_text()):
            for version, result in case["result_by_version"].items():
                if not version.startswith(lab.release):
                    continue
                others = {"inc.conf": "MinJobAge=9\n", **case.get("files", {})}
                files = files_of(BASE.format(count=case["base"][0]), case["lines"], others)
                errors = errors_in(verdict_on(files, controller, worker, node_conf="").findings)
                if result["accepted"] and case["name"] not in NOT_FOR_WORKERS:
                    agrees = {error.id for error in errors} <= {"missing-script"}
                else:
                    agrees = errors and all(error.file in {"extra.conf", *others} for error in errors)
                    refused += 1
                if not agrees:
                    wrong.append((case["name"], errors))
    assert wrong == []
    assert refused > 50
