"""Slinky's real operator, under the slinky target and under the managed one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import yaml

from conformance.driver import run
from conformance.lab.running import Lab
from conformance.lab.slinky import Slinky as Charts
from conformance.operators.base import Operator
from conformance.subjects.database import start_database
from conformance.suite.needs import Need
from reconciler.findings import Trouble

if TYPE_CHECKING:
    from conformance.subjects.reconciled import Reconciled


def _version() -> str:
    """Of the operator that runs in the cluster."""
    selector = "--selector=app.kubernetes.io/name=slurm-operator"
    found = json.loads(run("kubectl", "get", "deployments", "--all-namespaces", selector, "-ojson"))["items"]
    if not found:
        raise Trouble("Slinky's operator is not in this cluster.", "Install it with its chart.")
    return str(found[0]["metadata"]["labels"]["helm.sh/chart"].removeprefix("slurm-operator-"))


class Slinky(Operator):
    """slurmcd writes the operator's resources."""

    offers = frozenset({Need.VALUES})

    @contextmanager
    def installed(self, lab: Lab | None) -> Iterator[str]:
        with Charts.named(lab).installed(lab) if lab else nullcontext():
            yield f"Slinky {_version()}"

    def image(self, lab: Lab, release: str | None) -> str:
        return lab.image_for_slinky()

    def provide(self, cluster: "Reconciled", workers: int) -> None:
        cluster.edit("cluster.yaml", {"target": "slinky", "slinky": _version().rpartition(".")[0]})
        # Otherwise each worker takes a Kubernetes Node to itself.
        cluster.values(compute={"nodes": {"cpu": {"oversubscribeNode": True}}})
        values = yaml.safe_load((cluster.spec / "values.yaml").read_text(encoding="utf-8"))
        if values["accounting"].get("enabled", True):
            cluster.kube.ensure_namespace(cluster.namespace)
            start_database(cluster, cluster.settings.image)

    def started(self, cluster: "Reconciled") -> None:
        """Checks submit jobs beside slurmctld, which is not root's here."""
        if "associations" in cluster.config()["AccountingStorageEnforce"]:
            cluster.sh("sacctmgr -i add user $(id -un) account=root")
            taken = "sbatch --test-only --wrap true 2>/dev/null && echo taken"
            cluster.eventually(lambda: cluster.sh(taken, check=False), "slurmctld to know its own user")

    def rest_host(self, cluster: "Reconciled") -> str:
        return f"{cluster.name}-restapi"


class Managed(Slinky):
    """As a provider would: Helm installs Slinky's chart, and slurmcd has a part of its extraConf."""

    offers = frozenset()

    @contextmanager
    def installed(self, lab: Lab | None) -> Iterator[str]:
        with super().installed(lab) as name:
            yield f"{name}, managed"

    def provide(self, cluster: "Reconciled", workers: int) -> None:
        image = {"image": cluster.settings.image}
        lines = "ProctrackType=proctrack/linuxproc\nMpiDefault=none\nMinJobAge=3600\n"
        node_set = {"enabled": True, "replicas": workers, "oversubscribeNode": True}
        values = {
            "fullnameOverride": cluster.name,
            "clusterName": cluster.name,
            "configFiles": {"cgroup.conf": "CgroupPlugin=disabled\n"},
            "controller": dict.fromkeys(("slurmctld", "reconfigure", "logfile"), image)
            | {
                "extraConf": f"# ========START========\n{lines}# ========END========\n",
                "inplaceReconfigure": True,
            },
            "restapi": {"slurmrestd": image},
            "nodesets": {"cpu": node_set | {"slurmd": image, "logfile": image}},
            "partitions": {"all": {"enabled": True}},
        }
        file = cluster.work.with_name("provider.json")
        file.write_text(json.dumps(values), encoding="utf-8")
        chart = Charts.named().chart("slurm")
        options = ("--namespace", cluster.namespace, "--create-namespace", f"--values={file}")
        install = ("helm", "upgrade", "--install", cluster.name, *chart, *options)
        # The webhook may not yet know of the ConfigMap that Helm has just made.
        cluster.eventually(lambda: "STATUS: deployed" in run(*install, check=False), "Helm to install")
        idle = f"{workers} idle"
        cluster.eventually(lambda: cluster.sh("sinfo -h -o '%D %t'", check=False) == idle, "the workers", 420)
        settings = f'target: managed\nslurm: "{cluster.settings.release}"\n'
        cluster.write({"cluster.yaml": settings, "values.yaml": None})
