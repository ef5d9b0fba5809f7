"""`compute.umask`, as a file that shells read."""

import re
from collections.abc import Sequence

from reconciler.components.feature import SETUP, Feature, script_of
from reconciler.findings import Finding, error
from reconciler.render.job_scripts import file_at
from reconciler.render.node_sets import NodeSet
from reconciler.render.people import OURS
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value


class Umask(Feature):
    name = "umask"

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        value = spec.values.at("compute.umask")
        return value if value.text else None

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        value = spec.values.at("compute.umask")
        at = value.origin or spec.origin
        if not re.fullmatch(r"0?[0-7]{3}", value.text):
            message = f"compute.umask is {value.text[:20]!r}, and must be three octal digits."
            findings.append(error("bad-umask", at, message, 'Write it in quotes, as in "0027".'))
            return
        # Once a session, so that a shell or a job that a user starts keeps the umask that they chose.
        text = f'[ -n "${{SLURMCD_UMASK:-}}" ] || {{ umask {value.text}; export SLURMCD_UMASK=set; }}\n'
        self.files[f"{OURS}/umask.sh"] = file_at(text, at)
        self.files[f"{SETUP}/umask"] = script_of(__package__, "setup.sh")
