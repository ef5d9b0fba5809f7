"""What a commit would do to the directory's users, for the guards."""

from reconciler.cluster.site import Site
from reconciler.components.directory.feature import Directory
from reconciler.components.directory.listing import listing_in, listing_of_git
from reconciler.components.directory.storage import Storage
from reconciler.components.directory.vetting import displaced
from reconciler.findings import Trouble
from reconciler.guards.change import Change


def displaced_by(site: Site, change: Change) -> dict[str, int]:
    if (before := change.known_before) is None or Directory.name not in before.rendered.details:
        return {}
    was, now = listing_of_git(before.rendered.files), listing_of_git(change.after.rendered.files)
    stays = Directory.name in change.after.rendered.details
    try:
        return (
            {} if stays and was == now else displaced(was, now, listing_in(Storage(site).parts), stays=stays)
        )
    except ValueError:
        raise Trouble("The stored list of the directory's users has been edited.") from None
