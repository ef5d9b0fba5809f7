"""The runner, its settings and the disk check, as files for the workers."""

import hashlib
import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict

from reconciler.checks.numbers import integer
from reconciler.components.feature import SETUP, Feature, script_of
from reconciler.components.health.checks import DISK, FOLDER, NAME, RUNNER, SETTINGS, Checks
from reconciler.components.health.settings import settings_in
from reconciler.digest import digest
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.job_scripts import idle_parts
from reconciler.render.node_sets import NodeSet
from reconciler.render.settings import Setting, find
from reconciler.render.stock import slurm_config
from reconciler.render.user_section import user_settings
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_PROGRAM = f"{conf.CONF_DIR}/{RUNNER}"
# Slurm 26.05 logs an error unless this is above its limit on the program, which is 60 s.
_INTERVAL = 120
# A disk must be this many points below its limit to pass.
_DISK_MARGIN = 5
_MOST_CHECKS = 20
_CHECK_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
# With only these, Slurm does not run the program on a drained node that has become idle.
_NOT_WHEN_DRAINED = {"ALLOC", "MIXED", "NONDRAINED_IDLE", "START_ONLY", "REBOOT_ONLY"}


class Health(Feature):
    name = NAME

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self._at = (self.asked_by(spec) or Value()).origin or spec.origin
        self._settings = settings_in(spec.settings.get(NAME), self._at, findings)
        interval = _own(spec, "HealthCheckInterval")
        self._is_paused = interval is not None and not integer(interval.value or "0")
        if _own(spec, "HealthCheckProgram") is None and not self._is_paused:
            self.defaults = {"HealthCheckProgram": _PROGRAM, "HealthCheckInterval": str(_INTERVAL)}

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        if not (section := spec.settings.get(NAME)).is_null:
            return None if section.get("enabled").data is False else section
        if parts := _parts(spec):
            return Value.of(FOLDER, parts[min(parts)].origin(1) or spec.origin)
        interval = _own(spec, "HealthCheckInterval")
        if interval and integer(interval.value) and _own(spec, "HealthCheckProgram") is None:
            return Value.of(interval.value, interval.origin)
        return None

    def finish(self, files: SlurmFiles, view: conf.Effective) -> None:
        if not self._is_run(files, view):
            return
        settings, parts = self._settings, _parts(self.spec)
        self.findings += idle_parts(parts, self._at)
        nested = (path for path in self.spec.files if path.startswith(f"{FOLDER}/") and path not in parts)
        for path in (path for path in nested if self.spec.files[path].text.startswith("#!")):
            at, fix = (
                self.spec.files[path].origin(1) or self._at,
                f"Move it to {FOLDER}/, unless a check calls it.",
            )
            self.findings.append(warning("part-not-run", at, f"{path} is in a folder, so it won't run.", fix))
        own = self._checks_among(parts)
        limit = integer(view.value("HealthCheckTimeout") or "60") or 60
        timeout = max(min(settings.timeout, limit * 3 // 4), 1)
        # A check may read any of the other files in its folder.
        others = {path: file.text for path, file in self.spec.files.items() if path.startswith(f"{FOLDER}/")}
        shared = digest({path: text for path, text in others.items() if path not in own})
        versions = {posixpath.basename(path): digest([file.text, shared]) for path, file in own.items()}
        if settings.disk_paths:
            self.files[DISK] = script_of(__package__, "disk.sh")
            own = {DISK: self.files[DISK], **own}
            versions["disk"] = digest([settings.disk_full, settings.disk_paths])
        self.files |= {
            SETTINGS: self._settings_file([*own], timeout, shared),
            RUNNER: script_of(__package__, "run.sh"),
            f"{posixpath.dirname(RUNNER)}/one": script_of(__package__, "one.sh"),
            f"{SETUP}/{NAME}": script_of(__package__, "setup.sh"),
        }
        stamped = "".join(file.text for file in (self.files[SETTINGS], *own.values()))
        stamp = hashlib.sha256(stamped.encode()).hexdigest()[:8]
        self.details = asdict(
            Checks(stamp=stamp, versions=versions, max_drained=settings.max_drained, timeout=timeout)
        )

    def _is_run(self, files: SlurmFiles, view: conf.Effective) -> bool:
        if self._is_paused:
            message = f"With this HealthCheckInterval, nothing runs {FOLDER}/ or the disk check."
            self.findings.append(
                warning(
                    "part-not-run",
                    self._line("HealthCheckInterval"),
                    message,
                    "Remove it, or give it seconds.",
                )
            )
            return False
        program = view.value("HealthCheckProgram")
        if program != _PROGRAM:
            theirs = files.get(conf.include_path(program), SlurmFile(""))
            if FOLDER not in program + theirs.text:
                message = f"With HealthCheckProgram set here, nothing runs {FOLDER}/ or the disk check."
                fix = f"Remove it, and call that program from a script in files/{FOLDER}/."
                self.findings.append(warning("part-not-run", self._line("HealthCheckProgram"), message, fix))
            return False
        states = {each.upper() for each in view.items("HealthCheckNodeState")} - {"CYCLE"}
        if states and states <= _NOT_WHEN_DRAINED:
            message = "Slurm won't check a node that is drained and idle, so it won't come back by itself."
            self.findings.append(
                warning(
                    "health-never-resumes", self._line("HealthCheckNodeState"), message, "Use IDLE or ANY."
                )
            )
        return True

    def _line(self, key: str) -> Origin:
        setting = _own(self.spec, key)
        return (setting and setting.origin) or self._at

    def _checks_among(self, parts: SlurmFiles) -> dict[str, SlurmFile]:
        checks: dict[str, SlurmFile] = {}
        for path in sorted(path for path, file in parts.items() if file.text.startswith("#!")):
            name, at = posixpath.basename(path), parts[path].origin(1) or self._at
            if not _CHECK_NAME.fullmatch(name):
                problem = "A check's name is at most 64 letters, digits and . - _", "Rename the file."
            elif name == "disk" and self._settings.disk_paths:
                problem = "The built-in check has this name", "Rename it, or set health.disk.enabled: false."
            elif len(checks) == _MOST_CHECKS:
                problem = f"A cluster may have {_MOST_CHECKS} checks", "Join some of them."
            else:
                checks[path] = parts[path]
                continue
            self.findings.append(
                error("bad-health-check", at, f"{path} can't run. {problem[0]}.", problem[1])
            )
        return checks

    def _settings_file(self, checks: list[str], timeout: int, shared: str) -> SlurmFile:
        """The first line's origin is the disk check's, and the second's is the cap's."""
        settings, section = self._settings, self.spec.settings.get(NAME)
        disk_at = section.at("disk.full").origin or section.get("disk").origin or self._at
        rows: list[tuple[str, object, Origin | None]] = [
            ("DISK_FULL", settings.disk_full, disk_at),
            ("MAX_DRAINED", settings.max_drained, section.get("maxDrained").origin or self._at),
            ("DISK_CLEAR", settings.disk_full - _DISK_MARGIN, disk_at),
            ("DISK_PATHS", " ".join(settings.disk_paths), section.at("disk.paths").origin or disk_at),
            # For each df and du, so that a disk that is slow to add up is still found full.
            ("DISK_SECONDS", f"{timeout / (3 * len(settings.disk_paths) + 1):.2f}", None),
            ("TIMEOUT", timeout, None),
            ("CHECKS", " ".join(checks), None),
            ("OTHER_FILES", shared, None),
        ]
        return SlurmFile.from_lines((f"{key}={shlex.quote(str(value))}", at) for key, value, at in rows)


def _parts(spec: ClusterSpec) -> dict[str, SlurmFile]:
    return {path: file for path, file in spec.files.items() if posixpath.dirname(path) == FOLDER}


def _own(spec: ClusterSpec, key: str) -> Setting | None:
    return find((each for each in [*slurm_config(spec, []), *user_settings(spec)] if each.origin), key)
