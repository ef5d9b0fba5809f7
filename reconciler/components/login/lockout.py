"""Keeping a removed user out of ssh, which need not wait for that user's jobs."""

import shlex
from collections.abc import Mapping
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.digest import digest
from reconciler.findings import Finding, Trouble, first_few, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.workloads.delivery import annotate, in_each
from reconciler.workloads.objects import main_container

# The restart count of the container that was given the list, and the list.
_LOCKED_OUT = "slurmcd.io/locked-out"
# sshd refuses an account that has expired. A job of srun's or salloc's would end with its session.
# On a worker every session is part of a job, as under mpirun, and ends with it.
_SCRIPT = """sed -i '/^[^:]*:!slurmcd:/d' /etc/shadow && printf %s {names} >>/etc/shadow || exit
[ -z "${{SLURMCD_NODE:-}}" ] || exit 0
for uid in {uids}; do
    sessions=
    for status in $(grep -ls "^Uid:.$uid[[:space:]]" /proc/[0-9]*/status); do
        process=${{status%/*}}
        case $(cat "$process/comm" 2>/dev/null) in
        sshd*) sessions="$sessions ${{process#/proc/}}" ;;
        srun | salloc) echo "$uid" && continue 2 ;;
        esac
    done
    [ -z "$sessions" ] || kill -KILL $sessions || true
done"""


def lock_out(site: Site, users: Mapping[str, int], running: list[Object]) -> list[Finding]:
    """Those users and no others, out of those pods. Returns warnings."""
    names, uids = "".join(f"{name}:!slurmcd:1:::::1:\n" for name in users), " ".join(map(str, users.values()))
    script = _SCRIPT.format(names=shlex.quote(names), uids=uids)

    def visit(pod: Object) -> str:
        """What is left to do there."""
        container = main_container(pod["spec"])["name"]
        restarts = pods.container_status(pod, container).get("restartCount", 0)
        done, name = f"{restarts} {digest(names)}" if users else "", pod["metadata"]["name"]
        if pods.annotation(pod, _LOCKED_OUT) == done:
            return ""
        with suppress(Trouble):
            annotate(site, pod, {_LOCKED_OUT: "begun"})
            result = run_once(site.kube, pod, container, script, 10)
            if staying := [user for user, uid in users.items() if str(uid) in result.out.split()]:
                return (
                    f"the sessions of {first_few(staying, 5)} on {name} stay until their srun or salloc ends"
                )
            if not result.code:
                annotate(site, pod, {_LOCKED_OUT: done})
                return ""
        return f"{name} does not answer" * bool(users)

    fix = "slurmcd keeps trying. To end a session that runs a job, cancel the job."
    return [
        warning("user-still-in", site.origin, f"A removed user may still be logged in: {left}.", fix)
        for left in in_each(visit, running)
        if left
    ]
