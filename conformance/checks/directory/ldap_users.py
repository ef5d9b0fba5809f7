from weakref import WeakKeyDictionary

from conformance.lab.openldap import PASSWORD, OpenLdap, find_slapd, group, user
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import (
    await_record,
    login,
    new_key,
    recorded,
    require_every_program,
    shown,
    ssh,
    turn_everything_on,
    worker,
)
from conformance.subjects.worker_ssh import NO_JOB, ssh_to_worker, ssh_with_key, start_job_of
from conformance.suite.check import Scenario, check, control, must_fail, skip
from conformance.suite.needs import Need
from reconciler.state.health import DirectoryHealth
from reconciler.state.status import State

_SERVERS: WeakKeyDictionary[Reconciled, OpenLdap] = WeakKeyDictionary()


def _prepare(cluster: Reconciled) -> None:
    if not find_slapd():
        skip("This machine lacks Debian's slapd.")
    require_every_program(cluster.settings)
    turn_everything_on(cluster)
    entries = [user("first", 5000), group("admins", 6000)]
    ldap = _SERVERS[cluster] = cluster.cleanup.enter_context(OpenLdap(cluster.work.parent / "ldap", entries))
    cluster.kube.ensure_namespace(cluster.namespace)
    cluster.kubectl(
        "create", "secret", "generic", "directory", f"--from-literal=nsscache-ldap-password={PASSWORD}"
    )
    cluster.values(
        rest={"enabled": False},
        compute={"ssh": {"enabled": True}},
        login={"common": {"service": {"type": "ClusterIP"}}},
        nsscache={**ldap.values(), "fetchInterval": 2, "sudoGroups": ["admins"]},
    )


DIRECTORY = Scenario("directory", _prepare, workers=2, needs=(Need.VALUES, Need.ENTRYPOINTS, Need.DATABASE))


def _accounts_of(cluster: Reconciled, name: str) -> list[str]:
    return sorted(shown(cluster, f"associations user={name} format=account"))


def _join(cluster: Reconciled, name: str, uid: int) -> None:
    _SERVERS[cluster].put(user(name, uid, new_key(cluster, name)))
    cluster.eventually(lambda: "cw-sup" in _accounts_of(cluster, name), f"the association of {name}")


def _must_get_in(cluster: Reconciled, name: str) -> None:
    said = ssh(cluster, name, "id -un")
    assert said == name, f"{name} does not get in: {said}"


def _await_refusal(cluster: Reconciled, name: str) -> None:
    cluster.eventually(lambda: "Permission denied" in ssh(cluster, name, "true"), f"{name} to be refused")


def _must_run_a_job(cluster: Reconciled, name: str) -> None:
    job = ssh(cluster, name, f"sbatch --parsable --wrap 'test $(id -un) = {name} && test -w ~'")
    assert job.isdigit(), job
    assert await_record(cluster, job) == "COMPLETED"
    assert recorded(cluster, job, "user,account") == f"{name}|cw-sup"


def _await_warning(cluster: Reconciled, id: str) -> DirectoryHealth:
    def warned() -> DirectoryHealth | None:
        status = cluster.status()
        has_it = status and any(each.id == id for each in status.findings)
        return status.health.directory if has_it and status and status.health else None

    return cluster.eventually(warned, f"the warning {id}")


@check(
    "directory-user-comes-and-goes",
    "A user added in LDAP MUST log in and run an accounted job with no restart, until removed there.",
    on=DIRECTORY,
)
def user_comes_and_goes(cluster: Reconciled) -> None:
    ldap, before, loads = _SERVERS[cluster], cluster.incarnations(), cluster.loads()
    _join(cluster, "ada", 5001)
    _must_get_in(cluster, "ada")
    _must_run_a_job(cluster, "ada")
    assert ssh(cluster, "ada", "sudo -n id -u") != "0"
    ldap.put(group("admins", 6000, "ada"))
    cluster.eventually(lambda: ssh(cluster, "ada", "sudo -n id -u") == "0", "ada to have sudo")

    ldap.remove("ada")

    _await_refusal(cluster, "ada")
    cluster.eventually(lambda: not _accounts_of(cluster, "ada"), "the association of ada to go")
    assert not cluster.sh("getent passwd ada", worker(cluster), check=False)
    assert (cluster.incarnations(), cluster.loads()) == (before, loads)


@check(
    "directory-user-reaches-their-worker",
    "A user from LDAP MUST reach their job's worker and no other, also with LDAP stopped, until removed.",
    on=DIRECTORY,
)
def user_reaches_their_worker(cluster: Reconciled) -> None:
    ldap, (other, own) = _SERVERS[cluster], sorted(cluster.nodes())

    def must_reach_only_their_own() -> None:
        assert ssh_to_worker(cluster, "hal", own, "id -un; hostname").split() == ["hal", own]
        assert ssh_with_key(cluster, "hal", own, "hostname") == own
        assert NO_JOB in ssh_to_worker(cluster, "hal", other, "true")

    _join(cluster, "hal", 5008)
    job = start_job_of(cluster, "hal", own)
    must_reach_only_their_own()
    ldap.stop()
    try:
        _await_warning(cluster, "directory-unread")
        must_reach_only_their_own()
    finally:
        ldap.start()

    ldap.remove("hal")

    _await_refusal(cluster, "hal")
    cluster.eventually(
        lambda: "Permission denied" in ssh_with_key(cluster, "hal", own, "true"), "the worker to refuse hal"
    )
    assert cluster.jobs()[job] == "RUNNING"
    assert recorded(cluster, job, "user,account") == "hal|cw-sup"


@check(
    "directory-outage-loses-nobody",
    "With LDAP stopped, its users MUST still get in and run jobs, also with a new daemon and new pods.",
    on=DIRECTORY,
)
def outage_loses_nobody(cluster: Reconciled) -> None:
    ldap = _SERVERS[cluster]
    _join(cluster, "bea", 5002)
    ldap.stop()
    try:
        health = _await_warning(cluster, "directory-unread")
        assert health.read_at and not health.is_current
        cluster.stop_daemon()
        cluster.replace_pods(login(cluster))
        _must_get_in(cluster, "bea")
        cluster.deploy({"extra.conf": "KillWait=41\n"})
        _must_run_a_job(cluster, "bea")
        said = cluster.slurmcd("status", cluster.name).stdout
        assert " old" in said
        assert PASSWORD not in said + cluster.log.read_text() + cluster.kubectl("get", "cm,events", "-oyaml")
    finally:
        ldap.start()


@check(
    "directory-removal-costs-no-job",
    "A removed user MUST be locked out even beside a bad commit, keep their jobs, and hold up nobody.",
    on=DIRECTORY,
)
def removal_costs_no_job(cluster: Reconciled) -> None:
    ldap = _SERVERS[cluster]
    _join(cluster, "cy", 5003)
    job = ssh(cluster, "cy", "sbatch --parsable --begin=now+1hour --wrap true")
    session = "ssh -o UserKnownHostsFile=/tmp/known_hosts -i /tmp/cy.key -o BatchMode=yes"
    stay = f"({session} cy@{cluster.name}-login 'touch in; sleep 1d'; touch /tmp/cy.out) >/dev/null 2>&1 &"
    cluster.sh(stay, worker(cluster))
    cluster.eventually(lambda: cluster.sh("ls ~cy/in", login(cluster), check=False), "cy to be logged in")
    assert cluster.settled(cluster.push({"extra.conf": "NoSuchKey=1\n"})).state is State.REJECTED

    ldap.remove("cy")

    _await_refusal(cluster, "cy")
    cluster.eventually(
        lambda: cluster.sh("ls /tmp/cy.out", worker(cluster), check=False), "cy's session to end"
    )
    _join(cluster, "dee", 5004)
    _must_get_in(cluster, "dee")
    cluster.deploy({"extra.conf": "KillWait=42\n"})
    assert (cluster.jobs()[job], _accounts_of(cluster, "cy")) == ("PENDING", ["cw-sup"])
    cluster.sh(f"scontrol update JobId={job} StartTime=now")
    assert await_record(cluster, job) == "COMPLETED"
    cluster.eventually(lambda: not _accounts_of(cluster, "cy"), "the association of cy to go")


@check(
    "directory-mass-removal-waits",
    "A much smaller list MUST remove nobody until it is accepted, and then only what slurmcd made.",
    on=DIRECTORY,
)
def mass_removal_waits(cluster: Reconciled) -> None:
    ldap, names = _SERVERS[cluster], [f"temp{number}" for number in range(8)]
    cluster.sh("sacctmgr -i add account lab && sacctmgr -i add user temp0,visitor account=lab")
    ldap.put(*(user(name, 5100 + number) for number, name in enumerate(names[:-1])))
    _join(cluster, names[-1], 5199)

    # Between two fetches, so that they do not go a few at a time.
    cluster.stop_daemon()
    ldap.remove(*names)
    cluster.start_daemon()

    _await_warning(cluster, "directory-shrunk")
    _must_get_in(cluster, names[-1])
    assert cluster.slurmcd("accept-removals", cluster.name).returncode == 0
    _await_refusal(cluster, names[-1])
    cluster.eventually(lambda: not _accounts_of(cluster, names[-1]), "the associations to go")
    assert _accounts_of(cluster, "temp0") == _accounts_of(cluster, "visitor") == ["lab"]


@check(
    "directory-group-opens-a-partition",
    "A partition's AllowGroups MUST be able to name a group of the directory.",
    on=DIRECTORY,
)
def group_opens_a_partition(cluster: Reconciled) -> None:
    _SERVERS[cluster].put(group("optics", 6001, "fay"))
    _join(cluster, "fay", 5006)
    _join(cluster, "gus", 5007)

    cluster.deploy({"extra.conf": "PartitionName=optics Nodes=ALL AllowGroups=optics\n"})

    assert ssh(cluster, "fay", "srun -p optics id -un") == "fay"
    assert "Unable to allocate" in ssh(cluster, "gus", "srun -I -p optics id -un")


@control(
    "directory-unheard-user-stays-out",
    "While no daemon reads LDAP, a user who is added there MUST NOT get in.",
    on=DIRECTORY,
)
def unheard_user_stays_out(cluster: Reconciled) -> None:
    cluster.stop_daemon()
    try:
        _SERVERS[cluster].put(user("eve", 5005, new_key(cluster, "eve")))

        with must_fail("eve does not get in"):
            _must_get_in(cluster, "eve")
    finally:
        cluster.start_daemon()
