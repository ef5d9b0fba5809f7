"""Ask Kubernetes, by dry run, what would change. What it won't take is refused before anything is written."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.cluster.stops import Failure
from reconciler.findings import Refusal
from reconciler.kube.write import Write
from reconciler.render.secrets import sealed_in
from reconciler.sync.context import Attempt
from reconciler.sync.late_secrets import await_secrets
from reconciler.sync.secrets import plan_secrets


def plan(attempt: Attempt) -> None:
    # Without it there can be no dry run.
    attempt.context.store.ensure_namespace()
    try:
        secrets, planned = plan_secrets(attempt), attempt.target.plan(attempt.rendered)
    except Refusal as refusal:
        # A part of it has been written, such as a CRD without which there could be no dry run.
        if attempt.context.record.pending == attempt.release.digest:
            raise Failure(*refusal.findings) from None
        raise
    effects = [*_secret_changes(attempt, secrets), *planned.effects]
    attempt.plan = replace(planned, secrets=secrets, effects=effects)
    await_secrets(attempt)


def _secret_changes(attempt: Attempt, writes: Sequence[Write]) -> Iterator[str]:
    for write in writes:
        keys = [each.removeprefix("data.") for each in write.fields if each.startswith("data.")]
        yield f"{write.ref} {write.verb}" + f" ({', '.join(keys)})" * bool(keys)
    if before := attempt.context.release(attempt.context.record.active):
        old, new = ({each.name for each in sealed_in(one.rendered)} for one in (before, attempt.release))
        yield from (f"Secret/{name} is no longer in Git, and is left as it is" for name in sorted(old - new))
