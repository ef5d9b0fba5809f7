"""`slurmcd approve`, `suspend` and `resume`. Each sets an annotation, which the daemon acts on."""

from typing import Annotated

import typer

from reconciler.cli.options import Context, Name
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.state.queries import read_cluster
from reconciler.state.record import APPROVED, SUSPENDED
from reconciler.state.status import State


def approve(
    name: Name,
    revision: Annotated[str, typer.Option(help="The held commit, as `status` shows it.")],
    context: Context = None,
) -> None:
    """Let one held commit go ahead, at the cost that `status` names. No later commit is covered."""
    kube = Clients().get(context)
    known = read_cluster(kube, name)
    desired = known.status.desired_revision
    if len(revision) < 7 or not desired.startswith(revision.lower()):
        fix = f"See what it would cost with `slurmcd status {name}`, and approve that one."
        raise Trouble(
            f"The commit that {name} is waiting with has the id {desired[:12]}, not {revision}.", fix
        )
    # An approval turns the guards off, so it is given only to what they have had their say on.
    if known.status.state is not State.HELD:
        raise Trouble(f"{name} is {known.status.state}, not Held, so there is nothing to approve.")
    kube.patch(known.record.ref, {"metadata": {"annotations": {APPROVED: desired}}})
    print(f"{name}: approved {desired[:12]}")


def suspend(name: Name, context: Context = None) -> None:
    """Stop applying commits and repairing drift on a cluster. It keeps running as it is."""
    _set_suspended(name, context, "true")
    print(f"{name}: suspended")


def resume(name: Name, context: Context = None) -> None:
    """Undo `suspend`."""
    _set_suspended(name, context, None)
    print(f"{name}: resumed")


def _set_suspended(name: str, context: str | None, value: str | None) -> None:
    kube = Clients().get(context)
    kube.patch(read_cluster(kube, name).record.ref, {"metadata": {"annotations": {SUSPENDED: value}}})
