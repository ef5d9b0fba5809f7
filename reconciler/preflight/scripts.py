"""The programs that slurm.conf names, and whether each can run where Slurm will run it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from reconciler.findings import Finding, Origin, error
from reconciler.shell import Shell
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles

Place = Literal["controller", "worker"]

_KEYS: dict[Place, tuple[str, ...]] = {
    "controller": (
        "PrologSlurmctld",
        "EpilogSlurmctld",
        "ResvProlog",
        "ResvEpilog",
        "SuspendProgram",
        "ResumeProgram",
        "ResumeFailProgram",
        "SlurmctldPrimaryOnProg",
        "SlurmctldPrimaryOffProg",
        "MailProg",
    ),
    "worker": (
        "Prolog",
        "Epilog",
        "TaskProlog",
        "TaskEpilog",
        "HealthCheckProgram",
        "UnkillableStepProgram",
        "RebootProgram",
    ),
}
_GLOBBED = {"Prolog", "Epilog"}
# A configless controller sends these to its workers when they are named without a directory.
_SHIPPED = {"Prolog", "Epilog", "TaskProlog", "TaskEpilog"}

# The mode is read rather than tried, and a closed directory proves nothing: slurmd is root, this shell may not be.
_JUDGE = """judge() {
  number=$1; shift
  for path; do
    if [ -e "$path" ]; then
      case $(ls -dL -l -- "$path") in -??[xs]* | -?????[xs]* | -????????[xt]*) ;; *) echo "$number mode $path" ;; esac
    else
      parent=$path
      while parent=${parent%/*}; [ "$parent" ] && [ ! -e "$parent" ]; do :; done
      [ -d "$parent/" ] && [ ! -x "$parent/" ] || echo "$number absent $path"
    fi
  done
}"""


@dataclass(frozen=True, slots=True)
class Script:
    key: str
    path: str  # As written. For Prolog and Epilog it may be a glob.
    runs_on: Place
    origin: Origin | None

    @property
    def is_delivered(self) -> bool:
        """Whether it is one of the cluster's own files, rather than a part of an image or a volume."""
        return not conf.include_path(self.path).startswith("/")


def scripts_in(files: SlurmFiles) -> list[Script]:
    config = conf.effective(files)
    scripts = []
    for place, keys in _KEYS.items():
        for key in keys:
            for line in config.all(key):
                script = Script(key, line.value, place, line.origin)
                if key == "RebootProgram":  # The only one that takes arguments.
                    script = replace(script, path=line.value.partition(" ")[0])
                    if "reboot_from_controller" in config.value("SlurmctldParameters").lower():
                        script = replace(script, runs_on="controller")
                scripts.append(script)
    if config.value("JobCompType") == "jobcomp/script" and (location := config.get("JobCompLoc")):
        scripts.append(Script("JobCompLoc", location.value, "controller", location.origin))
    return [script for script in scripts if script.path]


def missing_from_files(scripts: Sequence[Script], files: SlurmFiles, fallback: Origin) -> list[Finding]:
    """Judge the delivered scripts, which are executable if they begin with `#!`."""
    findings = []
    for script in (script for script in scripts if script.is_delivered):
        name, at = conf.include_path(script.path), script.origin or fallback
        if not script.path.startswith("/") and (
            script.key not in _SHIPPED or re.search(r"[/*?[]", script.path)
        ):
            message = f"Slurm can't find {script.key} by the relative path {script.path}."
            findings.append(
                _graded(script, error("script-missing", at, message, f"Write {conf.CONF_DIR}/{name}."))
            )
            continue
        if script.key in _GLOBBED:
            matches = [path for path in files if PurePosixPath("/", path).match(f"/{name}")]
        else:
            matches = [name] if name in files else []
        if not matches:
            findings.append(
                _absent(script, at, "among the cluster's files", f"Add files/{name}, or correct the path.")
            )
        for path in matches:
            if not files[path].text.startswith("#!"):
                message = f"{script.key} runs {conf.CONF_DIR}/{path}, which does not begin with #!, so it can't run."
                fix = "Make its first line #!/bin/sh, or name another interpreter."
                findings.append(
                    _graded(script, error("script-not-executable", files[path].origin(1) or at, message, fix))
                )
    return findings


def missing_scripts(
    scripts: Sequence[Script], shell: Shell, fallback: Origin, where: str = ""
) -> list[Finding]:
    """Look for these scripts, less the delivered ones, through `shell`. `where` names the place for messages."""
    wanted = [script for script in scripts if not script.is_delivered]
    if not wanted:
        return []
    calls = [f"judge {number} {_shell_word(script)}" for number, script in enumerate(wanted)]
    out = shell.run("\n".join(["(", _JUDGE, *calls, ")"])).out
    findings = []
    for number, fault, path in re.findall(r"^(\d+) (mode|absent) (.*)$", out, re.MULTILINE):
        script = wanted[int(number)]
        at, place = script.origin or fallback, where or f"on the {script.runs_on}"
        if fault == "absent":
            fix = f"Correct the path, or put the script in the cluster's files/ and name it under {conf.CONF_DIR}/."
            findings.append(_absent(script, at, place, fix))
        else:
            message = f"{script.key} runs {path}, which is not an executable file {place}."
            findings.append(
                _graded(script, error("script-not-executable", at, message, f"Run chmod +x on {path}."))
            )
    return findings


def _shell_word(script: Script) -> str:
    path = script.path if script.path.startswith("/") else conf.include_path(script.path)
    if script.key not in _GLOBBED:
        return shlex.quote(path)
    return re.sub(r"[^\w/.*?\[\]!-]", lambda match: shlex.quote(match[0]), path)


def _absent(script: Script, at: Origin, place: str, fix: str) -> Finding:
    message = f"{script.key} names {script.path}, but there is no such file {place}."
    return _graded(script, error("script-missing", at, message, fix))


def _graded(script: Script, finding: Finding) -> Finding:
    """Without its mail program, Slurm only fails to send mail."""
    return replace(finding, severity="warning") if script.key == "MailProg" else finding
