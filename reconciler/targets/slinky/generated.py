"""Whether the operator has made its files of the resources as they are now. Its status does not say."""

import posixpath
import re

from reconciler.kube.ref import Object
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.targets.operated.discovery import Projection
from reconciler.targets.operated.slinky_api import EXTRA_HEADING
from reconciler.targets.slinky.resources import FILE_REFS, SCRIPT_REFS, lines_of


def is_up_to_date(controller: Object, node_sets: list[Object], projection: Projection) -> bool:
    fields, head = controller["spec"], projection.generated["slurm.conf"].partition(EXTRA_HEADING)[0]
    named = {key: [each["name"] for each in fields.get(key) or []] for key in FILE_REFS}
    if not {name for names in named.values() for name in names} <= projection.config_maps.keys():
        return False
    view = conf.effective_of(conf.parse(SlurmFile(head)))
    given = {
        name: text for each in named["configFileRefs"] for name, text in projection.config_maps[each].items()
    }
    has_cgroups = not re.search("(?im)^CgroupPlugin=disabled", given.get("cgroup.conf", ""))
    return (
        {line.strip() for line in head.split("\n") if line.startswith(("NodeSet=", "PartitionName="))}
        == {line for each in node_sets for line in lines_of(each)}
        and all(
            {posixpath.basename(line.value) for line in view.all(key)}
            == {name for each in named[field] for name in projection.config_maps[each]}
            for field, key in SCRIPT_REFS.items()
        )
        and given.keys().isdisjoint(projection.generated)
        and "cgroup.conf" in projection.files
        # Before 1.2, it chooses plugins by that file.
        and view.value("ProctrackType") in ("", "proctrack/cgroup" if has_cgroups else "proctrack/linuxproc")
        and bool(view.value("AccountingStorageHost")) == bool(fields.get("accountingRef"))
        and bool(view.value("MetricsType")) == bool((fields.get("metrics") or {}).get("enabled"))
    )
