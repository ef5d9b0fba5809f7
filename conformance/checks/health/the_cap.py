"""Twelve nodes that have no slurmd, whose programs are started side by side in one container."""

import shlex

from conformance.subjects.plain import Plain
from conformance.suite.check import check, control
from reconciler.components.health.checks import RUNNER
from reconciler.spec.load import load_cluster
from reconciler.spec.memory import MemoryTree
from reconciler.targets.native.render import render

_NODES = "SlurmdTimeout=0\nNodeName=x[1-12] NodeAddr=127.0.0.1 Port=[17001-17012]"
_SPEC = {
    "c/cluster.yaml": "health: {maxDrained: 25%, disk: {enabled: false}}",
    "c/values.yaml": "{}",
    "c/files/health.d/bad": "#!/bin/sh\nexit 2\n",
}


def _drained_after(plain: Plain, program: str) -> int:
    plain.sh(f"for n in $(seq 12); do (export SLURMD_NODENAME=x$n; {program}) & done; wait")
    return sum("DRAIN" in each["State"] for each in plain.nodes().values())


@check(
    "health-cap-holds-with-no-daemon",
    "A check that fails on twelve nodes at once MUST drain just the set share, with no daemon to help.",
)
def cap_holds_with_no_daemon(plain: Plain) -> None:
    plain.start(_NODES)
    for path, file in render(load_cluster(MemoryTree(_SPEC), "c")).files.items():
        if "health" in path:
            plain.sh(f"printf %s {shlex.quote(file.text)} | install -D /dev/stdin /etc/slurm/{path}")
    plain.sh('mkdir -p /run/slurmcd; for n in $(seq 12); do echo "$PATH" >/run/slurmcd/health.x$n; done')

    rounds = [_drained_after(plain, f"/etc/slurm/{RUNNER}") for _ in range(2)]

    # Of the thirteen, with n1. A node that stood back in the first round has its turn in the second.
    assert rounds[0] <= rounds[1] == 3, f"The rounds left {rounds} nodes drained."


@control(
    "health-counting-first-is-no-cap",
    "Programs that all count the drained nodes before any of them drains its own MUST pass the same share.",
)
def counting_first_is_no_cap(plain: Plain) -> None:
    plain.start(_NODES)
    plain.sh("rm -rf /tmp/counted; mkdir /tmp/counted")
    program = """drained=$(sinfo -h -N -t drain | wc -l); : >/tmp/counted/$n
        until [ $(ls /tmp/counted | wc -l) = 12 ]; do sleep 0.5; done
        [ $drained -ge 3 ] || scontrol update NodeName=x$n State=DRAIN Reason=bad"""

    assert _drained_after(plain, program) == 12
