"""Renders a cluster that is given as text, as a target with a few owned keys would."""

from dataclasses import dataclass
from textwrap import dedent

from reconciler.render.node_sets import node_sets
from reconciler.render.slurm_files import slurm_files
from reconciler.slurm.conf import effective
from reconciler.spec.load import load_cluster
from reconciler.spec.memory import MemoryTree

OWNED = {
    "SlurmctldHost": "ctl(127.0.0.1)",
    "SlurmctldAddr": None,
    "SlurmctldPort": "6817",
    "SlurmctldLogFile": "/tmp/slurmctld.log",
    "AuthAltParameters": "jwt_key=/etc/jwt/jwt.key",
}


def spec_of(values="", *, settings="", extra=None, files=None, name="lab"):
    texts = {"cluster.yaml": settings, "values.yaml": dedent(values).lstrip("\n")}
    texts |= {} if extra is None else {"extra.conf": extra}
    texts |= {f"files/{path}": text for path, text in (files or {}).items()}
    folder = f"clusters/{name}"
    return load_cluster(MemoryTree({f"{folder}/{path}": text for path, text in texts.items()}), folder)


@dataclass
class Rendering:
    sets: dict
    files: dict
    findings: list

    @property
    def conf(self):
        return effective(self.files)

    @property
    def found(self):
        """Each finding as `id file:line`."""
        return [f"{each.id} {each.file.rpartition('/')[2]}:{each.line}" for each in self.findings]

    @property
    def partitions(self):
        return {name: dict(line.options) for name, line in self.conf.partitions.items()}


def render(values="", *, owned=OWNED, extra_defaults=None, **parts):
    spec = spec_of(values, **parts)
    sets, findings = node_sets(spec)
    files, more = slurm_files(spec, sets, owned, extra_defaults)
    return Rendering({each.name: each for each in sets}, files, findings + more)
