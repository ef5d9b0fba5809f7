import random

import pytest

from reconciler.preflight import overrides
from reconciler.preflight.image import Image, is_unseen
from reconciler.preflight.scratch import Scratch, line_text, unscratch
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile

IMAGE = Image(user="u", uid="1000", plugins=frozenset(), has_munged=False, has_ipv4=True, has_ipv6=False)
REAL = """ClusterName=lab
slurmctldhost=real-a(10.0.0.1)\r
SlurmctldHost=real-b
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageExternalHost=\\
real-db
JobCompType=jobcomp/elasticsearch
SlurmctldPrimaryOnProg=/real/takeover
Include nodes.conf
Include /opt/site.conf
KillWait=30 # stays
"""


def edited(edit):
    texts = {
        "slurm.conf": REAL,
        "nodes.conf": "NodeName=n[1-2] NodeAddr=10.0.0.[2-3] \\\n state=IDLE\nDownNodes=n1\n",
        "/opt/site.conf": "NodeName=m1\nSlurmctldAddr=real-vip",
    }
    scratch = Scratch({name: SlurmFile(text) for name, text in texts.items()})
    edit(scratch, IMAGE, [])
    return {path.removeprefix("etc/"): SlurmFile(text) for path, text in scratch.tree("etc").items()}


@pytest.mark.parametrize("edit", [overrides.for_controller, overrides.for_worker])
def test_nothing_real_can_be_reached_even_through_an_include(edit):
    files = edited(edit)
    config = conf.effective(files)
    assert [line.value for line in config.all("SlurmctldHost")] == ["localhost(127.0.0.1)"]
    assert [(node.value, node.option("State")) for node in config.nodes] == [
        ("n[1-2]", "FUTURE"),
        ("m1", "FUTURE"),
    ]
    for key in ("AccountingStorageType", "AccountingStorageExternalHost", "JobCompType", "SlurmctldAddr"):
        assert config.get(key) is None


@pytest.mark.parametrize("edit", [overrides.for_controller, overrides.for_worker])
def test_lines_keep_their_numbers(edit):
    assert conf.effective(edited(edit)).get("KillWait").line == REAL.count("\n")


def test_paths_move_into_the_scratch_directory_and_back():
    text = "Prolog=/etc/slurm/a\nEpilog=/etc/slurm-llnl/b\nMailProg=/opt/etc/slurm/c\n"
    scratch = Scratch({"slurm.conf": SlurmFile(text)})
    moved = scratch.tree("etc")["etc/slurm.conf"]
    assert moved.count(scratch.dir) == 1
    assert unscratch(moved) == text


def test_a_rewritten_line_reads_as_the_original_did():
    rng = random.Random(1)
    for _ in range(500):
        values = ["".join(rng.choices("a ,=#\\'$", k=rng.randrange(6))) for _ in range(3)]
        pairs = list(zip(["NodeName", "Reason", "Feature"], values, strict=True))
        [line] = conf.parse(SlurmFile(line_text(pairs)))
        assert list(line.pairs) == pairs


@pytest.mark.parametrize(
    ("path", "prefix", "unseen"),
    [("/home/a", "/home", True), ("/home/a", "/home/", True), ("/homes/a", "/home", False),
     ("/x", "/", True), ("/etc/slurm/a", "/", False), ("a.sh", "/", False)],
)  # fmt: skip
def test_a_volume_covers_whole_directories_and_never_the_clusters_files(path, prefix, unseen):
    assert is_unseen(path, [prefix]) is unseen
