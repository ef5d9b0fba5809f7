"""What Slurm's accounting policy would do to a job.

This is worked out and not replayed: a scratch slurmctld has no database, the copy that the live one keeps of
it is saved only every five minutes, and limits on usage end a job only when it has reached them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reconciler.checks.values import TRUE
from reconciler.guards.charges import Charges
from reconciler.guards.holders import Holder, Limit, Limits, amounts, minutes
from reconciler.slurm import conf
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job
from reconciler.slurm.sacctmgr import Key, describe

# A job with no time limit is taken to need this many minutes more.
_UNLIMITED = 24 * 60
# Before it starts such a job, Slurm itself reckons with this many.
_INFINITE = 2**32 - 1
_JOB_COUNTS = ("GrpJobs", "MaxJobs", "MaxJobsPerAccount", "MaxJobsPerUser")
_SUBMISSIONS = ("GrpSubmitJobs", "MaxSubmitJobs", "MaxSubmitJobsPerAccount", "MaxSubmitJobsPerUser")
_SIZES = ("GrpTRES", "MaxTRESPerJob", "MaxTRESPerAccount", "MaxTRESPerUser")
_BUDGETS = ("GrpTRESMins", "GrpWall")
_WALL_TIMES = ("MaxWall", "GrpWall")
_TRES_MINUTES = ("MaxTRESMinsPerJob", "GrpTRESMins", "GrpTRESRunMins")


@dataclass(frozen=True)
class Cause:
    # Such as "MaxWall of QoS debug".
    what: str
    # The entry whose line it is on, and the partition whose line may have brought it to bear.
    key: Key | None = None
    partition: str = ""


@dataclass(frozen=True)
class Policy:
    limits: Limits
    config: conf.Effective
    # The unfinished ones.
    jobs: Sequence[Job]
    now: float
    nodes: Sequence[Node]

    @cached_property
    def _enforced(self) -> set[str]:
        if "slurmdbd" not in self.config.value("AccountingStorageType"):
            return set()
        words = {each.lower() for each in self.config.items("AccountingStorageEnforce")} - {
            "0",
            "nojobs",
            "nosteps",
        }
        words |= {"qos", "safe"} if "all" in words else set()
        words |= {"limits"} if words & {"safe", "2"} else set()
        return words | {"associations"} if words else words

    def strands(self, job: Job) -> Cause | None:
        """Why a queued job could never start, in any partition and with any QoS that it names."""
        causes = [
            self._bars(self._charges.as_placed(job, name), name, qos)
            for name in job.partitions
            for qos in job.qos
        ]
        return causes[0] if all(causes) else None

    def bars_everyone(self) -> Cause | None:
        """Why no user could run a job of one CPU that names no partition, no QoS and no time."""
        partition = default_partition(self.config)
        users = [key for key in self.limits if key[0] == "user" and key[1] not in ("root", "slurm")]
        cause, plain = None, self._charges.of_a_plain_job(partition)
        for _, user, account in users if partition else ():
            job = Job(id="0", user=user, account=account, time_limit="1", tres=plain)
            if not (cause := self._refuses(job, partition)):
                break
        return cause

    def full(self) -> dict[str, Cause]:
        """By user: a limit on submissions that the jobs which are there have reached."""
        alike: Counter[tuple[str, str, str, str]] = Counter()
        for job in self.jobs if "limits" in self._enforced else ():
            alike[job.user, job.account, job.partitions[0], job.qos[0]] += job.records
        counts: Counter[tuple[Key, str, tuple[str, ...]]] = Counter()
        limited = []
        for (user, account, partition, qos), records in alike.items():
            job = Job(id="0", user=user, account=account)
            # Whose jobs each limit counts together.
            whose = dict(zip(_SUBMISSIONS, [(), (user, account), (account,), (user,)], strict=True))
            for holder in (*self._qos_of(partition, qos), *self._associations(job)):
                counts.update({(holder.key, option, who): records for option, who in whose.items()})
            limited += [
                (user, _cause(holder, limit, partition), (holder.key, limit[0], whose[limit[0]]), most)
                for holder, limit, most in self._in_force(job, partition, qos)
                if limit[0] in whose
            ]
        return {user: cause for user, cause, counted, most in limited if counts[counted] >= most}

    def ends(self, job: Job) -> Cause | None:
        """Why a running job would be ended before its time."""
        if "limits" not in self._enforced or "safe" in self._enforced:
            return None
        size, length = _size(job), self._elapsed(job) + self._left(job)
        for holder, limit, most in self._in_force(job, job.partitions[0], job.qos[0]):
            is_too_long = limit[0] == "MaxTRESMinsPerJob" and size.get(limit[1], 0) * length > most
            if is_too_long or (limit[0] in _BUDGETS and self._is_spent(holder, limit, most)):
                return _cause(holder, limit, job.partitions[0])
        return None

    def preempts(self, queued: str, running: str) -> bool:
        """Whether a job with one QoS may take the place of a job with the other."""
        holder = self.limits.get(("qos", queued, ""))
        is_on = self.config.value("PreemptType") == "preempt/qos"
        return is_on and holder is not None and running in holder.lists.get("Preempt", ())

    def _refuses(self, job: Job, partition: str) -> Cause | None:
        lists = {
            name: each for holder in self._associations(job)[::-1] for name, each in holder.lists.items()
        }
        choices = lists.get("DefaultQOS") or lists.get("QOS") or frozenset()
        qos = min(choices) if len(choices) == 1 else "normal"
        for holder, limit, most in self._in_force(job, partition, qos) if "limits" in self._enforced else ():
            if limit[0] in _SUBMISSIONS and most == 0:
                return _cause(holder, limit, partition)
        return self._bars(job, partition, qos) or self._bars_untimed(job, partition, qos)

    def _bars_untimed(self, job: Job, partition: str, qos: str) -> Cause | None:
        """Why the time limit that Slurm gives a job which asks for none would keep it from starting."""
        if "limits" not in self._enforced:
            return None
        line, size = self.config.partitions[partition], _size(job)
        default, longest = (minutes(line.option(each) or "") for each in ("DefaultTime", "MaxTime"))
        flags = {flag for each in self._qos_of(partition, qos) for flag in each.lists.get("Flags", ())}
        # With no DefaultTime, the least of these limits is taken, even where it is over MaxTime.
        lending = (*_WALL_TIMES, *(_TRES_MINUTES if "denyonlimit" in flags else ()))
        lent = [
            (most // size[limit[1]], _cause(holder, limit, partition))
            for holder, limit, most in self._in_force(job, partition, qos)
            if limit[0] in lending and size.get(limit[1]) and not line.option("DefaultTime")
        ]
        given = default if line.option("DefaultTime") else longest
        length, lender = min(lent, key=lambda each: each[0], default=(given, None))
        timed = replace(job, time_limit=f"{length:.0f}" if length else "UNLIMITED")
        is_over = length and longest and length > longest and "partitiontimelimit" not in flags
        if not (cause := (lender if is_over else None) or self._bars(timed, partition, qos)):
            return None
        gets = f"{length:.0f} minutes" if length else "no limit"
        remedy = f"partition {partition} needs a DefaultTime that fits"
        return replace(cause, what=f"{cause.what}: one that asks for no time gets {gets}, so {remedy}")

    @cached_property
    def _charges(self) -> Charges:
        return Charges(self.config, self.nodes)

    def _bars(self, job: Job, partition: str, qos: str) -> Cause | None:
        if not self._enforced:
            return None
        chain = self._associations(job)
        if not chain:
            return Cause(f"the lack of an association for {job.user}")
        allowed = next((each for each in chain if "QOS" in each.lists), None)
        if "qos" in self._enforced and allowed and qos and qos not in allowed.lists["QOS"]:
            return Cause(f"the QOS list of {describe(allowed.key)}", allowed.key)
        accounts = {each.key[1] for each in chain if each.key[0] == "account"}
        if option := self._closed_by(partition, {qos or "normal"}, accounts):
            return Cause(f"{option} of partition {partition}", partition=partition)
        for holder in self._qos_of(partition, qos):
            if "requiresreservation" in holder.lists.get("Flags", ()) and not job.reservation:
                return _cause(holder, ("Flags", ""), partition)
        in_force = self._in_force(job, partition, qos) if "limits" in self._enforced else ()
        return next((_cause(*each[:2], partition) for each in in_force if self._exceeds(job, *each)), None)

    def _closed_by(self, partition: str, qos: set[str], accounts: set[str]) -> str:
        line = self.config.partitions.get(partition)
        for kind, names in (("Qos", qos), ("Accounts", accounts)):
            allow, deny = (
                {*((line and line.option(each + kind)) or "").lower().split(",")} - {""}
                for each in ("Allow", "Deny")
            )
            # Slurm passes over an account that does not exist, and a list of only those lets everyone in.
            if kind == "Accounts" and not any(("account", each, "") in self.limits for each in allow):
                allow = set()
            if allow and not allow & {"all", *names}:
                return f"Allow{kind}"
            if not allow and deny & names:
                return f"Deny{kind}"
        return ""

    def _exceeds(self, job: Job, holder: Holder, limit: Limit, most: float) -> bool:
        option, size, asked = limit[0], _size(job), minutes(job.time_limit)
        amount, length = size.get(limit[1], 0), asked or _INFINITE
        if option in _BUDGETS:
            needed = amount * length if "safe" in self._enforced else 0
            is_spent = "safe" not in self._enforced and self._is_spent(holder, limit, most)
            return amount > 0 and (is_spent or holder.used.get(limit, 0) + needed > most)
        return (
            (option in _JOB_COUNTS and most == 0)
            or (option in _SIZES and amount > most)
            or (option == "MaxTRESPerNode" and amount / size.get("node", 1) > most)
            or (option == "MinTRESPerJob" and amount < most)
            or (option == "MaxWall" and (asked or 0) > most)
            or (option in ("MaxTRESMinsPerJob", "GrpTRESRunMins") and amount * length > most)
        )

    def _in_force(self, job: Job, partition: str, qos: str) -> Iterator[tuple[Holder, Limit, float]]:
        """The first holder that sets a limit decides, but that every account's own total holds."""
        decided: set[Limit] = set()
        for holder in (*self._qos_of(partition, qos), *self._associations(job)):
            own = {limit: most for limit, most in holder.limits.items() if limit not in decided}
            yield from ((holder, limit, most) for limit, most in own.items())
            decided |= {limit for limit in own if holder.key[0] == "qos" or not limit[0].startswith("Grp")}

    def _qos_of(self, partition: str, qos: str) -> list[Holder]:
        line = self.config.partitions.get(partition)
        names = dict.fromkeys([((line and line.option("QOS")) or "").lower(), qos or "normal"])
        found = [self.limits[key] for name in names if (key := ("qos", name, "")) in self.limits]
        return found[::-1] if found and "overpartqos" in found[-1].lists.get("Flags", ()) else found

    def _associations(self, job: Job) -> list[Holder]:
        key: Key | None = ("user", job.user, job.account) if job.account else self._defaults.get(job.user)
        chain: list[Holder] = []
        while key and key in self.limits and len(chain) < len(self.limits):
            chain.append(self.limits[key])
            key = chain[-1].parent
        return chain

    @cached_property
    def _defaults(self) -> dict[str, Key]:
        """For a job that was submitted when there was no database."""
        return {key[1]: key for key in reversed([*self.limits]) if key[0] == "user"}

    def _is_spent(self, holder: Holder, limit: Limit, most: float) -> bool:
        return holder.used.get(limit, 0) + self._still_needed[holder.key, limit[1]] >= most

    @cached_property
    def _still_needed(self) -> Counter[tuple[Key, str]]:
        """By holder and resource: the minutes of it that the running jobs have yet to use."""
        needed: Counter[tuple[Key, str]] = Counter()
        for job in (each for each in self.jobs if not each.is_queued):
            for holder in (*self._qos_of(job.partitions[0], job.qos[0]), *self._associations(job)):
                needed.update(
                    {(holder.key, name): round(each * self._left(job)) for name, each in _size(job).items()}
                )
        return needed

    def _elapsed(self, job: Job) -> float:
        return max(self.now - job.started, 0) / 60

    def _left(self, job: Job) -> float:
        asked = minutes(job.time_limit)
        return _UNLIMITED if asked is None else max(asked - self._elapsed(job), 0)


def default_partition(config: conf.Effective) -> str:
    lines = reversed(config.partitions.items())
    return next((name for name, line in lines if (line.option("Default") or "").lower() in TRUE), "")


def _size(job: Job) -> dict[str, float]:
    """A limit on wall time names no resource, and counts each job once."""
    return {"": 1, **amounts(job.tres)}


def _cause(holder: Holder, limit: Limit, partition: str) -> Cause:
    option = f"{limit[0]} {limit[1]}".strip()
    return Cause(f"{option} of {describe(holder.key)}", holder.key, partition)
