"""Making files active. They go in by exec, since kubelet takes up to a minute to refresh a ConfigMap."""

import json
import shlex
import time
from dataclasses import dataclass

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, Trouble, error, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.render.rendered import Rendered
from reconciler.slurm.errors import complaints, explain, without_passwords
from reconciler.workloads import bundle, layout

_RELOAD_SECONDS = 40

# In daemon mode a parse error reaches neither the log nor the caller, so scontrol is asked to parse the file.
_RECONFIGURE = """
set -e
previous=$ETC/$(readlink "$ETC/..data")
tree=$(new_tree)
{write_tree}
log={logs}/slurmctld.log
seen=$(wc -c <$log)
rm -f {run}/loaded
switch_to "$tree"
if scontrol reconfigure; then
    {reclosing}
    printf %s {unreloaded} >{run}/unreloaded
    cp "$tree/..digest" {run}/loaded
    cmp -s "$GOOD/..digest" "$tree/..digest" || rm -f {run}/fell-back
    remember_as_good
    remove_old_trees
else
    tail -c +$((seen + 1)) $log | grep -E 'error|fatal' >&2 || true
    switch_to "$previous"
    remove_old_trees
    exit 1
fi
"""


@dataclass(frozen=True)
class Marks:
    """What the supervisor and the last reconfigure left in the controller's container."""

    booted: bool
    loaded: str
    # By node: its start time before the reconfigure, for those not yet seen to reload.
    unreloaded: dict[str, str]
    asked_at: float
    fell_back: str


def read_marks(controller: Controller) -> Marks:
    script = f"""cd {layout.RUN} 2>/dev/null || {{ printf '\\n\\n\\n'; exit; }}
        [ ! -e booted ] || printf yes; echo
        for mark in loaded unreloaded; do line=; [ ! -e $mark ] || read -r line <$mark; echo "$line"; done
        [ ! -e fell-back ] || {{ echo 'It did not start.'; cat fell-back; }}"""
    booted, loaded, unreloaded, fell_back = controller.ask(script).split("\n", 3)
    asked_at, nodes = json.loads(unreloaded) if unreloaded else (0, {})
    return Marks(bool(booted), loaded, nodes, asked_at, fell_back.strip())


def mark_unloaded(controller: Controller) -> None:
    """So that a reconfigure follows, also if this pass goes no further."""
    controller.ask(f"rm -f {layout.RUN}/loaded")


def fallback_warning(site: Site, rendered: Rendered, marks: Marks) -> list[Finding]:
    if not marks.fell_back:
        return []
    said = without_passwords(" ".join(complaints(marks.fell_back)) or marks.fell_back, rendered.files)
    message = f"slurmctld restarted on a broken file and came up on the last good config: {said}"
    fix = "Nothing, unless something other than slurmcd keeps editing its files."
    return [warning("started-on-last-good", site.origin, message, fix)]


def load(
    site: Site, controller: Controller, rendered: Rendered, reconfigure: Reconfigure, listeners: set[str]
) -> Marks:
    """`listeners` are the workers that must reload."""
    nodes = controller.nodes()
    before = {name: nodes[name].started for name in listeners if name in nodes and nodes[name].responds}
    # Start times are whole seconds, so a reload in the same second as the last could not be told from none.
    if str(int(now := time.time())) in before.values():
        time.sleep(1 - now % 1)
    asked_at = time.time()
    script = bundle.script("files.sh") + _RECONFIGURE.format(
        write_tree=bundle.write_tree(rendered.files),
        reclosing=reconfigure.reclosing,
        logs=layout.LOGS,
        run=layout.RUN,
        unreloaded=shlex.quote(json.dumps([asked_at, before])),
    )
    result = controller.shell.run(script, timeout=150)
    if result.code:
        raise Failure(explain(result.err, rendered.files, site.origin))
    return Marks(True, bundle.digest_of(rendered.files), before, asked_at, "")


def await_reload(
    site: Site, controller: Controller, rendered: Rendered, marks: Marks, workers: dict[str, Object]
) -> None:
    """A worker whose new config fails carries on with the old one, and so keeps its start time."""
    if not marks.unreloaded:
        return
    behind = sorted(marks.unreloaded.keys() & workers.keys())

    def have_reloaded() -> bool | None:
        nonlocal behind
        nodes = controller.nodes()
        behind = [
            name for name in behind if name in nodes and nodes[name].started in ("", marks.unreloaded[name])
        ]
        return None if behind else True

    if not site.poll(have_reloaded, 2, "the workers to reload"):
        said = _errors_of(site, workers[behind[0]])
        if "reconfigure failed" in said.lower():
            raise Failure(explain(said, rendered.files, site.origin))
        if time.time() - marks.asked_at < _RELOAD_SECONDS:
            raise Waiting(f"{', '.join(behind[:5])} to reload", left=len(behind))
        # A worker that has dropped off the network gets the config when it comes back.
        if behind := [name for name, node in controller.nodes().items() if name in behind and node.responds]:
            mark_unloaded(controller)
            message = f"{', '.join(behind[:5])} did not reload in {_RELOAD_SECONDS} s. {said[-300:]}"
            raise Failure(error("workers-not-reloaded", site.origin, message.strip(), "See that pod's log."))
    controller.ask(f"rm -f {layout.RUN}/unreloaded")


def _errors_of(site: Site, pod: Object) -> str:
    """What slurmd has complained of since it was last told to reload."""
    log = f"{layout.LOGS}/slurmd.log"
    script = f"""from=$(grep -n 'Attempting to reconfigure' {log} | tail -n 1 | cut -d: -f1)
        tail -n +"${{from:-1}}" {log} | grep -E 'error|fatal|reconfigure failed' | tail -n 8"""
    try:
        return (
            run_once(site.kube, pod, layout.WORKER, script, 10).out
            if pods.is_running(pod, layout.WORKER)
            else ""
        )
    except Trouble:
        return ""
