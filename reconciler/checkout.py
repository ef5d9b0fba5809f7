"""What a checkout's files come to with no cluster asked: for `check` and `render`, as commands and in Python.

Imports are late, since a plain Slurm file needs few of them and `check` should start fast.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reconciler.checks.plain import check_plain, is_plain
from reconciler.findings import Finding, Refusal, errors_in, warning
from reconciler.redaction import HIDDEN
from reconciler.spec.silence import Sifted, sift_plain

if TYPE_CHECKING:
    from reconciler.candidate import Candidate
    from reconciler.spec.secrets import EncryptedSecret


@dataclass(frozen=True, kw_only=True)
class RenderedCluster:
    name: str
    namespace: str
    target: str
    # Kubernetes objects, in the order in which they are applied. Keys that slurmcd makes are not among them.
    objects: list[dict[str, Any]]
    # The text of each Slurm file, by name.
    files: dict[str, str]
    warnings: list[Finding]


def findings_at(path: Path, release: str, preflight: bool) -> Iterator[Finding]:
    yield from sifted_at(path, release, preflight).shown


def sifted_at(path: Path, release: str, preflight: bool) -> Sifted:
    if is_plain(path):
        return sift_plain([path], check_plain(path, release))
    from reconciler.candidate import candidates_at
    from reconciler.components.lacking import folded, lacking_note
    from reconciler.spec.locate import locate

    parts: list[Sifted] = []
    # For `check` alone, since they would stand in every status for ever.
    notes: list[Sifted] = []
    try:
        parts.append(Sifted([*locate(path).misnamed()]))
        for candidate in candidates_at(path):
            sift = candidate.silence.sift
            parts.append(sift(_said_of(candidate)))
            if candidate.spec and candidate.spec.target == "native" and not errors_in(candidate.findings):
                notes.append(sift(lacking_note(candidate.spec)))
            if preflight and not errors_in(candidate.findings):
                from reconciler.preflight.local import preflight_rendered

                spec, rendered = candidate.accepted()
                parts.append(sift(preflight_rendered(rendered, spec.origin)))
            else:
                parts.append(sift(_missing_scripts(candidate)))
    except Refusal as refusal:
        parts.append(Sifted(refusal.findings))
    lacking = Sifted.joined(notes)
    return Sifted.joined([*parts, replace(lacking, shown=[*folded(lacking.shown)])])


def _said_of(candidate: "Candidate") -> list[Finding]:
    """Values with no cluster.yaml name no target and no release, so those are only a guess."""
    from reconciler.spec.effect import only_for_native
    from reconciler.spec.keys import VALUES
    from reconciler.spec.slinky.reading import SET_GRES_TYPES, gpus_without_types

    spec = candidate.spec
    if spec is None or spec.folders:
        return candidate.findings
    if spec.target == "native":
        return only_for_native(candidate.findings, spec.written, VALUES)
    if spec.release and spec.slinky in SET_GRES_TYPES and (gres := gpus_without_types(spec.written)):
        message = (
            f"These values are checked for Slinky {spec.slinky}, which sets GresTypes=gpu itself. "
            "1.2 does not, and there no job could ask for these GPUs."
        )
        fix = "Add GresTypes=gpu to the controller's extraConf."
        return [*candidate.findings, warning("gres-type-missing", gres.origin or spec.origin, message, fix)]
    return candidate.findings


def rendered_at(path: Path) -> Iterator[RenderedCluster]:
    from reconciler.candidate import candidates_at
    from reconciler.spec.locate import locate
    from reconciler.targets.helm.expand import shown

    for candidate in candidates_at(path):
        said = candidate.silence.sift(candidate.findings).shown
        spec, rendered = replace(candidate, findings=said).accepted()
        if spec.target == "helm":
            rendered = shown(spec, rendered, locate(path).tree)
        yield RenderedCluster(
            name=spec.name,
            namespace=spec.namespace,
            target=spec.target,
            objects=[
                *(_unopened(each, spec.namespace) for each in spec.secrets),
                *map(_without_secret, rendered.objects),
            ],
            files={name: file.text for name, file in rendered.files.items()},
            warnings=[each for each in said if each.severity == "warning"],
        )


def _unopened(secret: "EncryptedSecret", namespace: str) -> dict[str, Any]:
    metadata = {"name": secret.name, "namespace": namespace}
    data = dict.fromkeys(secret.keys, HIDDEN)
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


def _without_secret(found: dict[str, Any]) -> dict[str, Any]:
    parts = [key for key in ("data", "stringData") if found["kind"] == "Secret" and found.get(key)]
    return found | {key: dict.fromkeys(found[key], HIDDEN) for key in parts}


def _missing_scripts(candidate: "Candidate") -> list[Finding]:
    """What preflight would refuse, where the spec alone decides what /etc/slurm holds."""
    from reconciler.preflight.scripts import missing_from_files
    from reconciler.slurm.programs import scripts_in

    spec, rendered = candidate.spec, candidate.rendered
    if spec is None or rendered is None or spec.target != "native":
        return []
    borrowing = ("controller.etcConfigMap", "compute.prologConfigMap", "compute.epilogConfigMap")
    if any(spec.values.at(key).data for key in borrowing):
        return []
    reported = {(each.file, each.line) for each in errors_in(candidate.findings)}
    return [
        replace(each, severity="warning")
        for each in missing_from_files(scripts_in(rendered.files), rendered.files, spec.origin)
        if each.id == "missing-script" and (each.file, each.line) not in reported
    ]
