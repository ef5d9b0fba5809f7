import pytest

from reconciler.findings import Origin, Trouble
from reconciler.preflight.local import ProcessShell, preflight_rendered
from reconciler.preflight.scripts import missing_from_files, missing_scripts
from reconciler.render.rendered import Rendered
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.programs import scripts_in

FALLBACK = Origin("cluster.yaml")
DELIVERED = {"a.sh": "#!/bin/sh\n", "prolog.d/a": "#!/bin/sh\n", "plain.d/b": "echo\n"}


def files_with(text):
    return {name: SlurmFile.from_user(name, text) for name, text in {"slurm.conf": text, **DELIVERED}.items()}


def test_each_script_is_listed_with_where_it_runs():
    text = 'Prolog=/a\nProlog=/b\nPrologSlurmctld=/c\nRebootProgram="/d -r"\nSrunProlog=/e\n'
    assert {(s.path, s.runs_on, s.origin.line) for s in scripts_in(files_with(text))} == {
        ("/a", "worker", 1),
        ("/b", "worker", 2),
        ("/c", "controller", 3),
        ("/d", "worker", 4),
    }


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("Prolog=a.sh", []),
        ("Prolog=/etc/slurm/prolog.d/*", []),
        ("PrologSlurmctld=/etc/slurm/a.sh", []),
        ("Prolog=b.sh", [("missing-script", "slurm.conf")]),
        ("Prolog=*.sh", [("missing-script", "slurm.conf")]),
        ("Prolog=/etc/slurm/none.d/*", [("missing-script", "slurm.conf")]),
        ("TaskProlog=/etc/slurm/prolog.d/*", [("missing-script", "slurm.conf")]),
        ("PrologSlurmctld=a.sh", [("missing-script", "slurm.conf")]),
        ("Epilog=/etc/slurm/plain.d/*", [("script-not-executable", "plain.d/b")]),
    ],
)
def test_delivered_scripts_are_judged_by_the_clusters_files(line, found):
    files = files_with(line)
    assert [(f.id, f.file) for f in missing_from_files(scripts_in(files), files, FALLBACK)] == found


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ('Prolog="{}/it is/*.sh"', []),
        ('Prolog="{}/it is/*"', [("script-not-executable", "error")]),
        ('Prolog="{}/it is"', [("script-not-executable", "error")]),
        ("Prolog={}/none/*", [("missing-script", "error")]),
        ("MailProg={}/mail", [("missing-script", "warning")]),
        ("Prolog={}/$(:>ran);'`:>ran`", [("missing-script", "error")]),
    ],
)
def test_other_scripts_are_looked_for_through_the_shell(tmp_path, monkeypatch, line, found):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "it is").mkdir()
    (tmp_path / "it is/a.sh").touch(0o700)
    (tmp_path / "it is/notes").touch(0o644)
    findings = missing_scripts(scripts_in(files_with(line.format(tmp_path))), ProcessShell(), FALLBACK)
    assert [(f.id, f.severity) for f in findings] == found
    assert not (tmp_path / "ran").exists()


def test_with_neither_docker_nor_slurm_the_preflight_says_so(tmp_path, monkeypatch):
    (tmp_path / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("reconciler.preflight.local.SEARCH_PATH", ":")
    with pytest.raises(Trouble, match="found neither"):
        preflight_rendered(Rendered(objects=[], files={}, controller_image="slurm"), FALLBACK)
