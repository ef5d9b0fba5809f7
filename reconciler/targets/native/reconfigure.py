"""Making files active. They go in by exec, since kubelet takes up to a minute to refresh a ConfigMap."""

import json
import shlex
import time
from dataclasses import dataclass
from functools import partial

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, error, first_few, warning
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.slurm.errors import complaints, explain, without_passwords
from reconciler.workers import registration, stragglers
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import in_each, mark_unloaded

_RELOAD_SECONDS = 40
_MOST_EXAMINED = 16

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


def fallback_warning(site: Site, rendered: Rendered, marks: Marks) -> list[Finding]:
    if not marks.fell_back:
        return []
    said = without_passwords(" ".join(complaints(marks.fell_back)) or marks.fell_back, rendered.files)
    message = f"slurmctld restarted on a broken file and came up on the last good config: {said}"
    fix = "Nothing, unless something other than slurmcd keeps editing its files."
    return [warning("started-on-last-good", site.origin, message, fix)]


def load(
    site: Site,
    controller: Controller,
    rendered: Rendered,
    reconfigure: Reconfigure,
    listeners: dict[str, Object],
) -> Marks:
    """`listeners` are the workers that must reload."""
    nodes = controller.recent_nodes()
    # Any other is new, and will fetch the files as it starts.
    before = {
        name: nodes[name].started
        for name, pod in listeners.items()
        if name in nodes and (nodes[name].responds or registration.is_taken_in(pod))
    }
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
    site: Site,
    controller: Controller,
    rendered: Rendered,
    marks: Marks,
    workers: dict[str, Object],
    is_new: bool,
) -> None:
    """A worker whose new config fails carries on with the old one, and so keeps its start time.

    Files that are not new have worked before, so a worker that only fails to answer is left behind.
    """
    if not marks.unreloaded:
        return
    late = awaited = sorted(marks.unreloaded.keys() & workers.keys())

    def have_reloaded() -> bool | None:
        nonlocal late
        nodes = controller.nodes()
        late = [
            name for name in late if name in nodes and nodes[name].started in ("", marks.unreloaded[name])
        ]
        return None if late else True

    if not site.poll(have_reloaded, 2, "the workers to reload"):
        # Where a worker of the same set has reloaded, the files are not why another has not.
        proved = {_set_of(workers[name]) for name in {*awaited} - {*late}}
        late.sort(key=lambda name: _set_of(workers[name]) in proved)
        unexplained = _await_late(site, rendered, marks, [workers[name] for name in late])
        responding = {name for name, node in controller.nodes().items() if node.responds}
        for name, errors in unexplained.items() if is_new else ():
            if name in responding and _set_of(workers[name]) not in proved:
                mark_unloaded(controller)
                message = f"{first_few(late, 5)} did not reload in {_RELOAD_SECONDS} s. {errors[-300:]}"
                raise Failure(
                    error(
                        "workers-not-reloaded",
                        site.origin,
                        message.strip(),
                        "Read slurmd's log there with `kubectl logs`.",
                    )
                )
        for name in late:
            stragglers.leave_behind(site, workers[name], marks.unreloaded[name])
    controller.ask(f"rm -f {layout.RUN}/unreloaded")


def _await_late(site: Site, rendered: Rendered, marks: Marks, late: list[Object]) -> dict[str, str]:
    """Returns once waiting is of no more use, with the errors of each that is not seen to be stopped."""
    names = [pod["metadata"]["name"] for pod in late]
    found = zip(names, in_each(partial(stragglers.examine, site), late[:_MOST_EXAMINED]), strict=False)
    unexplained = {name: signs.errors for name, signs in found if not signs.is_stopped}
    for errors in unexplained.values():
        if "reconfigure failed" in errors.lower():
            raise Failure(explain(errors, rendered.files, site.origin))
    if (unexplained or len(late) > _MOST_EXAMINED) and time.time() - marks.asked_at < _RELOAD_SECONDS:
        raise Waiting(f"{first_few(names, 5)} to reload", left=len(late))
    return unexplained


def _set_of(pod: Object) -> str:
    return str(pod["metadata"]["labels"][layout.NODE_SET])
