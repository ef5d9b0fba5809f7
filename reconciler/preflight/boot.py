"""Boot a candidate's files on a scratch slurmctld and slurmd, and say what stopped them."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from reconciler.findings import Finding, Origin, Trouble, error, errors_in
from reconciler.preflight import expected, session
from reconciler.preflight.blame import Booter, blame, incomplete
from reconciler.preflight.image import Image, inspect, is_unseen, with_included
from reconciler.preflight.plugins import missing_plugins
from reconciler.preflight.scripts import missing_from_files, missing_scripts, not_shipped
from reconciler.shell import Shell
from reconciler.slurm import conf, errors
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.programs import Place, scripts_in

NodeSets = Mapping[str, tuple[str, Origin]]


@dataclass(frozen=True)
class Worker:
    """A shell in one worker image, and the node sets that run that image."""

    shell: Shell
    # By name: the text for `slurmd -Z --conf`, and where the user defined the set.
    node_sets: NodeSets


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    # What a live controller with these files must show, among other things. Empty if that is not known.
    shown: dict[str, str] = field(default_factory=dict)
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Trial:
    """The candidate as one container sees it."""

    image: Image
    files: SlurmFiles
    findings: list[Finding]  # What is wrong there, before anything boots.
    can_boot: bool
    is_whole: bool  # False if an Include lies on a volume that the container lacks.


def preflight(
    files: SlurmFiles,
    *,
    controller: Shell,
    workers: Sequence[Worker],
    fallback: Origin,
    unseen: Sequence[str] = (),
) -> Verdict:
    """`unseen` lists the directories that live pods mount and the scratch containers do not.

    Raises `Trouble` if the scratch Slurm itself can't be run.
    """
    node_sets = {name: node_set for worker in workers for name, node_set in worker.node_sets.items()}
    with ThreadPoolExecutor(len(workers) or 1) as pool:
        on_workers = [pool.submit(_try_worker, files, worker, fallback, unseen) for worker in workers]
        verdict = _try_controller(files, controller, node_sets, fallback, unseen)
    findings = [*missing_from_files(scripts_in(files), files, fallback), *verdict.findings]
    findings += [finding for future in on_workers for finding in future.result()]
    return replace(verdict, findings=_once_each(findings))


def _try_controller(
    files: SlurmFiles, shell: Shell, node_sets: NodeSets, fallback: Origin, unseen: Sequence[str]
) -> Verdict:
    trial = _prepare(files, shell, "controller", "in the controller's image", fallback, unseen)
    if not trial.can_boot:
        return Verdict(trial.findings)
    boot = partial(session.boot_controller, shell=shell, image=trial.image, unseen=unseen)
    result = _on_a_free_port(partial(boot, node_confs=[text for text, _ in node_sets.values()]), trial.files)
    if result.outcome != "up":
        finding = blame(result, boot, trial.files, daemon="slurmctld", fallback=fallback, unseen=unseen)
        return Verdict([*trial.findings, *_if_sure(finding, trial)])
    findings = list(trial.findings)
    for number, (name, (_, origin)) in enumerate(node_sets.items()):
        if answer := result.answers.get(f"node{number}"):
            since = result.log.partition(errors.CONTROLLER_READY)[2]
            said = errors.complaints(since) or answer.strip().split("\n")
            finding = errors.finding_at(None, said, files, origin, f"slurmctld refuses the nodes of {name}")
            findings += _if_sure(finding, trial)
    if not trial.is_whole:
        return Verdict(findings)
    return Verdict(findings, expected.shown(result), expected.partitions(result))


def _try_worker(files: SlurmFiles, worker: Worker, fallback: Origin, unseen: Sequence[str]) -> list[Finding]:
    where = f"in the image of {', '.join(worker.node_sets) or 'the workers'}"
    trial = _prepare(files, worker.shell, "worker", where, fallback, unseen)
    if not trial.can_boot:
        return trial.findings
    # The controller judges every set's line. What slurmd adds is how its Gres meets gres.conf.
    sets = list(worker.node_sets.values()) or [("", fallback)]
    by_gres = {tuple(re.findall(r"(?i)\bgres=\S+", text)): (text, origin) for text, origin in sets}
    boot = partial(session.boot_worker, shell=worker.shell, image=trial.image, unseen=unseen)
    for text, origin in by_gres.values():
        result = _on_a_free_port(partial(boot, node_conf=text), trial.files)
        if result.outcome == "up":
            continue
        plain = _on_a_free_port(boot, trial.files) if text else result
        if plain.outcome == "up":
            said = errors.complaints(result.log)
            finding = errors.finding_at(None, said, files, origin, "slurmd refuses these nodes' settings")
        else:
            finding = blame(plain, boot, trial.files, daemon="slurmd", fallback=fallback, unseen=unseen)
        return [*trial.findings, *_if_sure(finding, trial)]
    return trial.findings


def _prepare(
    files: SlurmFiles, shell: Shell, place: Place, where: str, fallback: Origin, unseen: Sequence[str]
) -> _Trial:
    files = with_included(files, shell, unseen)
    reading = conf.read(files)
    plugin_dirs = conf.effective_of(reading.directives).value("PluginDir").split(":")
    image = inspect(
        shell, "slurmctld" if place == "controller" else "slurmd", list(filter(None, plugin_dirs))
    )
    includes = _include_findings(reading, where, fallback, unseen)
    scripts = [s for s in scripts_in(files) if s.runs_on == place and not is_unseen(s.path, unseen)]
    findings = [
        *includes,
        *missing_plugins(files, image, place, fallback, where),
        *missing_scripts(scripts, shell, fallback, where),
        *not_shipped(scripts, shell, fallback),
    ]
    return _Trial(image, files, findings, can_boot=not errors_in(includes), is_whole=not includes)


def _include_findings(
    reading: conf.Reading, where: str, fallback: Origin, unseen: Sequence[str]
) -> list[Finding]:
    findings = []
    for line, path in reading.missing:
        at = line.origin or fallback
        if is_unseen(path, unseen):
            findings.append(incomplete(at, f"It booted Slurm without {path}."))
        else:
            place = where if path.startswith("/") else "among the cluster's files"
            message = f"There is no {line.value} {place}. Slurm would wait 60 s for it and then exit."
            fix = "Add the file to the cluster's files/, or remove the Include. Include takes no wildcard."
            findings.append(error("missing-include", at, message, fix, line.text))
    for line in reading.endless:
        message = f"Including {line.value} here never ends."
        findings.append(
            error("include-loop", line.origin or fallback, message, "Remove this Include.", line.text)
        )
    return findings


def _on_a_free_port(boot: Booter, files: SlurmFiles) -> session.Boot:
    """Each boot takes another port."""
    for _ in range(5):
        result = boot(files)
        if result.outcome == "up" or "Address already in use" not in result.log:
            return result
    raise Trouble("The preflight found no free port for its scratch Slurm.")


def _if_sure(finding: Finding, trial: _Trial) -> list[Finding]:
    """The Include that was left out may hold what Slurm missed."""
    if trial.is_whole or finding.severity != "error":
        return [finding]
    return [incomplete(Origin(finding.file, finding.line), finding.message)]


def _once_each(findings: list[Finding]) -> list[Finding]:
    """Every daemon trips over the same bad line. The first error says it best."""
    kept: list[Finding] = []
    for finding in findings:
        ids = {f.id for f in errors_in(kept) if (f.file, f.line) == (finding.file, finding.line)}
        if finding not in kept and not (ids and "slurm-refused" in {*ids, finding.id}):
            kept.append(finding)
    return kept
