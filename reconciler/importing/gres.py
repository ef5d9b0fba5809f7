"""GPUs and other generic resources: what a node's pod must ask Kubernetes for, and its lines of gres.conf."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from reconciler.findings import Origin
from reconciler.importing.result import Imported, first_of, listed
from reconciler.render.node_sets import AUTODETECT
from reconciler.render.settings import Setting, conf_line
from reconciler.slurm.conf import Directive
from reconciler.slurm.gres import declared

Pairs = tuple[tuple[str, str], ...]


class Vendor(NamedTuple):
    resource: str  # As the vendor's device plugin for Kubernetes names it.
    detector: str  # For AutoDetect.
    signs: str  # In gres.conf.
    models: str  # In a type.


_NVIDIA = Vendor(
    "nvidia.com/gpu",
    "nvidia",
    "nvml|nvidia",
    r"nvidia|tesla|quadro|geforce|titan|[rg]tx|\b(g?[abhklptv]\d{1,4}[a-z]{0,3}|\dg\.\d+gb)\b"
    "|kepler|pascal|volta|turing|ampere|hopper|blackwell",
)
_VENDORS = (
    Vendor(
        "amd.com/gpu", "rsmi", "rsmi|amd_gpu_env|/dev/kfd", r"\bamd|\bmi ?\d{2}|instinct|radeon|vega|gfx\d"
    ),
    Vendor(
        "gpu.intel.com/i915",
        "oneapi",
        "oneapi|intel_gpu_env",
        r"intel|iris|\bpvc|\bmax ?1\d{3}|\bflex ?1\d\d",
    ),
    Vendor("aws.amazon.com/neuron", "nrt", r"\bnrt\b|/dev/neuron", "neuron|trainium|inferentia"),
    Vendor("habana.ai/gaudi", "", "/dev/accel|/dev/hl", "gaudi|habana"),
    _NVIDIA,
)
_GPU = re.compile(
    r"gpu(?::(?!\d+$)(?P<type>[\w.+-]+))??(?P<shared>:no_consume)?(?::(?P<count>\d{1,6}))?", re.ASCII
)
_MIG = re.compile(r"(?:\d+c\.)?\d+g\.\d+gb")


def gpu_values(
    gres: str, lines: Sequence[Pairs], at: Origin, imported: Imported
) -> tuple[dict[str, Any], str]:
    """A node set's keys for its GPUs, and what is left of `gres` for its config. `lines` are of gres.conf."""
    # `sinfo` adds the sockets, as in gpu:8(S:0,1), and people paste that.
    items = re.sub(r"\(S:[\d,-]*\)", "", gres).split(",")
    gpus = [match for item in items if (match := _GPU.fullmatch(item)) and int(match["count"] or 1)]
    if not gpus:
        return {}, ",".join(items)
    vendor, limits = _vendor_of(gres, lines), Counter[str]()
    for gpu in gpus:
        slices = _MIG.search(gpu["type"] or "")
        resource = f"nvidia.com/mig-{slices[0]}" if slices else (vendor or _NVIDIA).resource
        limits[resource] += int(gpu["count"] or 1)
    is_sliced = any("/mig-" in name for name in limits)
    if vendor is None or is_sliced:
        message = (
            "Pods ask Kubernetes for MIG devices as nvidia.com/mig-TYPE. That is a guess: "
            "the name holds only if NVIDIA's device plugin uses its `mixed` strategy."
            if is_sliced
            else "Where nothing names a GPU's vendor, its pod asks for nvidia.com/gpu. That is a guess."
        )
        fix = "Compare with `kubectl describe node`, and correct the sets' resources.limits in values.yaml."
        imported.to_review(at, message, fix)
    values: dict[str, Any] = {"resources": {"limits": dict(limits)}}
    # gresGpu holds one type, and has no way to say no_consume.
    if first := next((gpu for gpu in gpus if not gpu["shared"] and "+" not in gpu[0]), None):
        items.remove(first[0])
        values = {"gresGpu": ":".join(filter(None, [first["type"], first["count"] or "1"]))} | values
    return values, ",".join(items)


def _vendor_of(gres: str, lines: Sequence[Pairs]) -> Vendor | None:
    """A line for GPUs or for this node says more than the file's AutoDetect, and that more than a type."""
    texts = [" ".join(value for _, value in pairs).lower() for pairs in sorted(lines, key=_is_global)]
    types = " ".join(re.findall(r"gpu:([^:,]+)", gres)).lower().replace("_", " ").replace("-", " ")
    by_signs = (each for text in texts for each in _VENDORS if re.search(each.signs, text))
    return next(by_signs, None) or next((each for each in _VENDORS if re.search(each.models, types)), None)


def _is_global(pairs: Pairs) -> bool:
    return [key.lower() for key, _ in pairs] == ["autodetect"]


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
    for_all = [pairs for pairs in unnamed if all(_is_for(gres, pairs) for gres, _ in sets.values())]
    sets = {
        pods: (gres, [*own, *(each for each in unnamed if each not in for_all and _is_for(gres, each))])
        for pods, (gres, own) in sets.items()
    }
    written, detected = list(for_all), []
    for pods, (gres, own) in sets.items():
        written += [(("NodeName", pods), *pairs) for pairs in own]
        said = {f"{key}={value}".lower() for pairs in (*own, *for_all) for key, value in pairs}
        is_described = "name=gpu" in said or any(each.startswith("autodetect=") for each in said)
        if re.search(r"(^|,)gpu\b", gres) and not is_described:
            detected.append((pods, (_vendor_of(gres, []) or _NVIDIA).detector))
    detectors = {detector for _, detector in detected}
    if written or len(detectors) > 1 or not detectors <= {*AUTODETECT.values()}:
        written += [(("NodeName", pods), ("AutoDetect", detector)) for pods, detector in detected if detector]
    kept = {*for_all, *(pairs for _, own in sets.values() for pairs in own)}
    if unused := [line for line in lines if not is_for_hosts(line) and line.pairs not in kept]:
        message = "The devices that no node declares in its Gres are left out of gres.conf."
        imported.left_out(first_of(unused), message, "If a node set has them, add them to files/gres.conf.")
    _list_needs([line for line in lines if without_hosts(line) in kept], imported)
    return "".join(conf_line(*(Setting(*pair) for pair in pairs)) + "\n" for pairs in written)


def _is_for(gres: str, pairs: Pairs) -> bool:
    """Each host could have its own gres.conf. Pods share one, and slurmd stops at a missing device."""
    options = {key.lower(): value for key, value in pairs}
    if not options.keys() & {"file", "files", "multiplefiles"}:
        return True
    types = declared(gres).get(options.get("name", ""), {})
    return bool(types) and ("type" not in options or "" in types or options["type"] in types)


def _list_needs(lines: Sequence[Directive], imported: Imported) -> None:
    def values(line: Directive, *keys: str) -> list[str]:
        return [value for key, value in line.pairs if key.lower() in keys]

    if with_files := [line for line in lines if values(line, "file", "files", "multiplefiles")]:
        names = listed(name for line in with_files for name in values(line, "name"))
        message = f"gres.conf keeps the old hosts' device files for {names}, and slurmd needs them all."
        fix = "Give each pod all of its machine's devices. For NVIDIA's GPUs, AutoDetect=nvidia will do."
        imported.to_review(first_of(with_files), message, fix)
    needy = {"nvml", "rsmi", "oneapi", "nrt"}
    if detecting := [line for line in lines if needy & {*map(str.lower, values(line, "autodetect"))}]:
        names = listed(name for line in detecting for name in values(line, "autodetect"))
        message = (
            f"AutoDetect={names} is kept. slurmd needs an image whose Slurm was built with that library."
        )
        fix = "Use such an image. For NVIDIA's GPUs without MIG, AutoDetect=nvidia needs no library."
        imported.to_review(first_of(detecting), message, fix)
