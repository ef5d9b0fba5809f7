"""From a Pod to sbatch's options or a refusal, and whether a Node can take it."""

import random
from fractions import Fraction

import pytest

from conformance.driver import merged
from reconciler.components.scheduler.jobs import parse_jobs
from reconciler.components.scheduler.machines import obstacle, read_machine
from reconciler.components.scheduler.pods import SUNK, Claim, gang_size, read_pod, requests_of
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.request import Refused, User, request_for, require_known
from reconciler.components.scheduler.rooms import Rooms
from reconciler.components.scheduler.workers import SlurmPod, Workers

POLICY = Policy(
    name="s",
    users={"team": ["ada", "bob"]},
    accounts={"team": ["ml", "web"]},
    gpu_types={"H100_80GB": "h100"},
)
KNOWN = {"ada": User("ada", 2001, (2001, 3000)), "bob": User("bob", 2002, (2002,))}
ANNOTATIONS = """account partition qos reservation comment prefer priority wckey segment constraints
    required-nodes excluded-nodes timeout current-working-dir user-id group-id exclusive"""


def asking(**requests):
    return {"resources": {"requests": requests}}


def pod(annotations=None, requests=None, metadata=None, **spec):
    notes = {SUNK + key: text for key, text in (annotations or {}).items()}
    container = asking(**{"cpu": "1500m", "memory": "1G"} | (requests or {}))
    own = merged({"namespace": "team", "name": "p", "uid": "u", "annotations": notes}, metadata or {})
    return read_pod(
        {"metadata": own, "spec": {"containers": [container], "terminationGracePeriodSeconds": 24, **spec}}
    )


def request(*pods, policy=POLICY, unsuitable=None):
    return request_for(pods, policy, KNOWN, unsuitable or {})


def requiring(*tests, field="matchExpressions"):
    terms = [{field: [{"key": key, "operator": how, "values": values}]} for key, how, *values in tests]
    return {
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    }


def test_a_plain_pod_gets_the_first_owner_and_account_and_its_requests_rounded_up():
    made = request(pod())

    assert (made.uid, made.gid) == (2001, 2001)
    assert made.options == (
        *("--job-name=k8s/team/p", "--chdir=/tmp", "--nodes=1", "--ntasks-per-node=1"),
        *("--cpus-per-task=2", "--mem=954M", "--account=ml"),
    )


@pytest.mark.parametrize(
    ("annotations", "option"),
    [
        ({"constraints": "a&(b|c)"}, "--constraint=a&(b|c)"),
        ({"timeout": "90"}, "--time=90"),
        ({"required-nodes": "n-[1-2]"}, "--nodelist=n-[1-2]"),
        ({"excluded-nodes": "n-[1-2]"}, "--exclude=n-[1-3]"),
        ({"exclusive": "none"}, "--exclusive"),
        ({"exclusive": "user"}, "--exclusive=user"),
        ({"account": "WEB"}, "--account=WEB"),
        ({"current-working-dir": "/srv"}, "--chdir=/srv"),
        ({"lock": "true", "partition": ""}, "--exclude=n-3"),
    ],
)
def test_sunks_annotations_become_options(annotations, option):
    assert option in request(pod(annotations), unsuitable={"n-3": "why"}).options


@pytest.mark.parametrize(
    ("spec", "gres"),
    [
        ({}, "gpu:2"),
        (requiring(("gpu.nvidia.com/class", "In", "H100_80GB")), "gpu:h100:2"),
        ({"nodeSelector": {"gpu.nvidia.com/class": "H100_80GB"}}, "gpu:h100:2"),
        (requiring(("gpu.nvidia.com/class", "In", "H100_80GB", "L40")), "gpu:2"),
        (requiring(("gpu.nvidia.com/class", "In", "L40")), "gpu:2"),
    ],
)
def test_a_gpus_class_becomes_its_type(spec, gres):
    assert f"--gres={gres}" in request(pod(requests={"nvidia.com/gpu": "2"}, **spec)).options


@pytest.mark.parametrize(
    ("made", "words"),
    [
        (pod(requests={"cpu": "0"}), "requests no cpu,"),
        (pod(requests={"cpu": "65537"}), "more than any node has"),
        (pod(terminationGracePeriodSeconds=25), "must be below 25"),
        (pod(resourceClaims=[{"name": "gpu"}]), "resourceClaims"),
        (pod({"acount": "web"}), "Did you mean sunk.coreweave.com/account?"),
        (pod({"timeout": "1h"}), "a number of minutes"),
        (pod({"comment": "a\nb"}), "one line"),
        (pod({"required-nodes": "/etc/passwd"}), "a list of nodes"),
        (pod({"excluded-nodes": "n[1-60000]"}), "more than 10,000 hosts"),
        (pod({"exclusive": "yes"}), "none, ok, user"),
        (pod({"user-id": "0"}), "allows 2001 (ada), 2002 (bob)"),
        (pod({"user-id": "2002", "group-id": "3000"}), "bob is not in the group 3000"),
        (pod({"account": "ml,hr"}), "allows ml, web"),
        (pod(metadata={"namespace": "other"}), "Nobody may own a job from other"),
    ],
)
def test_a_refusal_says_why(made, words):
    with pytest.raises(Refused) as refused:
        request(made)

    assert words in str(refused.value)


def test_an_owner_may_be_named():
    assert request(pod({"user-id": "bob"})).uid == 2002


def test_a_worker_that_slurm_lacks_is_named_with_its_annotation():
    require_known(pod({"required-nodes": "w-[0-1]"}).needs, {"w-0", "w-1"})
    with pytest.raises(Refused, match="excluded-nodes has w-2, and Slurm has no such node"):
        require_known(pod({"excluded-nodes": "w-[1-2]"}).needs, {"w-0", "w-1"})


def test_a_namespaces_own_entry_replaces_the_star():
    policy = Policy(users={"*": ["bob"], "team": ["ada"]}, accounts={"*": ["web"], "team": []})

    assert request(pod(metadata={"namespace": "other"}), policy=policy).uid == 2002
    with pytest.raises(Refused, match="only the owner's default one"):
        request(pod({"account": "web"}), policy=policy)


def test_unlike_members_are_named_with_the_difference():
    with pytest.raises(Refused, match=r"p and q differ in the annotation sunk\.coreweave\.com/qos"):
        request(pod(), pod(), pod({"qos": "high"}, metadata={"name": "q"}))


@pytest.mark.parametrize("seed", range(5))
def test_no_text_gets_another_owner_or_account_or_an_option_of_its_own(seed):
    chance = random.Random(seed)
    pieces = [
        "",
        "0",
        "1",
        "2002",
        "ml",
        " ",
        "--uid=0",
        "-A hr",
        "'",
        "$(x)",
        "\n",
        "\0",
        "[",
        ",",
        "/",
        "٣",
        "none",
    ]
    taken = 0
    for _ in range(400):
        names = chance.sample(ANNOTATIONS.split(), chance.randint(1, 2))
        try:
            made = request(
                pod({name: "".join(chance.choices(pieces, k=chance.randint(1, 2))) for name in names})
            )
        except Refused:
            continue
        taken += 1
        keys = [each.partition("=")[0] for each in made.options]
        assert made.uid in (2001, 2002)
        assert made.gid in (2001, 2002, 3000)
        assert "--account=ml" in made.options
        assert len(keys) == len({*keys} - {"--uid", "--gid", "--wrap"})
        assert all(each.startswith("--") and each.isprintable() for each in made.options)
    assert taken > 50


def test_requests_are_counted_as_kubelet_counts_them():
    sidecar = asking(cpu="1", memory="1") | {"restartPolicy": "Always"}
    spec = {
        "initContainers": [asking(cpu="4"), sidecar, asking(cpu="3500m", memory="2")],
        "containers": [asking(cpu="1", memory="8"), asking(cpu="1"), {}],
        "overhead": {"memory": "1"},
    }

    assert requests_of(spec) == {"cpu": Fraction(9, 2), "memory": 10}
    assert requests_of(spec | asking(cpu="6")) == {"cpu": 6, "memory": 10}


@pytest.mark.parametrize(
    ("spec", "status", "size"),
    [
        ({"parallelism": 4, "completions": 3}, {}, 3),
        (
            {"parallelism": 4, "completions": 9},
            {"succeeded": 6, "uncountedTerminatedPods": {"succeeded": ["u"]}},
            2,
        ),
        ({"parallelism": 4, "completions": 6}, {"failedIndexes": "0,2-4"}, 2),
        ({"parallelism": 4}, {"active": 1}, 4),
        ({"parallelism": 4}, {"succeeded": 1, "active": 2}, 2),
    ],
)
def test_a_jobs_gang_is_as_many_pods_as_it_will_make(spec, status, size):
    assert gang_size({"spec": spec, "status": status}) == size


def test_a_claim_is_read_back_and_a_copy_of_the_pod_has_none():
    claim = Claim("ns/c", "0" * 16, "7", "w-0", "1")
    annotations = {"annotations": claim.annotations("u")}

    assert (pod(metadata=annotations).claim, pod(metadata=annotations).gang) == (claim, claim.gang)
    assert pod(metadata=annotations | {"uid": "copy"}).claim is None


def test_each_group_of_a_leader_worker_set_is_a_gang():
    def member(uid, group, size="3"):
        lws = "leaderworkerset.sigs.k8s.io"
        labels = {f"{lws}/name": "model", f"{lws}/group-index": group}
        return pod(metadata={"uid": uid, "labels": labels, "annotations": {f"{lws}/size": size}})

    assert member("a", "0").gang == member("b", "0").gang != member("c", "1").gang
    assert (member("a", "1").title, member("a", "1").size, member("a", "1", "many").size) == ("model-1", 3, 1)


def machine(*taints):
    allocatable = {"cpu": "4", "memory": "8Gi", "pods": "2", "nvidia.com/gpu": "8"}
    spec = {"taints": [{"key": key, "value": "v", "effect": effect} for key, effect in taints]}
    metadata = {"name": "m", "labels": {"zone": "a", "cores": "64"}}
    return read_machine({"metadata": metadata, "spec": spec, "status": {"allocatable": allocatable}})


@pytest.mark.parametrize(
    ("spec", "taints", "words"),
    [
        ({"nodeSelector": {"zone": "a"}}, [("soft", "PreferNoSchedule")], ""),
        ({"nodeSelector": {"zone": "b"}}, [], "zone=b"),
        (requiring(("zone", "NotIn", "a"), ("cores", "Gt", "32")), [], ""),
        (requiring(("zone", "DoesNotExist"), ("cores", "Lt", "32"), ("zone", "Gt", "1")), [], "affinity"),
        (requiring(("rack", "NotIn", "a")), [], ""),
        (requiring(("metadata.name", "In", "n"), field="matchFields"), [], "affinity"),
        ({}, [("gpu", "NoSchedule")], "the taint gpu"),
        ({"tolerations": [{"key": "gpu", "value": "v"}]}, [("gpu", "NoExecute")], ""),
        ({"tolerations": [{"key": "gpu", "value": "w"}]}, [("gpu", "NoExecute")], "the taint gpu"),
        (
            {"tolerations": [{"operator": "Exists", "effect": "NoSchedule"}]},
            [("gpu", "NoExecute")],
            "the taint",
        ),
        ({"tolerations": [{"operator": "Exists"}]}, [("gpu", "NoExecute")], ""),
    ],
)
def test_a_node_must_suit_the_pod(spec, taints, words):
    why = obstacle(pod(**spec).needs, machine(*taints), {})

    assert (words in why, bool(why)) == (True, bool(words))


def test_a_cordon_bars_a_binding_and_not_a_job():
    cordoned = machine(("node.kubernetes.io/unschedulable", "NoSchedule"))

    assert obstacle(pod().needs, cordoned, {})
    assert not obstacle(pod().needs, cordoned, {}, for_good=True)


def test_a_worker_that_holds_the_gpus_leaves_the_pod_none():
    needs = pod(requests={"nvidia.com/gpu": "1"}).needs

    why = obstacle(needs, machine(), {"nvidia.com/gpu": 8}, for_good=True)

    assert why == "lacks nvidia.com/gpu: its workers leave 0, and the Pod requests 1"
    assert "lacks pods" in obstacle(needs, machine(), {"pods": 2})


def workers(rooms, node="m"):
    worker = SlurmPod(name="w", component="slurmd", node=node, is_running=bool(node), taken={}, outline={})
    made = Workers([worker], [machine()], rooms)
    made.note_machines()
    return made


def test_a_full_node_is_closed_to_all_that_do_not_fit_until_it_is_counted_again():
    rooms = Rooms()
    rooms.note_full("m", {"cpu": 3})

    assert "lacks cpu" in workers(rooms).unsuitable([pod()])["w"]
    assert not workers(rooms).unsuitable([pod(requests={"cpu": "1"})])
    rooms.recount("m", lambda node: {"cpu": 2})
    assert not workers(rooms).unsuitable([pod()])
    rooms.note_bound("m", pod().needs.room)
    assert workers(rooms).unsuitable([pod()])


def test_a_sleeping_worker_is_judged_by_its_last_node():
    rooms, choosy = Rooms(), [pod(nodeSelector={"zone": "b"})]

    assert not workers(rooms, node="").unsuitable(choosy)
    workers(rooms)
    assert workers(rooms, node="").unsuitable(choosy)


def test_only_a_whole_line_with_the_scripts_path_is_a_placeholder():
    script = f"/run/slurmcd/placeholders/team.{'a' * 16}.2.{'b' * 16}"
    rest = "|RUNNING|ada|0|N/A|n-[0-1]||None|"
    text = f"7|{script}{rest}\n8|/home/x\n9 {script}{rest}\n10|{script}x{rest}\n11|{script}|RUNNING\n"

    [job] = parse_jobs(text, "|")

    assert (job.id, job.namespace, job.size, job.workers) == ("7", "team", 2, ("n-0", "n-1"))
    assert (job.has_started, job.is_preempted) == (True, False)
