"""One boot of one daemon, as a single shell script that cleans up after itself."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from reconciler.findings import Trouble
from reconciler.preflight import overrides
from reconciler.preflight.auth import use_throwaway_auth
from reconciler.preflight.image import SEARCH_PATH, Image
from reconciler.preflight.scratch import DIR_PREFIX, Scratch, unscratch
from reconciler.shell import Shell
from reconciler.slurm.errors import CONTROLLER_READY
from reconciler.slurm.files import SlurmFiles

# Far above a boot's time even on a loaded machine. A job_submit.lua that never returns uses it up.
PATIENCE_SECONDS = 20
# None of the image's own variables may point a scratch daemon or its clients at another Slurm.
OWN_ENVIRONMENT = """unset token SLURM_CONF_SERVER SLURM_CLUSTERS SLURM_JWT SLURM_SACK_KEY SLURM_SACK_JWKS
unset NOTIFY_SOCKET
ulimit -c 0"""

# `timeout` leads a process group of its own, so one signal ends all that the boot started. If this shell is
# killed, `timeout` still ends the boot, and the next run removes the directory.
_OUTER = """(
{search_path}
for old in {dir_prefix}*; do
  [ -O "$old" ] && read -r owner <"$old/owner" && ! kill -0 "$owner" && rm -rf "$old"
done 2>/dev/null
umask 077
mkdir {dir} && cd {dir} && echo $$ >owner || exit
group=
finish() {{ [ "$group" ] && kill -s KILL -- "-$group" "$group"; cd / && rm -rf {dir} || rm -rf {dir}; }}
trap 'finish 2>/dev/null' EXIT
trap exit HUP INT PIPE TERM
set -e
{write_files}
mkfifo pipe
set +e
{own_environment}
SLURM_CONF={dir}/etc/slurm.conf timeout -s KILL {seconds} sh ./boot </dev/null >log 2>&1 &
group=$!
wait $group 2>/dev/null
echo "@@log $?"
tail -n 400 log
for answer in *.answer; do [ -e "$answer" ] && echo "@@$answer" && cat "$answer"; done
true
)"""

# Following the log through a pipe needs no polling, and shows at once when Slurm begins a long wait.
_INNER = """{setup}
{{ {start}; echo "@exited $?"; }} >pipe 2>&1 &
while IFS= read -r line; do
  printf '%s\\n' "$line"
  case $line in
    *"{ready}"*) {{ {ask}; echo @up; }} >pipe 2>&1 & ;;
    *"retrying in 1sec"* | *"Waiting for gres.conf file"*) echo @waiting; break ;;
    *@up | *@exited*) break ;;
  esac
done <pipe
"""

# If the daemon dies now, scontrol would retry for all of MessageTimeout; the loop above ends the boot first.
_ASK_CONTROLLER = """[ "$token" ] && export SLURM_JWT=$token
scontrol show config >config.answer & config=$!
scontrol -a -o show partition >partitions.answer & partitions=$!
{nodes}
wait $config && wait $partitions || echo @mute"""

Outcome = Literal["up", "exited", "crashed", "hung"]


@dataclass(frozen=True)
class Boot:
    outcome: Outcome
    log: str
    answers: dict[str, str]  # What scontrol printed, by question.
    scratch: Scratch


def boot_controller(
    files: SlurmFiles, shell: Shell, image: Image, unseen: Sequence[str], node_confs: Sequence[str] = ()
) -> Boot:
    """`answers` has "config", "partitions", and "nodeN" for each of `node_confs` that was refused."""
    scratch = Scratch(files)
    scratch.drop("TLSType")
    # An override hides a mistake in the value that it replaces, so Slurm first parses the files as written.
    written = scratch.tree("written")
    overrides.for_controller(scratch, image, unseen)
    nodes = []
    for number, text in enumerate(node_confs):
        line = shlex.quote(f"State=FUTURE {overrides.node_conf(text, 'state')}".strip())
        answer = f"node{number}.answer"
        nodes.append(f"scontrol create NodeName={overrides.NODE_NAME} {line} >{answer} 2>&1 && rm {answer}")
        if number + 1 < len(node_confs):
            nodes.append(f"scontrol delete NodeName={overrides.NODE_NAME} >/dev/null 2>&1")
    parse = f"SLURM_CONF={scratch.dir}/written/slurm.conf scontrol show hostnames x >/dev/null"
    inner = _INNER.format(
        setup=use_throwaway_auth(scratch, image),
        start=f"{parse} && slurmctld -D",
        ready=CONTROLLER_READY,
        ask=_ASK_CONTROLLER.format(nodes="\n".join(nodes)),
    )
    return _run(shell, scratch, {**written, "boot": inner})


def boot_worker(
    files: SlurmFiles, shell: Shell, image: Image, unseen: Sequence[str], node_conf: str = ""
) -> Boot:
    """slurmd needs no controller to start, so it boots beside the scratch one rather than after it."""
    scratch = Scratch(files)
    overrides.for_worker(scratch, image, unseen)
    inner = _INNER.format(
        setup=use_throwaway_auth(scratch, image),
        start=f"slurmd -D -Z -N {overrides.NODE_NAME} --conf {shlex.quote(overrides.node_conf(node_conf))}",
        ready="slurmd started on",
        ask=":",
    )
    return _run(shell, scratch, {"boot": inner})


def _run(shell: Shell, scratch: Scratch, more_files: Mapping[str, str]) -> Boot:
    script = _OUTER.format(
        search_path=SEARCH_PATH,
        dir_prefix=DIR_PREFIX,
        dir=scratch.dir,
        own_environment=OWN_ENVIRONMENT,
        seconds=PATIENCE_SECONDS,
        write_files=write_files({**scratch.tree("etc"), **scratch.extra_files, **more_files}),
    )
    result = shell.run(script, timeout=PATIENCE_SECONDS + 15)
    _, *parts = re.split(r"^@@(log \d+|\w+\.answer)\n", unscratch(result.out), flags=re.MULTILINE)
    if not parts or parts[0] not in {"log 0", "log 137"}:
        cause = (result.err.strip() or result.out.strip() or f"exit {result.code}").splitlines()[-1]
        raise Trouble(
            f"The preflight could not start its scratch Slurm: {cause}",
            "Give the scratch container a writable /tmp, and use an image with coreutils.",
        )
    log = parts[1]
    answers = {
        name.removesuffix(".answer"): text for name, text in zip(parts[2::2], parts[3::2], strict=True)
    }
    return Boot(_outcome(log), log, answers, scratch)


def _outcome(log: str) -> Outcome:
    if exited := re.search(r"@exited (\d+)$", log):
        return "crashed" if int(exited[1]) > 128 else "exited"
    if log.endswith("@up\n"):
        return "crashed" if "@mute" in log else "up"
    return "exited" if log.endswith("@waiting\n") else "hung"


def write_files(files: Mapping[str, str]) -> str:
    folders = sorted({posixpath.dirname(path) for path in files} - {""})
    commands = [shlex.join(["mkdir", "-p", *folders])]
    for path, text in files.items():
        # A shell can't hold a NUL.
        commands.append(f"printf %s {shlex.quote(text.replace(chr(0), ' '))} >{shlex.quote(path)}")
    if scripts := [path for path, text in files.items() if text.startswith("#!")]:
        commands.append(shlex.join(["chmod", "+x", *scripts]))
    return "\n".join(commands)
