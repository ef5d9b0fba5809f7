"""The two questions of a trial, each for a scratch Slurm of its own.

Would a job be taken and given nodes? That needs the real partitions, nodes and rules, but no slurmd.
Would its task be launched? That needs a slurmd of the real image, but none of those.
"""

import re
import secrets
import shlex
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, ExitStack

from reconciler.findings import Trouble
from reconciler.judge.edits import Setup
from reconciler.judge.isolation import disarm
from reconciler.judge.nodes import Definition
from reconciler.judge.sandbox import Container, Sandbox, running
from reconciler.preflight import overrides
from reconciler.preflight.auth import use_throwaway_auth
from reconciler.preflight.image import Image
from reconciler.preflight.scratch import Scratch
from reconciler.shell import Result
from reconciler.slurm import errors
from reconciler.slurm.queue import NO_TIME

# Slurm can limit the lengths of a script and of its command line. This makes each that of a short real one.
_PADDING = "x" * 200
BARE_JOB = f"#!/bin/sh\n# {_PADDING}\nsrun true\n"
# The key for a job that names no partition.
DEFAULT = ""

_NODE = "slurmcd-trial"
_SECONDS = 15
_MOST_BOOTS = 3
# These are the site's rules for a job, and only judge it.
_RULES = {"CliFilterPlugins", "JobSubmitPlugins"}
# root is exempt from some limits, and barred by others.
_AS_A_USER = """chmod -R a+rX . && chmod go= key etc/slurm.key 2>/dev/null
as='setpriv --reuid=1 --regid=1 --clear-groups'
[ "$(id -u)" = 0 ] && [ ! -s token ] && $as true 2>/dev/null || as=
"""
# Each kind of submission sees what the other does not. With no slurmd, the job never runs.
_SUBMIT = """
timeout {seconds} $as sbatch --test-only {options} job {padding} 2>said ||
    {{ code=$?; cat said >&2; exit $code; }}
id=$(timeout {seconds} $as sbatch --parsable {options} job {padding}) || exit
! squeue -h -j "${{id%;*}}" -o 'it is left with Reason=%r and TimeLimit=%l' 2>/dev/null |
    grep -e =JobHeld -e '={no_time}$' >&2"""


def admission(
    here: Container, setup: Setup, nodes: Mapping[str, Definition], job: str, partitions: Collection[str]
) -> dict[str, str]:
    """Why Slurm would refuse the job, or never start it, by each of `partitions` in which that is so."""
    refusals, left, in_vain = dict[str, str](), [*partitions], 0
    while left:
        if in_vain == _MOST_BOOTS:
            raise Trouble("The trial's controller is too slow: it gives its nodes up before it is asked.")
        in_vain += 1
        with _controller(here, _admitting(here, setup, nodes, job), secrets.token_hex(32)) as box:
            while left:
                where = shlex.quote(f"--partition={left[0]}") if left[0] else ""
                submit = _SUBMIT.format(seconds=_SECONDS, options=where, padding=_PADDING, no_time=NO_TIME)
                result = box.run(_AS_A_USER + submit, 2 * _SECONDS + 15)
                if result.code == 124:
                    return refusals | dict.fromkeys(left, _said(result, box, setup))
                if result.code and box.has_lost_nodes():
                    break
                if result.code:
                    refusals[left[0]] = _said(result, box, setup)
                left, in_vain = left[1:], 0
    return refusals


def _admitting(here: Container, setup: Setup, nodes: Mapping[str, Definition], job: str) -> Scratch:
    scratch = _harmless(setup, here.image, keep=_RULES)
    scratch.extra_files["job"] = job
    scratch.edit_options("NodeName", ("reason",), ("State", "IDLE"))
    for name, options in nodes.items():
        pairs = [(key, value) for key, value in options.items() if value and key != "topology"]
        scratch.add_line([("NodeName", name), *pairs, ("NodeAddr", here.image.loopback), ("State", "IDLE")])
    scratch.drop("MaxNodeCount")
    # So that Slurm refuses a job that it would otherwise keep waiting for ever.
    scratch.override("EnforcePartLimits", "ALL")
    # Closing a partition by name is meant, and the scratch pod is not one of the site's hosts.
    scratch.edit_options("PartitionName", ("allocnodes",), ("State", "UP"))
    return scratch


def launch(here: Container, worker: Container, setup: Setup, memory: str) -> str | None:
    """Why a task would not run, if it would not. `memory` is the node's, in MiB."""
    key, ports = secrets.token_hex(32), (overrides.any_port(), overrides.any_port())
    control, work = (_one_node(setup, each.image, ports, memory) for each in (here, worker))
    overrides.as_controller(control, here.image, ())
    overrides.as_worker(work, worker.image, worker.unseen, ports[1])
    for scratch in (control, work):
        scratch.override("SlurmUser", here.image.uid)
        scratch.override("SlurmdUser", worker.image.uid)
        scratch.override("SlurmdPort", str(ports[1]))
    with ExitStack() as stack:
        stack.enter_context(_controller(here, control, key))
        auth, start = use_throwaway_auth(work, worker.image, key), f"slurmd -D -N {_NODE}"
        box = stack.enter_context(running(worker.shell, work, auth=auth, start=start, ready="slurmd started"))
        srun = f"timeout {_SECONDS} $as srun --immediate={_SECONDS - 5} --chdir=/ --mem=0 echo ran"
        result = box.run(_AS_A_USER + srun, _SECONDS + 15)
        return None if (result.code, result.out.strip()) == (0, "ran") else _said(result, box, setup)


def can_launch(*images: Image) -> bool:
    """With auth/slurm alone, srun would need a socket whose path is fixed."""
    return all(each.has("cred/none") for each in images) or all(each.has_munged for each in images)


def _harmless(setup: Setup, image: Image, *, keep: Collection[str] = (), port: int = 0) -> Scratch:
    """Users' scripts expect the real volumes, devices and network, so only the probe runs them."""
    scratch = Scratch(setup.files)
    disarm(scratch, image, keep=keep, port=port)
    return scratch


def _one_node(setup: Setup, image: Image, ports: tuple[int, int], memory: str) -> Scratch:
    scratch = _harmless(setup, image, port=ports[0])
    scratch.drop("NodeName", "NodeSet", "PartitionName", "TopologyPlugin", "SuspendTime", "PlugStackConfig")
    scratch.drop("SuspendExcNodes", "SuspendExcParts", "DisableRootJobs", "MaxMemPerCPU", "MaxMemPerNode")
    # Binding another user's task takes SYS_NICE, which the scratch pod lacks.
    scratch.drop_items("TaskPlugin", lambda plugin: plugin.endswith("affinity"))
    for name in ("topology.conf", "topology.yaml", "plugstack.conf", "gres.conf"):
        scratch.remove(name)
    scratch.override("SlurmdParameters", ",".join([*scratch.items("SlurmdParameters"), "config_overrides"]))
    node = {"NodeName": _NODE, "NodeAddr": image.loopback, "RealMemory": memory, "State": "IDLE"}
    scratch.add_line(node.items())
    scratch.add_line({"PartitionName": _NODE, "Nodes": _NODE, "Default": "YES"}.items())
    return scratch


def _controller(here: Container, scratch: Scratch, key: str) -> AbstractContextManager[Sandbox]:
    auth = use_throwaway_auth(scratch, here.image, key)
    return running(here.shell, scratch, auth=auth, start="slurmctld -D", ready=errors.CONTROLLER_READY)


def _said(result: Result, box: Sandbox, setup: Setup) -> str:
    """A plugin's own error, such as Lua's, is only in the daemon's log."""
    lines = [
        re.sub(r"^(\w+: )?(error: |fatal: )?", "", line)
        for line in result.err.splitlines()
        if line.strip() and not errors.is_routine(line)
    ]
    logged = [
        line.partition("error: ")[2]
        for line in box.complaints()
        if re.search(r"\.lua:\d|JobId=|\] \[\d+\.\w+\] ", line)
    ]
    late = [f"no answer in {_SECONDS} s"] if result.code == 124 else []
    said = [*dict.fromkeys([*logged[-2:], *lines[:3], *late])] or [f"exit {result.code}"]
    return errors.without_passwords("; ".join(each.strip()[:250] for each in said), setup.files)
