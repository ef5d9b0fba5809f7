"""Writing the user section into a field that Crusoe's operator writes too."""

from reconciler.cluster.stops import Waiting
from reconciler.findings import Origin, Refusal, error
from reconciler.kube.client import FIELD_MANAGER, Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.slurm.sections import DamagedMarkers, Sections, says_the_same, split

_MOST_TRIES = 50


def sections_of(controller: Object, at: Origin) -> Sections:
    try:
        return split(controller["spec"].get("extraConf", ""))
    except DamagedMarkers as damage:
        message = f"The extraConf of {Ref.of(controller)} {damage}."
        fix = "Repair the markers by hand, or ask the provider to. Nothing is written until then."
        raise Refusal(error("markers-damaged", at, message, fix)) from None


def write_section(kube: Kube, seen: Object, user: str, at: Origin, *, dry_run: bool = False) -> None:
    """Replace the user section that `seen` has, and keep the operator's block as it is at that instant."""
    ref, expected = Ref.of(seen), sections_of(seen, at).user
    live: Object | None = seen
    for _ in range(_MOST_TRIES):
        if live is None:
            break
        sections = sections_of(live, at)
        # Someone has just edited it by hand, and the next pass will say so.
        if not says_the_same(sections.user, expected):
            break
        patch = {
            "metadata": {"resourceVersion": live["metadata"]["resourceVersion"]},
            "spec": {"extraConf": sections.with_user(user).text},
        }
        query = [("fieldManager", FIELD_MANAGER), *([("dryRun", "All")] if dry_run else [])]
        try:
            kube.request(
                "PATCH", kube.path(*ref), body=patch, query=query, content_type="application/merge-patch+json"
            )
            return
        except ApiError as answer:
            if not answer.is_conflict:
                raise
        live = kube.get(ref)
    raise Waiting(f"others to finish writing {ref}")
