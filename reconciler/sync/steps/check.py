"""From a commit's files to the release that they stand for on this cluster. It precedes every route."""

from dataclasses import replace

from reconciler.candidate import Candidate, gres_findings
from reconciler.checks.files import check_files
from reconciler.digest import digest
from reconciler.findings import Finding, Refusal, errors_in
from reconciler.render.secrets import with_secrets
from reconciler.slurm.comments import meanings
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.inputs import Inputs
from reconciler.state.release import Release
from reconciler.sync.context import Attempt, Context
from reconciler.sync.dormant import without_dormant
from reconciler.sync.topology import followed
from reconciler.targets.secret_checks import secret_errors
from reconciler.topology.plan import CONF, YAML
from reconciler.upgrade.rehearsal import upgrade_errors


def check(context: Context, candidate: Candidate, inputs: Inputs) -> tuple[Attempt, list[Finding]]:
    """Also returns the warnings about the files."""
    context.memory.silence = candidate.silence
    active = context.release(context.record.active)
    candidate = without_dormant(candidate, active.rendered if active else None)
    spec, checked = candidate.accepted()
    # A target may render anew, and only now are a chart's objects known.
    rendered = with_secrets(spec, context.target(spec.target).resolve(spec, checked, inputs))
    if spec.trial:
        rendered = replace(
            rendered, details={**rendered.details, "trial": spec.trial, "trialPath": spec.trial_path}
        )
    notes = [*candidate.findings, *rendered.findings, *secret_errors(spec, rendered)]
    if rendered.files != checked.files:
        notes += check_files(rendered.files, spec.slurm, spec.origin, patched_keys=spec.target == "helm")
        notes += gres_findings(rendered)
    if errors_in(notes):
        raise Refusal(*notes)
    # The files count too, as some come from ConfigMaps. A topology changes by itself, and so does not.
    files = {name: file for name, file in rendered.files.items() if name not in (CONF, YAML)}
    context.inputs = digest([inputs.fingerprints(), meanings(files)])
    release = Release(
        revision=context.revision, target=spec.target, sunk=spec.sunk, slurm=spec.slurm, rendered=rendered
    )
    release = followed(context, release)
    if active and release.digest == context.record.active:
        return Attempt(context, active), notes
    attempt = Attempt(context, release, target_at=spec.settings.get("target").origin)
    attempt.upgrade_errors = _upgrade_errors(
        context, spec, inputs, active.sunk if active else context.record.sunk
    )
    return attempt, notes


def _upgrade_errors(context: Context, spec: ClusterSpec, inputs: Inputs, active_sunk: str) -> list[Finding]:
    if active_sunk in ("", spec.sunk):
        return []
    memory = context.memory
    if memory.upgrade_errors is None or memory.upgrade_errors[0] != context.revision:
        memory.upgrade_errors = context.revision, upgrade_errors(spec, inputs, active_sunk)
    return memory.upgrade_errors[1]
