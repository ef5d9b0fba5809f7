"""Features of the native target that an earlier slurmcd passed over.

Upgrading slurmcd restarts no pod and refuses no spec. So a feature that would do either stays off until a
commit changes its values, or replaces those pods anyway.
"""

from collections.abc import Collection
from dataclasses import replace

from reconciler.candidate import Candidate, candidate_of
from reconciler.components.features import DORMANT, FEATURES
from reconciler.digest import digest
from reconciler.findings import Finding, errors_in, warning
from reconciler.render.rendered import Rendered
from reconciler.spec.entries import as_typed
from reconciler.workloads.stateful_sets import template_of


def without_dormant(candidate: Candidate, running: Rendered | None) -> Candidate:
    spec = candidate.spec
    if spec is None or spec.target != "native" or running is None:
        return candidate
    asked = {each.name: value for each in FEATURES if (value := each.asked_by(spec)) is not None}
    now = {name: digest(as_typed(value)) for name, value in asked.items()}
    # The release of an earlier slurmcd lacks the key.
    before = running.details.get(DORMANT, now)
    if not (idle := {name for name in now if before.get(name) == now[name]}):
        return candidate

    def with_off(names: Collection[str]) -> Candidate:
        return candidate_of(replace(spec, dormant={name: now[name] for name in sorted(names)}))

    plain = with_off(idle)
    staying = _templates(plain.rendered) & _templates(running)
    notes: dict[str, Finding] = {}
    for name in idle:
        tried = with_off(idle - {name})
        if faults := [each for each in errors_in(tried.findings) if each not in plain.findings]:
            why, fix = f"it has a fault. {faults[0].message}", f"{faults[0].fix} That turns it on."
        elif not staying <= _templates(tried.rendered):
            why, fix = "turning it on replaces pods.", "Change any of its values to turn it on."
        else:
            continue
        message = f"An earlier slurmcd did not act on this section, and it stays off, since {why}"
        notes[name] = warning("feature-dormant", asked[name].origin or spec.origin, message, fix)
    if not notes:
        return candidate
    chosen, own = with_off(notes), with_off(()).findings
    of_the_fleet = [each for each in candidate.findings if each not in own]
    return replace(chosen, findings=[*of_the_fleet, *chosen.findings, *map(notes.__getitem__, sorted(notes))])


def _templates(rendered: Rendered | None) -> set[tuple[str, str]]:
    sets = (each for each in rendered.objects if each["kind"] == "StatefulSet") if rendered else ()
    return {(each["metadata"]["name"], template_of(each)) for each in sets}
