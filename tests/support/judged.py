"""A cluster of two workers and three partitions, for commits that are valid and do harm all the same."""

from reconciler.state.status import State
from tests.support.clusters import errors, node_set

BASE = {
    "side": "PartitionName=side Nodes=ALL",
    "hi": "PartitionName=hi Nodes=ALL",
    "licenses": "Licenses=lic:4",
}


def conf(*more, **changed):
    """The lines of BASE are 1 to 3, and `more` follows them."""
    return {"files": {"extra.conf": "".join(f"{line}\n" for line in [*(BASE | changed).values(), *more])}}


def start(cluster, **workers):
    cluster.good = cluster.deploy(**conf(), values=node_set(staticFeatures=["ssd"], **workers)).live_revision


def go_back(cluster):
    cluster.git("read-tree", "-u", "--reset", cluster.good)
    cluster.deploy()


def empty_the_queue(cluster):
    cluster.sh("scancel --user=root; scancel --user=daemon")
    cluster.eventually(lambda: not cluster.sh("squeue -h"), "the queue to empty")


def stopped(cluster, commit):
    """The state, and each error as `id file:line`."""
    status = cluster.settled(cluster.push(**commit))
    prefix = f"clusters/{cluster.name}/"
    return status.state, [
        f"{each.id} {each.file.removeprefix(prefix)}:{each.line}" for each in errors(status)
    ]


def said(cluster):
    return " ".join(each.message for each in cluster.status().findings)


def line_of(cluster, file, text):
    return next(n for n, line in enumerate((cluster.spec / file).read_text().splitlines(), 1) if text in line)


def states(cluster):
    return {
        name.rpartition("-")[2]: node["State"].partition("+DYNAMIC_NORM")[0]
        for name, node in cluster.nodes().items()
    }


def a_new_job_runs(cluster, options="--nodes=2"):
    assert cluster.await_end(cluster.submit(options, "srun true")) == "COMPLETED"


def approve(cluster):
    revision = cluster.status().desired_revision
    assert cluster.slurmcd("approve", cluster.name, "--revision", revision).returncode == 0
    return cluster.reaches(State.LIVE, revision)


def warnings(status, *, lines=False):
    """Less the one that every cluster has in a lab with no cgroup v2."""
    found = [each for each in status.findings if each.severity == "warning" and each.id != "oom-uncontained"]
    return [(each.id, each.line) if lines else each.id for each in found]
