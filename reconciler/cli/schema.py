"""`slurmcd schema`."""

import json
from enum import StrEnum
from typing import Annotated

import typer

from reconciler.spec.schema import cluster_schema, values_schema


class File(StrEnum):
    CLUSTER = "cluster"
    VALUES = "values"


def schema(
    file: Annotated[File, typer.Argument(help="cluster.yaml, or a values file.")] = File.CLUSTER,
) -> None:
    """Print a JSON Schema, with which an editor completes and checks keys."""
    print(json.dumps(cluster_schema() if file is File.CLUSTER else values_schema(), indent=2))
