"""Keeping the accounting database as Git declares it, through sacctmgr beside slurmdbd."""

import shlex
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, Origin, error, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render.accounts import entries_of, missing_qos, origin_key, qos_to_be_found
from reconciler.render.rendered import Rendered
from reconciler.shell import Shell
from reconciler.slurm import conf
from reconciler.slurm.batches import batches, command_of
from reconciler.slurm.sacctmgr import Catalog, Entry, Key, Step, describe, queries
from reconciler.workloads import layout
from reconciler.workloads.delivery import annotate

# Between the answers of one script.
_APART = "\n-- slurmcd --\n"
_BATCHES_AT_ONCE = 50
_BULK = 1000
# A batch that fails is halved to find whose fault that is, until this many have been found.
_MOST_NAMED = 20


def sacctmgr_shell(site: Site, slurmdbd: Object) -> Shell:
    names = [each["name"] for each in slurmdbd["spec"]["containers"]]
    return site.shell(slurmdbd, layout.SACCTMGR if layout.SACCTMGR in names else layout.ACCOUNTING)


class Entries:
    # The first word of their marks.
    OWNER = "slurmcd"

    def __init__(self, site: Site, pod: Object, rendered: Rendered, shell: Shell | None = None) -> None:
        """`pod` is slurmdbd's, unless `shell` is given and is in another."""
        self._site, self._shell, self._rendered = site, shell or sacctmgr_shell(site, pod), rendered
        self._pod, self._entries = pod, entries_of(rendered)
        self._cluster = conf.effective(rendered.files).value("ClusterName").lower()
        self._lacks_uids = f"slurmcd.io/lacks-uids{self.OWNER.removeprefix('slurmcd')}"

    @cached_property
    def catalog(self) -> Catalog:
        commands = [shlex.join(["sacctmgr", "-nP", *words]) for words in queries(self._cluster)]
        # The first is short, and so tells soon whether slurmdbd hangs.
        result = self._shell.run("timeout 15 " + f" && printf {shlex.quote(_APART)} && ".join(commands), 75)
        if result.code:
            raise Waiting("slurmdbd to answer")
        qos, associations = result.out.split(_APART, 1)
        return Catalog(self._cluster, qos, associations, self.OWNER)

    def open(self, install_users: Callable[[], None]) -> None:
        """Before the controller loads the files that may name the entries."""
        named = qos_to_be_found(self._rendered, self._site.origin)
        if missing := sorted(named.keys() - self.catalog.lasting_qos()):
            raise Failure(*(missing_qos(name, named[name]) for name in missing))
        self.add(install_users)
        # A limit on a resource that only the new slurm.conf tracks has to wait for `close`.
        self._run(list(self.catalog.settings(self._entries)))

    def add(self, install_users: Callable[[], None]) -> None:
        if len(self.catalog.additions(self._entries)) > _BULK:
            annotate(self._site, self._pod, {self._lacks_uids: "true"})
        if pods.annotation(self._pod, self._lacks_uids):
            self._add_in_bulk(install_users)
        install_users()
        self._insist(Catalog.additions)

    def _add_in_bulk(self, install_users: Callable[[], None]) -> None:
        """Each command has both daemons sort all associations, so the new users come in one, from a file.

        Each would also be looked up in /etc/passwd several times, line by line. So they are added first, and
        slurmdbd then looks each one up once.
        """
        self._run([step for step in self.catalog.additions(self._entries) if step.key[0] != "user"])
        text = shlex.quote(self.catalog.new_users(self._entries))
        self._shell.run(f"printf %s {text} | sacctmgr -i load /dev/stdin >/dev/null 2>&1", 600)
        del self.catalog
        # It adds any that are left, and names those that are refused.
        self._insist(Catalog.additions)
        install_users()
        if self._shell.run("sacctmgr -i reconfigure", 120).code:
            raise Waiting("slurmdbd to look up the new users")
        annotate(self._site, self._pod, {self._lacks_uids: ""})

    def close(self) -> list[Finding]:
        """After the controller has loaded them. Returns warnings."""
        if not self.catalog.has_cluster:
            del self.catalog
            if not self.catalog.has_cluster:
                raise Waiting("slurmctld to register with slurmdbd")
        self._insist(Catalog.additions)
        self._insist(Catalog.settings)
        steps, kept = self.catalog.removals(self._entries)
        causes = {key: f"{describe(user)} needs it" for key, user in kept.items()} | self._run(steps)
        fix = "It goes once nothing needs it. Declare it again if it is meant to stay."
        return [
            warning("entry-kept", self._site.origin, f"The undeclared {describe(key)} stays: {why}.", fix)
            for key, why in sorted(causes.items())
        ]

    def _insist(self, plan: Callable[[Catalog, list[Entry]], Iterable[Step]]) -> None:
        def refusals() -> dict[Key, str]:
            return self._run([*plan(self.catalog, self._entries)])

        # Twice, since slurmdbd may have restarted under the first try. If it is still away, `catalog` waits.
        if refusals() and (refused := refusals()):
            _ = self.catalog
            fix = "Correct this entry, which sacctmgr refuses."
            raise Failure(
                *(
                    error("entry-refused", self._origin(key), f"{describe(key)}: {why}.", fix)
                    for key, why in list(refused.items())[:_MOST_NAMED]
                )
            )

    def _run(self, steps: list[Step]) -> dict[Key, str]:
        """What sacctmgr said to each entry that it refused. That entry's later steps are not run."""
        refused: dict[Key, str] = {}
        left = deque(batches(steps))
        while left:
            self.__dict__.pop("catalog", None)
            taken = (left.popleft() for _ in range(min(len(left), _BATCHES_AT_ONCE)))
            now = [some for batch in taken if (some := [each for each in batch if each.key not in refused])]
            calls = [shlex.join(["step", str(number), *command_of(each)]) for number, each in enumerate(now)]
            number, _, said = self._shell.run("\n".join(["(", _STEP, *calls, ")"]), 300).out.partition(" ")
            if not number:
                continue
            failed = now[int(number)]
            left.extendleft(reversed(now[int(number) + 1 :]))
            if (half := len(failed) // 2) and len(refused) < _MOST_NAMED:
                left.extendleft([failed[half:], failed[:half]])
            else:
                refused |= {each.key: f"sacctmgr says: {said.strip()[-300:].rstrip('.')}" for each in failed}
        return refused

    def _origin(self, key: Key) -> Origin:
        return self._rendered.origins.get(origin_key(key), self._site.origin)


# It stops at the first that fails.
_STEP = """set -f
step() {
    number=$1; shift
    said=$(sacctmgr -i "$@" 2>&1) && return
    case $said in *'Nothing modified'*) return ;; esac
    echo "$number" $said
    exit
}"""
