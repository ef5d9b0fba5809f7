"""The old hosts' gres.conf as the one file that all pods share."""

import re
from collections.abc import Sequence
from contextlib import suppress

from reconciler.importing.gpus import DETECTORS, Pairs, detector_for
from reconciler.importing.result import Imported, first_of, listed
from reconciler.render.node_sets import AUTODETECT
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive
from reconciler.slurm.gres import declared

_FILES = ("file", "files", "multiplefiles")
_NVIDIAS = re.compile(r"/dev/nvidia[\d[]")


def is_for_hosts(line: Directive) -> bool:
    return any(key.lower() == "nodename" for key, _ in line.pairs)


def without_hosts(line: Directive) -> Pairs:
    return tuple(pair for pair in line.pairs if pair[0].lower() != "nodename")


def gres_conf(
    lines: Sequence[Directive], sets: dict[str, tuple[str, list[Pairs]]], imported: Imported
) -> str:
    """The file for the pods, or nothing if the default one will do.

    `sets` has, by the host list of a set's pods, its Gres and the lines that named its hosts, less NodeName.
    """
    unnamed = [line.pairs for line in lines if not is_for_hosts(line)]
    # Each host could have its own gres.conf, and slurmd stops at a device that is missing.
    for_all = [pairs for pairs in unnamed if not (sets and _values(pairs, *_FILES))]
    written, kept, replaced, detected = list(for_all), set(for_all), set[Pairs](), {}
    for pods, (gres, named) in sets.items():
        own = [*named, *(each for each in unnamed if each not in for_all and _is_declared(each, gres))]
        if _names_other_gpus(own, gres):
            numbered = [pairs for pairs in own if any(map(_NVIDIAS.match, _values(pairs, *_FILES)))]
            own = [pairs for pairs in own if pairs not in numbered]
            replaced.update(numbered)
        written += [(("NodeName", pods), *pairs) for pairs in own]
        kept.update(own)
        said = [value.lower() for pairs in (*own, *for_all) for value in _values(pairs, "name", "autodetect")]
        if "gpu" in declared(gres) and not {"gpu", "nvml", *DETECTORS.values()} & {*said}:
            detected[pods] = detector_for(gres)
    detectors = set(detected.values())
    if written or len(detectors) > 1 or not detectors <= {*AUTODETECT.values()}:
        written += [(("NodeName", pods), ("AutoDetect", each)) for pods, each in detected.items() if each]
    if gone := [line for line in lines if without_hosts(line) in replaced]:
        message = (
            "Lines that list other /dev/nvidia files than a pod would get are left out, "
            "and those nodes detect their GPUs."
        )
        fix = "See that each type in gresGpu is a part of the GPU's name, as `slurmd -C` prints it."
        imported.left_out(first_of(gone), message, fix)
    if unused := [line for line in lines if not is_for_hosts(line) and line.pairs not in kept | replaced]:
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
    files: set[str] = set()
    for pairs in lines:
        for text in _values(pairs, "file", "files") if _values(pairs, "name") == ["gpu"] else ():
            with suppress(hostlist.HostlistError):  # `check` names the line.
                files.update(filter(_NVIDIAS.match, hostlist.expand(text)))
    count = sum(declared(gres).get("gpu", {}).values())
    return bool(files) and (len(files) != count or files != {f"/dev/nvidia{each}" for each in range(count)})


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
