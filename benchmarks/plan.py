"""`slurmcd diff --base` as a whole process: against `check`, and as the number of clusters grows."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import reconciler
from benchmarks.check import CHECK, compare
from reconciler.cli.init import starter_files

DIFF = (str(Path(sys.executable).with_name("slurmcd")), "diff", "--base", "HEAD")


def write_fleet(folder: Path, count: int, soak: str = "30m") -> None:
    """No two clusters have the same files, so that nothing is saved by their being alike."""
    files = {f"bases/cpu/{name}": text for name, text in starter_files().items()}
    for number in range(count):
        after = f"after: [c0]\nsoak: {soak}\n" * bool(number)
        files[f"clusters/c{number}/cluster.yaml"] = f"extends: ../../bases/cpu\nnamespace: n{number}\n{after}"
        files[f"clusters/c{number}/values.yaml"] = f"slurmConfig: {{MinJobAge: {300 + number}}}\n"
        files[f"clusters/c{number}/extra.conf"] = f"MaxJobCount={20000 + number}\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit_fleet(folder: Path, count: int) -> Path:
    write_fleet(folder, count)
    git = ("git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
    for args in (("init",), ("add", "--all"), ("commit", "--message=fleet"), ("gc",)):
        subprocess.run([*git, *args], check=True, capture_output=True)
    return folder


def change(fleet: Path, folder: str, line: str, expected: str) -> None:
    with (fleet / folder / "extra.conf").open("a") as file:
        file.write(line)
    said = subprocess.run([*DIFF, fleet], check=True, capture_output=True, text=True).stderr
    assert expected in said, said


def main() -> None:
    compileall.compile_dir(Path(reconciler.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        one, thousand = (commit_fleet(Path(folder, str(count)), count) for count in (1, 1000))
        for fleet in (one, thousand):
            change(fleet, "clusters/c0", "KillWait=45\n", "to 1 cluster ")
        compare(
            "One cluster changed, in a fleet of 1,000 against a fleet of one",
            (*DIFF, thousand),
            (*DIFF, one),
            20,
        )
        change(thousand, "bases/cpu", "MaxArraySize=2001\n", "to 1000 clusters ")
        compare("The base of 1,000 clusters changed, against check", (*DIFF, thousand), (*CHECK, thousand), 3)


if __name__ == "__main__":
    main()
