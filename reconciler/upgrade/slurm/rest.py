"""Old versions of the REST API are dropped, one a release."""

import re
from collections.abc import Iterator
from itertools import islice

from reconciler.findings import error, warning
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result
from reconciler.upgrade.slurm.reading import MAX_LINES

ID = "rest-version"
# The last number of v0.0.N.
_VERSIONS = {"24.11": range(40, 43), "25.05": range(40, 44), "25.11": range(41, 45), "26.05": range(42, 46)}
_VERSION = re.compile(r"v0\.0\.(\d\d)\b")
_ADDRESS = re.compile(r"\bslurm(?:db)?/v0\.0\.(\d\d)\b")


def rule(crossing: Crossing) -> Iterator[Result]:
    release = crossing.after.slurm
    old, new = _VERSIONS[crossing.before.slurm], _VERSIONS[release]
    yield Difference("Behaviour", "REST versions", *(f"v0.0.{each[0]} to {each[-1]}" for each in (old, new)))
    fix = f"Use v0.0.{new[0]} or later."
    servers = (crossing.given("rest"), crossing.given("restapi.slurmrestd"))
    words = [each for server in servers for each in server.get("args").elements]
    words += [each.get("value") for server in servers for each in _plugin_variables(server.get("env"))]
    for word in words if crossing.is_on("rest") else ():
        for number in (int(each) for each in _VERSION.findall(word.text) if int(each) < new[0]):
            message = (
                f"Slurm {release} has no v0.0.{number}, and slurmrestd exits if it is told to load that."
            )
            yield error(ID, crossing.at(word), message, fix)
    found = ((at, int(match[1])) for at, match in crossing.repository.lines("/v0.0.", _ADDRESS))
    for at, number in islice((each for each in found if old[0] <= each[1] < new[0]), MAX_LINES):
        yield warning(
            ID,
            at,
            f"This asks for v0.0.{number} of the REST API, which Slurm {release} lacks, so it will fail.",
            fix,
        )


def _plugin_variables(env: Value) -> list[Value]:
    return [each for each in env.elements if each.get("name").text.startswith("SLURMRESTD_")]
