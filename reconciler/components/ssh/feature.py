"""`compute.ssh` as files, so that turning it on or off restarts no pod. setup.sh puts them to work."""

from collections.abc import Iterable, Sequence

from reconciler.checks.numbers import integer
from reconciler.components.feature import SETUP, Feature, script_of
from reconciler.components.login import objects as login
from reconciler.findings import Finding
from reconciler.render.node_sets import MAX_REPLICAS, NodeSet
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout

SETUP_SCRIPT = f"{SETUP}/ssh"
_GIVEN = "slurmcd/ssh"
_RUN = f"{layout.RUN}/ssh"
_SSHD = {
    "Port": "22",
    "PidFile": f"{_RUN}/sshd.pid",
    "HostKey": f"{_RUN}/host.key",
    **login.SSHD_DEFAULTS,
    "UsePAM": "yes",
    "AuthenticationMethods": "publickey hostbased",
    # A pod of this cluster vouches for the user who runs ssh in it, and its key proves which pod it is.
    "HostbasedAuthentication": "yes",
    "HostbasedUsesNameFromPacketOnly": "yes",
    "IgnoreUserKnownHosts": "yes",
    "AcceptEnv": "LANG LC_*",
}
# With `required`, a module that has no opinion would let the user in.
_MUST_PASS = "account [success=ok default=die]"


class WorkerSsh(Feature):
    name = "ssh"

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        # Only then has a job an extern step, which is what adopts a session.
        self.options = [("PrologFlags", "Contain")]

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        enabled = spec.given.at("compute.ssh.enabled")
        return enabled if enabled.data is True else None

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        self._write(SETUP_SCRIPT, _script("setup.sh"))
        self._write(f"{_GIVEN}/account", _script("account.sh"))
        self._write(f"{_GIVEN}/sshd_config", (f"{key} {value}" for key, value in _SSHD.items()))
        self._write(f"{_GIVEN}/pam", _pam(view))
        self._write(f"{_GIVEN}/ssh_config", self._ssh_config())
        self._write(f"{_GIVEN}/pods", self._pods(view))

    def _write(self, path: str, lines: Iterable[str]) -> None:
        at = self.spec.given.at("compute.ssh.enabled").origin
        self.files[path] = SlurmFile.from_lines((line, at) for line in lines)

    def _ssh_config(self) -> list[str]:
        workers = [f"{layout.workers_name(self.spec.name, each.name)}-*" for each in self.sets]
        rules = [
            f"Host {' '.join(workers)}",
            "HostKeyAlias slurmcd-worker",
            f"GlobalKnownHostsFile {_RUN}/known_hosts",
            "HostbasedAuthentication yes",
        ]
        return ["EnableSSHKeysign yes", *(rules if workers else ())]

    def _pods(self, view: Effective) -> list[str]:
        """Each StatefulSet whose pods a worker trusts, with their domain and how many there may be."""
        spec = self.spec
        # Not the replicas, so that scaling a set changes no file.
        most = min(integer(view.value("MaxNodeCount")) or MAX_REPLICAS, MAX_REPLICAS)
        sets = [(name, name, count) for name, count in login.pod_counts(spec).items()]
        sets += [
            (layout.workers_name(spec.name, each.name), layout.nodes_name(spec.name), most)
            for each in self.sets
        ]
        return [
            f"{name} {service}.{spec.namespace}.svc.{spec.domain} {count}" for name, service, count in sets
        ]


def _pam(view: Effective) -> list[str]:
    account = f"{_MUST_PASS} pam_exec.so quiet /etc/slurm/{_GIVEN}/account"
    # Slurm's other plugins know a job's processes by their descent, and so never end an adopted one.
    slurm_ends_sessions = view.value("ProctrackType", "cgroup").endswith("cgroup")
    return [
        # sshd has checked the key by now, and takes no password.
        "auth required pam_permit.so",
        f"{account} not-removed",
        f"{_MUST_PASS} pam_slurm_adopt.so action_adopt_failure=deny action_generic_failure=deny",
        *([] if slurm_ends_sessions else [f"{account} end-with-job"]),
        "session required pam_permit.so",
    ]


def _script(name: str) -> list[str]:
    return script_of(__package__, name).text.splitlines()
