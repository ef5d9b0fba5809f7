"""Whether each program that slurm.conf names can run where Slurm will run it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from reconciler.findings import Finding, Origin, error, warning
from reconciler.preflight.image import SEARCH_PATH
from reconciler.shell import Shell
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.programs import Script, scripts_in

_GLOBBED = {"Prolog", "Epilog"}
# A configless controller sends these to its workers when they are named without a directory.
_SHIPPED = {"Prolog", "Epilog", "TaskProlog", "TaskEpilog"}

# slurmd is root and this shell may not be, so modes are read rather than tried,
# and a closed directory proves nothing.
_JUDGE = """judge() {
  number=$1; shift
  for path; do
    if [ -e "$path" ]; then
      case $(ls -dLl -- "$path") in
        -??[xs]* | -?????[xs]* | -????????[xt]*) ;;
        *) echo "$number mode $path" ;;
      esac
    else
      parent=$path
      while parent=${parent%/*}; [ "$parent" ] && [ ! -e "$parent" ]; do :; done
      [ -d "$parent/" ] && [ ! -x "$parent/" ] || echo "$number absent $path"
    fi
  done
}"""


def delivered_to(files: SlurmFiles, place: str) -> list[str]:
    """The cluster's own scripts that run there. Those in folders, such as prolog.d, are for workers."""
    places: dict[str, set[str]] = {}
    for script in scripts_in(files):
        places.setdefault(conf.include_path(script.path), set()).add(script.runs_on)
    return [
        name
        for name, file in files.items()
        if file.text.startswith("#!") and place in places.get(name, ["worker"] * ("/" in name))
    ]


def missing_from_files(scripts: Sequence[Script], files: SlurmFiles, fallback: Origin) -> list[Finding]:
    """Judge the delivered scripts, which are executable if they begin with `#!`."""
    findings = []
    for script in (script for script in scripts if script.is_delivered):
        name = conf.include_path(script.path)
        is_plain_name = not re.search(r"[/*?[]", script.path)
        if not script.path.startswith("/") and not (script.key in _SHIPPED and is_plain_name):
            findings.append(_relative(script, fallback))
            continue
        if script.key in _GLOBBED:
            matches = [path for path in files if PurePosixPath("/", path).match(f"/{name}")]
        else:
            matches = [name] if name in files else []
        if not matches:
            cause = f"names {script.path}, which is not among the cluster's files"
            findings.append(_finding("missing-script", script, fallback, cause, f"Add files/{name}."))
        for path in matches:
            if not files[path].text.startswith("#!"):
                at_script = replace(script, origin=files[path].origin(1) or script.origin)
                cause = f"runs {conf.CONF_DIR}/{path}, which can't run since it does not begin with #!"
                fix = "Make its first line #!/bin/sh, or name another interpreter."
                findings.append(_finding("script-not-executable", at_script, fallback, cause, fix))
    return findings


def not_shipped(scripts: Sequence[Script], shell: Shell, fallback: Origin) -> list[Finding]:
    """Before 25.11, only a Prolog and an Epilog may be named without a directory."""
    relative = [s for s in scripts if s.key in _SHIPPED - _GLOBBED and not s.path.startswith("/")]
    release = relative and re.search(r"\d\d\.\d\d", shell.run(f"({SEARCH_PATH}; slurmd -V)").out)
    return [_relative(script, fallback) for script in relative if release and release[0] < "25.11"]


def missing_scripts(
    scripts: Sequence[Script], shell: Shell, fallback: Origin, where: str = ""
) -> list[Finding]:
    """Look for these scripts, less the delivered ones, through `shell`. `where` names it in messages."""
    wanted = [script for script in scripts if not script.is_delivered]
    if not wanted:
        return []
    calls = [f"judge {number} {_shell_word(script)}" for number, script in enumerate(wanted)]
    out = shell.run("\n".join(["(", _JUDGE, *calls, ")"])).out
    findings = []
    for number, fault, path in re.findall(r"^(\d+) (mode|absent) (.*)$", out, re.MULTILINE):
        script = wanted[int(number)]
        place = where or f"on the {script.runs_on}"
        if fault == "absent":
            cause = f"names {script.path}, but there is no such file {place}"
            fix = (
                f"Correct the path, or add the script to the cluster's files/, which becomes {conf.CONF_DIR}."
            )
            findings.append(_finding("missing-script", script, fallback, cause, fix))
        else:
            cause, fix = f"runs {path}, which is not an executable file {place}", f"Run chmod +x on {path}."
            findings.append(_finding("script-not-executable", script, fallback, cause, fix))
    return findings


def _shell_word(script: Script) -> str:
    path = script.path if script.path.startswith("/") else conf.include_path(script.path)
    if script.key not in _GLOBBED:
        return shlex.quote(path)
    return re.sub(r"[^\w/.*?\[\]!-]", lambda match: shlex.quote(match[0]), path)


def _relative(script: Script, fallback: Origin) -> Finding:
    cause = f"names {script.path}, which Slurm can't find by a relative path"
    fix = f"Write {conf.CONF_DIR}/{conf.include_path(script.path)}."
    return _finding("missing-script", script, fallback, cause, fix)


def _finding(id: str, script: Script, fallback: Origin, cause: str, fix: str) -> Finding:
    # Without its mail program, Slurm only fails to send mail.
    report = warning if script.key == "MailProg" else error
    return report(id, script.origin or fallback, f"{script.key} {cause}.", fix)
