"""A plan keeps secrets out, keeps a user's text as text, and fits its size."""

import random

import pytest
from markdown_it import MarkdownIt

from reconciler.findings import Finding
from reconciler.plan.markdown import as_markdown
from reconciler.plan.model import Diff, FleetPlan, Turn
from reconciler.plan.text import as_json, as_text
from tests.support.planning import FLEET, fleet_in

PIECES = [
    "@team",
    "`",
    "```",
    "````",
    "~~~",
    "\n",
    "\r",
    "<img src=x>",
    "</details>",
    "[a](b)",
    "|",
    " ",
    "\x1b",
]


def hostile_plan(chance):
    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(1, 8)))

    def lines():
        return [text() for _ in range(chance.choice([0, 1, 3, 150]))]

    diffs = [
        Diff(
            f"c{number}{text()}",
            slurm=lines(),
            objects=lines(),
            files={text(): lines()},
            errors=[Finding("bad-value", "error", text(), 1, text(), text(), text())][: chance.randrange(2)],
            event=chance.choice(["added", "deleted"]),
            alert=text(),
        )
        for number in range(chance.randint(1, 6))
    ]
    return FleetPlan("0" * 40, diffs, [Turn(name=text(), stage=2, after=(text(),))])


@pytest.mark.parametrize("seed", range(40))
def test_a_users_text_stays_text_at_any_size(seed):
    chance = random.Random(seed)
    plan, most = hostile_plan(chance), chance.choice([200, 1000, 5000, 60000])
    text = as_markdown(plan, most)
    assert len(text) <= most
    assert ("cut to fit" in text) == (text != as_markdown(plan, 10**9))
    # An open fence would swallow this.
    tokens = MarkdownIt("commonmark").enable("table").parse(f"{text}\nThe end")
    assert tokens[-2].content == "The end"
    inline = [each for token in tokens for each in token.children or []]
    assert {each.type for each in inline} <= {
        *("text", "code_inline", "strong_open", "strong_close", "em_open", "em_close")
    }
    assert not set("".join(each.content for each in inline if each.type == "text")) & set("@<[|~`")
    assert {each.content.strip() for each in tokens if each.type == "html_block"} <= {
        "<details><summary>Objects</summary>",
        "<details><summary>Slurm</summary>",
        "</details>",
    }
    assert as_text(plan).replace("\n", "").isprintable()


def test_what_goes_and_what_is_wrong_outlast_the_detail():
    diffs = [Diff(f"c{number}", slurm=[f"KillWait: 1 -> {number}"] * 50) for number in range(2000)]
    error = Finding("bad-value", "error", "clusters/z/extra.conf", 7, "It is wrong.", "Mend it.")
    diffs += [Diff("y", event="deleted", alert="DELETED: it goes"), Diff("z", errors=[error])]
    text = as_markdown(FleetPlan("0" * 40, diffs))
    assert 55000 < len(text) <= 60000
    for words in ("2002 clusters", "- y: DELETED", "clusters/z/extra.conf:7", "more parts left out"):
        assert words in text


@pytest.mark.parametrize("write", [as_text, as_markdown, as_json])
def test_no_format_shows_a_secret(tmp_path, write):
    def files(word):
        key = f"-----BEGIN PRIVATE KEY-----\n{word}-key\n" + "more\n" * 9 + "-----END PRIVATE KEY-----\n"
        return {
            "clusters/east/extra.conf": f"JobCompPass={word}-conf\nJobCompLoc=https://me:{word}-url@example.com\n",
            "clusters/east/files/a.sh": f"#!/bin/sh\nTOKEN={word}-var\n"
            + "true\n" * 9
            + f"curl -u {word}-var\n",
            "clusters/east/files/b.pem": key,
            "clusters/east/values.yaml": f"controller: {{env: [{{name: X, value: {word}-env}}]}}\n",
        }

    fleet = fleet_in(tmp_path, FLEET | files("hunter2"))
    plan = fleet.plan(files("hunter3"))
    text = write(plan)
    assert not plan.has_errors
    assert "hunter" not in text
    assert "JobCompPass: changed" in text
    assert text.count("a line with a hidden value has changed") == 2
