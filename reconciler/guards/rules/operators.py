"""A Controller that someone else runs, and writes to as well."""

from collections.abc import Iterator

from reconciler.digest import digest
from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import Hold
from reconciler.guards.snapshot import Snapshot
from reconciler.redaction import redact
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile

_MOST_NAMED = 8


def hand_written_lines(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if not snapshot.shared_section or not change.writes:
        return
    sections = [each.rendered.details.get("section", "") for each in (change.after, *change.ours)]
    known = {line.meaning for text in sections for line in conf.parse(SlurmFile(text))}
    lost = [line for line in conf.parse(SlurmFile(snapshot.shared_section)) if line.meaning not in known]
    if lost:
        named = "; ".join(redact(" ".join(line.text.split()))[:200] for line in lost[:_MOST_NAMED])
        more = f"; and {len(lost) - _MOST_NAMED} more" if len(lost) > _MOST_NAMED else ""
        message = f"{change.writes[0].ref} has hand-written lines that Git lacks: {named}{more}."
        fix = "Bring them into Git with `slurmcd import`, or take them out of the Controller."
        subject = digest([redact(" ".join(line.meaning)) for line in lost])
        yield Hold(error("hand-written-lines", change.at, message, fix), subject)


def controller_would_restart(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for write in change.writes if snapshot.restarts_controller and not change.goes_back else ():
        if write.is_needed:
            message = f"The operator restarts {write.ref} at each change of extraConf."
            fix = "Set its spec.inplaceReconfigure, or accept the restart with `slurmcd approve`."
            yield Hold(error("controller-would-restart", change.at, message, fix), str(write.ref))
