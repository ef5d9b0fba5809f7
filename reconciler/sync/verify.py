"""The verify step: the live controller must show what the scratch one showed for the same files."""

from reconciler.cluster.controller import Controller
from reconciler.findings import Finding, Origin, error
from reconciler.slurm import conf
from reconciler.state.release import Release


def mismatches(controller: Controller, release: Release, fallback: Origin) -> list[Finding]:
    config, partitions = controller.config(), controller.partitions()
    wrong = [
        (key, key.partition("[")[0], config.get(key), value)
        for key, value in (release.shown or {}).items()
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
    if not wrong:
        return []
    view = conf.effective(release.rendered.files)
    found = []
    for label, key, live, wanted in wrong:
        line = view.get(key) or view.partitions.get(key)
        message = f"{label} should be {wanted}, and the live controller has {live or 'none'}."
        fix = "Look for something else that sets it, such as a later line or scontrol."
        found.append(error("value-not-live", (line and line.origin) or fallback, message, fix))
    return found
