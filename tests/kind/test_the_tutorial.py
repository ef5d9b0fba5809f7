"""Whoever types the tutorial's commands into the lab sees what the page shows."""

import re
import secrets

from tests.support.tutorial import CLUSTER, PAGE, Step, steps, type_in

# Of slurmcd's own output. Wording, commit ids, line numbers, warnings and progress are free to differ.
KEY_FACTS = (
    r"^clusters/[\w-]+$",
    r"^[\w-]+: (Live|Rejected|Held|RolledBack|Degraded) ",
    r"^\S+  [0-9a-f]{12}  (\w+) ",
    r"(\S+):\d+: error: .*\[([\w-]+)\]$",
    r"^    (\S+): .* -> (.*)$",
    r": (approved) ",
    r"^(GO|NO-GO)\b",
    r"\b(\d+) errors?\b",
)


def facts(step):
    if step.command.startswith("slurmcd ") and step.output:
        return [fact for pattern in KEY_FACTS for fact in re.findall(pattern, step.output, re.MULTILINE)]
    return step.output.split()


def test_each_command_prints_what_the_page_shows(lab, tmp_path):
    name = f"{CLUSTER}-{secrets.token_hex(2)}"
    shown = steps(PAGE.read_text(encoding="utf-8").replace(CLUSTER, name))
    assert {"Live", "Rejected", "Held", "GO"} <= {fact for each in shown for fact in facts(each)}
    try:
        printed = type_in([each.command for each in shown], tmp_path, seconds=600)
    finally:
        lab.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")
    for step, output in zip(shown, printed, strict=False):
        assert facts(Step(step.command, output)) == facts(step), f"$ {step.command}\n{output}"
    assert len(printed) == len(shown), f"This did not end: {shown[len(printed)].command}"
