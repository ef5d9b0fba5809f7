"""End a removed user's logins now, though the guards may hold the rest of the commit for that user's jobs."""

from reconciler.sync.context import Attempt


def lock_out(attempt: Attempt) -> None:
    """Also lets in again whom a later commit has put back."""
    context = attempt.context
    if attempt.goes_back or (before := context.release(context.record.active)) is None:
        return
    stay = attempt.rendered.details.get("users", {})
    gone = {name: uid for name, uid in before.rendered.details.get("users", {}).items() if name not in stay}
    context.notes = attempt.target_of(before).lock_out(before.rendered, gone)
