"""`scheduler` in the values, and `podOwners` in cluster.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.findings import Finding, Origin, error, first_few, warning
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.policy import seconds_in
from reconciler.spec.settings import DNS_LABEL
from reconciler.spec.value import Value, names_between_commas

# The feature's name, and so its key in a release's details.
NAME = "scheduler"
OWNERS = "podOwners"
ANY_NAMESPACE = "*"
_WORD = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
_MOST_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Times are in seconds."""

    # Empty once it is turned off, while it still looks after the Pods that have jobs.
    name: str = ""
    # None is for all.
    scope: Sequence[str] | None = ()
    # By namespace. The first of each list is the default.
    users: Mapping[str, Sequence[str]] = field(default_factory=dict)
    accounts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    gpu_types: Mapping[str, str] = field(default_factory=dict)
    kill_wait: int = 30
    offset: int = 5
    poll: int = 10
    sweep: int = 30
    is_sweep_dry: bool = False

    @property
    def grace_limit(self) -> int:
        """A Pod's grace period must be below this."""
        return self.kill_wait - self.offset

    def takes(self, scheduler: str, namespace: str) -> bool:
        return scheduler == self.name and (self.scope is None or namespace in self.scope)

    def users_of(self, namespace: str) -> Sequence[str]:
        return self.users.get(namespace, self.users.get(ANY_NAMESPACE, ()))

    def accounts_of(self, namespace: str) -> Sequence[str]:
        return self.accounts.get(namespace, self.accounts.get(ANY_NAMESPACE, ()))


def policy_in(spec: ClusterSpec, kill_wait: int, at: Origin, findings: list[Finding]) -> Policy:
    reader, config = _Reader(at, findings), spec.values.at("scheduler.config.scheduler")
    scope, owners = reader.scope(spec), spec.settings.get(OWNERS).entries
    for namespace, value in owners.items():
        reader.check_owner(namespace, value, scope)
    policy = Policy(
        name=reader.name(config.get("name"), spec),
        scope=scope,
        users={name: reader.words(each.get("users").elements) for name, each in owners.items()},
        accounts={name: reader.words(each.get("accounts").elements) for name, each in owners.items()},
        gpu_types={
            label: word
            for label, each in config.get("gpuTypes").entries.items()
            for word in reader.words([each] if each.text else [])
        },
        kill_wait=kill_wait,
        offset=reader.seconds(config.get("terminationOffset"), Policy.offset, 0),
        poll=reader.seconds(config.get("pollInterval"), Policy.poll, 1),
        sweep=reader.seconds(config.at("orphanJobSweep.interval"), Policy.sweep, 1),
        is_sweep_dry=config.at("orphanJobSweep.dryRun").data is True,
    )
    if unowned := [each for each in scope or [""] * (not owners) if not policy.users_of(each)]:
        where = first_few(unowned, 5) or "any namespace"
        message = f"Nobody may own a job from {where}, so every Pod there will be refused."
        fix = "In cluster.yaml, write `podOwners: {NAMESPACE: {users: [NAME]}}`."
        findings.append(warning("no-pod-owners", at, message, fix))
    return policy


class _Reader:
    def __init__(self, fallback: Origin, findings: list[Finding]) -> None:
        self._fallback, self._findings = fallback, findings

    def name(self, value: Value, spec: ClusterSpec) -> str:
        if value.text == "default-scheduler":
            self._refuse(value, "That is the name of Kubernetes' own scheduler.", "Choose another.")
        elif value.text and not (
            len(value.text) < 254 and all(re.fullmatch(DNS_LABEL, each) for each in value.text.split("."))
        ):
            message = f"No Pod can have {value.text[:60]!r} as its schedulerName."
            self._refuse(value, message, "Use lower-case letters, digits, dashes and dots.")
        return value.text or f"{spec.name}-scheduler"

    def scope(self, spec: ClusterSpec) -> list[str] | None:
        kind, listed = (spec.values.at(f"scheduler.scope.{key}") for key in ("type", "namespaces"))
        if kind.text not in ("cluster", "namespace"):
            self._refuse(kind, f"{kind.text[:40]!r} is not a scope.", "Write cluster or namespace.")
        names = names_between_commas(listed)
        for name, each in names:
            self._check_namespace(name, each)
        if kind.text == "namespace":
            return sorted({name for name, _ in names}) or [spec.namespace]
        if names and listed.origin and kind.text == "cluster":
            message = "The scope's type is cluster, so Pods are taken from every namespace."
            self._findings.append(warning("no-effect", listed.origin, message, "Write type: namespace."))
        return None

    def check_owner(self, namespace: str, value: Value, scope: list[str] | None) -> None:
        if not value.get("users").elements:
            self._refuse(value, f"{namespace[:63]} has no users.", "List who may own its Pods' jobs.")
        if namespace == ANY_NAMESPACE:
            return
        self._check_namespace(namespace, value)
        if scope is not None and namespace not in scope:
            message = f"{namespace[:63]} is outside scheduler.scope, so its Pods are not taken."
            fix = "Add it to scheduler.scope.namespaces, or remove it here."
            self._findings.append(warning("no-effect", value.origin or self._fallback, message, fix))

    def words(self, values: list[Value]) -> list[str]:
        for each in values:
            if not _WORD.fullmatch(each.text):
                fix = "Use up to 64 letters, digits, dots, dashes and underscores."
                self._refuse(each, f"{each.text[:64]!r} is not a name that Slurm can be given.", fix)
        return [each.text for each in values]

    def seconds(self, value: Value, default: int, least: int) -> int:
        seconds = seconds_in(value.text) if value.text else default
        if seconds is None or not least <= seconds <= _MOST_SECONDS:
            message = f"{value.text[:40]!r} is not a time with its unit, from {least}s to 1h."
            self._refuse(value, message, f"Write one such as {default}s.")
            return default
        return seconds

    def _check_namespace(self, name: str, value: Value) -> None:
        if not re.fullmatch(DNS_LABEL, name):
            self._refuse(value, f"{name[:63]!r} is not a namespace's name.", "Use a-z, 0-9 and dashes.")

    def _refuse(self, value: Value, message: str, fix: str) -> None:
        self._findings.append(error("bad-scheduler", value.origin or self._fallback, message, fix))
