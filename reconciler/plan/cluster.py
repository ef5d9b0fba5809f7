"""One cluster's change in words, whether it is compared with a commit or with what is live."""

from collections.abc import Sequence

from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.plan.files import changed_files, file_changes, file_diffs
from reconciler.plan.model import Diff
from reconciler.plan.nodes import node_changes
from reconciler.plan.objects import object_changes
from reconciler.plan.people import people_changes
from reconciler.plan.pods import pod_effects
from reconciler.plan.secrets import secret_changes
from reconciler.plan.slurm import entry_changes, key_changes
from reconciler.redaction import redact
from reconciler.render.accounts import entries_of
from reconciler.render.rendered import Rendered

RECONFIGURES = "slurmctld and the workers reconfigure; running jobs carry on"


def diff_between(
    name: str,
    old: Rendered | None,
    new: Rendered,
    writes: Sequence[Write],
    doomed: list[Ref],
    effects: Sequence[str],
    restarts: Sequence[str],
) -> Diff:
    """The last two are the target's account of the writes."""
    files = old.files if old else {}
    changed = changed_files(files, new.files)
    # Only slurmdbd reads that one.
    reloads = bool(files) and any(each != "slurmdbd.conf" for each in changed)
    return Diff(
        name,
        slurm=[
            *key_changes(files, new.files, changed),
            *file_changes(files, new.files, changed),
            *entry_changes(entries_of(old) if old else [], entries_of(new)),
        ],
        nodes=[*node_changes(old, new)],
        users=[*people_changes(files, new.files, changed)],
        secrets=[*secret_changes(old, new)],
        files=file_diffs(files, new.files, changed),
        objects=[*map(redact, object_changes(writes, doomed))],
        effects=[*[RECONFIGURES] * reloads, *effects, *pod_effects(old, new)],
        restarts=[*restarts],
    )
