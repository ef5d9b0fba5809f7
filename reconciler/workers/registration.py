"""Taking in a worker pod that has just started, once."""

import hashlib
import re
import shlex
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.findings import Finding, Origin, Trouble, warning
from reconciler.judge.nodes import SHOWN_AS
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.render.rendered import Rendered
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.node import Node
from reconciler.workers.pool import Worker
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import annotate, in_each

# The restart count of the container that was taken in.
_TAKEN_IN = "slurmcd.io/arrived"
_UNCONTAINED = "slurmcd.io/oom-uncontained"
_REDEFINED = "slurmcd.io/redefined"
# A node's place in the topology is kept up to date apart from its definition.
_SHOWN_AS = {key: field for key, field in SHOWN_AS.items() if key != "topology"} | {"weight": "Weight"}
# What is shown for a node whose definition leaves these out.
_UNSET = {"gres": "(null)", "corespeccount": "", "memspeclimit": "", "weight": "1"}
# A slurmd that is starting, or starting anew, has no handler for SIGHUP yet and would die of it.
RELOAD = f"""{bundle.script("files.sh")}
pids_of slurmd
for pid in $pids; do ! grep -qs '^SigCgt:.*[13579bdf]$' /proc/$pid/status || kill -HUP $pid; done"""

# The files that slurmd has from the controller.
CACHED = (
    f"(cd {layout.WORKER_SPOOL}/conf-cache && sha256sum {' '.join(sorted(bundle.CONFIGLESS))}) 2>/dev/null"
)


def is_stale(cached: str, files: SlurmFiles) -> bool:
    """From what `CACHED` prints."""
    has = {name: value for value, _, name in (line.partition("  ") for line in cached.splitlines())}
    names = {"slurm.conf", *has} & files.keys()
    return any(has.get(name) != hashlib.sha256(files[name].text.encode()).hexdigest() for name in names)


def is_taken_in(pod: Object) -> bool:
    return pods.annotation(pod, _TAKEN_IN) == _restarts(pod)


def _restarts(pod: Object) -> str:
    return str(pods.container_status(pod, layout.WORKER).get("restartCount", 0))


def take_in(site: Site, rendered: Rendered, workers: list[Worker]) -> bool:
    """Whether any of them fetched its config just before a reconfigure that it was too new to be told of."""
    script = f"{CACHED}; echo --; cat {layout.RUN}/uncontained"
    stale, confs = [], {each.name: each.conf for each in rendered.workers}
    new = [each for each in workers if not is_taken_in(each.pod)]
    # Once a node has been seen as it should be, whatever differs was set with scontrol, and stays.
    defined = {each.name for each in new if not has_old_definition(each, confs.get(each.node_set, ""))}

    def visit(pod: Object) -> None:
        with suppress(Trouble):
            has, _, uncontained = run_once(site.kube, pod, layout.WORKER, script).out.partition("--\n")
            if is_stale(has, rendered.files):
                stale.append(pod)
            notes = {_TAKEN_IN: _restarts(pod), _UNCONTAINED: uncontained.strip()[:200]}
            annotate(site, pod, notes | ({_REDEFINED: "true"} if pod["metadata"]["name"] in defined else {}))

    if new:
        in_each(visit, [each.pod for each in new])
    return bool(stale)


def containment_warnings(workers: list[Worker], at: Origin) -> list[Finding]:
    by_cause: dict[str, set[str]] = {}
    for each in workers:
        if cause := pods.annotation(each.pod, _UNCONTAINED):
            by_cause.setdefault(cause, set()).add(each.node_set)
    fix = (
        "It needs cgroup v2 nodes, SYS_ADMIN and SYS_RESOURCE in compute.securityContext.capabilities, "
        "and no AppArmor profile that forbids mounts."
    )
    return [
        warning(
            "oom-uncontained",
            at,
            f"OOM containment is not in force on {', '.join(sorted(sets))}: {cause}.",
            fix,
        )
        for cause, sets in sorted(by_cause.items())
    ]


def has_old_definition(worker: Worker, conf: str) -> bool:
    """Slurm keeps a dynamic node's first definition, whatever it registers with later."""
    if worker.node is None or pods.annotation(worker.pod, _REDEFINED):
        return False
    return is_defined_otherwise(worker.node, conf)


def is_defined_otherwise(node: Node, conf: str) -> bool:
    given = {key.lower(): value for key, _, value in (word.partition("=") for word in shlex.split(conf))}
    # Slurm works a count of cores out from a list of CPUs.
    wanted = {
        key: value for key, value in _UNSET.items() if key != "corespeccount" or "cpuspeclist" not in given
    } | given
    return any(_differs(node, _SHOWN_AS[key], value) for key, value in wanted.items() if key in _SHOWN_AS)


def _differs(node: Node, field: str, value: str) -> bool:
    # Slurm adds the sockets of a GPU in brackets.
    shown = re.sub(r"(?<=\d)\(S:[^)]*\)", "", node.fields.get(field, ""))
    return set(shown.split(",")) != set(value.split(","))


def register_again(site: Site, worker: Worker) -> None:
    """On SIGHUP slurmd starts itself anew, and so defines its node if Slurm has none of that name."""
    annotate(site, worker.pod, {_REDEFINED: "true"})
    with suppress(Trouble):
        run_once(site.kube, worker.pod, layout.WORKER, RELOAD)
