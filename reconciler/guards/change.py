"""What is about to be done to a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reconciler.findings import Finding, Origin
from reconciler.guards.snapshot import Unknown
from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.state.release import Release


@dataclass(frozen=True, kw_only=True)
class Change:
    # What runs now. None if nothing has ever run, so that no job can be at stake.
    before: Release | Unknown | None
    after: Release
    # Its cluster.yaml, for holds that no other line caused.
    at: Origin
    target_at: Origin | None = None
    # Whether Slurm will read its files again, which also undoes what was done with scontrol.
    reconfigures: bool = True
    writes: Sequence[Write] = ()
    # The objects that the cluster is made of now.
    objects_before: Sequence[Ref] = ()
    # The releases that slurmcd itself may have written, in whole or part.
    ours: Sequence[Release] = ()
    # To a revision that ran before. What only the failed one brought is then no loss.
    goes_back: bool = False
    # What a rehearsal says against the new SUNK release.
    upgrade_errors: Sequence[Finding] = ()
    # Why the whole cluster is to go, if it is.
    removal: str = ""

    @property
    def known_before(self) -> Release | None:
        """Rules may pass over an unknown `before`, since `nothing_to_compare` holds it."""
        return None if isinstance(self.before, Unknown) else self.before

    @property
    def had_slurm(self) -> bool:
        """Not so where the charts have brought only an operator until now."""
        before = self.known_before
        return bool(before and (before.rendered.files or before.rendered.details.get("slurm")))

    @cached_property
    def old(self) -> conf.Effective:
        return conf.effective(self.known_before.rendered.files if self.known_before else {})

    @cached_property
    def new(self) -> conf.Effective:
        return conf.effective(self.after.rendered.files)

    def line_of(self, key: str) -> Origin:
        line = self.new.get(key)
        return (line and line.origin) or self.at

    def origin_of(self, ref: Ref) -> Origin:
        return self.after.rendered.origins.get((ref.kind, ref.name), self.at)

    def with_lines(self, lines: Sequence[str]) -> "Change":
        """With more lines at the end of the new slurm.conf."""
        rendered = self.after.rendered
        ours = rendered.files.get("slurm.conf", SlurmFile("")).lines()
        whole = SlurmFile.from_lines([*ours, *((each, None) for each in lines)])
        files = {**rendered.files, "slurm.conf": whole}
        return replace(self, after=replace(self.after, rendered=replace(rendered, files=files)))
