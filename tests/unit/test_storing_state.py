"""What is stored comes back whole, and what is damaged is refused in one way."""

import copy
import json
import lzma
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from reconciler.findings import Origin, error, warning
from reconciler.kube.ref import Ref
from reconciler.slurm.files import SlurmFile
from reconciler.spec.windows import Window
from reconciler.state.branch import Branch
from reconciler.state.directory import Directory
from reconciler.state.record import Approval, Downed, Failed, Hazard, Progress, Record
from reconciler.state.release import pack, unpack
from reconciler.state.rollout import Position, Rollout, Run
from reconciler.state.status import Gate, State, Status, Wait
from reconciler.state.stored import Newer
from reconciler.state.watch import Excuse, Try, Watch
from tests.support.guards import release, with_section
from tests.support.stored import STORED

FINDING = error("partition-in-use", Origin("clusters/lab/extra.conf", 2), "It has 🚀\njobs.", "Wait.", "a=b")
HAZARD = Hazard("partition-in-use", "spare", ((7, 9),))
WAIT = Wait("a pod", "2026-01-01T00:00:00+00:00", "2026-01-01T00:10:00+00:00")
STATUS = Status(
    name="lab",
    namespace="lab",
    state=State.HELD,
    desired_revision="b",
    live_revision="a",
    message="Held.",
    findings=(FINDING,),
    changes=("KillWait: 30 -> 45",),
    steps={"store_intent": 0.25},
    since=WAIT.since,
    wait=WAIT,
    gate=Gate(reason="staging", upstream="staging", is_blocked=True, waiting=("b",)),
    after=("staging",),
    holds="0123abcd",
)
RECORD = Record(
    source="https://git.example/lab.git#main clusters",
    folder="clusters/lab",
    status=STATUS,
    history=[replace(STATUS, state=State.LIVE, wait=None)],
    inventory=[Ref("v1", "ConfigMap", "lab", "lab-config")],
    pending="p",
    active="a",
    good="g",
    loaded="l",
    target="native",
    sunk="8.2",
    adopted=True,
    fenced={"spare": "UP"},
    downed={"n1": Downed(reason="fan [root@1]", until=9)},
    kept=["Secret lab-keys", "claim lab-state"],
    lost=["Secret lab-keys"],
    given_up=["Secret lab-keys"],
    held=[HAZARD],
    held_inputs="i",
    approval=Approval(revision="b", inputs="i", hazards=[HAZARD, Hazard("render-shrank")]),
    failed=Failed(revision="c", inputs="j", findings=[FINDING]),
    watch=Watch(fallback="g", fallback_revision="a", since=5, tries={"n1": Try(since=6, job="7")}),
    excuse=Excuse(inputs="k", failed={"n1": "Prolog error"}, sets=[]),
    rollout=Rollout(
        windows=[Window((5, 6), 120, 360, "UTC")],
        position=Position(revision="a", ahead=["c"]),
        runs=[Run(position=Position(revision="a"), spec="1", base="1", end=1.5)],
    ),
    pod_schedulers=["prod-scheduler"],
    directory=Directory(digest="d", warnings=[FINDING], doubted="e", doubted_count=9),
    progress={"p": Progress(steps_left=3, left=2, at_least=5, wait=WAIT)},
)
BRANCH = Branch(
    source=RECORD.source,
    revisions=["b", "a"],
    clusters=["lab"],
    trouble="Git is away.",
    carried={"lab": ("a", "b")},
    unrecorded={"other": STATUS},
    seen_at=WAIT.since,
    stopped=True,
)
RECORDS = {"today": json.loads(RECORD.dump()), **{str(each): each.record() for each in STORED}}
each_record = pytest.mark.parametrize("data", RECORDS.values(), ids=RECORDS)
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, float("nan"), "", "Held", "\ud83d", [], [[]], {}, {"a": None}]


@pytest.mark.parametrize("model", [RECORD, BRANCH], ids=["record", "branch"])
def test_every_field_comes_back_as_it_was_stored(model):
    assert model.model_fields_set == set(type(model).model_fields)
    loaded = type(model).load(model.dump())
    assert loaded == model
    assert loaded.dump() == model.dump()


def test_an_empty_record_comes_back_empty():
    assert Record.load(Record.empty().dump()) == Record.empty()


def test_a_finding_in_a_file_whose_name_is_not_utf_8_comes_back():
    finding = replace(FINDING, file=b"files/\xff".decode(errors="surrogateescape"))
    record = RECORD.model_copy(update={"status": replace(STATUS, findings=(finding,))})
    assert Record.load(record.dump().encode()) == record


@pytest.mark.parametrize("target", ["native", "slinky"])
def test_a_release_comes_back_with_its_files_lines_and_digest(target):
    packed = replace(
        release("KillWait=45  # 🚀", settings=f"target: {target}"),
        shown={"KillWait": "45 sec"},
        partitions={"all": {"State": "UP"}},
        warnings=[warning("preflight-incomplete", Origin("extra.conf"), "Not all was seen.", "Look.")],
    )
    back = unpack(pack(packed), "the key")
    assert replace(back, rendered=packed.rendered) == packed
    old, new = packed.rendered, back.rendered
    assert new.files["slurm.conf"] == old.files["slurm.conf"]
    assert {name: each.text for name, each in new.files.items()} == {n: f.text for n, f in old.files.items()}
    assert new.workers == [replace(each, origin=None) for each in old.workers]
    for name in ("objects", "controller_image", "controller_pod", "details"):
        assert getattr(new, name) == getattr(old, name)
    assert (back.digest, replace(back).digest) == ("the key", packed.digest)


def test_a_comment_changes_the_digest_only_in_a_file_that_slurm_does_not_parse():
    def digest_with(name, text):
        base = with_section("")
        return replace(base, rendered=replace(base.rendered, files={name: SlurmFile(text)})).digest

    assert digest_with("gres.conf", "Name=gpu #a") == digest_with("gres.conf", "Name=gpu #b")
    assert digest_with("x.conf", "color=#ff0000") != digest_with("x.conf", "color=#00ff00")


def places_in(data):
    """Each container in JSON data, with each of its keys."""
    if isinstance(data, dict | list):
        for key in list(data) if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from places_in(data[key])


def mutated(rng, data):
    data = copy.deepcopy(data)
    for _ in range(rng.randint(1, 3)):
        container, key = rng.choice(list(places_in(data)))
        match rng.randrange(6):
            case 0:
                del container[key]
            case 1 if isinstance(container, dict):
                container["fromTheFuture"] = copy.deepcopy(rng.choice(ODD_VALUES))
            case 2:
                data["format"] = copy.deepcopy(rng.choice([0, 1, 2, 3, *ODD_VALUES]))
            case _:
                container[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    text = json.dumps(data)
    return text[: rng.randrange(len(text))] if rng.random() < 0.05 else text


def loads_or_is_refused(model, text):
    """What loads must be fit to store again."""
    try:
        loaded = model.load(text)
    except ValueError:
        return "refused"
    assert model.load(loaded.dump()).dump() == loaded.dump()
    return "loaded"


@each_record
def test_a_mutated_record_loads_or_raises_value_error_and_nothing_else(data):
    rng = random.Random(1)
    assert {loads_or_is_refused(Record, mutated(rng, data)) for _ in range(300)} == {"loaded", "refused"}


def test_a_mutated_branch_loads_or_raises_value_error_and_nothing_else():
    rng, data = random.Random(1), json.loads(BRANCH.dump())
    assert {loads_or_is_refused(Branch, mutated(rng, data)) for _ in range(300)} == {"loaded", "refused"}


def test_a_mutated_release_loads_or_raises_value_error_and_nothing_else():
    base = with_section("KillWait=45")
    files = {"slurm.conf": SlurmFile.from_user("extra.conf", "KillWait=45")}
    packed = pack(replace(base, rendered=replace(base.rendered, files=files), warnings=[FINDING]))
    rng, data = random.Random(1), json.loads(lzma.decompress(packed))
    for _ in range(200):
        with suppress(ValueError):
            unpack(lzma.compress(mutated(rng, data).encode(), preset=0), "key")


def test_a_release_that_is_cut_short_or_has_a_wrong_byte_is_refused():
    packed = pack(with_section("KillWait=45"))
    for at in range(len(packed)):
        for damaged in (packed[:at], packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]):
            with pytest.raises(ValueError):
                unpack(damaged, "key")


@pytest.mark.parametrize("text", ["", "null", "[]", "7", '"format"', "{}", "[" * 100_000, b"\xff"], ids=len)
def test_what_is_no_record_at_all_is_refused(text):
    with pytest.raises(ValueError):
        Record.load(text)


@each_record
def test_an_unknown_field_is_passed_over_at_any_depth(data):
    more = copy.deepcopy(data)
    for container, key in list(places_in(more)):
        if key in ("format", "desiredRevision", "id", "reason", "revision", "release"):
            container["fromTheFuture"] = {"a": [1]}
    assert more != data
    assert Record.load(json.dumps(more)) == Record.load(json.dumps(data))


@each_record
@pytest.mark.parametrize("key", ["inventory", "pending", "active", "good"])
def test_a_record_that_has_lost_what_runs_is_refused(data, key):
    with pytest.raises(ValueError, match=key):
        Record.load(json.dumps({name: value for name, value in data.items() if name != key}))


@pytest.mark.parametrize(("number", "is_newer"), [(Record.FORMAT + 1, True), (0, False), ("2", False)])
def test_only_a_higher_format_is_called_newer(number, is_newer):
    with pytest.raises(ValueError) as refusal:
        Record.load(json.dumps(RECORDS["today"] | {"format": number}))
    assert isinstance(refusal.value, Newer) == is_newer


def test_a_release_of_a_higher_format_is_refused():
    data = json.loads(lzma.decompress(pack(with_section(""))))
    with pytest.raises(Newer):
        unpack(lzma.compress(json.dumps(data | {"format": data["format"] + 1}).encode(), preset=0), "key")


def test_every_earlier_format_has_a_migration():
    assert list(Record.MIGRATIONS) == list(range(1, Record.FORMAT))
