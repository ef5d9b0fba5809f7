"""`slurmcd render`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reconciler.candidate import candidates_at
from reconciler.cli.manifests import as_yaml
from reconciler.cli.output import findings_as_text
from reconciler.findings import Trouble
from reconciler.spec.locate import locate
from reconciler.targets.helm.expand import shown


def render(
    path: Annotated[Path, typer.Argument(help="A repository, a cluster folder or a values file.")],
    file: Annotated[
        str | None, typer.Option(help="Print this Slurm file instead, such as slurm.conf.")
    ] = None,
) -> None:
    """Print the Kubernetes objects as YAML, or one Slurm file. Needs no cluster."""
    candidates = list(candidates_at(path))
    clusters = [
        (spec, shown(spec, rendered, locate(path).tree) if spec.target == "helm" else rendered)
        for spec, rendered in (candidate.accepted() for candidate in candidates)
    ]
    if warnings := [each for one in candidates for each in one.findings if each.severity == "warning"]:
        print(findings_as_text(warnings), file=sys.stderr)
    if file is None:
        for spec, _ in clusters:
            if spec.target == "managed":
                print(
                    f"{spec.name} has no objects on the managed target. Use `--file slurm.conf`.",
                    file=sys.stderr,
                )
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in dict.fromkeys(spec.namespace for spec, rendered in clusters if rendered.objects)
        ]
        print(
            as_yaml([*namespaces, *(each for _, rendered in clusters for each in rendered.objects)]), end=""
        )
        return
    if len(clusters) > 1:
        raise typer.BadParameter(
            f"{path} has {len(clusters)} clusters; give one's folder.", param_hint="--file"
        )
    files = clusters[0][1].files
    if file not in files:
        raise Trouble(f"This cluster has no {file}.", f"It has {', '.join(sorted(files))}.")
    print(files[file].text, end="")
