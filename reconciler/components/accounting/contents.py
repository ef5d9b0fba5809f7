"""Telling the database that a cluster has been using from an emptied one.

slurmctld adds its cluster to an empty database by itself, so the sign is a comment on its root account.
"""

import shlex
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.components.accounting.entries import sacctmgr_shell
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.render.rendered import Rendered
from reconciler.shell import Result
from reconciler.slurm import conf
from reconciler.workloads import layout
from reconciler.workloads.stateful_sets import is_current

_TABLES = """mariadb --no-defaults --socket=/run/mysqld/socket -Nse \\
    "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = '$SLURMCD_DATABASE'" """


class Contents:
    def __init__(self, site: Site, rendered: Rendered) -> None:
        self._site, self._objects = site, rendered.objects
        self._cluster = conf.effective(rendered.files).value("ClusterName").lower()
        storage = conf.effective(rendered.files, "slurmdbd.conf")
        self.place = f"{storage.value('StorageLoc')} of {self._cluster} on {storage.value('StorageHost')}"

    def is_marked(self) -> bool | None:
        comment = self._comment()
        if comment is not None:
            return bool(comment)
        return False if self._has_no_tables() else None

    def mark(self) -> None:
        """A root account that Git declares has a comment already, and gets this one when it leaves."""
        if self._comment() == "":
            where = ["name=root", f"cluster={self._cluster}"]
            self._sacctmgr("-i", "modify", "account", "where", *where, "set", "Comment=root")

    def start_anew(self) -> None:
        """Only as they start does MariaDB make the database, and slurmdbd its tables."""
        for pod in [*self._site.pods(layout.DATABASE), *self._site.pods(layout.ACCOUNTING)]:
            self._site.kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])

    def _comment(self) -> str | None:
        where = [f"cluster={self._cluster}", "account=root"]
        answer = self._sacctmgr("-nP", "show", "associations", *where, "format=user,comment")
        if answer is None or answer.code or answer.err:
            return None
        return next((line[1:] for line in answer.out.splitlines() if line.startswith("|")), "")

    def _sacctmgr(self, *words: str) -> Result | None:
        with suppress(Trouble):
            for pod in self._running(layout.ACCOUNTING):
                if pods.is_ready(pod):
                    return sacctmgr_shell(self._site, pod).run(
                        shlex.join(["timeout", "10", "sacctmgr", *words])
                    )
        return None

    def _has_no_tables(self) -> bool:
        """Under a running slurmdbd, which then answers every question with an error."""
        with suppress(Trouble):
            for pod in self._running(layout.DATABASE):
                return run_once(self._site.kube, pod, layout.DATABASE, _TABLES, 10).out.strip() == "0"
        return False

    def _running(self, component: str) -> list[Object]:
        """An outdated pod may have another database."""
        found = self._site.pods(component)
        return [pod for pod in found if pods.is_running(pod, component) and is_current(pod, self._objects)]
