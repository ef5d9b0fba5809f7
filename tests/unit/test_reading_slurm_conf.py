import random

import pytest

from reconciler.findings import Origin
from reconciler.slurm.conf import effective, parse, read
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.hostlist import HostlistError, compress, expand
from reconciler.slurm.keys import canonical


def files(**texts):
    return {f"{name}.conf": SlurmFile.from_user(f"{name}.conf", text) for name, text in texts.items()}


@pytest.mark.parametrize(
    ("text", "pairs", "rest"),
    [
        ("Key = value # note\r\n", [("Key", "value")], ""),
        ('Key="a b" Other=2', [("Key", "a b"), ("Other", "2")], ""),
        ('Key="a"b', [("Key", '"a"b')], ""),
        ('Key="/a#b"', [("Key", '"/a')], ""),
        ("Key=/a\\#b\\\\c\\d", [("Key", "/a#b\\cd")], ""),
        ("Key=a,\\ \r\nb", [("Key", "a,b")], ""),
        ("Key=a\\", [("Key", "a")], ""),
        ("Key= Other=2", [("Key", "Other=2")], ""),
        ("Key=a b", [("Key", "a")], "b"),
        ("Key=", [("", "")], "Key="),
        ("\u00a0Key=1", [("", "")], "\u00a0Key=1"),
    ],
)
def test_a_line_is_split_as_slurm_splits_it(text, pairs, rest):
    (directive,) = parse(SlurmFile(text))
    assert (list(directive.pairs), directive.rest) == (pairs, rest)


def test_a_continued_line_keeps_the_place_where_it_starts():
    directives = parse(SlurmFile.from_user("extra.conf", "# a \\\n\nA=1,\\\n2\nB=3\n"))
    assert [(d.key, d.origin) for d in directives] == [
        ("A", Origin("extra.conf", 3)),
        ("B", Origin("extra.conf", 5)),
    ]


def test_written_pairs_are_read_back_whatever_the_spacing():
    rng = random.Random(1)
    for _ in range(500):
        pairs = [
            (f"K{n}", "".join(rng.choices("ab /#\\=,é", k=rng.randint(0, 6))))
            for n in range(rng.randint(1, 4))
        ]
        escaped = [(key, value.replace("\\", "\\\\").replace("#", "\\#")) for key, value in pairs]
        gap = rng.choice((" ", "\t", " \\\n  "))
        text = gap.join(f'{key}{rng.choice(("=", " = "))}"{value}"' for key, value in escaped)
        (directive,) = parse(SlurmFile(text + rng.choice(("", "\r\n", " # x\n"))))
        assert list(directive.pairs) == pairs, text


def test_the_last_value_wins_across_includes_and_prologs_add_up():
    conf = effective(
        files(
            slurm="ClusterName=Lab\nKillWait=1\nProlog=/a\nInclude /etc/slurm/%c.conf\n",
            lab="killwait=2\nProlog=/b\n",
        )
    )
    assert (conf.value("KILLWAIT"), conf.get("KillWait").origin) == ("2", Origin("lab.conf", 1))
    assert [line.value for line in conf.all("Prolog")] == ["/a", "/b"]


def test_a_default_line_reaches_only_the_lines_after_it():
    text = "PartitionName=a\nPartitionName=default MaxTime=5\nPartitionName=b\nPartitionName=c maxtime=6\n"
    partitions = effective(files(slurm=text)).partitions
    assert {name: line.option("MaxTime") for name, line in partitions.items()} == {
        "a": None,
        "b": "5",
        "c": "6",
    }


def test_includes_that_double_at_each_level_are_cut_off():
    doubling = {f"f{n}": f"Include f{n + 1}.conf\n" * 2 for n in range(30)}
    reading = read(files(slurm="Include f0.conf\n", f30="KillWait=1\n", **doubling))
    assert reading.endless
    assert len(reading.directives) < 5000


def test_a_key_is_spelt_by_release():
    assert canonical("prologtimeout", "25.05") == "PrologTimeout"
    assert canonical("prologtimeout", "24.11") is None
    assert canonical("maxtime", section="PartitionName") == "MaxTime"


def test_a_host_list_keeps_order_padding_and_suffixes():
    assert expand("n[09-10,1],r[1-2]x[3]-ib a") == ["n09", "n10", "n1", "r1x3-ib", "r2x3-ib", "a"]


@pytest.mark.parametrize(
    "text", ["n[1", "n[2-1]", "n[]", "n[a]", "n[0-65536]", "a[1-999]b[1-999]", "[1]" * 2000]
)
def test_a_bad_or_huge_host_list_is_refused(text):
    with pytest.raises(HostlistError):
        expand(text)


def test_compressing_folds_runs_and_loses_no_host():
    assert compress(["n10", "n9", "n9", "n07", "login", "n12"]) == "login,n[9,07,10,12]"
    assert compress(f"n{n}" for n in range(1, 101)) == "n[1-100]"
    rng = random.Random(2)
    for _ in range(500):
        hosts = {
            f"{rng.choice(('n', 'r1-', ''))}{rng.randrange(120):0{rng.randint(1, 3)}}" for _ in range(40)
        } | {"n"}
        assert sorted(expand(compress(hosts))) == sorted(hosts)
