"""`slurmcd status` and `slurmcd history`."""

import json
import re
import sys
from typing import Annotated

import typer

from reconciler.cli.options import Context, Format, Name, check_name
from reconciler.cli.output import findings_as_text, last_change, point_to_explain, printable
from reconciler.findings import Trouble, counted
from reconciler.kube.client import Clients
from reconciler.state.gate_text import gate_lines
from reconciler.state.health import Health
from reconciler.state.outcomes import await_outcomes
from reconciler.state.queries import read_cluster, read_clusters, read_whole
from reconciler.state.status import State, Status

_MOST_NODES = 5


def status(
    name: Annotated[
        str | None, typer.Argument(help="One cluster. Default: all.", callback=check_name)
    ] = None,
    format: Format = "text",
    wait: Annotated[
        str | None,
        typer.Option(
            metavar="REVISION", help="Wait until this commit is Live (exit 0) or has been stopped (1)."
        ),
    ] = None,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds after which --wait gives up.")] = 1800,
    context: Context = None,
) -> None:
    """Show each cluster's state, read from Kubernetes. Exits 1 unless all are Live."""
    if wait is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", wait):
        raise typer.BadParameter("give a commit id, as from `git rev-parse HEAD`.", param_hint="--wait")
    kube = Clients().get(context)
    if wait:
        statuses, finished = await_outcomes(kube, name, wait.lower(), timeout, _say)
    else:
        known = [read_cluster(kube, name)] if name else read_clusters(kube)
        statuses, finished = [each.status for each in known], True
    if format == "json":
        print(json.dumps({"clusters": [each.to_json() for each in statuses]}, indent=2))
    else:
        print("\n".join(map(_as_text, statuses)) or "No clusters yet. `slurmcd run --repo URL` applies them.")
        point_to_explain(finding for each in statuses for finding in each.findings)
    if not finished:
        is_seen = any(each.desired_revision.startswith(str(wait).lower()) for each in statuses)
        fix = "" if is_seen else "Is the daemon running, and was the commit pushed?"
        raise Trouble(f"{wait} had no outcome after {timeout:g} s.", fix)
    if any(each.state is not State.LIVE for each in statuses):
        raise typer.Exit(1)


def history(name: Name, format: Format = "text", context: Context = None) -> None:
    """Show what became of a cluster's last commits, newest first."""
    known = read_whole(Clients().get(context), name)
    entries = known.record.history
    if format == "json":
        print(json.dumps({"history": [each.to_json() for each in entries]}, indent=2))
        return
    for each in entries:
        what = each.message or "; ".join(each.changes[:3]) + "; and more" * (len(each.changes) > 3)
        print(printable(f"{each.since}  {each.desired_revision[:12]}  {each.state:<10}  {what}".rstrip()))
        if each.commit:
            print(printable(f'    "{each.commit.subject}" by {each.commit.author} at {each.commit.at}'))
        if each.approved_by:
            print(printable(f"    approved by {each.approved_by}"))
    if known.status.next_step:
        _say(f"{name} is {known.status.state}. {': '.join(known.status.next_step)}")


def _say(progress: str) -> None:
    print(printable(progress), file=sys.stderr)


def _health_lines(status: Status, health: Health) -> list[str]:
    is_stale = any(each.id == "status-stale" for each in status.findings)
    lines = [f"  Health{f' as of {status.last_seen}, which is stale' * is_stale}: {health}"]
    for each in health.unavailable[:_MOST_NODES]:
        lines.append(f"    {each.name} is {each.state}{f': {each.reason}' * bool(each.reason)}")
    more = sum(health.nodes.values()) - health.nodes.get("up", 0) - _MOST_NODES
    return [*lines, f"    and {more} more: see `sinfo -R`"] if more > 0 else lines


def _as_text(status: Status) -> str:
    live = status.live_revision[:12] if status.live_revision else "none"
    revisions = live if status.state is State.LIVE else f"{status.desired_revision[:12]} (live: {live})"
    lines = [f"{status.name}: {status.state} {revisions}"]
    if status.message and not any(each.message in status.message for each in status.findings):
        lines.append(printable(f"  {status.message}"))
    if status.gate:
        lines += [printable(f"  {line}") for line in gate_lines(status)]
    if status.state is State.LIVE:
        lines += [f"  {line}" for line in last_change(status.changes)]
    if status.health:
        lines += map(printable, _health_lines(status, status.health))
    if status.findings:
        lines += [f"  {line}" for line in findings_as_text(status.findings).split("\n")]
    if status.silenced:
        lines.append(f"  {counted(status.silenced, 'finding')} silenced")
    if status.next_step:
        lines.append(f"  {': '.join(status.next_step)}")
    return "\n".join(lines)
