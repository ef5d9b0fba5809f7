"""`slurmcd check` as a whole process: against bare imports, and as the number of clusters grows."""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import reconciler
from benchmarks.pairs import report
from reconciler.cli.init import starter_files

CHECK = (str(Path(sys.executable).with_name("slurmcd")), "check")
IMPORTS = (sys.executable, "-c", "import typer, pydantic, yaml")


def write_fleet(folder: Path, count: int) -> Path:
    for number in range(count):
        cluster = folder / "clusters" / f"c{number}"
        cluster.mkdir(parents=True)
        for name, text in (starter_files() | {"extra.conf": f"MaxJobCount={20000 + number}\n"}).items():
            (cluster / name).write_text(text)
    return folder


def seconds(command: tuple[str | Path, ...]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - start


def compare(what: str, ours: tuple[str | Path, ...], baseline: tuple[str | Path, ...], runs: int) -> None:
    report(what, [(seconds(ours), seconds(baseline)) for _ in range(runs + 1)][1:])


def main() -> None:
    # As after an install. The baseline's packages have their bytecode too.
    compileall.compile_dir(Path(reconciler.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        one, hundred, thousand = (write_fleet(Path(folder, str(count)), count) for count in (1, 100, 1000))
        compare("One cluster against importing typer, pydantic and yaml", (*CHECK, one), IMPORTS, 50)
        compare("1,000 clusters against 100", (*CHECK, thousand), (*CHECK, hundred), 2)


if __name__ == "__main__":
    main()
