"""A cluster called demo, loaded from a few strings."""

import pytest

from reconciler.findings import Refusal
from reconciler.spec.load import load_cluster
from reconciler.spec.memory import MemoryTree

FOLDER = "clusters/demo"


def load(*layers, settings="", files=None, **options):
    """`layers` become v0.yaml, v1.yaml and so on; `files` are by path from the cluster's folder."""
    names = {f"v{number}.yaml": text for number, text in enumerate(layers)}
    listing = f"\nvalues: [{', '.join(names)}]\n" if names else ""
    files = {"cluster.yaml": settings + listing, **names, **(files or {})}
    return load_cluster(
        MemoryTree({f"{FOLDER}/{path}": text for path, text in files.items()}), FOLDER, **options
    )


def refused(*layers, **options):
    with pytest.raises(Refusal) as refusal:
        load(*layers, **options)
    return refusal.value.findings


def places(findings):
    return [(each.id, each.file.removeprefix(f"{FOLDER}/"), each.line) for each in findings]
