"""For each rule: a snapshot on which it holds, one on which it passes, and one that is unknown."""

from dataclasses import dataclass, replace
from functools import cache

import pytest

from reconciler.findings import Origin, error
from reconciler.guards.change import Change
from reconciler.guards.decide import RULES, cautions, decide
from reconciler.guards.rules import (
    accounting,
    cluster,
    judged,
    limits,
    namespaces,
    nodes,
    objects,
    operators,
    partitions,
    settings,
    upgrades,
)
from reconciler.guards.rules.running import (
    address_space_limited,
    fewer_tasks_allowed,
    grace_shortened,
    memory_enforced,
    no_time_given,
)
from reconciler.guards.snapshot import Snapshot
from reconciler.guards.verdict import Fault
from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered
from reconciler.slurm.sstat import Peak
from tests.support.guards import (
    AT,
    NOTHING_KNOWN,
    PARTS,
    UNKNOWN,
    change,
    found,
    job,
    node,
    release,
    running,
    tree,
    with_section,
    with_slurm,
    without,
)

SPARE = "KillWait=30\nPartitionName=spare Nodes=ALL\n"
ADA = "accounts: {physics: {}}\nusers: {ada: {uid: 2001, accounts: [physics]}}\n"
HIGH = "qos: {high: {Priority: 9}}\n"
TWO_LEAVES = tree(root="left,right", left="", right="")
NODE_SET = Ref("slinky.slurm.net/v1beta1", "NodeSet", "lab", "lab-gpu")
STATEFUL_SET = Ref("apps/v1", "StatefulSet", "lab", "lab-gpu")


@dataclass(frozen=True, kw_only=True)
class Example:
    change: Change
    holds_on: Snapshot
    held_as: str
    passes: tuple[Change, Snapshot]
    # What holds the change when Slurm can't be asked.
    unknown_as: str
    # A change that goes through even then. None stands for one of KillWait.
    harmless: Change | None = None


EXAMPLES = {}


def example_of(rule):
    return lambda build: EXAMPLES.setdefault(rule, cache(build))


def against_one_job(before, after, at_stake, id, at):
    """It is held for that job, and passes beside one that it does not concern."""
    edit = change(before, after)
    return Example(
        change=edit,
        holds_on=running(before, job(6), at_stake),
        held_as=f"{id} {at}",
        passes=(edit, running(before, job(6))),
        unknown_as=f"jobs-unknown {at}",
    )


def whatever_the_queue(edit, held_as, passes):
    idle = running(edit.known_before or release())
    return Example(change=edit, holds_on=idle, held_as=held_as, passes=(passes, idle), unknown_as=held_as)


@example_of(partitions.partition_removed)
def removing_a_partition():
    queued = job(partitions=("all", "spare"), state="PENDING")
    return against_one_job(release(SPARE), release(), queued, "partition-in-use", "extra.conf:2")


@example_of(nodes.node_removed)
def removing_a_listed_node():
    before, after = release("NodeName=old[1-2]"), release("NodeName=old1")
    return against_one_job(before, after, job(nodes=("old2",)), "node-in-use", "cluster.yaml:1")


@example_of(nodes.node_set_removed)
def removing_a_node_set():
    on_it = job(nodes=("lab-gpu-1",))
    return against_one_job(release(), release(sets=("cpu",)), on_it, "node-set-in-use", "values.yaml:4")


@example_of(nodes.script_ahead_of_its_pods)
def naming_a_script_of_the_new_pods():
    edit, old = change(release(), release("\nProlog=/opt/new.sh")), frozenset({"lab-gpu-1"})
    return Example(
        change=edit,
        holds_on=running(release(), job(nodes=("lab-gpu-1",)), old_workers=old),
        held_as="script-ahead-of-pods extra.conf:2",
        passes=(edit, running(release(), job(nodes=("lab-gpu-0",)), old_workers=old)),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(namespaces.changed_under_jobs)
def giving_jobs_namespaces():
    edit = change(release(), release(values="slurmConfig: {namespaceConfig: {enabled: true}}"))
    return Example(
        change=edit,
        holds_on=running(release(), job(nodes=("lab-gpu-1",))),
        held_as="namespaces-under-jobs values.yaml:5",
        passes=(edit, running(release(), job(state="PENDING"))),
        unknown_as="jobs-unknown values.yaml:5",
    )


@example_of(nodes.too_few_node_records)
def lowering_max_node_count():
    edit = change(release(), release("\nMaxNodeCount=4"))
    four = running(release())
    return Example(
        change=edit,
        holds_on=replace(four, nodes={**four.nodes, "fifth": node("fifth")}),
        held_as="nodes-exceed-limit extra.conf:2",
        passes=(edit, four),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(nodes.topology_unit_removed)
def removing_a_switch():
    before = release(topology=TWO_LEAVES)
    edit = change(before, release(topology=tree(root="left", left="")))
    return Example(
        change=edit,
        holds_on=running(before, claims={"lab-cpu-0": "tree:right"}),
        held_as="topology-unit-in-use files/topology.yaml:1",
        passes=(edit, running(before, claims={"lab-cpu-0": "tree:left"})),
        unknown_as="jobs-unknown files/topology.yaml:1",
        harmless=change(before, release("KillWait=45", topology=TWO_LEAVES)),
    )


@example_of(settings.too_few_job_records)
def lowering_max_job_count():
    array = job("7_[1-99]", state="PENDING")
    after = release("\nMaxJobCount=100")
    return against_one_job(release(), after, array, "queue-exceeds-limit", "extra.conf:2")


@example_of(settings.state_left_behind)
def moving_the_state():
    before = release(values="slurmConfig:\n  StateSaveLocation: /var/spool/slurmctld/a\n")
    moved = release(values="slurmConfig:\n  StateSaveLocation: /var/spool/slurmctld/b\n")
    respelled = release(values="slurmConfig:\n  StateSaveLocation: /var/spool/slurmctld/a/\n")
    example = whatever_the_queue(
        change(before, moved), "state-left-behind values.yaml:6", change(before, respelled)
    )
    return replace(example, unknown_as="jobs-unknown values.yaml:6")


@example_of(settings.unsafe_under_jobs)
def changing_a_plugin():
    edit = change(release(), release("\nProctrackType=proctrack/linuxproc"))
    return Example(
        change=edit,
        holds_on=running(release(), job(state="PENDING")),
        held_as="unsafe-under-jobs extra.conf:2",
        passes=(edit, running(release(), job(state="COMPLETED"))),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(accounting.qos_missing)
def naming_an_undeclared_qos():
    line = "\nPartitionName=spare Nodes=ALL QOS=high\n"
    edit = change(release(), release(line))
    return Example(
        change=edit,
        holds_on=running(release()),
        held_as="unknown-qos extra.conf:2",
        passes=(edit, running(release(), lasting_qos=frozenset({"high"}))),
        unknown_as="jobs-unknown extra.conf:2",
        harmless=change(release(line), release(line + "KillWait=45")),
    )


@example_of(accounting.user_removed)
def removing_a_user():
    return against_one_job(release(settings=ADA), release(), job(user="ada"), "user-in-use", "cluster.yaml:1")


@example_of(accounting.entry_removed)
def removing_a_qos():
    using = job(qos=("normal", "high"))
    return against_one_job(release(settings=HIGH), release(), using, "entry-in-use", "cluster.yaml:1")


@example_of(cluster.cluster_removed)
def removing_the_cluster():
    edit = change(None, release(), reconfigures=False, removal="Its folder is gone")
    return whatever_the_queue(edit, "cluster-removed cluster.yaml:1", change(None, release()))


@example_of(cluster.target_changed)
def changing_the_target():
    at = Origin("clusters/lab/cluster.yaml", 3)
    edit = change(release(), release(settings="target: slinky"), target_at=at)
    return whatever_the_queue(edit, "target-changed cluster.yaml:3", replace(edit, goes_back=True))


@example_of(cluster.upgrade_unready)
def upgrading_unprepared():
    unready = error("kill-wait", Origin("clusters/lab/values.yaml", 9), "It changes.", "Set it.")
    edit = change(replace(release(), sunk="8.1"), release())
    return whatever_the_queue(replace(edit, upgrade_errors=[unready]), "kill-wait values.yaml:9", edit)


def daemons(slurmdbd, slurmctld, workers):
    """Each in the default image for that release, which preflight has seen."""
    base = release(
        values=f"accounting: {{image: {{tag: '{slurmdbd}'}}}}\ncontroller: {{image: {{tag: '{slurmctld}'}}}}"
    )
    versions = {base.rendered.accounting_image: slurmdbd} | {
        each.image: workers for each in base.rendered.workers
    }
    return replace(base, shown={"SLURM_VERSION": slurmctld}, versions=versions)


@example_of(upgrades.older_slurmdbd)
def downgrading_slurmdbd():
    before = daemons("26.05.5", "25.11.8", "25.11.8")
    older, patch_level = (
        change(before, daemons(each, "25.11.8", "25.11.8")) for each in ("25.11.8", "26.05.1")
    )
    return whatever_the_queue(older, "slurm-downgrade cluster.yaml:1", patch_level)


@example_of(upgrades.out_of_order)
def upgrading_slurmctld_first():
    before = daemons("25.11.8", "25.11.8", "25.11.8")
    first, second = (change(before, daemons(each, "26.05.5", "25.11.8")) for each in ("25.11.8", "26.05.5"))
    return whatever_the_queue(first, "upgrade-order cluster.yaml:1", second)


@example_of(cluster.older_slurm)
def downgrading_slurm():
    before = with_slurm(release(), "26.05.5")
    older, patch_level = (change(before, with_slurm(release(), each)) for each in ("25.11.8", "26.05.1"))
    return whatever_the_queue(older, "slurm-downgrade cluster.yaml:1", patch_level)


@example_of(cluster.nothing_to_compare)
def changing_what_cannot_be_read():
    edit = replace(change(release(), release(SPARE)), before=UNKNOWN, ours=())
    wanted = release().rendered.objects[0]
    relabelled = replace(edit, writes=[Write("configured", wanted, wanted, ("metadata.labels.team",))])
    return whatever_the_queue(edit, "jobs-unknown cluster.yaml:1", relabelled)


@example_of(objects.volume_removed)
def dropping_the_database():
    edit = change(release(), release(values="accounting: {enabled: false}"))
    no_volume = change(release(), release(values="login: {enabled: false}"))
    return whatever_the_queue(edit, "volume-removed cluster.yaml:1", no_volume)


@example_of(objects.render_shrank)
def removing_every_node_set():
    edit = change(release(), release(sets=(), values="    cpu: {enabled: false}\n"))
    return whatever_the_queue(edit, "render-shrank cluster.yaml:1", change(release(), release(sets=("cpu",))))


@example_of(objects.workers_undrained)
def rolling_workers_with_no_drain():
    edit, undrained = change(release(), release()), {STATEFUL_SET: frozenset()}
    return Example(
        change=edit,
        holds_on=running(release(), job(nodes=("lab-gpu-0",)), undrained=undrained),
        held_as="workers-would-restart values.yaml:4",
        passes=(edit, running(release(), job(nodes=("lab-gpu-0",), state="FAILED"), undrained=undrained)),
        unknown_as="jobs-unknown values.yaml:4",
    )


@example_of(objects.adoption_upgrades)
def adopting_and_upgrading_at_once():
    def of_chart(chart):
        metadata = {"name": "lab-gpu", "labels": {"helm.sh/chart": chart}}
        return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata}

    edit = change(None, release(), writes=[Write("configured", of_chart("slurm-2"), of_chart("slurm-1"))])
    return whatever_the_queue(edit, "adoption-upgrades values.yaml:4", replace(edit, ours=[release()]))


@example_of(operators.hand_written_lines)
def writing_over_a_hand_written_line():
    edit = change(with_section("KillWait=30"), with_section("KillWait=45"))
    return Example(
        change=edit,
        holds_on=Snapshot(shared_section="KillWait=30\nMinJobAge=9"),
        held_as="hand-written-lines cluster.yaml:1",
        passes=(edit, Snapshot(shared_section="KillWait=30")),
        unknown_as="hand-written-lines cluster.yaml:1",
    )


@example_of(operators.controller_would_restart)
def writing_to_a_controller_that_restarts():
    edit = change(with_section("KillWait=30"), with_section("KillWait=45"))
    return Example(
        change=edit,
        holds_on=Snapshot(restarts_controller=True),
        held_as="controller-would-restart cluster.yaml:1",
        passes=(edit, Snapshot()),
        unknown_as="controller-would-restart cluster.yaml:1",
    )


@example_of(operators.owned_by_another_tool)
def writing_to_what_flux_writes():
    def written_by(manager):
        edit = change(release(), release(SPARE))
        metadata = {"name": "lab-gpu", "managedFields": [{"manager": manager, "fieldsV1": {"f:spec": {}}}]}
        live = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata}
        return replace(edit, writes=[Write("configured", live, live, ("spec.replicas",))])

    return whatever_the_queue(
        written_by("kustomize-controller"), "owned-by-another-tool values.yaml:4", written_by("slurmcd")
    )


def once_observed(held_as, **observed):
    """The target has seen something that holds any change."""
    edit, idle = change(release(), release(SPARE)), running(release())
    return replace(whatever_the_queue(edit, held_as, edit), holds_on=replace(idle, **observed))


@example_of(operators.adoption_restarts)
def adopting_with_other_values():
    return once_observed("adoption-restarts values.yaml:4", adoption_effects=[(STATEFUL_SET, "it rolls")])


@example_of(operators.login_in_use)
def replacing_a_login_pod_under_srun():
    return once_observed("login-in-use values.yaml:4", busy_logins={STATEFUL_SET: ["login-0"]})


@example_of(operators.suspended_jobs_unseen)
def leaving_a_suspended_jobs_worker_to_the_operator():
    edit, left = change(release(), release()), {STATEFUL_SET: frozenset({"lab-gpu-0"})}
    others = job(8, nodes=("lab-gpu-0",)), job(9, nodes=("lab-cpu-0",), state="SUSPENDED")
    return Example(
        change=edit,
        holds_on=running(release(), job(nodes=("lab-gpu-0",), state="SUSPENDED"), left_to_operator=left),
        held_as="suspended-jobs-at-risk values.yaml:4",
        passes=(edit, running(release(), *others, left_to_operator=left)),
        unknown_as="jobs-unknown values.yaml:4",
    )


@example_of(operators.state_lost)
def restarting_a_controller_that_keeps_no_state():
    edit, loss = change(release(), release()), "would restart"
    return Example(
        change=edit,
        holds_on=running(release(), job(state="PENDING"), state_loss=loss),
        held_as="state-not-kept cluster.yaml:1",
        passes=(edit, running(release(), job(state="COMPLETED"), state_loss=loss)),
        unknown_as="jobs-unknown cluster.yaml:1",
    )


@example_of(limits.limit_lowered)
def lowering_a_limit_below_a_queued_job():
    before = release(settings=HIGH)
    edit = change(before, release(settings="qos: {high: {MaxWall: '10'}}\n"))
    asking = {"user": "root", "state": "PENDING", "qos": ("high",)}
    return Example(
        change=edit,
        holds_on=running(before, job(time_limit="11:00", **asking)),
        held_as="jobs-would-be-stranded cluster.yaml:1",
        passes=(edit, running(before, job(time_limit="10:00", **asking))),
        unknown_as="jobs-unknown cluster.yaml:1",
    )


@example_of(limits.group_barred)
def keeping_a_partition_for_a_group():
    edit = change(release(SPARE), release(SPARE.replace("Nodes=ALL", "Nodes=ALL AllowGroups=staff")))
    waiting = job(state="PENDING", partitions=("spare",))
    return Example(
        change=edit,
        holds_on=running(release(SPARE), waiting, groups={"eve": frozenset({"eve"})}),
        held_as="jobs-would-be-stranded extra.conf:2",
        passes=(edit, running(release(SPARE), waiting, groups={"eve": frozenset({"eve", "staff"})})),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(grace_shortened)
def taking_a_partitions_grace_away():
    before = release(SPARE.replace("Nodes=ALL", "Nodes=ALL OverTimeLimit=60"))
    edit, hour_long = change(before, release(SPARE)), job(partitions=("spare",), time_limit="1:00:00")
    return Example(
        change=edit,
        holds_on=running(before, hour_long, time=3601),
        held_as="jobs-would-be-lost extra.conf:2",
        passes=(edit, running(before, hour_long, time=3599)),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(no_time_given)
def giving_no_time_by_default():
    line = "PartitionName=spare Nodes=ALL MaxTime=60"
    edit = change(release(line), release(f"{line} DefaultTime=0"))
    queued = {"state": "PENDING", "partitions": ("spare",)}
    return Example(
        change=edit,
        holds_on=running(release(line), job(time_limit="1:00:00", **queued)),
        held_as="jobs-would-be-lost extra.conf:1",
        passes=(edit, running(release(line), job(time_limit="30:00", **queued))),
        unknown_as="jobs-unknown extra.conf:1",
    )


@example_of(fewer_tasks_allowed)
def allowing_a_node_fewer_tasks():
    edit = change(release(), release("MaxTasksPerNode=2"))
    return Example(
        change=edit,
        holds_on=running(release(), job(tasks=5, tres="cpu=5,node=2")),
        held_as="jobs-would-be-lost extra.conf:1",
        passes=(edit, running(release(), job(tasks=4, tres="cpu=4,node=2"))),
        unknown_as="jobs-unknown extra.conf:1",
    )


@example_of(address_space_limited)
def limiting_the_address_space():
    edit = change(release(), release("VSizeFactor=200"))
    return Example(
        change=edit,
        holds_on=running(release(), job(tres="cpu=1,mem=299M")),
        held_as="jobs-would-be-lost extra.conf:1",
        passes=(edit, running(release(), job(tres="cpu=1,mem=300M"))),
        unknown_as="jobs-unknown extra.conf:1",
    )


@example_of(memory_enforced)
def killing_for_memory():
    edit = change(release(), release("TaskPlugin=task/none\nJobAcctGatherParams=OverMemoryKill"))
    small = job(record="7", tres="cpu=1,mem=100M")
    return Example(
        change=edit,
        holds_on=running(release(), small, memory={"7": Peak(101, 5000)}),
        held_as="jobs-would-be-lost extra.conf:2",
        passes=(edit, running(release(), small, memory={"7": Peak(100, 5000)})),
        unknown_as="jobs-unknown extra.conf:2",
    )


@example_of(judged.trial_failed)
def a_change_whose_trial_has_failed():
    edit, fault = change(release(), release(SPARE)), Fault(error("trial-failed", AT, "", ""), "launch")
    return Example(
        change=edit,
        holds_on=Snapshot(faults=[fault]),
        held_as="trial-failed cluster.yaml:1",
        passes=(edit, Snapshot()),
        unknown_as="trial-failed cluster.yaml:1",
    )


each_rule = pytest.mark.parametrize("rule", EXAMPLES, ids=lambda rule: rule.__name__)


def test_every_rule_has_an_example_that_holds_one_that_passes_and_one_that_is_unknown():
    assert sorted(rule.__name__ for rule in RULES) == sorted(rule.__name__ for rule in EXAMPLES)


@each_rule
def test_a_rule_holds_with_its_id_file_and_line(rule):
    example = EXAMPLES[rule]()
    assert found(rule(example.change, example.holds_on)) == [example.held_as]
    assert example.held_as in found(decide(example.change, example.holds_on))


@each_rule
def test_a_rule_passes_what_costs_nothing(rule):
    assert found(rule(*EXAMPLES[rule]().passes)) == []


@each_rule
def test_a_rule_holds_what_it_cares_about_when_slurm_cannot_be_asked(rule):
    example = EXAMPLES[rule]()
    assert found(rule(example.change, without(example.holds_on, *PARTS))) == [example.unknown_as]


@each_rule
@pytest.mark.parametrize("part", PARTS)
def test_a_rule_still_holds_when_one_part_of_the_snapshot_is_unknown(rule, part):
    example = EXAMPLES[rule]()
    holds = rule(example.change, without(example.holds_on, part))
    assert found(holds) in ([example.held_as], [example.unknown_as])


@each_rule
def test_a_rule_passes_a_harmless_change_when_slurm_cannot_be_asked(rule):
    harmless = EXAMPLES[rule]().harmless or change(release(), release("KillWait=45"))
    assert found(rule(harmless, NOTHING_KNOWN)) == []


def ids(edit, snapshot):
    return [hold.finding.id for hold in decide(edit, snapshot)]


def test_an_ended_job_holds_its_partition_while_slurm_keeps_its_record():
    ended = job(partitions=("spare",), state="COMPLETED")
    assert ids(change(release(SPARE), release()), running(release(SPARE), ended)) == ["partition-in-use"]


def test_a_partition_made_with_scontrol_holds_a_reconfigure_and_no_other_write():
    snapshot = running(release(), job(partitions=("by-hand",)), partitions={"by-hand": {"State": "UP"}})
    edit = change(release(), release("KillWait=45"))
    assert found(decide(edit, snapshot)) == ["partition-in-use cluster.yaml:1"]
    assert ids(replace(edit, reconfigures=False), snapshot) == []


def test_a_partition_that_an_operator_adds_is_not_taken_for_removed():
    snapshot = running(release(SPARE), job(partitions=("spare",)), operators_lines=["PartitionName=spare"])
    assert ids(change(release(), release("KillWait=45")), snapshot) == []


@pytest.mark.parametrize(
    ("asks", "is_held"),
    [
        ({"required_nodes": ("lab-gpu-0",)}, True),
        ({"constraint": "gpu"}, True),
        ({"constraint": "[cpu*1&gpu*2]"}, True),
        ({"constraint": "gpu-large"}, False),
        ({"nodes": ("lab-cpu-0",)}, False),
        ({"nodes": ("lab-gpu-0",), "state": "COMPLETING"}, True),
        ({"nodes": ("lab-gpu-0",), "state": "TIMEOUT"}, False),
    ],
    ids=str,
)
def test_a_node_set_is_needed_by_unfinished_jobs_that_are_on_it_or_ask_for_it(asks, is_held):
    holds = ids(change(release(), release(sets=("cpu",))), running(release(), job(**asks)))
    assert holds == ["node-set-in-use"] * is_held


def test_a_listed_node_is_needed_by_a_queued_job_that_names_it_and_a_dynamic_one_outlasts_the_list():
    before = release("NodeName=old[1-2]")
    edit = change(before, release())
    assert ids(edit, running(before, job(state="PENDING", required_nodes=("old1",)))) == ["node-in-use"]
    assert ids(edit, running(before, job(nodes=("lab-cpu-0",)))) == []


@pytest.mark.parametrize(("records", "is_held"), [(99, False), (100, True)])
def test_max_job_count_must_stay_above_the_number_of_records_ended_ones_too(records, is_held):
    queue = [job(number, state="COMPLETED") for number in range(records)]
    holds = ids(change(release(), release("MaxJobCount=100")), running(release(), *queue))
    assert holds == ["queue-exceeds-limit"] * is_held


def test_dropping_max_job_count_lowers_it_to_slurms_default():
    before = release("MaxJobCount=50000")
    assert ids(change(before, release()), running(before, job("7_[1-20000]"))) == ["queue-exceeds-limit"]


@pytest.mark.parametrize("key", ["MaxJobCount", "MaxNodeCount"])
def test_a_limit_can_be_raised_when_slurm_cannot_be_asked(key):
    assert ids(change(release(f"{key}=100"), release(f"{key}=101")), NOTHING_KNOWN) == []


def test_the_clusters_name_in_another_case_is_the_same_name():
    before, after = (release(values=f"slurmConfig: {{ClusterName: {name}}}") for name in ("lab", "Lab"))
    assert ids(change(before, after), running(before, job())) == []


def test_another_uid_is_held_as_a_removal_is():
    before, after = release(settings=ADA), release(settings=ADA.replace("2001", "2002"))
    [hold] = decide(change(before, after), running(before, job(user="ada")))
    assert hold.finding.message == "User ada would get another uid, and has job 7 (ada, running)."


def test_leaving_an_account_is_held_only_for_that_users_jobs_in_it():
    before = release(settings=ADA)
    edit = change(before, release(settings=ADA.replace("[physics]", "[root]")))
    assert ids(edit, running(before, job(user="ada", account="physics"))) == ["entry-in-use"]
    assert ids(edit, running(before, job(user="ada"), job(8, account="physics"))) == []


def test_removing_an_account_is_held_for_anyones_job_in_it():
    before = release(settings="accounts: {physics: {}}")
    assert ids(change(before, release()), running(before, job(account="physics"))) == ["entry-in-use"]


def test_a_new_image_is_held_if_neither_slurm_nor_the_stored_release_tells_the_version():
    edit = change(replace(release(), slurm=""), with_slurm(release(), "26.05.5"))
    assert ids(edit, NOTHING_KNOWN) == ["jobs-unknown"]


def test_the_first_slurm_beside_an_operator_is_not_held_for_want_of_a_controller_to_ask():
    operator_alone = replace(release(), rendered=Rendered(objects=[], files={}))
    assert ids(change(operator_alone, release()), NOTHING_KNOWN) == []


@pytest.mark.parametrize(
    ("before", "after", "faults"),
    [
        ("25.11 25.11 25.11", "26.05 26.05 26.05", 0),
        ("24.11 24.11 24.11", "26.05 24.11 24.11", 0),
        ("25.11 25.11 25.11", "26.05 25.11 26.05", 2),
        ("26.05 26.05 24.11", "26.11 26.05 24.11", 2),
        ("24.05 24.05 24.05", "26.05 26.05 26.05", 2),
        ("25.11 26.05 26.05", "25.11 26.05 25.11", 0),
    ],
    ids=["all", "slurmdbd alone", "workers ahead", "workers left behind", "a jump", "wrong already"],
)
def test_the_order_of_an_upgrade(before, after, faults):
    edit = change(daemons(*before.split()), daemons(*after.split()))
    assert [each.finding.id for each in upgrades.out_of_order(edit, NOTHING_KNOWN)] == [
        "upgrade-order"
    ] * faults


def test_on_slinky_one_commit_may_upgrade_every_daemon_since_they_are_written_in_turn():
    edit = change(*(replace(daemons(each, each, each), target="slinky") for each in ("25.11", "26.05")))
    assert [*upgrades.out_of_order(edit, NOTHING_KNOWN)] == []


def test_an_upgrade_is_not_rolled_back_once_the_newer_slurmdbd_is_written():
    old, new = daemons("25.11.8", "25.11.8", "25.11.8"), daemons("26.05.5", "26.05.5", "26.05.5")
    assert ids(change(old, old, ours=[old, new], goes_back=True), running(old)) == ["slurm-downgrade"]


def test_an_upgrade_is_not_rolled_back_once_the_newer_slurm_runs():
    old, new = with_slurm(release(), "25.11.8"), with_slurm(release(), "26.05.5")
    back = change(old, old, ours=[old, new], goes_back=True)
    assert ids(back, running(new)) == ["slurm-downgrade"]
    assert ids(back, running(old)) == []


@pytest.mark.parametrize(("kept", "is_held"), [(5, False), (4, True)])
def test_deleting_over_half_of_the_objects_is_held(kept, is_held):
    maps = [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"m{n}"}} for n in range(10)]
    before, after = (
        replace(release(), rendered=replace(release().rendered, objects=some)) for some in (maps, maps[:kept])
    )
    assert ids(change(before, after), running(before)) == ["render-shrank"] * is_held


def test_a_rollback_may_delete_what_only_the_failed_revision_brought():
    back = change(release(), release(values="accounting: {enabled: false}"), goes_back=True)
    assert ids(back, running(release())) == []


@pytest.mark.parametrize(
    ("fields", "is_held"),
    [({"nodes": ("lab-gpu-0",)}, True), ({"state": "PENDING"}, True), ({"nodes": ("lab-cpu-0",)}, False)],
    ids=str,
)
def test_with_no_rest_api_a_roll_is_held_for_jobs_that_are_on_its_workers_or_may_start(fields, is_held):
    snapshot = running(release(), job(**fields), undrained={NODE_SET: frozenset({"lab-gpu-0"})})
    assert ids(change(release(), release()), snapshot) == ["rest-api-not-ready"] * is_held


def test_a_controller_that_restarts_holds_neither_a_rollback_nor_an_unchanged_section():
    old, new = with_section("KillWait=30"), with_section("KillWait=45")
    snapshot = Snapshot(restarts_controller=True)
    assert ids(change(new, old, goes_back=True), snapshot) == ids(change(old, old), snapshot) == []


def test_removing_a_switch_above_the_leaves_is_held_when_slurm_cannot_be_asked():
    before = release(topology=TWO_LEAVES)
    edit = change(before, release(topology=TWO_LEAVES.replace("root", "spine")))
    assert ids(edit, running(before, claims={"lab-cpu-0": "tree:root:left"})) == ["topology-unit-in-use"]
    assert ids(edit, NOTHING_KNOWN) == ["jobs-unknown"]


def test_a_queued_job_has_no_more_tasks_on_a_node_than_the_largest_has_cpus():
    wide, nodes = job(state="PENDING", tasks=64, tres="cpu=64,node=1"), {"n1": node("n1", CPUTot="8")}
    snapshot = running(release(), wide, nodes=nodes)
    held = [ids(change(release(), release(f"MaxTasksPerNode={most}")), snapshot) for most in (7, 8)]
    assert held == [["jobs-would-be-lost"], []]


def test_scaling_a_set_to_no_workers_is_not_held_and_warns_once():
    def sized(replicas):
        return release(sets=("cpu",), values=f"    gpu: {{enabled: true, replicas: {replicas}}}\n")

    def warned(before, after):
        found = cautions(change(sized(before), sized(after)), running(sized(before)))
        return [(each.id, each.line) for each in found]

    assert decide(change(sized(2), sized(0)), running(sized(2))) == []
    assert (warned(2, 0), warned(2, 1), warned(0, 0)) == ([("node-set-emptied", 4)], [], [])
