"""`slurmUserProvisioning`. These entries have a mark of their own, so Git's and hand-made ones are safe."""

from collections.abc import Callable, Collection

from reconciler.cluster.stops import Failure, Waiting
from reconciler.components.accounting.entries import Entries
from reconciler.components.directory.listing import Listing
from reconciler.findings import counted, first_few
from reconciler.slurm.sacctmgr import Catalog, Entry, Key, describe


def wanted(catalog: Catalog, listing: Listing, account: str) -> list[Entry]:
    """One that someone else has made is left out, since it would otherwise be taken over."""
    theirs = {key for key in catalog.rows if not catalog.is_ours(key)}
    settled = {name for kind, name, _ in theirs if kind == "user"}
    names = sorted(name for name, user in listing.users.items() if not user.is_locked)
    entries = [Entry("account", account, "root")] * bool(names)
    entries += [Entry("user", name, account, is_default=name not in settled) for name in names]
    return [each for each in entries if each.key not in theirs]


def staying(catalog: Catalog, locked: Collection[str], in_use: Collection[Key]) -> list[Entry]:
    """Slurm cancels the queued jobs of an association that is deleted."""
    return [Entry(*key) for key in catalog.rows if key in in_use or (key[0] == "user" and key[1] in locked)]


class Associations(Entries):
    OWNER = "slurmcd-directory"

    def provide(
        self,
        listing: Listing,
        account: str,
        install_users: Callable[[], None],
        in_use: Callable[[], set[Key]],
    ) -> str:
        """Returns what sacctmgr has refused."""
        if not self.catalog.has_cluster:
            raise Waiting("slurmctld to register with slurmdbd")
        self._entries, refused = wanted(self.catalog, listing, account), []
        try:
            self.add(install_users)
            self._insist(lambda catalog, entries: catalog.settings([e for e in entries if e.kind == "user"]))
        except Failure as failure:
            refused = [each.message.rstrip(".") for each in failure.findings]
        kept = self._entries + staying(self.catalog, {*listing.locked}, ())
        if self.catalog.removals(kept)[0]:
            steps, _ = self.catalog.removals(kept + staying(self.catalog, (), in_use()))
            refused += [f"{describe(key)}: {why}" for key, why in self._run(steps).items()]
        return first_few(refused, 3)

    def foresee(self, listing: Listing, account: str) -> str:
        """What `provide` would do."""
        entries = wanted(self.catalog, listing, account)
        steps = {"add": self.catalog.additions(entries), "delete": self.catalog.removals(entries)[0]}
        names = {
            verb: [each.key[1] for each in some if each.key[0] == "user"] for verb, some in steps.items()
        }
        return ", and ".join(
            f"{verb} {counted(len(some), 'user')} ({first_few(some, 5)})"
            for verb, some in names.items()
            if some
        )
