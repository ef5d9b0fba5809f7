"""What a gang asks of Slurm, and as whom; or why it can't."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from reconciler.components.scheduler.machines import GPU, gpu_class
from reconciler.components.scheduler.pods import SUNK, Needs, Pod
from reconciler.components.scheduler.policy import Policy
from reconciler.findings import first_few
from reconciler.render.quantity import MEBIBYTE
from reconciler.slurm import hostlist

_TEXT = re.compile(r"[^\x00-\x1f\x7f]{1,1024}"), "one line of up to 1,024 characters"
_NUMBER = re.compile(r"[0-9]{1,9}"), "a whole number"
# sbatch would take anything with a slash for a file, and read it.
_HOSTS = re.compile(r"[\w.,\[\]-]{1,1024}", re.ASCII), "a list of nodes, such as gpu-[0-3],cpu-0"
_SHARING = re.compile("none|ok|user|mcs|topo"), "none, ok, user, mcs or topo"
# By annotation: sbatch's option, if the value goes to one as it is, and the value's form.
_ANNOTATIONS = {
    **{
        name: (name, _TEXT)
        for name in ("account", "partition", "qos", "reservation", "comment", "prefer", "wckey")
    },
    "constraints": ("constraint", _TEXT),
    "current-working-dir": ("chdir", _TEXT),
    "priority": ("priority", _NUMBER),
    "segment": ("segment", _NUMBER),
    "timeout": ("time", (_NUMBER[0], "a number of minutes")),
    "required-nodes": ("nodelist", _HOSTS),
    "excluded-nodes": ("", _HOSTS),
    "exclusive": ("", _SHARING),
    "user-id": ("", _TEXT),
    "group-id": ("", _NUMBER),
}
_MOST_HOSTS = 10_000


class Refused(Exception):
    """`reason` is the Event's, and is permanent. The message is its cause and its fix."""

    def __init__(self, message: str, reason: str = "SlurmPodRefused") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    # The primary one comes first.
    gids: tuple[int, ...]


@dataclass(frozen=True)
class Request:
    uid: int
    gid: int
    # Each is one argument of sbatch's, and begins with its option.
    options: tuple[str, ...]


def request_for(
    pods: Sequence[Pod], policy: Policy, known: Mapping[str, User], unsuitable: Mapping[str, str]
) -> Request:
    """`known` has the namespace's owners that the controller knows. `unsuitable` is by worker."""
    first = pods[0]
    _require_alike(pods)
    given = {**_annotations(first.needs)}
    for each in pods:
        _require_runnable(each.needs, policy)
    user = _owner(first.namespace, given.get("user-id"), policy, known)
    if (gid := int(given.get("group-id", user.gids[0]))) not in user.gids:
        raise Refused(f"{user.name} is not in the group {gid}. Remove {SUNK}group-id, or name one of theirs.")
    if account := _account(first.namespace, given.get("account"), policy):
        given["account"] = account
    options = {"job-name": f"k8s/{first.namespace}/{first.title}"[:200], "chdir": "/tmp"}
    options |= _resources(first.needs, len(pods), policy)
    options |= {option: text for name, text in given.items() if (option := _ANNOTATIONS[name][0])}
    if excluded := exclusions(first.needs, unsuitable):
        options["exclude"] = hostlist.compress(excluded)
    words = [f"--{option}={text}" for option, text in options.items()]
    if (sharing := given.get("exclusive", "ok")) != "ok":
        words.append("--exclusive" if sharing == "none" else f"--exclusive={sharing}")
    return Request(user.uid, gid, tuple(words))


def require_known(needs: Needs, workers: Collection[str]) -> None:
    """Slurm would not say which name it does not know."""
    for key in ("required-nodes", "excluded-nodes"):
        if unknown := [name for name in _hosts(needs, key) if name not in workers]:
            fix = "Name workers as sinfo does, and not Kubernetes' Nodes."
            raise Refused(f"{SUNK}{key} has {first_few(unknown, 3)}, and Slurm has no such node. {fix}")


def exclusions(needs: Needs, unsuitable: Mapping[str, str]) -> set[str]:
    """Never the suitable ones as required: Slurm ends a queued job when one of those is deleted."""
    return {*unsuitable, *_hosts(needs, "excluded-nodes")}


def _hosts(needs: Needs, key: str) -> list[str]:
    try:
        return hostlist.expand(_annotations(needs).get(key, ""), _MOST_HOSTS)
    except hostlist.HostlistError as why:
        raise Refused(f"{SUNK}{key} can't be used, since {why}. Correct it.") from None


def _require_alike(pods: Sequence[Pod]) -> None:
    first = pods[0]
    for other in pods[1:]:
        for what, prefix, ours, theirs in (
            ("request for", "", first.needs.requests, other.needs.requests),
            ("annotation", SUNK, first.needs.annotations, other.needs.annotations),
        ):
            if ours != theirs:
                name = min(key for key, _ in {*ours} ^ {*theirs})
                message = f"{first.name} and {other.name} differ in the {what} {prefix}{name}."
                fix = "A gang is one job, so give all its Pods the same."
                raise Refused(f"{message} {fix}", "SunkGangValidationFailed")


@lru_cache(256)
def _annotations(needs: Needs) -> Mapping[str, str]:
    given = {}
    for name, text in needs.annotations:
        if name not in _ANNOTATIONS:
            # SUNK writes others of its own. But a misspelt account must not charge the default one.
            for meant in get_close_matches(name, _ANNOTATIONS, n=1, cutoff=0.8):
                raise Refused(f"There is no annotation {SUNK}{name}. Did you mean {SUNK}{meant}?")
        elif text:
            form, words = _ANNOTATIONS[name][1]
            if not form.fullmatch(text):
                raise Refused(f"{SUNK}{name} is {text[:40]!r}. Write {words}.")
            given[name] = text
    return given


def _require_runnable(needs: Needs, policy: Policy) -> None:
    if missing := [name for name in ("cpu", "memory") if name not in dict(needs.requests)]:
        what = " and no ".join(missing)
        raise Refused(f"The Pod requests no {what}, so Slurm can't make room for it. Set resources.requests.")
    if needs.grace >= (limit := policy.grace_limit):
        raise Refused(
            f"terminationGracePeriodSeconds is {needs.grace}, and must be below {limit}, which is KillWait "
            f"less the terminationOffset of {policy.offset} s. Lower it, or have KillWait raised."
        )
    if needs.has_device_claims:
        raise Refused(f"Only Kubernetes' own scheduler can allocate resourceClaims. Request {GPU} instead.")


def _owner(namespace: str, uid: str | None, policy: Policy, known: Mapping[str, User]) -> User:
    if not (names := policy.users_of(namespace)):
        raise Refused(f"Nobody may own a job from {namespace}. Have it added to podOwners in cluster.yaml.")
    if uid is None:
        if names[0] not in known:
            message = f"The job's owner would be {names[0]}, and the Slurm cluster has no such user."
            raise Refused(f"{message} Have that user added, or podOwners in cluster.yaml corrected.")
        return known[names[0]]
    allowed = [known[name] for name in names if name in known]
    for user in allowed:
        if uid in (str(user.uid), user.name):
            return user
    listed = first_few([f"{each.uid} ({each.name})" for each in allowed], 5) or "nobody"
    raise Refused(
        f"Pods in {namespace} can't run jobs as uid {uid[:40]}. podOwners in cluster.yaml allows {listed}."
    )


def _account(namespace: str, asked: str | None, policy: Policy) -> str:
    """Empty for the owner's default one."""
    allowed = policy.accounts_of(namespace)
    # Slurm takes an account's name in any case.
    if asked and asked.lower() not in map(str.lower, allowed):
        listed = first_few(allowed, 5) or "only the owner's default one"
        message = f"Pods in {namespace} can't charge the account {asked[:64]!r}."
        raise Refused(f"{message} podOwners in cluster.yaml allows {listed}.")
    return asked or next(iter(allowed), "")


def _resources(needs: Needs, size: int, policy: Policy) -> dict[str, str]:
    requests = dict(needs.requests)
    cpus, memory = math.ceil(requests["cpu"]), math.ceil(requests["memory"] / MEBIBYTE)
    # Slurm's fields would wrap round.
    if cpus >= 2**15 or memory >= 2**40 or requests.get(GPU, 0) >= 2**15:
        raise Refused("The Pod requests more than any node has. See to the units in resources.requests.")
    options = {"nodes": str(size), "ntasks-per-node": "1", "cpus-per-task": str(cpus), "mem": f"{memory}M"}
    if gpus := math.ceil(requests.get(GPU, 0)):
        options["gres"] = ":".join(filter(None, ["gpu", policy.gpu_types.get(gpu_class(needs)), str(gpus)]))
    return options
