"""Slurm's own detection of GPUs, on a stand-in for the machine: no GPU and no driver is there.

hwloc is told of two sockets of two cores. The driver's list and the device files are made in the pod.
"""

import pytest

from tests.support.clusters import new_cluster, node_set
from tests.support.judged import said, warnings

MACHINE = """mount -t tmpfs none /proc/driver && mount -t tmpfs none /sys/bus || exit
for gpu in 0 1; do
    listed=/proc/driver/nvidia/gpus/0000:0$gpu:00.0 bus=/sys/bus/pci/drivers/nvidia/0000:0$gpu:00.0
    mkdir -p $listed $bus
    printf 'Model: NVIDIA H100\\nGPU UUID: GPU-%s\\nDevice Minor: \\t %s\\n' $gpu $gpu >$listed/information
    echo $((2 * gpu))-$((2 * gpu + 1)) >$bus/local_cpulist
done
for gpu in $GRANTED; do mknod /dev/nvidia$gpu c 195 $gpu || exit; done"""


def gpus(granted, **more):
    env = {"HWLOC_SYNTHETIC": "package:2 core:2 pu:1", "GRANTED": " ".join(map(str, granted))}
    variables = [{"name": name, "value": value} for name, value in env.items()]
    return node_set(replicas=1, gresGpu=f"h100:{len(granted)}", env=variables, **more)


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "gpu") as cluster:
        s6 = {"machine": {"type": "oneshot", "script": MACHINE}}
        compute = {"s6": s6, "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}
        # The machine that runs this may lack the cores to bind a task to.
        cluster.edit("values.yaml", {"compute": compute, "slurmConfig": {"TaskPlugin": "task/none"}})
        cluster.worker = f"{cluster.name}-cpu-0"
        yield cluster


def shown(cluster, *fields):
    return [cluster.nodes()[cluster.worker][each] for each in fields]


def test_a_gpu_worker_with_fewer_cpus_than_its_machine_registers_and_gives_a_job_its_gpus(cluster):
    assert warnings(cluster.deploy(values=gpus([0, 1], skuCpu=3))) == []
    assert shown(cluster, "Gres", "Sockets", "CPUEfctv") == ["gpu:h100:2(S:0-1)", "2", "3"]
    assert cluster.sh("timeout 60 srun --gpus=2 printenv CUDA_VISIBLE_DEVICES") == "0,1"


@pytest.mark.parametrize(("count", "offered"), [(2, "2"), (None, "4")])
def test_it_takes_a_new_count_of_cpus(cluster, count, offered):
    assert warnings(cluster.deploy(values=gpus([0, 1], skuCpu=count))) == []
    assert shown(cluster, "Gres", "Sockets", "CPUEfctv") == ["gpu:h100:2(S:0-1)", "2", offered]


def test_a_worker_can_give_up_a_gpu_and_is_named_for_having_only_some_of_its_machines(cluster):
    assert warnings(cluster.deploy(values=gpus([0]))) == ["gpus-not-granted"]
    assert f"{cluster.worker} lacks nvidia1" in said(cluster)
