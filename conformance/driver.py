"""One cluster, driven as a user would: by git push, a real daemon, `slurmcd status` and kubectl."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import yaml

from conformance.subjects.commands import SlurmCommands
from reconciler.cli.init import starter_files
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.pods import is_leaving
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import Shells, run_once
from reconciler.shell import Result
from reconciler.state.queries import read_clusters
from reconciler.state.status import State, Status

SLURMCD = (sys.executable, "-m", "reconciler")
# The user's own hooks, signing and identity have no place in a scratch repository.
_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "slurmcd"), ("EMAIL", "slurmcd@localhost"))
}
_COMMIT_SECONDS = 420


def run(*command: str | Path, check: bool = True, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        env={**os.environ, **(env or {})},
    )
    if check and done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def merged(base: Any, over: Any) -> Any:
    """Maps merge deeply, and None removes a key."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    both = base | {key: merged(base.get(key), value) for key, value in over.items()}
    return {key: value for key, value in both.items() if value is not None}


def incarnation(pod: Object) -> tuple[str, int]:
    restarts = sum(each["restartCount"] for each in pod["status"].get("containerStatuses", []))
    return pod["metadata"]["uid"], restarts


class Cluster(SlurmCommands):
    """Starts as the starter spec, in a namespace of its name, on the Kubernetes that KUBECONFIG names."""

    def __init__(self, folder: Path, name: str, daemon_flags: Sequence[str] = ()) -> None:
        self.name = self.namespace = name
        self.work, self.remote, self.log = folder / "work", folder / "fleet.git", folder / "daemon.log"
        self.spec = self.work / "clusters" / name
        self._cache, self._flags = folder / "cache", daemon_flags
        self.kube, self._shells = Clients().get(), Shells()
        self.program: Sequence[str] = SLURMCD
        self.daemon: subprocess.Popen[bytes] | None = None
        run("git", "init", "--bare", "--initial-branch=main", self.remote, env=_GIT)
        run("git", "init", "--initial-branch=main", self.work, env=_GIT)
        self.git("remote", "add", "origin", str(self.remote))
        self.write(starter_files())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_daemon()
        self._shells.close()
        self.kubectl("delete", "namespace", self.namespace, "--wait=false", "--ignore-not-found")

    @property
    def controller_pod(self) -> str:
        return f"{self.name}-controller-0"

    def pod_of(self, node: str) -> str:
        return node

    def pod(self, component: str) -> str:
        """The name of the first that is not leaving, such as of "login"."""
        return str(min(pod["metadata"]["name"] for pod in self._pods(component) if not is_leaving(pod)))

    def _pods(self, component: str) -> list[Object]:
        return self.kube.list("v1", "Pod", self.namespace, labels=f"app.kubernetes.io/name={component}")

    def git(self, *arguments: str) -> str:
        return run("git", "-C", self.work, *arguments, env=_GIT)

    def write(self, files: Mapping[str, str | None]) -> None:
        """By path in the cluster's folder. None deletes the file."""
        for name, text in files.items():
            path = self.spec / name
            if text is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")

    def edit(self, file: str, changes: Mapping[str, Any]) -> None:
        now = yaml.safe_load((self.spec / file).read_text(encoding="utf-8")) or {}
        self.write({file: yaml.safe_dump(merged(now, changes), sort_keys=False)})

    def push(
        self, files: Mapping[str, str | None] | None = None, values: Mapping[str, Any] | None = None
    ) -> str:
        """Write `files`, merge `values` into values.yaml, commit and push. Returns the revision."""
        self.write(files or {})
        if values:
            self.edit("values.yaml", values)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", f"Change {self.name}")
        self.git("push", "--force", "--set-upstream", "origin", "main")
        return self.git("rev-parse", "HEAD")

    def start_daemon(self, *flags: str) -> None:
        command = [
            *self.program,
            "run",
            "--repo",
            str(self.remote),
            "--cache",
            str(self._cache),
            *self._flags,
            *flags,
        ]
        with self.log.open("ab") as log:
            self.daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop_daemon(self) -> None:
        if self.daemon:
            self.daemon.terminate()
            try:
                self.daemon.wait(30)
            except subprocess.TimeoutExpired:
                self.daemon.kill()
                self.daemon.wait()
            self.daemon = None

    def status(self) -> Status | None:
        return next((each.status for each in read_clusters(self.kube, self.name)), None)

    def settled(self, revision: str) -> Status:
        """The status once the commit is Live, Rejected, Held or RolledBack."""

        def outcome() -> Status | None:
            known = read_clusters(self.kube, self.name)
            return known[0].outcome_of(revision) if known else None

        return self.eventually(outcome, f"an outcome for {revision[:12]}", _COMMIT_SECONDS)

    def reaches(self, state: State, revision: str) -> Status:
        """Waits through any other state, as for a hold that is going to clear."""

        def reached() -> Status | None:
            status = self.status()
            return status if status and (status.state, status.desired_revision) == (state, revision) else None

        return self.eventually(reached, f"{revision[:12]} to be {state}", _COMMIT_SECONDS)

    def deploy(
        self, files: Mapping[str, str | None] | None = None, values: Mapping[str, Any] | None = None
    ) -> Status:
        """Push, with the daemon running, and insist that the commit goes live."""
        revision = self.push(files, values)
        if self.daemon is None:
            self.start_daemon()
        status = self.settled(revision)
        if status.state is not State.LIVE:
            raise AssertionError(f"The commit is {status.state}, not Live.\n{self.diagnostics()}")
        return status

    def diagnostics(self) -> str:
        log = self.log.read_text(encoding="utf-8", errors="replace")[-4000:] if self.log.exists() else ""
        selector = "app.kubernetes.io/name in (slurmctld, slurmd)"
        logs = self.kubectl("logs", "--selector", selector, "--prefix", "--tail=15", check=False)
        crashes = self.kubectl("get", "pods", "-ojsonpath={..lastState.terminated.message}", check=False)
        return "\n".join([str(self.status()), log, self.kubectl("get", "pods", check=False), crashes, logs])

    def slurmcd(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*SLURMCD, *arguments], capture_output=True, text=True, timeout=600, cwd=self.work
        )

    def kubectl(self, *arguments: str, check: bool = True) -> str:
        return run("kubectl", "--namespace", self.namespace, *arguments, check=check)

    def sh(self, script: str, pod: str | None = None, check: bool = True) -> str:
        """In the controller's container, or in another pod's main one."""
        name = pod or self.controller_pod
        try:
            found = self.kube.get(Ref("v1", "Pod", self.namespace, name))
            if found is None:
                raise Trouble(f"There is no pod {name}.")
            container = found["spec"]["containers"][0]["name"]
            if pod:
                result = run_once(self.kube, found, container, script, 300)
            else:
                result = self._shells.get(self.kube, found, container).run(script, 300)
        except Trouble as trouble:
            result = Result(1, "", str(trouble))
        if check and result.code:
            raise RuntimeError(f"{script} failed in {name}:\n{result.out}{result.err}")
        return result.out.strip()

    def incarnations(self) -> dict[str, tuple[str, int]]:
        """Each Slurm pod's uid and restart count, which stay the same as long as nothing restarts."""
        pods = self.kube.list("v1", "Pod", self.namespace, labels="app.kubernetes.io/name!=preflight")
        return {pod["metadata"]["name"]: incarnation(pod) for pod in pods}
