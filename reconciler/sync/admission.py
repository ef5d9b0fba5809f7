"""From a checked candidate to the release that it stands for on this cluster."""

from reconciler.candidate import Candidate
from reconciler.checks.files import check_files
from reconciler.findings import Finding, Refusal, error, errors_in
from reconciler.spec.tree import Tree
from reconciler.state.release import Release
from reconciler.sync.follow import followed
from reconciler.sync.run import Hold, Run
from reconciler.upgrade.rehearsal import upgrade_errors


def release_for(run: Run, candidate: Candidate, tree: Tree) -> tuple[Release, list[Finding]]:
    """The release, and the warnings about it."""
    spec, checked = candidate.accepted()
    rendered = run.target(spec.target).complete(spec, checked, tree)
    notes = [*candidate.findings, *rendered.findings]
    if rendered.files != checked.files:
        notes += check_files(rendered.files, spec.slurm, spec.origin, patched_keys=spec.target == "helm")
    if errors_in(notes):
        raise Refusal(*notes)
    release = Release(revision=run.revision, target=spec.target, sunk=spec.sunk, rendered=rendered)
    release = followed(run, release)
    active = run.release(run.record.active)
    if active and release.digest == run.record.active:
        return active, notes
    if active and active.target != spec.target and not run.approved:
        at = spec.settings.get("target").origin or spec.origin
        message = f"The target would go from {active.target} to {spec.target}, which replaces the cluster."
        raise Hold(error("target-changed", at, message, "If that is meant, say so with `slurmcd approve`."))
    if active and active.sunk != spec.sunk and not run.approved:
        # A rehearsal reads the whole repository, and a held commit is looked at every few seconds.
        if run.memory.rehearsed is None or run.memory.rehearsed[0] != run.revision:
            run.memory.rehearsed = run.revision, upgrade_errors(spec, tree, active.sunk)
        if found := run.memory.rehearsed[1]:
            raise Hold(*found)
    return release, notes
