"""SUNK's `s6` scripts, as calls to the functions of supervise.sh, so that an image needs no s6."""

import re
import shlex

from reconciler.findings import Finding, Origin, error
from reconciler.spec.value import Value

# Linux takes 128 KiB in one environment variable.
_MOST_BYTES = 120 * 1024


def script(section: Value, fallback: Origin, findings: list[Finding]) -> str:
    """The one-shot scripts by name, and then the long-running ones."""
    calls: dict[str, list[str]] = {"oneshot": [], "longrun": []}
    for name, entry in sorted(section.entries.items()):
        kind, text, limit = entry.get("type").text, entry.get("script").text, entry.get("timeoutUp").data
        if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII) or kind not in calls or not text.strip():
            message = f"The s6 entry {name[:40]!r} needs a plain name, a type and a script."
            fix = "Give it `type: oneshot` or `type: longrun`, and `script: |`."
            findings.append(error("bad-script", entry.origin or fallback, message, fix))
            continue
        seconds = limit / 1000 if isinstance(limit, int | float) else 0
        calls[kind].append(shlex.join([kind, name, text, f"{seconds:.3f}"]))
    whole = "\n".join([*calls["oneshot"], *calls["longrun"]])
    if len(whole.encode()) > _MOST_BYTES:
        message = f"These s6 scripts come to more than {_MOST_BYTES >> 10} KiB."
        findings.append(error("too-large", section.origin or fallback, message, "Have them call a file."))
    return whole
