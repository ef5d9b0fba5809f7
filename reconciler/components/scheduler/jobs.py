"""Placeholder jobs, and all that the scheduler asks of slurmctld.

A placeholder is known by its script's path, which names its gang. Unlike its name, that can't be changed.
"""

import re
import secrets
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum

from reconciler.cluster.controller import Controller
from reconciler.components.feature import script_of
from reconciler.components.scheduler.pods import Pod
from reconciler.components.scheduler.request import Refused, Request, User
from reconciler.findings import Trouble
from reconciler.redaction import redact
from reconciler.slurm import hostlist
from reconciler.slurm.node import LINGERING_POD
from reconciler.slurm.queue import ENDED, squeue
from reconciler.workloads import layout

_SCRIPTS = f"{layout.RUN}/placeholders"
_SCRIPT = re.compile(rf"{_SCRIPTS}/([a-z0-9-]+)\.([0-9a-f]{{16}})\.([1-9][0-9]{{0,8}})\.([0-9a-f]{{16}})")
_FIELDS = (
    "JobId",
    "Command",
    "State",
    "UserName",
    "RestartCnt",
    "PreemptTime",
    "NodeList",
    "ExcNodes",
    "Reason",
)
_LINGERS = f"{LINGERING_POD}: "
REFUSES = "Slurm refuses the job: "
# These are not Slurm's answer to the job.
_UNANSWERED = re.compile(r"(?i)unable to contact|timed out|zero bytes|connect|temporarily unable|authenticat")


class End(Enum):
    """The options of scancel that bring it about, with placeholder.sh."""

    COMPLETED = "--batch --signal=USR1"
    FAILED = "--batch --signal=USR2"
    CANCELLED = ""


@dataclass(frozen=True, kw_only=True)
class Placeholder:
    id: str
    namespace: str
    gang: str
    # How many Pods it is for, and a digest of each one's requests.
    size: int = 1
    shape: str = ""
    state: str = "PENDING"
    reason: str = "None"
    user: str = ""
    restarts: str = "0"
    is_preempted: bool = False
    # While it is completing, those that it has yet to leave.
    workers: tuple[str, ...] = ()
    excluded: str = ""

    @property
    def is_open(self) -> bool:
        """It has its place, or may get one. A suspended job has lost it."""
        return self.state in ("PENDING", "CONFIGURING", "RUNNING")

    @property
    def has_started(self) -> bool:
        return self.state == "RUNNING" and self.reason != "Prolog"

    @property
    def is_completing(self) -> bool:
        return self.state == "COMPLETING"

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED


@dataclass(frozen=True)
class Queue:
    jobs: list[Placeholder]
    workers: frozenset[str]
    # Those that epilog.sh has drained.
    lingering: frozenset[str]


def parse_jobs(text: str, separator: str) -> list[Placeholder]:
    """Other users' jobs have any text in their commands, but not the separator."""
    jobs = []
    for line in text.split("\n"):
        id, *rest = line.split(separator)
        if id.isdecimal() and len(rest) >= len(_FIELDS) - 1 and (script := _SCRIPT.fullmatch(rest[0])):
            state, user, restarts, preempted, workers, excluded, reason = rest[1:8]
            jobs.append(
                Placeholder(
                    id=id,
                    namespace=script[1],
                    gang=script[2],
                    size=int(script[3]),
                    shape=script[4],
                    state=state,
                    reason=reason,
                    user=user,
                    restarts=restarts,
                    is_preempted=preempted.isdecimal(),
                    workers=tuple(hostlist.expand(workers)),
                    excluded=excluded,
                )
            )
    return jobs


class Slurm:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def queue(self) -> Queue:
        """Two requests, however many jobs there are."""
        mark = f"<{secrets.token_hex(8)}>"
        # A queue that can't be read must not pass for an empty one, as it would at the head of a pipe.
        script = (
            f"jobs=$({squeue(mark, _FIELDS)}) && nodes=$(sinfo -a -h -o '{mark}%N{mark}%E') || exit\n"
            f"printf '%s\\n' \"$jobs\" | grep -aF '{mark}{_SCRIPTS}/'; printf '%s\\n' \"$nodes\""
        )
        text = self._controller.ask(script, 60)
        nodes = [line.split(mark) for line in text.split("\n") if line.startswith(mark)]
        reasons = {name: each[2] for each in nodes if len(each) == 3 for name in hostlist.expand(each[1])}
        lingering = frozenset(name for name, reason in reasons.items() if reason.startswith(_LINGERS))
        return Queue(parse_jobs(text, mark), frozenset(reasons), lingering)

    def hears_bell(self, seconds: int) -> bool:
        """Returns as soon as ring.sh has run."""
        bell = f"{layout.RUN}/pod-bell"
        wait = f"n=0; while [ ! -e {bell} ] && [ $((n += 1)) -le {seconds * 10} ]; do sleep 0.1; done"
        return bool(
            self._controller.ask(f"{wait}\n[ ! -e {bell} ] || {{ rm -f {bell}; echo rung; }}", seconds + 20)
        )

    def users(self, names: Sequence[str]) -> dict[str, User]:
        """Those that the controller knows."""
        lines = [f"echo $(id -u -- {each} && id -G -- {each})" for each in map(shlex.quote, names)]
        answers = self._controller.ask("\n".join(["exec 2>/dev/null", *lines])).splitlines()
        return {
            name: User(name, ids[0], tuple(ids[1:]))
            for name, line in zip(names, answers, strict=True)
            if len(ids := [*map(int, line.split())]) > 1
        }

    def submit(self, pods: Sequence[Pod], request: Request, *, only_test: bool = False) -> str:
        """Returns the job's id, if there is to be one."""
        first = pods[0]
        path = f"{_SCRIPTS}/{first.namespace}.{first.gang}.{len(pods)}.{first.needs.shape}"
        # As the owner, so that Slurm allows no more than it would allow them. A failed prolog of a job that
        # may not be requeued can leave slurmd unable to reload.
        owner = ["setpriv", f"--reuid={request.uid}", f"--regid={request.gid}", "--init-groups"]
        sbatch = ["sbatch", "--parsable", "--requeue", "--output=/dev/null", *request.options]
        sbatch += [*["--test-only"] * only_test, path]
        result = self._controller.shell.run(
            f"cd / && umask 022 && mkdir -p {_SCRIPTS} &&\n"
            f"printf %s {shlex.quote(script_of(__package__, 'placeholder.sh').text)} >{path} || exit 125\n"
            f'timeout 15 {shlex.join(owner)} env -i PATH="$PATH" {shlex.join(sbatch)}\n'
            f"code=$?; rm -f {path}; exit $code"
        )
        id = result.out.strip().partition(";")[0]
        if not result.code and (only_test or id.isdecimal()):
            return id
        lines = (
            re.sub(
                r"^(sbatch: )?(error: )?(Batch job submission failed: |allocation failure: )?", "", line
            ).strip(" .")
            for line in result.err.splitlines()
        )
        said = redact("; ".join(dict.fromkeys(filter(None, lines))))[:500]
        if result.code == 124 or _UNANSWERED.search(result.err.strip().rpartition("\n")[2]):
            raise Trouble(f"Slurm has not answered sbatch: {said or 'it ran out of time'}.")
        raise Refused(f"{REFUSES}{said}.", "SlurmJobSubmitFailed")

    def still_runs(self, job: Placeholder) -> bool:
        shown = self._controller.ask(f"squeue -a -h -t all -j {job.id} -O State,RestartCnt")
        return shown.split() == ["RUNNING", job.restarts]

    def end(self, job: Placeholder, end: End) -> None:
        """scancel fails for a job that has just ended. The next look shows whether it has worked."""
        self._controller.ask(f"timeout 15 scancel --quiet {end.value} {job.id} 2>/dev/null; true")

    def exclude(self, job: Placeholder, workers: Collection[str]) -> None:
        self._controller.scontrol(["update", f"JobId={job.id}", f"ExcNodeList={hostlist.compress(workers)}"])

    def lift_drain(self, worker: str) -> None:
        """Unless someone has given it another reason since. RESUME would lift a DOWN too."""
        name = shlex.quote(worker)
        is_ours = f"scontrol show node {name} | grep -qF '   Reason={_LINGERS}'"
        self._controller.ask(f"! {is_ours} || scontrol update NodeName={name} State=UNDRAIN")
