"""Which new Pods the Pod scheduler would stop taking. Those that have jobs keep them."""

from collections.abc import Iterator

from reconciler.components.scheduler.policy import NAME, Policy
from reconciler.findings import first_few
from reconciler.render.rendered import Rendered

_EVEN = "also those that replace running ones"


def pod_effects(old: Rendered | None, new: Rendered) -> Iterator[str]:
    if old is None or NAME not in old.details:
        return
    was, now = Policy(**old.details[NAME]), Policy(**new.details.get(NAME, {}))
    if was.name != now.name:
        yield f"new Pods that name {was.name} are no longer scheduled, {_EVEN}"
        return
    known = {*(was.scope or ()), *was.users}
    if lost := sorted(each for each in known if _serves(was, each) and not _serves(now, each)):
        yield f"new Pods in {first_few(lost, 5)} are no longer scheduled, {_EVEN}"
    if now.grace_limit < was.grace_limit:
        yield f"new Pods with a grace period of {now.grace_limit} s or more are refused, {_EVEN}"


def _serves(policy: Policy, namespace: str) -> bool:
    return policy.takes(policy.name, namespace) and bool(policy.users_of(namespace))
