"""Arriving at Slurm 25.11."""

import re
from collections.abc import Iterator

from reconciler.findings import info, warning
from reconciler.slurm import conf
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, SettingEdit
from reconciler.upgrade.slurm.reading import line_at, mentions, options

_ASKS_FOR_PMIX = re.compile(r"(--mpi[= ]|SLURM_MPI_TYPE\W{1,4})pmix")
_SHARING = "PMIxShareServerTopology"


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("25.11"):
        return
    yield from _namespaces(crossing)
    yield from _pmix(crossing)
    if "disable_http" not in options(crossing, "CommunicationParameters"):
        at = line_at(crossing, crossing.will.conf.get("CommunicationParameters"))
        fix = "Unless probes or metrics need that, add disable_http to CommunicationParameters."
        yield info("answers-http", at, "slurmctld and slurmd now answer HTTP on their own ports.", fix)
        yield Difference("Ports", "slurmctld and slurmd", "Slurm's protocol", "that, and HTTP")


def _namespaces(crossing: Crossing) -> Iterator[Result]:
    view = crossing.will.conf
    if (line := view.get("JobContainerType")) and line.origin:
        plugin = line.value.replace("job_container/", "namespace/")
        message = "JobContainerType is now NamespaceType. The old name still works, with a warning."
        # One edit without the other would leave jobs with no namespace.
        yield warning("slurm-renamed", line.origin, message, f"Write NamespaceType={plugin}.")
    if (line := view.get("DebugFlags")) and line.origin and "jobcontainer" in options(crossing, line.key):
        message = "The debug flag JobContainer is now Namespace. The old name still works."
        finding = info("slurm-renamed", line.origin, message, "Write the new name.")
        yield Advice(
            finding, SettingEdit(line.key, re.sub("(?i)jobcontainer", "Namespace", line.value), line.origin)
        )


def _pmix(crossing: Crossing) -> Iterator[Result]:
    if conf.effective(crossing.will.rendered.files, "mpi.conf").get(_SHARING):
        return
    default = crossing.will.conf.get("MpiDefault")
    is_default = default and "pmix" in default.value
    at = line_at(crossing, default) if is_default else next(mentions(crossing, "pmix", _ASKS_FOR_PMIX), None)
    if at:
        message = (
            "PMIx no longer shares the node's hardware topology with jobs, so each task finds it itself."
        )
        finding = warning(
            "pmix-topology", at, message, f"If your MPI needs it, set {_SHARING}=true in mpi.conf."
        )
        yield Advice(finding, SettingEdit(_SHARING, "true", file="mpi.conf"))
