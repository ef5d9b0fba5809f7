"""Commands that ask something of the daemon, each by an annotation on the cluster's record."""

import time
from collections.abc import Mapping
from typing import Annotated

import typer

from reconciler.cli.options import Context, Name
from reconciler.cli.output import printable
from reconciler.cli.run import clusters_folder
from reconciler.findings import Trouble, counted, errors_in
from reconciler.git.remote import Remote
from reconciler.kube.client import Clients, Kube
from reconciler.kube.errors import ApiError
from reconciler.state import requests
from reconciler.state.branch import source_of
from reconciler.state.queries import read_cluster, read_whole
from reconciler.state.status import State, Status, timestamp
from reconciler.state.store import record_ref


def approve(
    name: Name,
    revision: Annotated[str, typer.Option(help="The held or waiting commit, as `status` shows it.")],
    holds: Annotated[
        str | None,
        typer.Option(metavar="TOKEN", help="As `status` shows it. Refuse if the holds have changed since."),
    ] = None,
    context: Context = None,
) -> None:
    """Accept the holds that `status` shows for one commit, or let it by what it is Waiting for.

    Any other hold, upstream or window stops it again.
    """
    kube = Clients().get(context)
    known = read_whole(kube, name)
    status, desired = known.status, known.status.desired_revision
    is_stopped = status.state is not State.WAITING and desired.startswith(revision.lower())
    if status.gate and status.gate.upstream and len(revision) >= 7 and not is_stopped:
        for waiting in (each for each in status.gate.waiting if each.startswith(revision.lower())):
            _ask(kube, status, {requests.LET_BY: waiting, requests.APPROVED_BY: _user(kube)})
            print(f"{name}: approved {waiting[:12]}, with the commits before it")
            print(printable(f"  It no longer waits for {status.gate.reason}."))
            return
    look_again = f"See what it would cost with `slurmcd status {name}`, and approve that."
    if len(revision) < 7 or not desired.startswith(revision.lower()):
        message = f"The commit that {name} is waiting with has the id {desired[:12]}, not {revision}."
        raise Trouble(printable(message), look_again)
    if status.state not in (State.HELD, State.WAITING) and not (
        status.state is State.REJECTED and status.holds
    ):
        raise Trouble(f"{name} is {status.state}, not Held or Waiting, so there is nothing to approve.")
    if holds not in (None, status.holds):
        raise Trouble(f"The holds on {name} have changed since you saw them.", look_again)
    _ask(
        kube, status, {**requests.approval_of(desired, known.record.held), requests.APPROVED_BY: _user(kube)}
    )
    print(f"{name}: approved {desired[:12]}")
    if status.state is State.WAITING and status.gate:
        print(printable(f"  It no longer waits for {status.gate.reason}."))
    for finding in errors_in(status.findings):
        print(printable(f"  {finding.message} [{finding.id}]"))


def retry(name: Name, context: Context = None) -> None:
    """Try a rolled-back change or a failed smoke job again, as after mending something outside Git."""
    kube = Clients().get(context)
    known = read_whole(kube, name)
    if known.record.failed is None and not known.record.rollout.has_failed_smoke:
        raise Trouble(f"{name} is {known.status.state}, and has no rolled-back change to try again.")
    _ask(kube, known.status, {requests.RETRY: timestamp(time.time())})
    print(f"{name}: trying {known.status.desired_revision[:12]} again")


def accept_loss(name: Name, context: Context = None) -> None:
    """Go on without the state, keys or database that `status` shows as lost. Each is made anew, empty."""
    kube = Clients().get(context)
    known = read_whole(kube, name)
    if not known.record.lost:
        raise Trouble(f"{name} is {known.status.state}, and is not known to have lost anything.")
    _ask(kube, known.status, {requests.GIVEN_UP: "\n".join(known.record.lost)})
    for key in known.record.lost:
        print(printable(f"{name}: going on without the old {key}"))


def accept_removals(name: Name, context: Context = None) -> None:
    """Take the much smaller list that `status` shows from the directory. Any other is doubted again."""
    kube = Clients().get(context)
    known = read_whole(kube, name)
    if not ((directory := known.record.directory) and directory.doubted):
        raise Trouble(f"{name} has no list from a directory that waits to be accepted.")
    _ask(kube, known.status, {requests.REMOVALS: directory.doubted})
    print(f"{name}: accepted the list in which {counted(directory.doubted_count, 'user')} would lose access")


def handover(
    name: Name,
    to: Annotated[
        str,
        typer.Option(
            metavar="'URL#BRANCH PATH'",
            help="The new owner, as its daemon's `owned-elsewhere` finding gives it.",
        ),
    ],
    context: Context = None,
) -> None:
    """Let another repository, branch or path take a cluster over. The guards still apply."""
    url, _, rest = to.rpartition("#")
    branch, _, path = rest.partition(" ")
    if not (url and branch and " " in rest):
        raise typer.BadParameter("give it as in 'https://host/repo.git#main clusters'.", param_hint="--to")
    source = source_of(str(Remote.parse(url, branch)), clusters_folder(path))
    kube = Clients().get(context)
    status = read_whole(kube, name).status
    _ask(kube, status, {requests.NEXT_OWNER: None if source == status.owner else source})
    if source == status.owner:
        print(printable(f"{name}: stays with {source}"))
    else:
        print(printable(f"{name}: goes from {status.owner} to {source} at that daemon's next pass"))


def suspend(name: Name, context: Context = None) -> None:
    """Stop applying commits and repairing drift on a cluster. It keeps running as it is."""
    kube = Clients().get(context)
    _ask(kube, read_cluster(kube, name).status, {requests.SUSPENDED: "true"})
    print(f"{name}: suspended")


def resume(name: Name, context: Context = None) -> None:
    """Undo `suspend`."""
    kube = Clients().get(context)
    known = read_cluster(kube, name)
    if requests.RESTORING in known.requests:
        raise Trouble(f"{name} can't be resumed yet.", requests.way_to_resume(name, known.requests))
    _ask(kube, known.status, {requests.SUSPENDED: None})
    print(f"{name}: resumed")


def _user(kube: Kube) -> str | None:
    """As Kubernetes knows the caller."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    try:
        answer = kube.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", body=review)
    except ApiError:
        return None
    return str(answer["status"]["userInfo"]["username"])


def _ask(kube: Kube, cluster: Status, annotations: Mapping[str, str | None]) -> None:
    kube.patch(record_ref(cluster.name, cluster.namespace), {"metadata": {"annotations": annotations}})
