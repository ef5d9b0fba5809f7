"""Which clusters come after which, and what each one's last pass means for the others."""

import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reconciler.findings import Finding, Origin, Refusal, Trouble
from reconciler.fleet.admission import Admission, Answers
from reconciler.fleet.desired import Desired
from reconciler.fleet.timeline import Timeline
from reconciler.redaction import is_secret_key
from reconciler.rollout.proof import Upstream
from reconciler.rollout.runs import complaint_about
from reconciler.spec.load import policy_in
from reconciler.spec.policy import Policy, order_errors
from reconciler.state.rollout import Rollout
from reconciler.state.status import State, Status
from reconciler.sync.context import Context
from reconciler.sync.outcome import Outcome

# A new leader's first pass for an upstream takes about a second, unless that one can't be reached.
_FIRST_LOOK_SECONDS = 10
_MOST_FAILED = 500


@dataclass
class _Member:
    timeline: Timeline
    # None until its cluster.yaml or its record could be read.
    policy: Policy | None = None
    answers: Answers = field(default_factory=Answers)
    standing: Upstream | None = None
    is_seen: threading.Event = field(default_factory=threading.Event)
    # Its pass is due, or has found a commit that waits.
    is_behind: bool = True
    is_blocked: bool = False


class Rollouts:
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._members: dict[str, _Member] = {}
        self._followers: dict[str, set[str]] = {}
        self._woken: set[str] = set()

    def advance(self, names: Collection[str], changed: dict[str, Desired]) -> None:
        """`names` are all that the head has, and `changed` those whose files may differ from before."""
        policies = {name: policy_in(each.tree, each.folders[0]) for name, each in changed.items()}
        with self._lock:
            for name in self._members.keys() - names:
                self._set_policy(name, Policy())
                del self._members[name]
                self._woken |= self._followers.get(name, set())
            for name, desired in changed.items():
                member = self._members.setdefault(name, _Member(Timeline(name, self._path, "")))
                member.timeline.folder, member.is_behind, member.is_blocked = desired.folders[0], True, False
                if member.standing:
                    member.standing = replace(member.standing, delay=Upstream.delay, is_stopped=False)
            for name, policy in policies.items():
                if policy:
                    self._set_policy(name, policy)

    def take_woken(self) -> list[str]:
        """Those that need a pass for the sake of another."""
        with self._lock:
            woken, self._woken = self._woken, set()
            return sorted(woken & self._members.keys())

    def upstreams_first(self, names: Iterable[str]) -> list[str]:
        with self._lock:
            return sorted(
                names, key=lambda name: (not self._followers.get(name), bool(self._policy(name).after))
            )

    def admit(self, context: Context, head: Desired) -> Desired | None:
        """What the pass is to take. It raises `Refusal` for an order that can't be kept."""
        name, record = context.site.name, context.record
        with self._lock:
            if (member := self._members.get(name)) is None:
                return head
            if member.policy is None:
                self._set_policy(name, _policy_in(record.rollout, context.site.origin))
            policy, errors = self._policy(name), self._order_errors(name)
            others = [self._members[each] for each in policy.after if each in self._members]
            context.course.soaks = sorted({self._policy(each).soak for each in self._followers.get(name, ())})
        if errors:
            raise Refusal(*errors)
        if not (policy.after or policy.windows or context.course.soaks):
            record.rollout = Rollout()
            return head
        rollout = record.rollout
        rollout.after, rollout.soak, rollout.windows = [*policy.after], policy.soak, [*policy.windows]
        version = member.timeline.at(head.history, head.revision)
        if not version.spec and rollout.runs and head.contains(last := rollout.runs[-1].position.revision):
            version = member.timeline.at(head.history, last)
        context.course.smoke = version.smoke if version.spec else None
        upstreams = [
            (_standing(each, other), other.timeline) for each, other in zip(policy.after, others, strict=True)
        ]
        if len(head.folders) > 1:
            return head
        return Admission(context, head, member.timeline, member.answers, upstreams).admit()

    def note(self, name: str, head: Desired, context: Context | None, outcome: Outcome) -> Outcome:
        """After each pass, however it has ended."""
        if (member := self._members.get(name)) is None or (status := outcome.status) is None:
            return outcome
        if context and context.course.soaks and outcome.is_recorded:
            with suppress(Trouble):
                _note_failures(context, status, head, member.timeline)
        with self._lock:
            followers = {each: self._members[each] for each in self._followers.get(name, ())}
            before, member.standing = member.standing, None
            if followers:
                member.standing = _as_upstream(status, context.record.rollout if context else Rollout())
                member.is_seen.set()
            if member.standing != before:
                self._woken |= {each for each, other in followers.items() if other.is_behind}
            member.is_behind = bool(status.gate and status.gate.upstream) or status.state is State.HELD
            member.is_blocked = bool(status.gate and status.gate.is_blocked)
            is_awaited = any(each.is_behind and not each.is_blocked for each in followers.values())
        if status.gate is None:
            member.answers = Answers()
            if not followers:
                member.timeline.forget()
        is_proving = bool(context and context.course.is_proving)
        return replace(outcome, settled=False) if is_proving and is_awaited else outcome

    def _policy(self, name: str) -> Policy:
        member = self._members.get(name)
        return (member and member.policy) or Policy()

    def _order_errors(self, name: str) -> list[Finding]:
        return order_errors(name, self._members, self._policy)

    def _set_policy(self, name: str, policy: Policy) -> None:
        old, self._members[name].policy = self._policy(name), policy
        if (old.after.keys(), old.soak) == (policy.after.keys(), policy.soak):
            return
        for upstream in old.after:
            self._followers[upstream].discard(name)
        for upstream in policy.after:
            self._followers.setdefault(upstream, set()).add(name)
        self._woken |= {*policy.after}


def _policy_in(rollout: Rollout, at: Origin) -> Policy:
    return Policy(dict.fromkeys(rollout.after, at), rollout.soak, tuple(rollout.windows))


def _standing(name: str, member: _Member) -> Upstream:
    member.is_seen.wait(_FIRST_LOOK_SECONDS)
    member.is_seen.set()
    return member.standing or Upstream(name=name, obstacle="has not been looked at yet")


def _as_upstream(status: Status, rollout: Rollout) -> Upstream:
    state, gate, at = status.state, status.gate, status.desired_revision[:7]
    obstacles = {
        State.SUSPENDED: "is suspended",
        State.DEGRADED: f"is Degraded: {status.message.rstrip('.')}",
    }
    delays = {
        State.APPLYING: "is applying it",
        State.HELD: f"holds {at}: {status.message.rstrip('.')}",
        State.REJECTED: f"has rejected {at}: {status.message.rstrip('.')}",
        State.ROLLED_BACK: f"has rolled back {at}: {status.message.rstrip('.')}",
    }
    is_stopped = state in (State.REJECTED, State.ROLLED_BACK) and status.desired_revision != ""
    # Its nodes come and go while a change is applied, which says nothing against the runs before it.
    is_changing = state is State.APPLYING
    return Upstream(
        name=status.name,
        runs=[each.model_copy(deep=True) for each in rollout.runs],
        failed=[*rollout.failed],
        smoke_note=rollout.smoke_note,
        obstacle=obstacles.get(state) or ("" if is_changing else complaint_about(status.health)),
        delay=f"waits for {gate.reason}"
        if gate and state is not State.REJECTED
        else delays.get(state, Upstream.delay),
        is_stopped=gate.is_blocked if gate and state is not State.REJECTED else is_stopped,
    )


def _note_failures(context: Context, status: Status, head: Desired, timeline: Timeline) -> None:
    """So that what has failed here is known again, should it be committed for a later cluster alone."""
    rollout, taken = context.record.rollout, context.course.run
    runs = [each for each in rollout.runs if not each.position.ahead]
    good = next((each for each in reversed(runs) if each.has_passed), None)
    bad = (
        taken
        if status.state is State.ROLLED_BACK
        else next((each for each in runs[-1:] if each.smoke == "failed"), None)
    )
    seen = (good.spec if good else None, bad.spec if bad else None)
    if good is None or seen == context.memory.failures_seen or not (bad or rollout.failed):
        return
    if head.contains(good.position.revision) and (bad is None or head.contains(bad.position.revision)):
        proved = {*timeline.entries(head.history, good.position.revision).values()}
        tried = timeline.entries(head.history, bad.position.revision) if bad else {}
        # The record is no Secret, and a short password could be guessed from its digest.
        failed = [*rollout.failed, *(entry for key, entry in tried.items() if not is_secret_key(key))]
        rollout.failed = [each for each in dict.fromkeys(failed) if each not in proved][-_MOST_FAILED:]
        context.save()
    context.memory.failures_seen = seen
