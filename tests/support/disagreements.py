"""The reasons for which `check` and a fresh slurmctld may rightly differ."""

import re

from reconciler.findings import errors_in

# slurmctld refused, and its log shows something that only the machine knows. The preflight stops these.
_MACHINE = {
    "the user must exist in the image": r"Invalid user for Slurmd?User",
    "the path must exist in the image": r"PluginDir: |Not a directory|"
    r"Invalid \w+Slurmctld\(|power_save program .* not found",
    "the plugin needs a file of its own": r"(helpers|knl\w*|job_container|burst_buffer)\.conf|\.lua",
    "the log file must be writable": r"fatal: sched_log_alter could not open",
    "only one burst buffer plugin can start": r"2 burst buffer plugins configured",
    "the node's name must resolve": r"getaddrinfo\(\) failed",
    "the plugin must be in the image and able to start": (
        r"cannot create (acct_gather_\w+|burst_buffer|cli_filter|job_submit|mcs|node_features|prep"
        r"|site_factor|metrics|namespace|job_container|http_parser|url_parser) context"
        r"|due to missing symbols|Can't find plugin for|http authentication plugins failed"
    ),
}
# slurmctld booted, but the line is broken for whatever uses it later. Matched against "id text".
_LATER = {
    "only slurmd loads the plugin": (r"(?i)[\w-]+ \s*(CgroupPlugin|TaskPlugin|ProctrackType)\s*="),
    "a mangled script path fails when it is run": (
        r"(?i)(glued-directive|invisible-character|stray-quotes) \s*\w*(log|Program|Prog|Script)\s*="
    ),
    "Slurm takes some malformed host lists for other names, and never reads others": r"^bad-hostlist ",
    "a block size must be plain digits": r"block_sizes: .*(0x|[-+.])",
    "Shared is not read beside OverSubscribe": r"bad-value .*OverSubscribe=.* Shared=",
    "a time over 68 years wraps round": r"out-of-range .*(Time|Life|Age|Period)=\d{9}",
    "a list given twice in YAML is garbled": r"bad-topology-yaml\s+(block_sizes|blocks|switches):$",
    "Slurm reads a port up to its first letter": r"bad-value NodeName=.* Port=.*\d[^\d\s\]]",
    "Slurm drops a malformed list of resources": r"conflicting-settings AccountingStorageTRES=.*[\[\"']",
    "the crash may come after the ping": r"(?i)conflicting-settings (PriorityFlags|ResumeRate|SuspendRate)=",
    "an empty name can't be referred to": r'bad-topology .*: ""',
}


def explanation(findings, boot):
    """Why the two differ, or None if that is a fault of `check`."""
    if boot.verdict == "booted":
        reasons = [_first_match(_LATER, f"{error.id} {error.text}") for error in errors_in(findings)]
        return reasons[0] if all(reasons) else None
    return _first_match(_MACHINE, boot.log)


def _first_match(patterns, text):
    return next(
        (reason for reason, pattern in patterns.items() if re.search(pattern, text, re.MULTILINE)), None
    )
