"""Where the live controller's values differ from a release's."""

from reconciler.cluster.controller import Controller
from reconciler.cluster.stops import drift
from reconciler.findings import Finding, Origin, warning
from reconciler.slurm import conf
from reconciler.slurm.compare import compare, not_live, should_be
from reconciler.state.release import Release


def differences(controller: Controller, release: Release, at: Origin) -> list[Finding]:
    """An error for each value that is not live. The other findings say what could not be compared."""
    config, partitions = controller.config(), controller.partitions_in_full()
    if not release.shown:
        return [*compare(release.rendered.files, config, partitions), *_without_preflight(release, at)]
    wrong = [
        (key, key.partition("[")[0], config.get(key), value)
        for key, value in release.shown.items()
        # A tag may name another build on the scratch pod's node.
        if key != "SLURM_VERSION" and config.get(key) != value
    ]
    for name, fields in release.partitions.items():
        if name not in partitions:
            wrong.append((f"Partition {name}", name, None, "defined"))
            continue
        # Closing a partition by hand is how admins work, like draining a node.
        wrong += [
            (f"{key} of partition {name}", name, partitions[name].get(key), value)
            for key, value in fields.items()
            if key != "State" and partitions[name].get(key) != value
        ]
    view = conf.effective(release.rendered.files if wrong else {})
    found = []
    for label, key, live, wanted in wrong:
        line = view.get(key) or view.partitions.get(key)
        found.append(not_live(should_be(label, wanted, live), (line and line.origin) or at))
    return found


def _without_preflight(release: Release, at: Origin) -> list[Finding]:
    # Preflight leaves None where it has not run, and nothing where it could not boot all of the files.
    if release.shown is None:
        return []
    message = (
        "Only plain numbers, plugins and the partitions' names were compared with the live controller, "
        "since preflight could not show how Slurm reads all of the files."
    )
    return [warning("not-verified", at, message, "Move each Include into the cluster's files/.")]


def as_drift(drifted: list[Finding]) -> list[Finding]:
    return [drift(Origin(each.file, each.line), each.message) for each in drifted]
