"""Which clusters come after which, and what each one's last pass means for the others."""

import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from reconciler.findings import Finding, Origin, Refusal, Trouble
from reconciler.fleet.admission import Answers, admit
from reconciler.fleet.desired import Desired, History
from reconciler.fleet.standing import as_upstream, gist, note_failures
from reconciler.fleet.timeline import Timeline
from reconciler.rollout.proof import Upstream
from reconciler.spec.load import policy_in
from reconciler.spec.policy import Policy, order_errors
from reconciler.state.rollout import Rollout
from reconciler.state.status import State
from reconciler.sync.context import Context
from reconciler.sync.outcome import Outcome

# A new leader's first pass for an upstream takes about a second, unless that one can't be reached.
_FIRST_LOOK_SECONDS = 10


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
            # Until this pass has found otherwise, so that news of an upstream meanwhile is not missed.
            member.is_behind = True
            if member.policy is None:
                self._set_policy(name, _policy_in(record.rollout, context.site.origin))
            policy, errors = self._policy(name), self._order_errors(name)
            others = [self._members[each] for each in policy.after if each in self._members]
            context.course.soaks = sorted({self._policy(each).soak for each in self._followers.get(name, ())})
        if errors:
            raise Refusal(*errors)
        rollout = record.rollout
        rollout.after, rollout.soak, rollout.windows = [*policy.after], policy.soak, [*policy.windows]
        # One that has runs keeps them, since a follower's `after` may only be unreadable for now.
        if len(head.folders) > 1 or not (
            policy.after or policy.windows or context.course.soaks or rollout.runs
        ):
            rollout.position = rollout.position if policy.after else None
            return head
        context.course.smoke_at = partial(_smoke_at, head.history, member.timeline)
        upstreams = [
            (_standing(each, other), other.timeline) for each, other in zip(policy.after, others, strict=True)
        ]
        return admit(context, head, member.timeline, member.answers, upstreams)

    def note(self, name: str, head: Desired, context: Context | None, outcome: Outcome) -> Outcome:
        """After each pass, however it has ended."""
        if (member := self._members.get(name)) is None or (status := outcome.status) is None:
            return outcome
        if context and context.course.soaks and outcome.is_recorded:
            with suppress(Trouble):
                note_failures(context, status, head.history, member.timeline)
        with self._lock:
            followers = {each: self._members[each] for each in self._followers.get(name, ())}
            before, member.standing = member.standing, None
            if followers:
                member.standing = as_upstream(status, context.record.rollout if context else Rollout())
                member.is_seen.set()
            soaks = [self._policy(each).soak for each in followers]
            if gist(member.standing, soaks) != gist(before, soaks):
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


def _smoke_at(history: History, timeline: Timeline, revision: str) -> str | None:
    return None if history.since(revision) is None else timeline.at(history, revision).smoke


def _standing(name: str, member: _Member) -> Upstream:
    member.is_seen.wait(_FIRST_LOOK_SECONDS)
    member.is_seen.set()
    return member.standing or Upstream(name=name, obstacle="has not been looked at yet")
