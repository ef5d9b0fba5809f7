import random

import pytest

from fixtures.stand_in_operator.crusoe import BANNER, END, LINES, START, block
from reconciler.slurm.sections import DamagedMarkers, bare, directives, split

PIECES = [
    "A=1",
    "B = 2 # why",
    "",
    "# START",
    "C=3 \\",
    "D=4 \\ # on",
    "\r",
    "\t",
    "# ===== USER SECTION =====",
]


def some_text(chance):
    return "\n".join(chance.choices(PIECES, k=chance.randrange(5))) + chance.choice(["", "\n"])


def test_whatever_is_spliced_in_the_block_and_what_follows_it_stay_byte_for_byte():
    chance = random.Random(6)
    for _ in range(500):
        kept = chance.choice([block(), block().replace("\n", "\r\n"), START + LINES + END]) + some_text(
            chance
        )
        text, new = f"{some_text(chance)}\n{kept}", some_text(chance)

        spliced = split(text).with_user(new).text

        assert split(text).text == text
        assert spliced.startswith(new)
        assert split(spliced).kept == kept
        assert len(directives(spliced)) == len(directives(new)) + len(directives(kept))


def test_with_no_block_all_of_it_is_the_users():
    assert (split("A=1\n").user, split("A=1\n").kept) == ("A=1\n", "")


@pytest.mark.parametrize(
    "text",
    [
        BANNER + START + LINES,
        BANNER + LINES + END,
        BANNER + LINES,
        END + LINES + START,
        block() + block(),
        BANNER + START.removeprefix("# ") + LINES + END,
        BANNER + START + LINES.rstrip() + END,
        BANNER.rstrip() + START + LINES + END,
        "MaxJobCount=5 " + block(),
        BANNER + "MaxJobCount=5\n" + START + LINES + END,
    ],
)
def test_damaged_markers_are_never_guessed_at(text):
    with pytest.raises(DamagedMarkers, match="line"):
        split(text)


def test_a_section_comes_back_as_the_file_that_it_was_made_of():
    section = "# ===== USER SECTION =====\r\n# Why\r\nA=1\r\n# ===== END USER SECTION =====\r\n\r\n"
    assert bare(section) == "# Why\nA=1\n"
