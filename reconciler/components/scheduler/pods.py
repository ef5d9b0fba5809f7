"""A Pod that names the scheduler, as plain data. Whoever made it chose every word of it."""

import json
import re
from dataclasses import astuple, dataclass, field
from fractions import Fraction
from functools import cached_property

from reconciler.digest import digest
from reconciler.kube.pods import annotation, is_leaving
from reconciler.kube.ref import Object, Ref
from reconciler.render.quantity import parse_quantity

SUNK = "sunk.coreweave.com/"
JOB_ID = f"{SUNK}slurm-job-id"
_CLAIM = "slurmcd.io/placeholder"
_LWS = "leaderworkerset.sigs.k8s.io/"
_NUMBER = re.compile(r"[0-9]{1,9}")

Amounts = dict[str, Fraction]


@dataclass(frozen=True)
class Claim:
    """What the scheduler has written on a Pod. It is believed only where a job in Slurm bears it out."""

    # The Slurm cluster's namespace and name.
    cluster: str
    gang: str
    job: str
    # Once it is bound: where, and in which run of the job.
    worker: str = ""
    restarts: str = ""

    def annotations(self, uid: str) -> dict[str, str | None]:
        """With the uid, a copy of the Pod has no claim."""
        return {_CLAIM: " ".join([uid, *astuple(self)]).strip(), JOB_ID: self.job}


NO_CLAIM: dict[str, str | None] = {_CLAIM: None, JOB_ID: None}


@dataclass(frozen=True, kw_only=True)
class Needs:
    requests: tuple[tuple[str, Fraction], ...] = ()
    # SUNK's, without their prefix.
    annotations: tuple[tuple[str, str], ...] = ()
    grace: int = 0
    has_device_claims: bool = False
    # As JSON: the Pod's nodeSelector, the terms of its required node affinity, and its tolerations.
    placement: str = "[{}, [], []]"

    @property
    def room(self) -> Amounts:
        """What it takes of a Node."""
        return dict(self.requests) | {"pods": Fraction(1)}

    @cached_property
    def shape(self) -> str:
        return digest(str(self.requests))


@dataclass(frozen=True, kw_only=True)
class Pod:
    namespace: str
    name: str
    uid: str
    scheduler: str = ""
    created: str = ""
    # A digest that all of a gang's Pods share. A Pod that is in none is a gang of one.
    gang: str
    # The gang's name, for people.
    title: str = ""
    # None for a Job's, which only the Job knows.
    size: int | None = 1
    rank: int = 0
    needs: Needs = Needs()
    claim: Claim | None = None
    node: str = ""
    phase: str = "Pending"
    is_leaving: bool = False
    is_gated: bool = False
    # Why it waits, as last written on it.
    said: str = ""
    version: str = field(default="", compare=False)

    @property
    def ref(self) -> Ref:
        return Ref("v1", "Pod", self.namespace, self.name)

    @property
    def is_finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_bound(self) -> bool:
        """Whether it uses a Node. One that is being deleted does until it has stopped."""
        return bool(self.node) and not self.is_finished

    @property
    def is_waiting(self) -> bool:
        return not (self.node or self.is_finished or self.is_leaving or self.is_gated)


def read_pod(found: Object) -> Pod:
    metadata, spec, status = found["metadata"], found["spec"], found.get("status", {})
    uid, *words = annotation(found, _CLAIM).split(" ")
    claim = Claim(*words) if uid == metadata["uid"] and len(words) in (3, 5) else None
    identity, title, size = _gang_of(found)
    rank = annotation(found, "batch.kubernetes.io/job-completion-index")
    return Pod(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        scheduler=spec.get("schedulerName", ""),
        created=metadata.get("creationTimestamp", ""),
        # A Pod that is taken from its Job stays with the job that it has.
        gang=claim.gang if claim and re.fullmatch("[0-9a-f]{16}", claim.gang) else digest(identity),
        title=title,
        size=size,
        rank=_number(rank or metadata.get("labels", {}).get(f"{_LWS}worker-index", "")),
        needs=_needs_of(found),
        claim=claim,
        node=spec.get("nodeName", ""),
        phase=status.get("phase", "Pending"),
        is_leaving=is_leaving(found),
        is_gated=bool(spec.get("schedulingGates")),
        said=status.get("message", ""),
        version=metadata.get("resourceVersion", ""),
    )


def _gang_of(found: Object) -> tuple[list[str], str, int | None]:
    metadata = found["metadata"]
    labels = metadata.get("labels", {})
    name, group, revision = (
        labels.get(_LWS + key, "") for key in ("name", "group-index", "template-revision-hash")
    )
    if name and group:
        return [name, group, revision], f"{name}-{group}", _number(annotation(found, f"{_LWS}size")) or 1
    for owner in metadata.get("ownerReferences", []):
        is_job = owner.get("controller") and (owner["apiVersion"], owner["kind"]) == ("batch/v1", "Job")
        # The name goes into a request's path.
        if is_job and re.fullmatch(r"[a-z0-9][a-z0-9.-]*", owner["name"]):
            return [owner["uid"]], owner["name"], None
    return [metadata["uid"]], metadata["name"], 1


def _number(text: str) -> int:
    return int(text) if _NUMBER.fullmatch(text) else 0


def _needs_of(found: Object) -> Needs:
    spec = found["spec"]
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms") or []
    annotations = [
        (key.removeprefix(SUNK), text)
        for key, text in found["metadata"].get("annotations", {}).items()
        if key.startswith(SUNK) and key != JOB_ID
    ]
    return Needs(
        requests=tuple(sorted(requests_of(spec).items())),
        annotations=tuple(sorted(annotations)),
        grace=spec.get("terminationGracePeriodSeconds", 30),
        has_device_claims=bool(spec.get("resourceClaims")),
        placement=json.dumps([spec.get("nodeSelector", {}), terms, spec.get("tolerations", [])]),
    )


def amounts_in(quantities: Object) -> Amounts:
    return {name: amount for name, text in quantities.items() if (amount := parse_quantity(str(text)))}


def added(*parts: Amounts) -> Amounts:
    return {name: Fraction(sum(each.get(name, 0) for each in parts)) for part in parts for name in part}


def requests_of(spec: Object) -> Amounts:
    """As kubelet counts them: an init container runs alone, but for the sidecars listed before it."""

    def own(container: Object) -> Amounts:
        return amounts_in(container.get("resources", {}).get("requests", {}))

    sidecars: Amounts = {}
    stages = []
    for each in spec.get("initContainers", []):
        stages.append(added(sidecars, own(each)))
        if each.get("restartPolicy") == "Always":
            sidecars = stages[-1]
    stages.append(added(sidecars, *map(own, spec["containers"])))
    most = {name: max(each.get(name, Fraction(0)) for each in stages) for name in added(*stages)}
    return added(most | own(spec), amounts_in(spec.get("overhead", {})))


def gang_size(job: Object) -> int:
    """How many Pods a Kubernetes Job is going to have at once."""
    spec, status = job["spec"], job.get("status", {})
    parallelism: int = spec.get("parallelism", 1)
    done: int = status.get("succeeded", 0) + len(
        status.get("uncountedTerminatedPods", {}).get("succeeded", [])
    )
    if "completions" not in spec:
        # After one success, it makes no more.
        return max(status.get("active", 0) if done else parallelism, 1)
    given_up = re.findall(r"(\d+)(?:-(\d+))?", status.get("failedIndexes") or "")
    done += sum(int(last or first) - int(first) + 1 for first, last in given_up)
    return max(min(parallelism, int(spec["completions"]) - done), 1)
