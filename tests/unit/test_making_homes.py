import os
import subprocess

import pytest

from reconciler.slurm.files import SlurmFile
from reconciler.workloads.homes import make_homes


@pytest.mark.skipif(not os.access("/etc", os.W_OK), reason="Only root makes homes.")
def test_all_the_missing_ones_are_made_and_nothing_that_is_there_is_touched(tmp_path):
    homes, tree = tmp_path / "home", tmp_path / "tree"
    passwd = "".join(f"u{n}:*:{5000 + n}:{6000 + n}::{homes}/u{n}:/bin/sh\n" for n in range(700))
    (tree / "slurmcd").mkdir(parents=True)
    (tree / "slurmcd/passwd").write_text(passwd)
    (homes / "u0").mkdir(0o700, parents=True)
    (homes / "u1").symlink_to("/not/mounted/here")

    script = make_homes({"slurmcd/passwd": SlurmFile(passwd)})
    subprocess.run(["sh", "-ec", script], env={"tree": str(tree), "PATH": os.environ["PATH"]}, check=True)

    made = [(homes / f"u{n}").stat() for n in range(2, 700)]
    assert [(each.st_uid, each.st_gid, each.st_mode & 0o777) for each in made] == [
        (5000 + n, 6000 + n, 0o750) for n in range(2, 700)
    ]
    assert ((homes / "u0").stat().st_mode & 0o777, (homes / "u1").is_symlink()) == (0o700, True)
