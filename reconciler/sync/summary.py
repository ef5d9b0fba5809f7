"""A change in words, for a status. `plan` has the words, which `diff` prints too."""

from collections.abc import Iterator, Sequence

from reconciler.findings import first_few
from reconciler.kube.write import Write
from reconciler.plan.files import changed_files, file_changes
from reconciler.plan.objects import object_changes as object_changes
from reconciler.plan.people import people_changes
from reconciler.plan.slurm import entry_changes as entry_changes
from reconciler.plan.slurm import key_changes
from reconciler.slurm.files import SlurmFiles


def slurm_changes(old: SlurmFiles, new: SlurmFiles) -> Iterator[str]:
    changed = changed_files(old, new)
    for changes in (key_changes, file_changes, people_changes):
        yield from changes(old, new, changed)


def object_drift(writes: Sequence[Write]) -> Iterator[str]:
    """What was done to the objects, where the plan would undo it."""
    for write in writes:
        if write.verb == "created":
            yield f"{write.ref} was deleted"
        # A NodeSet's strategy is slurmcd's own to change while it rolls.
        elif write.verb == "configured" and (write.ref.kind, *write.fields) != (
            "NodeSet",
            "spec.updateStrategy.type",
        ):
            yield f"{write.ref} was edited ({first_few(write.fields, 4)})"
