"""What a look adds to a watch. Slurm is not asked or told."""

from collections import Counter

from reconciler.probe.look import Look, host_list, hosts_in, is_requeued
from reconciler.probe.undoing import note_closed
from reconciler.slurm.queue import PROBE, Job, is_contended
from reconciler.state.watch import SCRIPTS, Doubt, Watch

# A batch job that has run for this long is past its prologs.
_STARTED_SECONDS = 3
# On an idle node that is kept for it, a job starts within one round of the backfill scheduler.
_START_SECONDS = 90
# Two probes that hang must still end before a change's deadline does.
_END_SECONDS = 400
# Where no probe can be run: this many failures, by more than one user, with no job that works.
_MANY_FAILURES = 5
ENDED_BADLY = "the probe was"
NOT_LAUNCHED = "the probe could not be launched"
# How long a change is watched once a job has started and ended well in every set, and otherwise.
AFTER_PROOF_SECONDS = 600
MOST_SECONDS = 24 * 3600


def needs_jobs(watch: Watch, look: Look) -> bool:
    """Whether the nodes alone don't tell enough. The queue may be long."""
    has_new_drains = not _drains(watch, look).keys() <= watch.failed.keys()
    may_probe = any(look.set_of[name] in watch.unprobed and look.is_idle(name) for name in look.usable)
    is_open = bool(watch.tries or watch.unproved or watch.doubt) or not _is_proved(watch, look)
    return not watch.loaded_at or has_new_drains or may_probe or is_open


def renew(watch: Watch, sets: set[str], look: Look) -> None:
    """Their new pods have everything to prove, whatever the old ones have shown."""
    if not sets:
        return
    watch.renewed, watch.loaded_at = sorted({*watch.renewed, *sets}), 0
    _start_over(watch, sets, look)


def _start_over(watch: Watch, sets: set[str], look: Look) -> None:
    watch.unproved = sorted({*watch.unproved, *to_prove(watch, sets)})
    watch.unprobed = sorted({*watch.unprobed, *watch.unproved})
    watch.started_on, watch.ended_on = (
        host_list({name for name in hosts_in(each) if look.set_of.get(name) not in sets})
        for each in (watch.started_on, watch.ended_on)
    )


def to_prove(watch: Watch, sets: set[str]) -> list[str]:
    return sorted(sets - {*(watch.excuse.sets if watch.excuse else ())})


def take_in(watch: Watch, look: Look) -> list[str]:
    """Brings the watch up to date. Returns the probes that are given up, to be cancelled."""
    if not watch.loaded_at:
        watch.loaded_at, watch.until = look.now, look.now + MOST_SECONDS
    drains = _drains(watch, look)
    probed = {name for name, each in watch.tries.items() if each.job}
    for name in (each for each in drains if each not in probed and not watch.failed):
        if any(kind in drains[name].lower() for kind in watch.untried_scripts):
            watch.doubt = Doubt(node=name, since=look.now)
    watch.failed |= drains
    note_closed(watch, look)
    watch.unprobed = sorted({*watch.unprobed, *watch.unproved})
    given_up = _take_in_probes(watch, look)
    if watch.phase != "control":
        _take_in_users_jobs(watch, look)
    proved = {look.set_of.get(name) for name in hosts_in(watch.started_on) - watch.failed.keys()}
    # A set whose nodes are all out of service has proved nothing. One with no nodes has nothing to prove.
    tried = {*watch.failed, *(watch.excuse.failed if watch.excuse else ())}
    left = {look.set_of[name] for name in look.nodes if name not in tried} - proved
    watch.unproved = [name for name in watch.unproved if name in left]
    if not watch.unproved and _is_proved(watch, look):
        watch.until = min(watch.until, look.now + AFTER_PROOF_SECONDS)
    watch.tries = {
        name: each
        for name, each in watch.tries.items()
        if each.job or look.set_of.get(name) in watch.unproved
    }
    return given_up


def _drains(watch: Watch, look: Look) -> dict[str, str]:
    """Less those that an earlier change's script may have made, and those that come without this one too."""
    lagging = hosts_in(watch.undo.lagging) if watch.undo else set()
    usual = watch.excuse.failed if watch.excuse else {}
    usual_words = {words for words, count in Counter(usual.values()).items() if count > 1}
    return {
        name: words
        for name, words in look.drained_since(watch.since).items()
        if name not in lagging and name not in usual and words not in usual_words
        if watch.phase != "control" or name in watch.spare
        # A new pod is refused until the roll has renewed its node, and the roll fails if it stays so.
        if not (watch.is_rolling and look.set_of[name] in watch.rolls and look.is_invalid(name))
    }


def _is_proved(watch: Watch, look: Look) -> bool:
    started, ended = (
        {look.set_of.get(name) for name in hosts_in(each)} for each in (watch.started_on, watch.ended_on)
    )
    return started <= ended and not watch.untried_scripts


def _note_success(watch: Watch, look: Look, nodes: set[str], *, has_ended: bool) -> None:
    if nodes := nodes - {*look.left_out}:
        watch.started_on = host_list(hosts_in(watch.started_on) | nodes)
    if nodes and has_ended:
        watch.ended_on = host_list(hosts_in(watch.ended_on) | nodes)


def _take_in_probes(watch: Watch, look: Look) -> list[str]:
    jobs, ours = {job.id: job for job in look.jobs}, {each.job for each in watch.tries.values()}
    # One left by an earlier watch or a killed pass could wait for ever, and keep its node from being renewed.
    probes = [job for job in look.jobs if job.is_probe and job.name == PROBE]
    given_up = [job.id for job in probes if job.is_queued and job.id not in ours]
    for name, each in [pair for pair in watch.tries.items() if pair[1].job]:
        job, age = jobs.get(each.job), look.now - each.since
        if job and watch.doubt and name == watch.doubt.node and name in look.usable:
            if not job.ended and not is_requeued(job.reason) and age < _START_SECONDS:
                continue
            watch.doubt.is_well = job.state == "COMPLETED"
        elif job and name in look.nodes and name not in watch.failed:
            if failure := _failure_of(job, name, age, look):
                watch.failed[name] = failure
            elif job.state == "COMPLETED":
                _note_success(watch, look, {name}, has_ended=True)
                watch.unprobed = [one for one in watch.unprobed if one != look.set_of[name]]
            elif job.is_queued and not is_contended(job.reason) and job.reason != "Reservation":
                watch.refused[look.set_of[name]] = f"it would wait for {job.reason}"
            elif not job.ended and not (job.is_queued and (age > _START_SECONDS or name not in look.usable)):
                continue
        given_up += [job.id] if job and not job.ended else []
        del watch.tries[name]
        if watch.doubt and name == watch.doubt.node and not watch.doubt.is_well:
            watch.doubt = None
    return given_up


def _failure_of(probe: Job, node: str, age: int, look: Look) -> str:
    """One that times out has outlasted the gate, as when slurmcd was away, and is merely run again."""
    if probe.is_queued and is_requeued(probe.reason):
        return NOT_LAUNCHED
    if probe.is_queued:
        # A node that was drained meanwhile, as by a health check, is idle too.
        is_free = look.is_idle(node) and node in look.usable
        is_late = age > _START_SECONDS and is_contended(probe.reason) and is_free
        return f"a job did not start there in {_START_SECONDS} s" if is_late else ""
    if probe.ended:
        is_excused = probe.state in ("COMPLETED", "PREEMPTED", "TIMEOUT")
        return "" if is_excused else f"{ENDED_BADLY} {probe.state}, {probe.reason}"
    # Its worker has gone to sleep just then, and is being woken for it.
    if not look.nodes[node].responds and probe.state != "CONFIGURING":
        return "slurmd stopped answering as it ran the probe"
    return f"the probe did not end in {_END_SECONDS} s" if age > _END_SECONDS else ""


def _doubt_the_probes(watch: Watch, look: Look, job: Job) -> None:
    """TaskProlog and its like fail a job with no drain, and may spare root. So probe as that user."""
    is_changed = any("prolog" in name for name in (*watch.suspects, *watch.earlier))
    if is_changed and "epilog" not in watch.served and job.user not in ("root", "slurm"):
        watch.probe_as = job.user, job.account
        sets = {look.set_of[name] for name in job.nodes if name in look.nodes} or {*look.set_of.values()}
        _start_over(watch, sets, look)


def _take_in_users_jobs(watch: Watch, look: Look) -> None:
    jobs = [job for job in look.started_since(watch.loaded_at) if watch.failed.keys().isdisjoint(job.nodes)]
    running = [job for job in jobs if job.state == "RUNNING" and job.reason != "Prolog"]
    past_prolog = [job for job in running if look.now - job.started >= _STARTED_SECONDS]
    _note_success(watch, look, {name for job in past_prolog for name in job.nodes}, has_ended=False)
    ended_on = {name for job in jobs if job.state == "COMPLETED" for name in job.nodes}
    _note_success(watch, look, ended_on, has_ended=True)
    watch.served = sorted({*watch.served, *(SCRIPTS if ended_on else ["prolog"] if past_prolog else [])})
    failures = [job for job in jobs if job.state in ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY")]
    suspicious = [*failures, *look.cut_short_since(watch.loaded_at)]
    watch.is_wary |= bool(suspicious or look.held_since(watch.loaded_at))
    if suspicious and not (watch.probe_as or watch.failed):
        _doubt_the_probes(watch, look, suspicious[0])
    is_unprobed = bool(watch.refused or (watch.excuse and watch.excuse.sets)) and not watch.started_on
    if is_unprobed and len(failures) >= _MANY_FAILURES and len({job.user for job in failures}) > 1:
        watch.failed |= {name: "every job has failed" for job in failures for name in job.nodes}
