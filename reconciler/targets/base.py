"""What the pipeline asks of a target, which reports facts and acts. It never decides a hold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.cluster.assets import Asset
from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.site import Site
from reconciler.cluster.stops import refused_object
from reconciler.findings import Finding, Refusal, error
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube import changes, pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree


@dataclass(frozen=True)
class Plan:
    writes: Sequence[Write] = ()
    # What will restart or drain, in words.
    effects: Sequence[str] = ()
    # Whether the writes alone may have Slurm read its files again, as by an operator or a restart.
    reconfigures: bool = False
    # Those of the effects that replace pods, and so need a window.
    restarts: Sequence[str] = ()
    # Those of secrets/ that need writing, decrypted. The pass plans and writes them, ahead of the target's.
    secrets: Sequence[Write] = field(default=(), repr=False)


class Target(ABC):
    """In the order of a pass. Any method may be cut short at any point, and is then called again."""

    def __init__(self, site: Site, stored: Callable[[], Rendered | None] = lambda: None) -> None:
        """`stored` gives what Slurm was last seen to run, or else what is first being written."""
        self.site, self.stored = site, stored

    # These write nothing.

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        """Add what only the live cluster knows, such as the files in the user's ConfigMaps."""
        return rendered

    def refresh(self, rendered: Rendered) -> Rendered | None:
        """A stored rendering with the parts that are someone else's brought up to date, if they are not."""
        return None

    def with_files(self, rendered: Rendered) -> Rendered:
        """With its objects brought in line with its files, after a change of topology."""
        return rendered

    def plan(self, rendered: Rendered) -> Plan:
        """Dry-run every object. Raises `Refusal` for what Kubernetes won't take."""
        return Plan([self.plan_object(rendered, wanted) for wanted in rendered.objects])

    def assets(self, rendered: Rendered, plan: Plan | None) -> Iterable[Asset]:
        """What this cluster holds that Git can't bring back. There is no plan once it has been applied."""
        return ()

    def drift(self, rendered: Rendered, controller: Controller) -> list[Finding]:
        """What else has been changed with scontrol, and would be undone by `activate`'s reconfigure."""
        return []

    def as_found(self) -> Rendered | None:
        """What runs now, as far as the cluster itself tells, for when no stored release does."""
        return None

    def can_go_back_to(self, as_found: Rendered) -> bool:
        """Whether that is whole, and so what to restore if the first change fails."""
        return False

    @abstractmethod
    def controller(self) -> Controller | None:
        """None while slurmctld's container is not running."""

    def as_root(self) -> Controller | None:
        """Another way to ask Slurm, where slurmctld's container is not root's and may have no account."""
        return None

    def pods(self, component: str) -> list[Object]:
        """By the name of their main container, such as "slurmctld" or "slurmd"."""
        return self.site.pods(component)

    def running(self, component: str) -> list[Object]:
        return [pod for pod in self.pods(component) if pods.is_running(pod, component)]

    def owns(self, live: Object) -> bool:
        return bool(live["metadata"].get("labels", {}).get(labels.CLUSTER) == self.site.name)

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        """Add the facts that only this target has to what Slurm has shown."""
        return snapshot

    # These act, and raise `Waiting` until they are done or `Failure` if they never will be.

    def lock_out(self, running: Rendered, users: Mapping[str, int]) -> list[Finding]:
        """Keep these users, and no others, from logging in. They come with their uids. Returns warnings."""
        return []

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        for write in plan.writes:
            changes.apply(self.site.kube, write, self.site.agreed)

    def prepare(self, rendered: Rendered, good: Rendered | None, running: Rendered | None) -> None:
        """Have running what slurmctld depends on.

        `good` is the last that worked. `running` is what Slurm has, unless that is being undone.
        """
        return

    def revive(self, rendered: Rendered) -> None:
        """In a rollback, once the old files are written: restart a slurmctld that hangs on the new ones."""
        return

    @abstractmethod
    def start(self, rendered: Rendered) -> bool:
        """Have slurmctld running as this rendering has it. False if it has yet to load the files."""

    @abstractmethod
    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        """Reconfigure if asked to, and see that every daemon has the files. Returns warnings."""

    def settle(self, rendered: Rendered, good: Rendered | None, may_shrink: bool) -> list[Finding]:
        """The slow rest, such as rolling workers. `good` is the last that worked. Returns warnings."""
        return []

    def drain(self, doomed: list[Ref]) -> None:
        """Return only when deleting these objects costs no running job."""
        return

    def pruned(self, gone: list[Ref]) -> None:
        """Once, after they have been deleted. To raise `Waiting` is to have Slurm looked at again."""
        return

    # The parts of `plan`.

    def plan_object(self, rendered: Rendered, wanted: Object) -> Write:
        site, ref = self.site, Ref.of(wanted)
        at = rendered.origins.get((ref.kind, ref.name), site.origin)
        if site.is_new and (write := changes.plan_creation(site.kube, self.adjust(wanted, None))):
            return write
        try:
            live = site.kube.get(ref)
            if live is not None and not self.may_claim(live):
                owner = live["metadata"].get("labels", {}).get(labels.CLUSTER)
                whose = f"belongs to cluster {owner}" if owner else "exists, and slurmcd did not make it"
                fix = "Give this cluster another name or namespace."
                raise Refusal(error("object-claimed", at, f"{ref} in {site.namespace} {whose}.", fix))
            return changes.plan(site.kube, self.adjust(wanted, live), live, site.agreed)
        except ApiError as answer:
            if not answer.is_refusal:
                raise
            raise Refusal(refused_object(ref, at, answer)) from None

    def may_claim(self, live: Object) -> bool:
        return self.owns(live)

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        """The object to apply for now, where the rendered one must wait, as for a drain."""
        return wanted
