from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, shown, worker
from conformance.suite.check import check, control
from reconciler.state.status import State


@check(
    "accounting-entries-follow-git",
    "Accounts and QoS MUST follow Git, in place before a partition names them, with a removal Held while a "
    "job depends on it and with hand-made entries left alone.",
    on=WHOLE,
)
def entries_follow_git(cluster: Reconciled) -> None:
    limits = "qos brief format=maxwall,maxtresperuser"
    declare(cluster, "fay", 2005, accounts=["guests", "physics"], config={"MaxJobs": 3})
    cluster.edit("cluster.yaml", {"accounts": {"guests": {"config": {"QOS": "brief"}}}})
    cluster.edit("cluster.yaml", {"qos": {"brief": {"MaxWall": 90, "MaxTRESPerUser": "cpu=4,node=1"}}})
    cluster.deploy({"extra.conf": "PartitionName=short Nodes=ALL QOS=brief\n"})
    assert shown(cluster, limits) == ["01:30:00|cpu=4,node=1"]
    assert shown(cluster, "assoc user=fay format=account,maxjobs") == ["guests|3", "physics|3"]

    cluster.edit("cluster.yaml", {"qos": {"brief": {"MaxWall": None, "MaxTRESPerUser": "cpu=2"}}})
    cluster.deploy({"extra.conf": ""})
    assert shown(cluster, limits) == ["|cpu=2"]

    cluster.sh("sacctmgr -i add qos by-hand && sacctmgr -i add account by-hand")
    # A worker is root's under any operator.
    as_fay = "setpriv --reuid=fay --regid=fay --init-groups"
    job = cluster.sh(f"{as_fay} sbatch --parsable --chdir=/tmp --wrap 'sleep 3600'", worker(cluster))
    cluster.eventually(lambda: cluster.jobs()[job] == "RUNNING", "the job to run")
    gone = {"users": {"fay": None}, "accounts": {"guests": None}, "qos": {"brief": None}}
    cluster.edit("cluster.yaml", gone)
    revision = cluster.push()
    held = cluster.settled(revision)
    assert held.state is State.HELD
    assert {"user-in-use", "entry-in-use"} <= {each.id for each in held.findings}
    assert cluster.jobs()[job] == "RUNNING"

    cluster.sh(f"scancel {job}")
    assert [each for each in cluster.reaches(State.LIVE, revision).findings if each.id == "entry-kept"] == []
    assert shown(cluster, "qos brief,by-hand format=name") == ["by-hand"]
    assert shown(cluster, "assoc account=guests,by-hand format=account") == ["by-hand"]


@check(
    "accounting-unknown-qos-is-held",
    "A partition whose QoS is neither declared nor in the database MUST be Held at its line.",
    on=WHOLE,
)
def unknown_qos_is_held(cluster: Reconciled) -> None:
    status = cluster.settled(cluster.push({"extra.conf": "\nPartitionName=odd Nodes=ALL QOS=nope\n"}))

    assert status.state is State.HELD
    assert [each.line for each in status.findings if each.id == "unknown-qos"] == [2]


@control(
    "accounting-plain-stops-on-unknown-qos",
    "Plain Slurm MUST exit when it is reconfigured with a partition whose QoS it does not know.",
    since="26.05",
)
def plain_stops_on_unknown_qos(plain: Plain) -> None:
    plain.start()

    plain.mount("PartitionName=odd Nodes=ALL QOS=nope")
    plain.ask("scontrol reconfigure || true")

    plain.must_die_of("slurmctld", "nope")
