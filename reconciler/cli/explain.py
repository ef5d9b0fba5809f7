"""`slurmcd explain`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from reconciler.candidate import candidate_in
from reconciler.cli.explain_finding import explain_finding
from reconciler.cli.options import Format, check_name
from reconciler.cli.output import printable
from reconciler.findings import Trouble, did_you_mean
from reconciler.spec import explain as explaining
from reconciler.spec.explain import REMOVED, Explanation, Source
from reconciler.spec.locate import locate
from reconciler.spec.settings import cluster_name

_NAME = "Alone, a finding's id, such as two-directives. With KEY, a cluster."
_KEY = "A Slurm key, PartitionName=NAME, a dotted key of the values or of cluster.yaml, or files/PATH."


def explain(
    name: Annotated[str, typer.Argument(metavar="ID|NAME", help=_NAME)],
    key: Annotated[str | None, typer.Argument(help=_KEY)] = None,
    path: Annotated[Path, typer.Option(help="The repository, or a folder of clusters.")] = Path(),
    format: Format = "text",
) -> None:
    """Say what a finding means and what to do, or which file and line set a key of a cluster.

    `explain ID` takes the id in brackets at the end of a message. `explain NAME KEY` also shows the lines
    that are overridden.
    """
    if key is None:
        explain_finding(name, format)
        return
    check_name(name)
    place = locate(path)
    folders = {cluster_name(each): each for each in place.neighbours()} if place.folders else {}
    if name not in folders:
        raise Trouble(f"No cluster is named {name} in {path}.", did_you_mean(name, folders, "See --path."))
    candidate = candidate_in(place.tree, folders[name])
    # A spec with errors is explained too, as long as it can be read: that is when it is most needed.
    spec = candidate.spec or candidate.accepted()[0]
    files = candidate.rendered.files if candidate.rendered else {}
    files = files if "slurm.conf" in files else {**spec.files, "slurm.conf": spec.extra_conf}
    if not (found := explaining.explain(place.tree, spec, files, key)):
        fix = did_you_mean(
            key, explaining.known_keys(spec, files), "For a key of Slurm's, its own default holds."
        )
        raise Trouble(printable(f"Nothing sets {key[:200]} in {name}."), printable(fix))
    if format == "json":
        print(json.dumps({"keys": [*map(_as_json, found)]}, indent=2))
    else:
        print("\n".join(printable(line) for each in found for line in _as_text(each)))


def _as_text(found: Explanation) -> list[str]:
    lines = [] if found.in_force else [f"{found.key} is not set"]
    for each in found.in_force:
        lines += [f"{found.key}: {each.value}", f"  set at {each.at}" if each.at else "  by default"]
    for each in found.over:
        word = "removed" if each.value == REMOVED else f"{'over' if found.in_force else 'was'} {each.value}"
        lines.append(f"  {word} {f'at {each.at}' if each.at else 'by default'}")
    return lines


def _as_json(found: Explanation) -> dict[str, Any]:
    def listed(sources: list[Source]) -> list[dict[str, Any]]:
        return [
            {
                "value": None if each.value == REMOVED else each.value,
                "file": each.at and each.at.file,
                "line": each.at and each.at.line,
            }
            for each in sources
        ]

    return {"key": found.key, "inForce": listed(found.in_force), "over": listed(found.over)}
