"""`slurmcd render`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from reconciler.checkout import rendered_at
from reconciler.cli.manifests import as_yaml
from reconciler.cli.output import findings_as_text, point_to_explain
from reconciler.findings import Trouble


def render(
    path: Annotated[Path, typer.Argument(help="A repository, a cluster folder or a values file.")],
    file: Annotated[
        str | None, typer.Option(help="Print this Slurm file instead, such as slurm.conf.")
    ] = None,
) -> None:
    """Print the Kubernetes objects as YAML, or one Slurm file. Needs no cluster."""
    clusters = list(rendered_at(path))
    if warnings := [each for cluster in clusters for each in cluster.warnings]:
        print(findings_as_text(warnings), file=sys.stderr)
        point_to_explain(warnings)
    if file is None:
        for name in (each.name for each in clusters if each.target == "managed"):
            print(f"{name} has no objects on the managed target. Use `--file slurm.conf`.", file=sys.stderr)
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in dict.fromkeys(each.namespace for each in clusters if each.objects)
        ]
        print(as_yaml([*namespaces, *(each for cluster in clusters for each in cluster.objects)]), end="")
        return
    if len(clusters) > 1:
        raise typer.BadParameter(
            f"{path} has {len(clusters)} clusters; give one's folder.", param_hint="--file"
        )
    files = clusters[0].files
    if file not in files:
        raise Trouble(f"This cluster has no {file}.", f"It has {', '.join(sorted(files))}.")
    print(files[file], end="")
