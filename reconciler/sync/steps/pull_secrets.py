"""Make the new pull Secrets of secrets/ early, since preflight's pod needs them for the commit's images."""

from dataclasses import replace

from reconciler.sync.context import Attempt
from reconciler.sync.secrets import write_secret

_FOR_PULLING = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")


def pull_secrets(attempt: Attempt) -> None:
    """One that exists is changed only by `apply`: the commit may yet be stopped, and pods rely on it."""
    writes = attempt.plan.secrets
    early = [each for each in writes if each.live is None and each.wanted["type"] in _FOR_PULLING]
    for write in early:
        write_secret(attempt, write)
    attempt.plan = replace(attempt.plan, secrets=[each for each in writes if each not in early])
