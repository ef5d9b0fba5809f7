"""Running helm. It never sees a cluster, and sees the repository only as copies in a scratch folder."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from reconciler.findings import Trouble

TIMEOUT_SECONDS = 120
MAX_OUTPUT_BYTES = 32 << 20

Files = tuple[tuple[str, bytes], ...]


class HelmSaysNo(Exception):
    """The message is helm's, and may quote the values."""


@dataclass(frozen=True)
class Job:
    """All that a rendering depends on."""

    release: str
    namespace: str
    # The chart's files below "chart/", or the one file "chart.tgz".
    chart: Files
    values: tuple[bytes, ...]
    flags: tuple[str, ...]


@lru_cache(maxsize=32)
def pull(repository: str, chart: str, version: str) -> bytes:
    """A version never changes, so it is fetched once."""
    is_oci = repository.startswith("oci://")
    source = ["--", f"{repository.rstrip('/')}/{chart}"] if is_oci else [f"--repo={repository}", "--", chart]
    with tempfile.TemporaryDirectory(prefix="slurmcd-helm-") as folder:
        _helm(Path(folder), "pull", f"--version={version}", *source)
        return next(Path(folder).glob("*.tgz")).read_bytes()


def template_twice(job: Job) -> tuple[str, str]:
    """What differs between the two was made up by the chart."""
    with tempfile.TemporaryDirectory(prefix="slurmcd-helm-") as scratch:
        folder = Path(scratch)
        values = {f"values-{number}.yaml": content for number, content in enumerate(job.values, 1)}
        for name, content in (*job.chart, *values.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        words = [
            *("template", "--include-crds", "--skip-tests", "--dependency-update"),
            f"--namespace={job.namespace}",
            *job.flags,
            *(f"--values={name}" for name in values),
            *("--", job.release, f"./{job.chart[0][0].partition('/')[0]}"),
        ]
        return _helm(folder, *words), _helm(folder, *words)


def _helm(folder: Path, *words: str) -> str:
    program = shutil.which("helm")
    if program is None:
        raise Trouble("The helm target needs helm, which is not on PATH.", "Install Helm 3 or 4.")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HELM_KUBE")}
    environment |= {"KUBECONFIG": os.devnull, "HELM_DEBUG": "false", "HELM_CACHE_HOME": str(folder / "cache")}
    with tempfile.TemporaryFile() as output:
        try:
            done = subprocess.run(
                [Path(program).absolute(), *words],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Trouble(f"helm {words[0]} did not finish in {TIMEOUT_SECONDS} s.") from None
        except OSError as cause:
            raise Trouble(f"{program} can't be run: {cause.strerror}.") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace")
            raise HelmSaysNo((said.partition("Error: ")[2] or said).partition("Use --debug")[0].strip())
        if output.tell() > MAX_OUTPUT_BYTES:
            raise HelmSaysNo(f"its objects come to more than {MAX_OUTPUT_BYTES >> 20} MiB")
        output.seek(0)
        return output.read().decode(errors="replace")
