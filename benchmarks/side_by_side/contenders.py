"""One cluster of one worker, run in three ways. Each reads the same Git server, and gets its webhook."""

import json
import os
import secrets
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

import yaml

from benchmarks.side_by_side import flux
from conformance.driver import Cluster, run
from conformance.lab.slinky import Slinky
from reconciler.findings import errors_in
from reconciler.kube import pods
from reconciler.kube.ref import Ref
from tests.support.servers import free_port

SIDE = "PartitionName=side Nodes=ALL"
_SECRET = secrets.token_hex(16)


@dataclass(frozen=True)
class Setup:
    """What a commit says."""

    line: str = ""
    side: str = SIDE
    licenses: int = 4
    has_workers: bool = True

    @property
    def lines(self) -> str:
        return f"ReturnToService=2\nLicenses=lic:{self.licenses}\n{self.side}\n{self.line}\n"


@dataclass(frozen=True)
class Place:
    folder: Path
    git_server: str
    flux_receiver: str
    slinky: Slinky
    image_for_slinky: str


class Contender(Cluster):
    def __init__(self, place: Place, name: str, title: str, *, in_place: bool = True) -> None:
        (place.folder / name).mkdir()
        super().__init__(place.folder / name, name)
        self.place, self.title, self.in_place = place, title, in_place
        self.url = f"{place.git_server}/{name}/{self.remote.name}"

    def commit(self, setup: Setup) -> str:
        self.describe(setup)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def publish(self) -> None:
        self.git("push", "--set-upstream", "origin", "main")
        with urlopen(self.webhook(), timeout=30):
            pass

    def chart_values(self, setup: Setup) -> str:
        image = {"image": self.place.image_for_slinky}
        lines = f"ProctrackType=proctrack/linuxproc\nDefMemPerCPU=64\nMpiDefault=none\n{setup.lines}"
        workers = {"enabled": setup.has_workers, "replicas": 1, "oversubscribeNode": True}
        values = {
            "fullnameOverride": self.name,
            "configFiles": {"cgroup.conf": "CgroupPlugin=disabled\n"},
            "controller": dict.fromkeys(("slurmctld", "reconfigure", "logfile"), image)
            | {"extraConf": lines, "inplaceReconfigure": self.in_place},
            "restapi": {"slurmrestd": image},
            "nodesets": {"cpu": workers | {"slurmd": image, "logfile": image}},
            "partitions": {"all": {"enabled": True}},
        }
        return json.dumps(values, indent=1)

    @abstractmethod
    def describe(self, setup: Setup) -> None: ...

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def webhook(self) -> Request: ...

    @abstractmethod
    def said_of(self, revision: str) -> str:
        """What its user is told, once it has done all that it will."""


class Native(Contender):
    def describe(self, setup: Setup) -> None:
        self.write({"extra.conf": setup.lines})
        self.edit(
            "values.yaml", {"compute": {"nodes": {"cpu": {"enabled": setup.has_workers, "replicas": 1}}}}
        )

    def begin(self) -> None:
        self.describe(Setup())
        revision, self._port = self.push(), free_port()
        os.environ["SLURMCD_WEBHOOK_SECRET"] = _SECRET
        self.start_daemon("--repo", self.url, "--listen", str(self._port))
        assert self.said_of(revision) == "Live", self.diagnostics()

    def webhook(self) -> Request:
        return Request(f"http://127.0.0.1:{self._port}/webhook", b"{}", {"X-Gitlab-Token": _SECRET})

    def said_of(self, revision: str) -> str:
        status = self.settled(revision)
        return " ".join([status.state, *{each.id: 0 for each in errors_in(status.findings)}])


class WithSlinky(Native):
    def describe(self, setup: Setup) -> None:
        settings = f'target: slinky\nslinky: "{self.place.slinky.release}"\nrelease: {self.name}\n'
        self.write({"cluster.yaml": settings, "values.yaml": self.chart_values(setup), "extra.conf": None})


class FluxWithSlinky(Contender):
    """Git has what `helm template` makes of the same values, which spares Flux the time that Helm takes."""

    def describe(self, setup: Setup) -> None:
        self.write({"values.yaml": self.chart_values(setup)})
        options = ("--namespace", self.namespace, "--values", self.spec / "values.yaml", "--skip-tests")
        text = run("helm", "template", self.name, *self.place.slinky.chart("slurm"), *options)
        made = [each for each in yaml.safe_load_all(text) if each]
        (folder := self.work / "manifests").mkdir(exist_ok=True)
        # The chart makes new keys each time.
        for file, kinds in (("keys", {"Secret"}), ("files", {"ConfigMap"})):
            if not (folder / f"{file}.yaml").exists():
                (folder / f"{file}.yaml").write_text(
                    yaml.safe_dump_all(e for e in made if e["kind"] in kinds)
                )
        rest = [each for each in made if each["kind"] not in ("Secret", "ConfigMap")]
        (folder / "slurm.yaml").write_text(yaml.safe_dump_all(rest))

    def begin(self) -> None:
        self.describe(Setup())
        self.push()
        self.kubectl("create", "namespace", self.namespace)
        # Slinky's webhook refuses Flux's dry run of a Controller whose ConfigMap is still to be made.
        self.kubectl("apply", "--server-side", "--filename", str(self.work / "manifests/files.yaml"))
        for each in flux.objects(self.name, self.url):
            self.kube.create(each)
        ask = ("get", "receiver", self.name, "-ojsonpath={.status.webhookPath}")
        self._hook = self.eventually(lambda: self.kubectl(*ask), "Flux's receiver")
        self.eventually(lambda: "idle" in self.sh("sinfo -h -o %t", check=False), "the worker", 400)

    def webhook(self) -> Request:
        return Request(f"{self.place.flux_receiver}{self._hook}", b"{}")

    def said_of(self, revision: str) -> str:
        """Also waits for the operator to restart slurmctld, as it does for each of these commits."""
        ref = Ref("kustomize.toolkit.fluxcd.io/v1", "Kustomization", self.namespace, self.name)

        def verdict() -> str | None:
            status = (self.kube.get(ref) or {}).get("status", {})
            ready = next((each for each in status.get("conditions", []) if each["type"] == "Ready"), {})
            is_done = revision in status.get("lastAttemptedRevision", "") and ready["status"] != "Unknown"
            return ("Ready" if ready["status"] == "True" else ready["reason"]) if is_done else None

        before = self.incarnations().get(self.controller_pod, ("",))[0]
        said = self.eventually(verdict, "Flux to apply the commit")
        self.eventually(lambda: self._has_restarted(before), "the controller's next pod")
        return said

    def _has_restarted(self, before: str) -> bool:
        pod = self.kube.get(Ref("v1", "Pod", self.namespace, self.controller_pod))
        if pod is None or pods.is_leaving(pod):
            return False
        if pod["metadata"]["uid"] != before:
            status = pods.container_status(pod, "slurmctld")
            return bool(status.get("restartCount") or {"running", "terminated"} & {*status.get("state", {})})
        if not pods.is_ready(pod) and (
            pods.age(pod) > 20 or pods.container_status(pod, "slurmctld").get("restartCount")
        ):
            # As its admin would, since a StatefulSet does not replace a pod that is not ready.
            self.kube.delete(Ref.of(pod), uid=before)
        return False

    def __exit__(self, *_: object) -> None:
        self.kubectl("delete", "kustomization,gitrepository,receiver", self.name, check=False)
        super().__exit__()
