"""1.2's operator no longer has a gres.conf of its own, by which slurmd found NVIDIA's GPUs."""

import re
from collections.abc import Iterator

from reconciler.findings import error, warning
from reconciler.render.rendered import WorkerSet
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, SettingEdit
from reconciler.upgrade.slinky.operator_conf import may_have_own_files
from reconciler.upgrade.slinky.reading import conf_place, has_own_controller, nearest

ID = "gpu-detection-dropped"


def rule(crossing: Crossing) -> Iterator[Result]:
    is_own = "gres.conf" in crossing.will.rendered.files
    if not crossing.crosses("1.2") or is_own or not has_own_controller(crossing):
        return
    message = "The operator's gres.conf goes, and with it AutoDetect=nvidia."
    sets = [each for each in crossing.was.rendered.workers if _has_gpus(each)]
    if crossing.after.target == "managed" or (sets and may_have_own_files(crossing)):
        fix = "If there are GPUs, see that a ConfigMap of the Controller's has a gres.conf with that line."
        yield warning(ID, conf_place(crossing), message, fix)
    elif sets:
        message += (
            f" The workers of {', '.join(each.name for each in sets)} would find no GPU, so no GPU job runs."
        )
        at = sets[0].origin or nearest(crossing, "configFiles")
        finding = error(ID, at, message, "Add a gres.conf with that line.")
        yield Advice(finding, SettingEdit("AutoDetect", "nvidia", file="gres.conf"))


def _has_gpus(workers: WorkerSet) -> bool:
    return bool(re.search(r"(?i)\bgres=\S*gpu|nvidia\.com/(gpu|mig)", f"{workers.conf} {workers.pod}"))
