"""One run: find out what the image is, have pytest run the checks, and gather their results."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance import checks as checks_package
from conformance.lab.programs import last_lines
from conformance.lab.running import Lab
from conformance.operators import Need, operator_named
from conformance.reporting.model import Environment, Outcome, Result, Run
from conformance.suite import places
from conformance.suite.catalogue import selected
from conformance.suite.check import Check
from conformance.suite.profiles import PROFILES, Safeguard, profile_for
from conformance.suite.settings import VARIABLE, Settings
from reconciler.findings import Trouble
from reconciler.slurm.keys import RELEASES

# Time for pytest to take its clusters down after Ctrl-C.
_GRACE = 25


@dataclass(frozen=True, kw_only=True)
class Request:
    image: str | None
    profile: str | None
    in_lab: bool
    disruptive: bool
    without: list[Safeguard]
    only: list[str]
    operator: str = "native"


def run_suite(request: Request, release: str | None) -> Run:
    started, clock = datetime.now(UTC), time.monotonic()
    chosen, prefix = selected(request.only), f"cf{secrets.token_hex(3)}"
    operator = operator_named(request.operator)
    name = image = str(request.image)
    if request.in_lab:
        name, image = places.lab_image(request.image, release, operator)
    profile, kubernetes = request.profile or profile_for(name), places.kubernetes_version()
    scenarios = {each.scenario.name for each in chosen if each.scenario}
    with (
        TemporaryDirectory(prefix="slurmcd-conformance-") as folder,
        operator.installed(Lab.current() if request.in_lab else None) as operator_name,
        places.scratch_space(prefix, scenarios, in_lab=request.in_lab),
    ):
        found = places.probe(image, prefix, in_lab=request.in_lab)
        _insist_on(found, name, release, profile)
        foregone = (
            without_trying(each, found.release, request.disruptive, operator.offers) for each in chosen
        )
        results = {each.id: each for each in foregone if each}
        to_run = [each for each in chosen if each.id not in results]
        settings = Settings(
            prefix=prefix,
            image=image,
            release=found.release,
            profile=profile,
            in_lab=request.in_lab,
            without=request.without,
            checks=[each.id for each in to_run],
            results=Path(folder),
            operator=request.operator,
        )
        doing = f"Running {len(to_run)} checks on Slurm {found.version}, in the namespaces {prefix}*"
        print(doing, file=sys.stderr, flush=True)
        for result in results.values():
            _announce(result)
        results |= {each.id: each for each in map(_announce, run_checks(to_run, settings))}
    environment = Environment(
        slurm=found.version,
        image=name,
        profile=profile,
        place="lab" if request.in_lab else "existing",
        kubernetes=kubernetes,
        slurmcd=version("slurmcd"),
        without=sorted(set(request.without)),
        operator=operator_name,
    )
    return Run(
        environment=environment,
        only=request.only,
        started=started,
        seconds=round(time.monotonic() - clock, 1),
        results=[results[each.id] for each in chosen],
    )


def _insist_on(found: places.Found, image: str, release: str | None, profile: str) -> None:
    if found.release not in RELEASES:
        raise Trouble(f"{image} has Slurm {found.version}.", f"slurmcd knows {', '.join(RELEASES)}.")
    if release not in (None, found.release):
        raise Trouble(f"{image} has Slurm {found.version}, not {release}.", "Leave --slurm out.")
    if (uid := PROFILES[profile].slurm_uid) not in (None, found.slurm_uid):
        message = f"The user slurm is uid {found.slurm_uid} in {image}, and {uid} in the profile {profile}."
        raise Trouble(message, "Choose another --profile.")


def without_trying(
    check: Check, release: str, disruptive: bool, offers: Set[Need] = frozenset(Need)
) -> Result | None:
    if lacking := sorted(check.needs - offers):
        return Result.of(check, Outcome.UNSUPPORTED, f"Needs {' and '.join(each.words for each in lacking)}.")
    if check.since and release < check.since:
        return Result.of(check, Outcome.UNSUPPORTED, f"Needs Slurm {check.since} or newer.")
    if check.disruptive and not disruptive:
        return Result.of(check, Outcome.SKIPPED, "Disruptive: allow it with --disruptive.")
    return None


def _announce(result: Result) -> Result:
    line = f"{result.outcome:<12}{result.id:<52}{result.seconds:5.1f} s  {result.reason}"
    print(line.rstrip(), file=sys.stderr, flush=True)
    return result


def run_checks(chosen: Sequence[Check], settings: Settings, folder: Path | None = None) -> Iterator[Result]:
    """One result for each check, as they come. A check that pytest never got to is an error."""
    if not chosen:
        return
    waiting, log = {each.id: each for each in chosen}, settings.results / "pytest.log"
    process = _start_pytest(chosen, settings, folder or Path(checks_package.__path__[0]), log)
    seen: dict[str, Result] = {}
    try:
        while True:
            has_ended = process.poll() is not None
            for path in settings.results.glob("*.json"):
                result = Result.model_validate_json(path.read_bytes())
                # A second result for a check is an error in cleaning up after it.
                if seen.get(result.id) != result:
                    seen[result.id] = result
                    yield result
            if has_ended:
                break
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
    finally:
        _end(process)
    said = last_lines(log.read_text(encoding="utf-8", errors="replace"), 100)
    for id in waiting.keys() - seen.keys():
        yield Result.of(waiting[id], Outcome.ERROR, "pytest ended before this check did.", log=said)


def _start_pytest(
    chosen: Sequence[Check], settings: Settings, folder: Path, log: Path
) -> subprocess.Popen[bytes]:
    # Checks mostly wait, so each scenario has a process, and those with none share one more.
    processes = len({each.scenario for each in chosen})
    command = [
        *(sys.executable, "-P", "-m", "pytest", str(folder), "-p", "xdist.plugin"),
        f"--config-file={Path(checks_package.__path__[0], 'pytest.ini')}",
        f"--basetemp={settings.results / 'work'}",
        *(f"--numprocesses={processes}", "--dist=loadgroup"),
    ]
    # Neither the user's pytest options nor their plugins have a say.
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    env |= {VARIABLE: settings.model_dump_json(), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    # The daemons' own records stay out of the namespace of any real one.
    env["SLURMCD_NAMESPACE"] = settings.prefix
    with log.open("wb") as output:
        return subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
        # Also the daemons of a process that crashed.
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
