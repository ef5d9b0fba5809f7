"""Workers that have missed a reconfigure. Each holds up no commit, and catches up when it is back."""

from dataclasses import dataclass

from reconciler.cluster.site import Site
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.render.rendered import Rendered
from reconciler.workers.pool import Worker
from reconciler.workers.registration import CACHED, is_stale
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import annotate, in_each

# The start time that its node had when it was left behind, after an "@".
_BEHIND = "slurmcd.io/behind"
# The digest of the files for which it has had a reconfigure of its own.
_ASKED_AGAIN = "slurmcd.io/asked-again"
_LOG = f"{layout.LOGS}/slurmd.log"
_EXAMINE = f"""{bundle.script("files.sh")}
pids_of slurmd
if grep -qs '^State:.[Tt]' /dev/null $(printf '/proc/%s/status ' $pids); then echo stopped
elif timeout 5 scontrol show slurmd >/dev/null 2>&1; then echo answers
else echo
fi
from=$(grep -n 'Attempting to reconfigure' {_LOG} | tail -n 1 | cut -d: -f1)
tail -n +"${{from:-1}}" {_LOG} | grep -E 'error|fatal|reconfigure failed' | tail -n 8
echo --
{CACHED}"""


@dataclass(frozen=True)
class Signs:
    """Nothing at all for a container that can't be entered."""

    # As by SIGSTOP or a debugger, which no commit does.
    is_stopped: bool = False
    answers: bool = False
    # What it has complained of since it was last told to reload.
    errors: str = ""
    cached: str = ""


def examine(site: Site, pod: Object) -> Signs:
    try:
        said, _, cached = run_once(site.kube, pod, layout.WORKER, _EXAMINE, 15).out.rpartition("--\n")
    except Trouble:
        return Signs()
    slurmd, _, errors = said.partition("\n")
    return Signs(slurmd == "stopped", slurmd == "answers", errors, cached)


def is_behind(pod: Object) -> bool:
    return bool(pods.annotation(pod, _BEHIND))


def leave_behind(site: Site, pod: Object, started: str) -> None:
    annotate(site, pod, {_BEHIND: f"@{started}"})


def catch_up(site: Site, rendered: Rendered, workers: list[Worker]) -> bool:
    """Whether one is back and needs a reconfigure, since slurmd fetches its files only as it starts.

    It gets one for each version of the files, so a worker that never reloads causes no loop.
    """
    files, asked = bundle.digest_of(rendered.files), []
    back = {each.name: each.node for each in workers if is_behind(each.pod) and each.is_registered}

    def visit(pod: Object) -> None:
        signs, node = examine(site, pod), back[pod["metadata"]["name"]]
        if signs.is_stopped or not signs.cached or node is None:
            return
        if not is_stale(signs.cached, rendered.files) and pods.annotation(pod, _BEHIND) != f"@{node.started}":
            annotate(site, pod, {_BEHIND: "", _ASKED_AGAIN: ""})
        elif signs.answers and pods.annotation(pod, _ASKED_AGAIN) != files:
            annotate(site, pod, {_ASKED_AGAIN: files})
            asked.append(pod)

    if back:
        in_each(visit, [each.pod for each in workers if each.name in back])
    return bool(asked)
