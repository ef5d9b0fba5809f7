"""Whether a delivered script has its interpreter in an image, and parses there. It is never run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from reconciler.findings import Origin, error
from reconciler.guards.verdict import Fault
from reconciler.preflight.image import is_unseen
from reconciler.shell import Shell
from reconciler.slurm.files import SlurmFile, SlurmFiles

# By the name of an interpreter: the arguments with which it only parses the file `script`.
_PARSE_ONLY = {
    # A script may turn extglob on for itself, which `-n` would not see.
    "bash": "-O extglob -n script",
    "sh|dash|ash|ksh|zsh": "-n script",
    r"python[\d.]*": """-c 'compile(open("script", "rb").read(), "script", "exec")'""",
    r"lua[\d.]*|luajit": """-e 'assert(loadfile("script"))'""",
    r"perl[\d.]*|ruby[\d.]*": "-c script",
}
_CHECK = """(
folder=$(mktemp -d) && cd "$folder" || exit
trap 'cd /; rm -rf "$folder"' EXIT
printf %s {text} >script
command -v {program} >/dev/null || exit 127
{parse}
)"""
_LINE = re.compile(r"""line (\d+)|script: ?(\d+):""")
# Perl loads modules as it parses, and they may be on a volume.
_NEEDS_A_MODULE = "Can't locate "


def script_faults(
    files: SlurmFiles, names: Sequence[str], shell: Shell, where: str, unseen: Sequence[str], fallback: Origin
) -> Iterator[Fault]:
    """`where` finishes "There is no python3 ..."."""
    for name in names:
        file = files[name]
        if not (program := interpreter_of(file)) or is_unseen(program, unseen):
            continue
        base = posixpath.basename(program)
        arguments = next((each for pattern, each in _PARSE_ONLY.items() if re.fullmatch(pattern, base)), None)
        parse = f"timeout 10 {shlex.quote(program)} {arguments} 2>&1" if arguments else ""
        text = shlex.quote(file.text.replace("\0", " "))
        result = shell.run(_CHECK.format(text=text, program=shlex.quote(program), parse=parse))
        if result.code == 127 and not result.out:
            message = f"{name} is to be run by {program!r}, and there is no such program {where}."
            fix = "Name an interpreter that the image has, or add this one to it."
            yield Fault(error("missing-interpreter", file.origin(1) or fallback, message, fix), name)
        elif result.code and result.out and _NEEDS_A_MODULE not in result.out:
            yield _syntax_error(name, file, base, result.out, fallback)


def interpreter_of(file: SlurmFile) -> str:
    words = re.split("[ \t]+", file.text.partition("\n")[0].removeprefix("#!").strip(" \t"))
    if posixpath.basename(words[0]) != "env":
        return words[0]
    return next((word for word in words[1:] if not word.startswith("-") and "=" not in word), "")


def _syntax_error(name: str, file: SlurmFile, program: str, out: str, fallback: Origin) -> Fault:
    lines = [line.strip() for line in out.splitlines() if line.strip()]
    # Python names the place last but one, and the cause last. The others may go on to quote the script.
    is_python = program.startswith("python")
    numbers = [int(match[1] or match[2]) for match in _LINE.finditer(out)] or [1]
    number = max(1, min(numbers[-1 if is_python else 0], len(file.lines())))
    said = re.sub(r"^\S*script: ?(line )?\d+: ", "", lines[-1 if is_python else 0])[:300]
    message = f"{name} does not parse. {program} says: {said}"
    return Fault(
        error("script-syntax", file.origin(number) or fallback, message, "Correct the script."), name
    )
