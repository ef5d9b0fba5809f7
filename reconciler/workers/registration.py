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
from reconciler.render.node_sets import DYNAMIC_FEATURES
from reconciler.render.rendered import Rendered
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.node import Node
from reconciler.workers.pool import Worker
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import annotate, in_each

# The restart count of the container that was taken in.
_TAKEN_IN = "slurmcd.io/arrived"
_UNCONTAINED = "slurmcd.io/oom-uncontained"
_DEFINITION = "slurmcd.io/definition"
_FOREIGN_GPUS = "slurmcd.io/foreign-gpus"
_REDEFINED = "slurmcd.io/redefined"
_HAS_OCI_CONF = "slurmcd.io/has-oci-conf"
# A node's place in the topology is kept up to date apart from its definition.
_SHOWN_AS = {key: field for key, field in SHOWN_AS.items() if key != "topology"} | {"weight": "Weight"}
# What is shown for a node whose definition leaves these out.
_UNSET = {"gres": "(null)", "corespeccount": "", "memspeclimit": "", "weight": "1"}
# A slurmd that is starting, or starting anew, has no handler for SIGHUP yet and would die of it.
RELOAD = f"""{bundle.script("files.sh")}
pids_of slurmd
for pid in $pids; do ! grep -qs '^SigCgt:.*[13579bdf]$' /proc/$pid/status || kill -HUP $pid; done"""

# The files that slurmd has from the controller.
_CACHE = f"{layout.WORKER_SPOOL}/conf-cache"
CACHED = f"(cd {_CACHE} && sha256sum {' '.join(sorted(bundle.CONFIGLESS))} oci.conf) 2>/dev/null"


def _ensure_oci_conf(folder: str) -> str:
    """A controller that an older slurmcd has started gives workers none until it is next reconfigured."""
    return f"{bundle.script('files.sh')}\n[ -e {folder}/oci.conf ] || refuse_containers {folder}"


# Slurm finds GPUs in the driver's list, which may have those of other pods too.
_AS_IT_STARTED = f"""{_ensure_oci_conf(_CACHE)}
{CACHED}; echo --; cat {layout.DEFINITION}; echo --
for minor in $(sed -n 's/^Device Minor:[^0-9]*//p' /proc/driver/nvidia/gpus/*/information | sort -n); do
    [ -e /dev/nvidia$minor ] || echo nvidia$minor
done
echo --; cat {layout.RUN}/uncontained"""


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
    _close_to_bare_containers(site, [each.pod for each in workers if is_taken_in(each.pod)])
    stale, confs = [], {each.name: each.conf for each in rendered.workers}
    new = [each for each in workers if not is_taken_in(each.pod)]
    by_name, detects = {each.name: each for each in new}, bool(new) and _detects_gpus(rendered.files)

    def visit(pod: Object) -> None:
        worker = by_name[pod["metadata"]["name"]]
        conf = confs.get(worker.node_set, "")
        with suppress(Trouble, ValueError):
            said = run_once(site.kube, pod, layout.WORKER, _AS_IT_STARTED).out
            has, definition, foreign, uncontained = re.split(r"(?m)^--\n", said, maxsplit=3)
            if is_stale(has, rendered.files):
                stale.append(pod)
            notes = {_TAKEN_IN: _restarts(pod), _UNCONTAINED: uncontained.strip()[:200]}
            notes |= {_DEFINITION: definition.strip(), _HAS_OCI_CONF: "true"}
            notes[_FOREIGN_GPUS] = ", ".join(foreign.split()) if detects and "gpu:" in conf else ""
            # Once a node has been seen as it should be, whatever differs was set with scontrol, and stays.
            definition = notes[_DEFINITION] or conf
            if worker.node:
                definition = as_labelled(rendered, worker.node_set, definition, worker.node)
            if not has_old_definition(worker, definition):
                notes[_REDEFINED] = "true"
            annotate(site, pod, notes)

    if new:
        in_each(visit, [each.pod for each in new])
    return bool(stale)


def as_labelled(rendered: Rendered, node_set: str, conf: str, node: Node) -> str:
    """The features that labels gave the node under its last pod are no sign of an old definition."""
    if node_set not in rendered.details.get(DYNAMIC_FEATURES, ()):
        return conf
    return re.sub(r"\bFeatures=\S+", lambda own: ",".join([own[0], *sorted(node.features)]), conf)


def _close_to_bare_containers(site: Site, taken_in: list[Object]) -> None:
    """For the workers that an older slurmcd took in. It needs no reconfigure."""

    def visit(pod: Object) -> None:
        with suppress(Trouble):
            if not run_once(site.kube, pod, layout.WORKER, _ensure_oci_conf(_CACHE)).code:
                annotate(site, pod, {_HAS_OCI_CONF: "true"})

    if old := [pod for pod in taken_in if not pods.annotation(pod, _HAS_OCI_CONF)]:
        # Or else a reconfigure by hand would take the workers' copies away.
        for controller in site.pods(layout.CONTROLLER):
            site.shell(controller, layout.CONTROLLER).run(_ensure_oci_conf("/etc/slurm"))
        in_each(visit, old)


def _detects_gpus(files: SlurmFiles) -> bool:
    return "gres.conf" in files and bool(
        re.search(r"(?im)^[^#\n]*AutoDetect=nvidia", files["gres.conf"].text)
    )


def warnings(workers: list[Worker], at: Origin) -> list[Finding]:
    """About what was found as they were taken in."""
    return _uncontained(workers, at) + _with_foreign_gpus(workers, at)


def _with_foreign_gpus(workers: list[Worker], at: Origin) -> list[Finding]:
    found = [
        f"{each.name} lacks {gpus}" for each in workers if (gpus := pods.annotation(each.pod, _FOREIGN_GPUS))
    ]
    message = (
        f"Slurm may give jobs GPUs that are on a worker's machine and not in its pod: {'; '.join(found[:3])}."
    )
    fix = "Let the set's pods take all the GPUs of a machine."
    return [warning("gpus-not-granted", at, message, fix)] if found else []


def _uncontained(workers: list[Worker], at: Origin) -> list[Finding]:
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
    # A node that is refused for too few GPUs shows those that it has, and not those of its definition.
    return worker.node.is_refused or is_defined_otherwise(
        worker.node, pods.annotation(worker.pod, _DEFINITION) or conf
    )


def is_defined_otherwise(node: Node, conf: str, *, but_for_cpus: bool = False) -> bool:
    given = {key.lower(): value for key, _, value in (word.partition("=") for word in shlex.split(conf))}
    # Slurm works a count of cores out from a list of CPUs.
    wanted = {
        key: value for key, value in _UNSET.items() if key != "corespeccount" or "cpuspeclist" not in given
    } | given
    if but_for_cpus:
        wanted = {key: value for key, value in wanted.items() if key not in ("cpus", "corespeccount")}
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
