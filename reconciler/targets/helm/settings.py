"""Comparing the values' settings with a slurm.conf that someone else wrote."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, warning
from reconciler.render.rendered import Object
from reconciler.slurm import conf
from reconciler.slurm.compare import items_of, users_lines
from reconciler.slurm.files import SlurmFile, SlurmFiles


def files_from_chart(objects: list[Object], model: SlurmFiles, findings: list[Finding]) -> SlurmFiles:
    """The chart's own slurm.conf and its siblings, if it has one, with lines traced to the values."""
    maps = (each.get("data") or {} for each in objects if each["kind"] == "ConfigMap")
    data = next((each for each in maps if "slurm.conf" in each), None)
    if data is None:
        return model
    files = {name: _traced(str(text), model, name) for name, text in data.items() if name.endswith(".conf")}
    for line in missing_from(files, model):
        message = f"The chart's slurm.conf does not have this {line.key}."
        fix = "See what the chart makes of it with `slurmcd render --file slurm.conf`."
        findings += [warning("value-not-rendered", line.origin, message, fix)] if line.origin else []
    return files


def _traced(text: str, model: SlurmFiles, name: str) -> SlurmFile:
    view = conf.effective(model, name)
    origins: list[Origin | None] = [None] * (text.count("\n") + 1)
    for line in conf.parse(SlurmFile(text)):
        ours = view.partitions.get(line.value) if line.key.lower() == "partitionname" else view.get(line.key)
        origins[line.line - 1] = ours.origin if ours else None
    return SlurmFile(text, tuple(origins))


def missing_from(theirs: SlurmFiles, ours: SlurmFiles) -> Iterator[conf.Directive]:
    """The user's settings that their slurm.conf lacks. It may add to a list."""
    view = conf.effective(theirs)
    for line in users_lines(ours):
        if not items_of(line.value) <= {item for each in view.all(line.key) for item in items_of(each.value)}:
            yield line
