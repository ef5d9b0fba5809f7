"""From `git push` to Live with 10,000 jobs queued, for changes that take the replay and the trial.

Each is timed in turn with a harmless key, which takes neither. The probe is off.
Run it as `slurmcd lab run -- python -m benchmarks.deep_queue`.
"""

import tempfile
import time
from pathlib import Path

from benchmarks.pairs import report
from conformance.driver import Cluster

JOBS = 10_000
PAIRS = 8
_BASE = "MaxJobCount=50000\nPartitionName=side Nodes=ALL MaxTime={minutes}\n"
_PREEMPTION = "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
# 200 kinds of job, by their time and memory.
_SUBMIT = """for n in $(seq {count}); do
    sbatch -Q -p side --chdir=/tmp --time=$((n % 50 + 1)) --mem=$((n / 50 % 4 * 50 + 50)) --wrap "sleep $n"
done"""
CHANGES = {
    "A partition's MaxTime": lambda number: _BASE.format(minutes=101 + number),
    "A key that workers use": lambda number: _BASE.format(minutes=100) + f"MaxStepCount={5000 + number}\n",
    "Preemption turned on": lambda number: _BASE.format(minutes=100) + _PREEMPTION,
}


def to_live(cluster: Cluster, text: str) -> float:
    cluster.write({"extra.conf": text})
    cluster.git("commit", "--all", "--allow-empty", "--message", "Change")
    revision = cluster.git("rev-parse", "HEAD")
    # The live controller saves its state after each reconfigure.
    time.sleep(2)
    start = time.monotonic()
    cluster.git("push")
    assert cluster.settled(revision).state == "Live", cluster.diagnostics()
    return time.monotonic() - start


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder), "benchmark", ["--no-probe"]) as cluster,
    ):
        cluster.deploy({"extra.conf": _BASE.format(minutes=100)})
        cluster.start_job("--nodes=2 --exclusive")
        for _ in range(JOBS // 2000):
            cluster.sh(f"({_SUBMIT.format(count=1000)}) & {_SUBMIT.format(count=1000)}; wait")
        for what, change in CHANGES.items():
            pairs = []
            for number in range(PAIRS):
                judged = to_live(cluster, change(number))
                status = cluster.status()
                pairs.append((judged, to_live(cluster, f"{change(number)}KillWait={40 + number}\n")))
                to_live(cluster, _BASE.format(minutes=100))
            report(what, pairs)
            print(f"  slowest {max(pairs)[0]:.2f} s; steps of the last: {status and status.steps}")


if __name__ == "__main__":
    main()
