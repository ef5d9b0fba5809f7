"""Keeps the one comment that a pull request has for a folder's plan."""

from enum import Enum, auto
from urllib.parse import quote

from reconciler.git.hosts.host import Host


class Outcome(Enum):
    CREATED = auto()
    EDITED = auto()
    UNCHANGED = auto()
    # There is nothing to say, and nothing was said before.
    NOT_NEEDED = auto()
    # The pull request has another head by now.
    OVERTAKEN = auto()


def keep_comment(host: Host, pull: int, *, folder: str, head: str, plan: str, is_empty: bool) -> Outcome:
    marker = f"<!-- slurmcd plan of {quote(folder, errors='replace')} -->"
    text = f"{marker}\n{plan.strip()}\n\nPlanned at {head[:12]}. This comment is edited at each push."
    # Asked first, since Gitea answers 500 for the comments of a pull request that is not there.
    if host.head_of(pull) != head:
        return Outcome.OVERTAKEN
    # Anyone can copy the marker, and a token with write access may edit anyone's comment.
    me = host.own_id()
    own = [each for each in host.comments(pull) if each.author == me and each.text.startswith(marker)]
    # And again, so that a newer push's whole job would have to fit between this request and the next.
    if host.head_of(pull) != head:
        return Outcome.OVERTAKEN
    if not own:
        if is_empty:
            return Outcome.NOT_NEEDED
        host.add_comment(pull, text)
        return Outcome.CREATED
    first, *copies = sorted(own, key=lambda each: each.id)
    is_same = first.text.strip() == text
    if not is_same:
        host.edit_comment(pull, first.id, text)
    for copy in copies:  # Two jobs that ran at once have each made one.
        host.delete_comment(pull, copy.id)
    return Outcome.UNCHANGED if is_same else Outcome.EDITED
