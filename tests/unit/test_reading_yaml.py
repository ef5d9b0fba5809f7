import json
import random

import pytest

from reconciler.findings import Refusal
from reconciler.spec.merge import merge, over_defaults
from reconciler.spec.scalars import as_helm_prints
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import MAX_DEPTH, parse_yaml


def read(text):
    return parse_yaml("v.yaml", text)[0]


def warnings(text):
    return [(each.id, each.line) for each in parse_yaml("v.yaml", text)[1]]


def refusal(text):
    with pytest.raises(Refusal) as refused:
        read(text)
    (finding,) = refused.value.findings
    return finding


@pytest.mark.parametrize(
    ("text", "data", "printed"),
    [
        ("YES", True, "true"),
        ("n", False, "false"),
        ("yEs", "yEs", "yEs"),
        ("12:00:00", "12:00:00", "12:00:00"),
        ("2026-01-02", "2026-01-02", "2026-01-02"),
        ("999999", 999999, "999999"),
        ("1000000", 1000000, "1e+06"),
        ("4194304", 4194304, "4.194304e+06"),
        ("0.00001", 0.00001, "1e-05"),
        ("0027", 23, "23"),
        ("089", 89, "89"),
        ("24_11", 2411, "2411"),
        ("25.10", 25.1, "25.1"),
        ("1e999", "1e999", "1e999"),
        ("9" * 5000, "9" * 5000, "9" * 5000),
    ],
    ids=lambda each: str(each)[:12],
)
def test_a_scalar_has_helms_type_and_keeps_its_text(text, data, printed):
    value = read(f"a: {text}").get("a")
    assert (value.data, type(value.data), value.text) == (data, type(data), text)
    assert as_helm_prints(value.data) == printed


def test_a_value_has_the_line_of_its_key_and_an_element_its_own():
    top = read("# note\na:\n  b:\n    - x\n\n    - y\nc: &C {d: 1}\ne: *C\n")
    values = [top.at("a"), top.at("a.b"), *top.at("a.b").elements, top.at("e"), top.at("e.d")]
    assert [value.origin.line for value in values] == [2, 3, 4, 6, 8, 7]


def test_keys_keep_their_text_where_helm_would_rename_them():
    text = "nodes:\n  no: 1\n  '007': 2\n  010: 3\n"
    assert list(read(text).get("nodes").entries) == ["no", "007", "010"]
    assert warnings(text) == [("helm-garbles", 2), ("helm-garbles", 4)]


def test_a_repeated_key_replaces_the_first_with_a_warning():
    text = "a: {x: 1}\nb: 1\na: {z: 2}\n"
    assert read(text).get("a").plain() == {"z": 2}
    assert warnings(text) == [("duplicate-key", 3)]


def test_a_merge_key_overwrites_keys_above_it_with_a_warning_and_yields_to_those_below():
    text = "a: &A {x: 1, z: 1}\nb:\n  x: 2\n  <<: *A\n  z: 2\n"
    assert read(text).get("b").plain() == {"x": 1, "z": 2}
    assert warnings(text) == [("duplicate-key", 3)]


def test_several_documents_merge_with_a_warning_and_empty_ones_do_not_count():
    text = "---\na: {x: 1}\n---\na: {z: 2}\n"
    assert read(text).plain() == {"a": {"x": 1, "z": 2}}
    assert warnings(text) == [("helm-versions-differ", 3)]
    assert warnings("---\na: 1\n---\n") == []


@pytest.mark.parametrize(
    ("text", "id", "line"),
    [
        ("a:\n\tb: 1\n", "yaml-syntax", 2),
        ('a: 1\nb: "open\nc: 2\nd: 3\n', "yaml-syntax", 2),
        ("a: 1\nb: [1, 2\n", "yaml-syntax", 2),
        ("a:\n  b: 1\n c: 2\n", "yaml-syntax", 3),
        ("a: 1\nb\nc: 2\n", "yaml-syntax", 2),
        ("a: é\nb: \x1b[0m\n", "yaml-syntax", 2),
        ("a: 1\nb: *gone\n", "yaml-syntax", 2),
        ("a: &A [*A]\n", "yaml-syntax", 1),
        ("a: .inf\n", "yaml-syntax", 1),
        ("a: {{ .Release.Name }}\n", "yaml-syntax", 1),
        ("a:\n  <<: 5\n", "yaml-syntax", 2),
        ("\n- a\n", "wrong-type", 2),
        ("MaxJobCount=5\n", "wrong-type", 1),
    ],
)
def test_a_broken_file_is_refused_at_its_line(text, id, line):
    finding = refusal(text)
    assert (finding.id, finding.line) == (id, line)


def laddered(step, rungs, first="x"):
    return f"k0: &k0 {first}\n" + "".join(f"k{n + 1}: &k{n + 1} {step(f'*k{n}')}\n" for n in range(rungs))


@pytest.mark.parametrize(
    "text",
    [
        laddered(lambda alias: f"[{', '.join([alias] * 10)}]", 30),
        laddered(lambda alias: f"{{<<: [{alias}, {alias}, {alias}]}}", 30, "{a: 1}"),
        laddered(lambda alias: f"[{', '.join([alias] * 10)}]", 3, "x" * 100_000),
        laddered(lambda alias: f"[{alias}]", 100),
        "a: " + "[" * 1_000_000,
        "a:\n" + "- " * 1_000_000,
        "a: 1\n---\n" * 200,
    ],
    ids=["aliases", "merges", "long text", "deep aliases", "deep flow", "deep block", "documents"],
)
def test_a_file_past_a_limit_is_refused(text):
    assert refusal(text).id == "too-large"


def test_nesting_up_to_the_limit_is_read():
    assert read("a: " + "[" * MAX_DEPTH + "]" * MAX_DEPTH).get("a").elements


def random_map(rng, depth=0):
    def any_value():
        if depth < 3 and rng.random() < 0.5:
            return random_map(rng, depth + 1)
        return rng.choice([None, True, 0, 7, 1.5, "", "yes", "0027", "é: #", [], [1, {"a": None}]])

    return {key: any_value() for key in rng.sample("abcd", rng.randint(0, 4))}


def merged_plainly(first, second):
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return second
    return first | {key: merged_plainly(first.get(key), value) for key, value in second.items()}


def test_any_json_reads_back_and_merges_as_a_left_fold():
    rng = random.Random(1)
    for _ in range(300):
        maps = [random_map(rng) for _ in range(3)]
        layers = [read(json.dumps(each, indent=1)) for each in maps]
        assert [layer.plain() for layer in layers] == maps
        assert merge(*layers).plain() == merged_plainly(merged_plainly(*maps[:2]), maps[2])
        assert merge(layers[0], layers[0]).plain() == maps[0]
        assert over_defaults(Value({}), layers[0]).plain() == maps[0]


def test_damaged_text_is_read_or_refused_at_a_line_that_it_has():
    rng = random.Random(2)
    clean = "a: &A\n  b: [1, 'x', {c: 0x1F}]\n  d: |\n    text\ne:\n  <<: *A\n  f: !!binary aGk=\n---\ng: ~\n"
    outcomes = set()
    for _ in range(2000):
        characters = list(clean)
        for _ in range(rng.randint(1, 4)):
            characters[rng.randrange(len(characters))] = rng.choice("\n\t :-[]{}&*!|>'\"%?#,_.0é\x07")
        text = "".join(characters)
        try:
            outcomes.add(type(read(text).data))
        except Refusal as refused:
            outcomes.add(Refusal)
            assert 1 <= refused.findings[0].line <= text.count("\n") + 1
    assert outcomes == {dict, Refusal}
