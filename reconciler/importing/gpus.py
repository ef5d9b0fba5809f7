"""A node's GPUs: who made them, and what its pod must ask Kubernetes for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from reconciler.findings import Origin
from reconciler.importing.result import Imported
from reconciler.render.node_sets import AUTODETECT

Pairs = tuple[tuple[str, str], ...]


class Vendor(NamedTuple):
    resource: str  # As the vendor's device plugin for Kubernetes names it.
    signs: str  # In gres.conf.
    models: str  # In a type.


_NVIDIA = Vendor(
    "nvidia.com/gpu",
    "nvml|nvidia",
    r"nvidia|tesla|quadro|geforce|titan|[rg]tx|\b(g?[abhklptv]\d{1,4}[a-z]{0,3}|\dg\.\d+gb)\b"
    "|kepler|pascal|volta|turing|ampere|hopper|blackwell",
)
_VENDORS = (
    Vendor("amd.com/gpu", "rsmi|amd_gpu_env|/dev/kfd", r"\bamd|\bmi ?\d{2}|instinct|radeon|vega|gfx\d"),
    Vendor(
        "gpu.intel.com/i915",
        "oneapi|intel_gpu_env",
        r"intel|iris|\bpvc|\bmax ?1\d{3}|\bflex ?1\d\d",
    ),
    Vendor("aws.amazon.com/neuron", r"\bnrt\b|/dev/neuron", "neuron|trainium|inferentia"),
    Vendor("habana.ai/gaudi", "/dev/accel|/dev/hl", "gaudi|habana"),
    _NVIDIA,
)
# A cluster's own gres.conf is needed for those that rendering does not know.
DETECTORS = AUTODETECT | {"aws.amazon.com/neuron": "nrt"}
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


def detector_for(gres: str) -> str:
    """The value of AutoDetect, where gres.conf says nothing of these GPUs. Slurm has none for some."""
    return DETECTORS.get((_vendor_of(gres, []) or _NVIDIA).resource, "")
