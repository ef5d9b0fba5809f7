"""The stand-in charts, and small ones made on the spot, as the files of a repository."""

import os
from pathlib import Path

import yaml

CHARTS = Path(__file__).parents[2] / "fixtures" / "charts"


def use_helm(monkeypatch, tools):
    monkeypatch.setenv("PATH", f"{Path(tools.helm).parent}{os.pathsep}{os.environ['PATH']}")


def stand_ins(name, values=None):
    """By path in the cluster's folder, with `slurm` listed first."""
    charts = [
        {"name": "slurm", "path": "charts/stand-in-slurm"},
        {"name": "sunk", "path": "charts/stand-in-sunk", "namespace": f"{name}-op", "values": ["sunk.yaml"]},
    ]
    return {
        **{f"charts/{path.relative_to(CHARTS)}": path.read_text() for path in CHARTS.rglob("*.yaml")},
        "cluster.yaml": yaml.safe_dump({"target": "helm", "charts": charts}),
        "values.yaml": yaml.safe_dump(values or {}),
        "sunk.yaml": "{}\n",
    }


def one_chart(*templates, **entry):
    return {
        "cluster.yaml": yaml.safe_dump(
            {"target": "helm", "charts": [{"name": "app", "path": "app", **entry}]}
        ),
        "app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
        **{f"app/templates/{number}.yaml": text for number, text in enumerate(templates)},
    }


def template(kind, name, body="", annotations="{}", api="v1"):
    return (
        f"apiVersion: {api}\nkind: {kind}\nmetadata:\n  name: {name}\n  annotations: {annotations}\n{body}\n"
    )


def in_folder(name, files):
    return {f"clusters/{name}/{path}": text for path, text in files.items()}
