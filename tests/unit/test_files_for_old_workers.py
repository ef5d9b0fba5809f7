"""Which of a commit's files reach a worker whose pod has yet to be replaced."""

import subprocess

import pytest

from reconciler.slurm.files import SlurmFile
from reconciler.slurm.programs import new_beyond_reach
from reconciler.workloads.bundle import write_old_tree

SCRIPT = "#!/bin/sh\nnew\n"


def files(conf, **others):
    return {"slurm.conf": SlurmFile(conf)} | {
        name.replace("_", "/"): SlurmFile(text) for name, text in others.items()
    }


def test_it_keeps_what_it_has_and_runs_nothing_new(tmp_path):
    for name in ("had", "data", "mpi.conf"):
        (tmp_path / name).write_text("old")
    new = files(
        "Prolog=/etc/slurm/hooks/*\nEpilog=/etc/slurm/had\nSrunProlog=/etc/slurm/named\n",
        **dict.fromkeys(("had", "named", "tool", "hooks_a", "slurmcd_runner"), SCRIPT),
        **dict.fromkeys(("data", "more", "mpi.conf"), "new"),
    )

    subprocess.run(["sh", "-ec", write_old_tree(new)], env={"tree": str(tmp_path)}, check=True)

    has = {
        str(each.relative_to(tmp_path)): each.read_text()
        for each in tmp_path.rglob("[!.]*")
        if each.is_file()
    }
    for stand_in in ("named", "hooks/a"):
        assert "new" not in has.pop(stand_in)
        subprocess.run([tmp_path / stand_in], check=True)
    assert has == {"had": "old", "data": "old", "more": "new", "mpi.conf": "new", "slurmcd/runner": SCRIPT}


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (files(""), files("Prolog=/opt/p"), ["/opt/p"]),
        (files("Prolog=/opt/p"), files("prolog=/opt/p\nEpilog=/opt/p"), ["/opt/p"]),
        (files("Prolog=/opt/p"), files(""), []),
        (files(""), files("PrologSlurmctld=/opt/p"), []),
        (files(""), files("Prolog=/etc/slurm/p", p=SCRIPT), []),
        (files("Prolog=p", p=SCRIPT), files("Prolog=p", p=SCRIPT), []),
        (files("Epilog=/etc/slurm/a", a=SCRIPT), files("Epilog=/etc/slurm/b", b=SCRIPT), ["/etc/slurm/b"]),
        (files(""), files("", **{"plugstack.conf": "optional /a.so\nrequired /b.so x=1\n"}), ["/b.so"]),
        (files("Prolog=p", p="#!/bin/sh\n"), files("Prolog=p", p=SCRIPT), ["p"]),
    ],
)
def test_a_new_script_that_does_not_come_by_way_of_its_folder_cannot_be_kept_from_it(before, after, found):
    assert [each.path for each in new_beyond_reach(before, after)] == found
