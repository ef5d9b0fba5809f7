"""`slurmcd import`, in this process."""

from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from reconciler.candidate import Candidate, candidates_at
from reconciler.cli.main import app


@dataclass
class Import:
    folder: Path
    said: str
    candidate: Candidate

    @property
    def written(self):
        return {
            str(each.relative_to(self.folder)): each.read_text()
            for each in self.folder.rglob("*.*")
            if each.is_file()
        }


def run_import(tmp_path, *arguments, name="new"):
    folder = tmp_path / "clusters" / name
    words = ["import", name, "--path", folder.parent, *arguments]
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (0, f"{folder}\n"), result.stderr
    return Import(folder, result.stderr, next(candidates_at(folder)))
