"""No text of a user's can break the list of jobs, and a list that is not whole is refused."""

import random
import re
import shlex
from dataclasses import replace

import pytest

from reconciler.slurm.queue import Job, name_jobs, parse_queue, squeue, with_owners

SEPARATOR = "<0123456789abcdef>"
PIECES = [
    "\n",
    "\r\n",
    "|",
    ",",
    " ",
    "\t",
    "🚀",
    "é",
    "\u2028",
    "%i",
    "\\",
    "'",
    "<",
    ">",
    "<0123",
    "a",
    "7",
]
NAMES = {
    "i": "JobArrayId",
    "T": "State",
    "u": "UserName",
    "P": "Partition",
    "N": "NodeList",
    "n": "ReqNodes",
} | {
    "a": "Account",
    "q": "QOS",
    "f": "Feature",
}
USUAL = {"i": "7", "T": "RUNNING", "u": "ada", "P": "all"}


def printed(*jobs):
    """What squeue prints for the layout that it is given. Each job has its fields by their letters."""
    layout = re.findall(r"([\w-]+):0([^,]*)", shlex.split(squeue(SEPARATOR).splitlines()[-1])[-1])
    rows = [{NAMES[letter]: text for letter, text in (USUAL | each).items()} for each in jobs]
    return "".join("".join(row.get(name, "") + suffix for name, suffix in layout) + "\n" for row in rows)


def read(**fields):
    [job] = parse_queue(printed(fields), SEPARATOR)
    return job


def test_each_field_is_read_from_its_own_letter():
    job = read(i="12_3", T="PENDING", P="a,b", N="n[1-2]", n="m1", a="physics", q="high,low", f="gpu&ib")
    assert replace(job, request="") == Job(
        id="12_3",
        state="PENDING",
        user="ada",
        partitions=("a", "b"),
        nodes=("n1", "n2"),
        required_nodes=("m1",),
        account="physics",
        qos=("high", "low"),
        constraint="gpu&ib",
    )


def test_no_output_is_an_empty_queue():
    assert parse_queue("", SEPARATOR) == []


@pytest.mark.parametrize("seed", range(10))
def test_any_text_in_an_account_a_qos_or_a_constraint_is_read_back_exactly(seed):
    rng = random.Random(seed)
    jobs = [
        {"i": str(number), **{key: "".join(rng.choices(PIECES, k=rng.randrange(6))) for key in "aqf"}}
        for number in range(100)
    ]
    assert jobs == [
        {"i": job.id, "a": job.account, "q": ",".join(job.qos), "f": job.constraint}
        for job in parse_queue(printed(*jobs), SEPARATOR)
    ]


def test_output_that_is_cut_short_anywhere_inside_a_job_is_refused():
    first, whole = printed({"a": "x\ny"}), printed({"a": "x\ny"}, {"i": "8", "f": "\n"})
    between_jobs = {0, len(first) - 1, len(first), len(whole) - 1}
    for length in set(range(len(whole))) - between_jobs:
        with pytest.raises(ValueError, match="cut short"):
            parse_queue(whole[:length], SEPARATOR)


@pytest.mark.parametrize("id", ["", "N/A", "12_", "12_[1-3", "12_[1,3,...]", "squeue: error: oh\n12"])
def test_an_id_of_no_known_form_is_refused(id):
    with pytest.raises(ValueError, match="id"):
        read(i=id)


@pytest.mark.parametrize("field", ["N", "n"])
def test_a_broken_list_of_nodes_is_refused(field):
    with pytest.raises(ValueError, match="list of nodes"):
        read(**{field: "n[1-"})


@pytest.mark.parametrize(
    ("id", "records"),
    [
        ("12", 1),
        ("12_30", 1),
        ("12+1", 1),
        ("12_[4]", 1),
        ("12_[4-9]", 6),
        ("12_[0-99%5]", 100),
        ("12_[1-9:4]", 3),
        ("12_[1,3,10-12,20-30:5%2]", 8),
        ("12_[0-4000000]", 4_000_001),
    ],
)
def test_an_array_has_one_number_and_a_record_for_each_task(id, records):
    job = read(i=id)
    assert (job.number, job.records) == (12, records)


@pytest.mark.parametrize("state", ["PENDING", "SUSPENDED", "COMPLETING", "SPECIAL_EXIT", "OF_A_LATER_SLURM"])
def test_a_job_has_not_ended_unless_its_state_is_known_to_be_final(state):
    assert not read(T=state).ended


@pytest.mark.parametrize("state", ["COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY"])
def test_a_job_in_a_final_state_has_ended(state):
    assert read(T=state).ended


def test_a_long_queue_and_a_long_array_are_named_briefly():
    array = Job(id=f"1_[{','.join(map(str, range(0, 999, 2)))}]", user="ada")
    named = name_jobs([array] * 20)
    assert named.endswith("...] (ada, running) and 12 more")
    assert len(named) < 500


def test_a_uid_gets_the_name_that_slurmctld_has_for_it():
    jobs = [Job(id=str(number), user=user) for number, user in enumerate(["2001", "2002", "root"])]
    users = "User Records\nUserName=ada(2001) DefAccount=physics\nUserName=root(0) DefAccount=root\n"

    assert [job.user for job in with_owners(jobs, users)] == ["ada", "2002", "root"]
