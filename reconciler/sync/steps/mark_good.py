"""The release has worked in full, so it is now the one to roll back to."""

from reconciler.sync.context import Attempt


def mark_good(attempt: Attempt) -> None:
    attempt.context.record.good = attempt.release.digest
