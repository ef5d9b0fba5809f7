"""Running helm. It never sees a cluster, and sees the repository only as copies in a scratch folder."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from reconciler.findings import Trouble
from reconciler.redaction import redact

TIMEOUT_SECONDS = 120
MAX_OUTPUT_BYTES = 32 << 20

Files = tuple[tuple[str, bytes], ...]

_NEEDS_DEPENDENCIES = "but missing in charts/ directory"
_NO_SUCH_CHART = re.compile(
    r"not found in (?:(?:repo )?http|listed index)|can't get a valid version|: (?:404 )?[Nn]ot [Ff]ound$"
)
_BAD_DEPENDENCY = re.compile(
    r"no repository definition|protocol handler|directory \S+ not found|invalid.reference"
)
_GZIP = b"\x1f\x8b"


class HelmSaysNo(Exception):
    """The chart or its values are at fault. The message is helm's, and may quote the values."""


class NoSuchChart(HelmSaysNo):
    """The repository answers, and does not have it."""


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
    with tempfile.TemporaryDirectory(prefix="slurmcd-helm-") as folder:
        _helm(Path(folder), "pull", f"--version={version}", *_source(Path(folder), repository, chart))
        archive = next(Path(folder).glob("*.tgz")).read_bytes()
    # helm saves whatever comes, such as a proxy's error page.
    if not archive.startswith(_GZIP):
        raise _unfetched(f"what {repository} sent for {chart} is not a chart")
    return archive


def _source(folder: Path, repository: str, chart: str) -> list[str]:
    """helm takes a login from a list of repositories, and then wants the index of each on the list."""
    url = repository.rstrip("/")
    if url.startswith("oci://"):
        return ["--", f"{url}/{chart}"]
    own = [{**each, "name": "listed"} for each in _listed(folder) if each["url"].rstrip("/") == url]
    (folder / "listed.yaml").write_text(yaml.safe_dump({"repositories": own[:1]}), encoding="utf-8")
    if not own:
        return ["--repository-config=listed.yaml", f"--repo={repository}", "--", chart]
    _helm(folder, "repo", "update", "--repository-config=listed.yaml")
    return ["--repository-config=listed.yaml", "--", f"listed/{chart}"]


def _listed(folder: Path) -> list[dict[str, Any]]:
    path = Path(_helm(folder, "env", "HELM_REPOSITORY_CONFIG").strip())
    try:
        listed = yaml.safe_load(path.read_bytes()) if path.exists() else None
        return [{**each, "url": str(each["url"])} for each in (listed or {}).get("repositories") or []]
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        # The cause would quote the file, which holds passwords.
        fix = "Write it as `helm repo add` does, and let slurmcd read it."
        raise Trouble(f"helm's list of repositories, {path}, can't be read.", fix) from None


def template_twice(job: Job) -> tuple[str, str]:
    """What differs between the two was made up by the chart."""
    with tempfile.TemporaryDirectory(prefix="slurmcd-helm-") as scratch:
        folder = Path(scratch)
        values = {f"values-{number}.yaml": content for number, content in enumerate(job.values, 1)}
        for name, content in (*job.chart, *values.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        words = [
            *("template", "--include-crds", "--skip-tests"),
            f"--namespace={job.namespace}",
            *job.flags,
            *(f"--values={name}" for name in values),
            *("--", job.release, f"./{job.chart[0][0].partition('/')[0]}"),
        ]
        return _first_rendering(folder, words), _helm(folder, *words)


def _first_rendering(folder: Path, words: list[str]) -> str:
    """Fetching is a call of its own, so that no error of a template can pass for one of the network."""
    try:
        return _helm(folder, *words)
    except HelmSaysNo as said:
        if _NEEDS_DEPENDENCIES not in str(said) or not (folder / "chart").is_dir():
            raise
    _helm(folder, "dependency", "update", "./chart")
    try:
        return _helm(folder, *words)
    except HelmSaysNo as said:
        # helm drops a download that is not a chart, and still reports success.
        if _NEEDS_DEPENDENCIES in str(said):
            raise _unfetched(f"what came for {str(said).rpartition(': ')[2]} is not that chart") from None
        raise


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
            output.seek(0)
            raise _error_of(words[0], done.returncode, output.read(1 << 16), done.stderr)
        if output.tell() > MAX_OUTPUT_BYTES:
            raise HelmSaysNo(f"its objects come to more than {MAX_OUTPUT_BYTES >> 20} MiB")
        output.seek(0)
        return output.read().decode(errors="replace")


def _error_of(command: str, code: int, stdout: bytes, stderr: bytes) -> HelmSaysNo | Trouble:
    """`Trouble` is tried again. A fetch fails in too many ways to list, so the lasting ones are listed."""
    if code < 0:
        return Trouble(f"helm {command} was ended by signal {-code}.", "Check that it has enough memory.")
    said = stderr.decode(errors="replace")
    said = (said.partition("Error: ")[2] or said).partition("Use --debug")[0].strip()
    if command == "template":
        return HelmSaysNo(said)
    # Why an index is missing is only said among helm's progress.
    causes = re.findall(r"Unable to get an update from .*\s+(.*)", stdout.decode(errors="replace"))
    said = causes[-1] if causes and (command == "repo" or "no cached repository" in said) else said
    if command != "repo" and _NO_SUCH_CHART.search(said):
        return NoSuchChart(said)
    return HelmSaysNo(said) if _BAD_DEPENDENCY.search(said) else _unfetched(said)


def _unfetched(why: str) -> Trouble:
    message = f"helm can't fetch a chart: {' '.join(redact(why).split())[:600]}."
    return Trouble(message, "Check the network, and helm's login to the repository.")
