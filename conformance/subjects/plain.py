"""The subject of most controls: Slurm with no reconciler, run under -D as operators run it."""

import shlex
from collections.abc import Mapping
from importlib import resources

from conformance.subjects.commands import LOADED, SlurmCommands
from reconciler.preflight.image import SEARCH_PATH
from reconciler.shell import Shell
from reconciler.slurm.scontrol import parse_config

_HOME = "/var/spool/plain"
# All that scontrol needs in order to ask questions while slurm.conf is broken.
_CLIENT_CONF = """\
ClusterName=plain
SlurmctldHost={host}(127.0.0.1)
SlurmUser=slurm
AuthType=auth/{auth}
CredType=cred/{auth}
MessageTimeout=60
"""
_REST = f"""\
StateSaveLocation={_HOME}/state
SlurmctldPidFile={_HOME}/state/pid
SlurmdSpoolDir={_HOME}/worker
SlurmdPidFile={_HOME}/worker/pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname={{host}} NodeAddr=127.0.0.1 CPUs=2 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
"""
_PREPARE = f"""set -e
rm -rf /etc/slurm/* && mkdir -p /etc/slurm {_HOME}/state {_HOME}/worker /run/slurmctld /run/munge
(umask 077; head -c 1024 /dev/urandom | tee /etc/slurm/slurm.key >{_HOME}/munge.key)
chown slurm /etc/slurm/slurm.key {_HOME}/state /run/slurmctld
"""


class Plain(SlurmCommands):
    """One controller and the worker n1, in one container."""

    def __init__(self, shell: Shell, auth: str) -> None:
        self._shell, self._auth = shell, auth
        self._names = {"host": self.sh("uname -n").partition(".")[0], "auth": auth}

    def sh(self, script: str, *, check: bool = True) -> str:
        result = self._shell.run(f"{SEARCH_PATH}\n{script}", timeout=300)
        if check and result.code:
            raise RuntimeError(f"{script} failed:\n{result.out}{result.err}")
        return result.out.strip()

    def start(
        self, lines: str = "", files: Mapping[str, str] | None = None, *, sidecar: bool = False
    ) -> None:
        """With `lines` added to slurm.conf. Returns once n1 can take a job."""
        self.sh(_PREPARE)
        if self._auth == "munge":
            self.sh(f"munged --force --key-file={_HOME}/munge.key")
        client = _CLIENT_CONF.format(**self._names)
        self.mount(lines, {"cgroup.conf": "CgroupPlugin=disabled\n", "client": client, **(files or {})})
        self.spawn("slurmctld")
        self.eventually(self.answers, "slurmctld to answer")
        self.spawn("slurmd")
        self.eventually(lambda: self.nodes()["n1"]["State"] == "IDLE", "n1 to register")
        if sidecar:
            self.spawn("sidecar")
            self.await_log("sidecar", "Watching")

    def mount(self, lines: str, files: Mapping[str, str] | None = None) -> None:
        """Replace the files, each by one rename, as kubelet does."""
        conf = (_CLIENT_CONF + _REST).format(**self._names) + lines + "\n"
        self.sh(
            " && ".join(
                f"printf %s {shlex.quote(text)} >/etc/slurm/.new && mv /etc/slurm/.new /etc/slurm/{name}"
                for name, text in {**(files or {}), "slurm.conf": conf}.items()
            )
        )

    def spawn(self, name: str, options: str = "") -> None:
        """Start slurmctld, slurmd or the sidecar, with a fresh log."""
        script = resources.files(__package__).joinpath("sidecar.sh").read_text(encoding="utf-8")
        command = f"sh -c {shlex.quote(script)}" if name == "sidecar" else f"{name} -D {options}"
        self.sh(
            f"rm -f {_HOME}/{name}.exit; : >{_HOME}/{name}.log\n"
            f"({command} & echo $! >{_HOME}/{name}.pid; wait $!; echo $? >{_HOME}/{name}.exit)"
            f" >>{_HOME}/{name}.log 2>&1 &"
        )

    def stop(self, name: str) -> None:
        self.sh(f"kill $(cat {_HOME}/{name}.pid)")
        self.await_exit(name)

    def await_exit(self, name: str) -> int:
        return int(
            self.eventually(lambda: self.sh(f"cat {_HOME}/{name}.exit", check=False), f"{name} to end")
        )

    def must_die_of(self, name: str, cause: str) -> None:
        """A daemon has many ways to fail, and a control is about one."""
        code = self.await_exit(name)
        errors = [line for line in self.log(name).lower().splitlines() if "error" in line or "fatal" in line]
        assert code != 0, f"{name} ended with 0."
        # The others may be from a start that went well.
        last = errors[-5:]
        assert any(cause.lower() in line for line in last), f"{name} died of {last}, and not of {cause!r}."

    def log(self, name: str) -> str:
        return self.sh(f"cat {_HOME}/{name}.log")

    def await_log(self, name: str, text: str, times: int = 1) -> None:
        self.eventually(lambda: self.log(name).count(text) >= times, f"{name} to log {text!r}")

    def ask(self, command: str) -> str:
        """Run a command that works whatever the state of slurm.conf."""
        return self.sh(f"export SLURM_CONF=/etc/slurm/client; {command}")

    def answers(self) -> bool:
        return "UP" in self.ask("timeout 20 scontrol ping || true")

    def config(self) -> dict[str, str]:
        return parse_config(self.ask("scontrol show config"))

    def reconfigure(self, lines: str, files: Mapping[str, str] | None = None) -> None:
        """Mount, and have the controller reread its files. Under -D it says yes before it has."""
        loads = self.loads()
        self.mount(lines, files)
        self.ask("scontrol reconfigure")
        self.await_log("slurmctld", LOADED, loads + 1)

    def loads(self) -> int:
        return self.log("slurmctld").count(LOADED)

    def restart_controller(self, options: str = "") -> None:
        self.stop("slurmctld")
        self.spawn("slurmctld", options)
        self.eventually(self.answers, "slurmctld to answer")

    def diagnostics(self) -> str:
        return self.sh(f"tail -n 30 {_HOME}/*.log /etc/slurm/slurm.conf", check=False)
