"""What a job has to itself: /tmp in 7.6, nothing in 8.0, and from 8.1 its PIDs, /tmp and /dev/shm."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

from reconciler.components.namespaces.options import Options, is_within
from reconciler.findings import Finding, Origin, info, warning
from reconciler.render.settings import find, value_of
from reconciler.spec.value import Value, names_between_commas
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import slurm_settings
from reconciler.upgrade.results import Advice, Difference, Result, Stage, Step, ValueEdit

ID = "job-isolation"
_SECTION = "slurmConfig.namespaceConfig"
_MOST_SCRIPTS = 20


def rule(crossing: Crossing) -> Iterator[Result]:
    old, new = crossing.before.sunk_version, crossing.after.sunk_version
    if not crossing.runs_sunk:
        return
    container, choice = crossing.slurm_setting("JobContainerType"), crossing.given(f"{_SECTION}.enabled")
    if old.private_tmp and not new.private_tmp and not container.origin:
        message = (
            f"In {old.label} each job has a /tmp of its own, and in {new.label} it has not. Jobs on a node "
            "will see each other's files there, and those files stay when a job ends."
        )
        fix = "Go on to 8.1 or later, or have an epilog clear /tmp."
        yield warning(ID, crossing.near("slurmConfig"), message, fix)
        yield Difference("Behaviour", "a job's /tmp", "its own", "shared")
    if old.isolates_jobs or not new.isolates_jobs:
        return
    if choice.origin:
        yield Step(
            Stage.PREPARE, f"Keep {_SECTION} for the commit that takes the slurm chart to {new.label}."
        )
    if choice.data is False:
        return
    options = Options(crossing.given(f"{_SECTION}.defaults"), crossing.near(_SECTION), [])
    if skipped := _why_skipped(crossing, options):
        at, cause, fix = skipped
        message = f"From 8.1 each job gets its own PIDs and /tmp, but not here: {cause}. Nothing will say so."
        yield warning(ID, at, message, f"{fix}, or set {_SECTION}.enabled: false to share them on purpose.")
        return
    had_tmp = container.text.endswith("tmpfs") or (old.private_tmp and not container.origin)
    folders = options.items("dirs")
    yield from _turned_on(crossing, folders, had_tmp)
    for folder in [] if had_tmp else folders:
        yield from _hidden(crossing, folder)


def _why_skipped(crossing: Crossing, options: Options) -> tuple[Origin, str, str] | None:
    protocol = crossing.given("slurmCluster.spec.protocolVersion")
    flags = find(slurm_settings(crossing.after), "PrologFlags")
    if protocol.text == "25_05":
        return crossing.at(protocol), "protocolVersion is 25_05", "Remove protocolVersion"
    if flags and flags.origin and "nohold" in flags.value.lower().split(","):
        return flags.origin, "PrologFlags has NoHold", "Remove NoHold"
    if any(is_within(options.base_path, each) for each in options.items("dirs")):
        return options.origin("basePath"), "basePath lies inside one of dirs", "Move basePath"
    return None


def _turned_on(crossing: Crossing, folders: list[str], had_tmp: bool) -> Iterator[Result]:
    at, own = crossing.near(f"{_SECTION}.enabled"), " and ".join(folders)
    message = f"From 8.1 each job gets its own PIDs and its own {own}. It won't see other jobs' processes"
    message += "." if had_tmp else ", nor files that a prolog or an earlier job left in those folders."
    message += " slurmd restarts for this."
    flags = value_of(slurm_settings(crossing.after), "PrologFlags")
    yield Difference("Behaviour", "a job's own", "/tmp" if had_tmp else "nothing", f"PIDs, {own}")
    if "contain" not in flags.lower().split(","):
        yield Difference("Slurm files", "slurm.conf: PrologFlags", flags, f"{flags},Contain".lstrip(","))
    # Turning it off would also take away the /tmp that jobs have today.
    if had_tmp or crossing.given(_SECTION).entries:
        yield info(ID, at, message)
        return
    fix = f"To keep them shared, set {_SECTION}.enabled: false as you go to 8.1 or later, and not before."
    finding = warning(ID, at, message, fix)
    # An earlier chart may take the key for a line of slurm.conf, and 7.x must stop at 8.0 on its way.
    if crossing.crosses("8.0"):
        yield finding
    else:
        yield Advice(finding, ValueEdit.of(f"{_SECTION}.enabled", Value.of(False)))


def _hidden(crossing: Crossing, folder: str) -> Iterator[Finding]:
    fix = f"Use a folder outside {folder}, or leave that out of {_SECTION}.defaults.dirs."
    mounts = [each for one in crossing.node_sets for each in one.values.get("volumeMounts").elements]
    for path in (each.get("mountPath") for each in mounts):
        if is_within(path.text, folder):
            size = PurePosixPath(path.text) == PurePosixPath(folder)
            harm = "get a new, empty folder in its place" if size else "no longer find it"
            message = f"A volume is mounted at {path.text[:80]}, and jobs will {harm}."
            yield warning(ID, crossing.at(path), message, fix)
    pattern = re.compile(rf"(?<![\w/.-]){re.escape(folder)}(?![\w.-])")
    for script in islice(_scripts(crossing), _MOST_SCRIPTS):
        uses = (at for text, at in script if pattern.search(text.partition("#")[0]))
        if at := next(filter(None, uses), None):
            message = (
                f"This prolog or epilog uses {folder}, which will not be the {folder} that the job sees."
            )
            yield warning(ID, at, message, fix)


def _scripts(crossing: Crossing) -> Iterator[list[tuple[str, Origin | None]]]:
    """The lines of each prolog and epilog, in the values or in a ConfigMap of the repository."""
    for kind in ("Prolog", "Epilog"):
        yield from (each.lines() for each in crossing.given(f"compute.managed{kind}Config").entries.values())
        for name, _ in names_between_commas(crossing.given(f"compute.{kind.lower()}ConfigMap")):
            for manifest in crossing.repository.manifests(name):
                is_named = manifest.value.at("metadata.name").text == name
                for each in manifest.value.get("data").entries.values() if is_named else ():
                    yield [(text, manifest.at(Value(origin=at))) for text, at in each.lines()]
