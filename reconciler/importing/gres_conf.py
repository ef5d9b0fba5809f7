"""The old hosts' gres.conf as the one file that all pods share."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from reconciler.findings import counted, warning
from reconciler.importing.gpus import DETECTORS, Pairs, detector_for
from reconciler.importing.result import Imported, first_of, listed
from reconciler.render.node_sets import AUTODETECT
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive
from reconciler.slurm.gres import declared

_FILES = ("file", "files", "multiplefiles")
_NVIDIAS = re.compile(r"/dev/nvidia[\d[]")


class SetGres(NamedTuple):
    name: str
    pods: str  # As a host list.
    gres: str
    named: Sequence[Directive]  # The lines of gres.conf that named its hosts.


def is_for_hosts(line: Directive) -> bool:
    return any(key.lower() == "nodename" for key, _ in line.pairs)


def without_hosts(line: Directive) -> Pairs:
    return tuple(pair for pair in line.pairs if pair[0].lower() != "nodename")


def gres_conf(lines: Sequence[Directive], sets: Sequence[SetGres], imported: Imported) -> str:
    """The file for the pods, or nothing if the default one will do."""
    unnamed = [line for line in lines if not is_for_hosts(line)]
    # Each host could have its own gres.conf, and slurmd stops at a device that is missing.
    for_all = [line.pairs for line in unnamed if not (sets and _values(line.pairs, *_FILES))]
    written, kept, replaced, detected = list(for_all), set(for_all), set[Pairs](), {}
    renumbered: list[Directive] = []
    for name, pods, gres, named in sets:
        read = [
            *named,
            *(each for each in unnamed if each.pairs not in for_all and _is_declared(each.pairs, gres)),
        ]
        own = [*map(without_hosts, read)]
        if _names_other_gpus(own, gres):
            numbered = [line for line in read if any(map(_NVIDIAS.match, _values(line.pairs, *_FILES)))]
            if (count := _gpus_listed(own)) == _gpus_declared(gres):
                renumbered += numbered
            else:
                _report_counts(name, _gpus_declared(gres), count, numbered, imported)
            own = [without_hosts(line) for line in read if line not in numbered]
            replaced.update(map(without_hosts, numbered))
        written += [(("NodeName", pods), *pairs) for pairs in own]
        kept.update(own)
        said = [value.lower() for pairs in (*own, *for_all) for value in _values(pairs, "name", "autodetect")]
        if "gpu" in declared(gres) and not {"gpu", "nvml", *DETECTORS.values()} & {*said}:
            detected[pods] = detector_for(gres)
    detectors = set(detected.values())
    if written or len(detectors) > 1 or not detectors <= {*AUTODETECT.values()}:
        written += [(("NodeName", pods), ("AutoDetect", each)) for pods, each in detected.items() if each]
    if renumbered:
        message = (
            "Lines that list other /dev/nvidia files than a pod would get are left out, "
            "and those nodes detect their GPUs."
        )
        fix = "See that each type in gresGpu is a part of the GPU's name, as `slurmd -C` prints it."
        imported.left_out(first_of(renumbered), message, fix)
    if unused := [line for line in unnamed if line.pairs not in kept | replaced]:
        message = "The devices that no node declares in its Gres are left out of gres.conf."
        imported.left_out(first_of(unused), message, "If a node set has them, add them to files/gres.conf.")
    _list_needs([line for line in lines if without_hosts(line) in kept], imported)
    return "".join(conf_line(*(Setting(*pair) for pair in pairs)) + "\n" for pairs in written)


def _values(pairs: Pairs, *keys: str) -> list[str]:
    return [value for key, value in pairs if key.lower() in keys]


def _is_declared(pairs: Pairs, gres: str) -> bool:
    types = set(declared(gres).get("".join(_values(pairs, "name")), ()))
    return bool(types) and ("" in types or all(each in types for each in _values(pairs, "type")))


def _names_other_gpus(lines: list[Pairs], gres: str) -> bool:
    """Only a pod that takes all N GPUs of a machine is sure of its files, which are nvidia0 and up."""
    files, count = set(filter(_NVIDIAS.match, _gpu_files(lines))), _gpus_declared(gres)
    return bool(files) and (len(files) != count or files != {f"/dev/nvidia{each}" for each in range(count)})


def _gpu_files(lines: list[Pairs]) -> set[str]:
    files: set[str] = set()
    for pairs in lines:
        for text in _values(pairs, "file", "files") if _values(pairs, "name") == ["gpu"] else ():
            with suppress(hostlist.HostlistError):  # `check` names the line.
                files.update(hostlist.expand(text))
    return files


def _gpus_declared(gres: str) -> int:
    return sum(declared(gres).get("gpu", {}).values())


def _gpus_listed(lines: list[Pairs]) -> int:
    """A line with MultipleFiles is one device."""
    several = [
        pairs for pairs in lines if _values(pairs, "name") == ["gpu"] and _values(pairs, "multiplefiles")
    ]
    return len(_gpu_files(lines)) + len(several)


def _report_counts(
    name: str, wanted: int, count: int, lines: Sequence[Directive], imported: Imported
) -> None:
    message = (
        f"The counts disagree for node set {name}: Gres declares {counted(wanted, 'GPU')}, "
        f"and gres.conf lists {count}. The spec follows Gres, and leaves these device files out."
    )
    fix = (
        f"Count a machine's GPUs with `nvidia-smi -L`. If jobs should have {count}, write that in "
        f"gresGpu and resources.limits of compute.nodes.{name}."
    )
    imported.findings.append(warning("gres-mismatch", first_of(lines), message, fix))


def _list_needs(lines: Sequence[Directive], imported: Imported) -> None:
    if with_files := [line for line in lines if _values(line.pairs, *_FILES)]:
        names = listed(name for line in with_files for name in _values(line.pairs, "name"))
        message = f"gres.conf keeps the old hosts' device files for {names}, and slurmd needs them all."
        fix = "Give each pod all of its machine's devices. For NVIDIA's GPUs, AutoDetect=nvidia will do."
        imported.to_review(first_of(with_files), message, fix)
    needy = {"nvml", *DETECTORS.values()} - {"nvidia"}
    if detecting := [line for line in lines if needy & {*map(str.lower, _values(line.pairs, "autodetect"))}]:
        names = listed(name for line in detecting for name in _values(line.pairs, "autodetect"))
        message = (
            f"AutoDetect={names} is kept. slurmd needs an image whose Slurm was built with that library."
        )
        fix = "Use such an image. For NVIDIA's GPUs without MIG, AutoDetect=nvidia needs no library."
        imported.to_review(first_of(detecting), message, fix)
