"""How many CPUs and how much memory a node set offers to jobs."""

from collections.abc import Iterator
from fractions import Fraction

from reconciler.checks.hardware import LEAST_FOR_SLURMD, TOO_LITTLE_FOR_JOBS
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.quantity import MEBIBYTE, amount_of, quantity_text
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_MAX_CPUS = 65533  # Slurm counts a node's CPUs in 16 bits, and keeps the top values for itself.


def cpus_of(node: Value, at: Origin, findings: list[Finding]) -> int | None:
    """The smaller of the CPU limit and `skuCpu`. None leaves it to slurmd, which counts the machine's."""
    counts = []
    for value in (node.at("resources.limits.cpu"), node.get("skuCpu")):
        amount = _amount(value, "a number of CPUs, such as 8 or 500m", at, findings)
        if amount and amount > _MAX_CPUS:
            message = f"A Slurm node has at most {_MAX_CPUS} CPUs, and this is {value.text}."
            findings.append(
                error("bad-quantity", value.origin or at, message, "Add m if you mean thousandths.")
            )
        elif amount:
            counts.append(max(1, int(amount)))
    return min(counts, default=None)


def real_memory_of(spec: ClusterSpec, name: str, node: Value, findings: list[Finding]) -> int | None:
    """In MiB. None leaves it to slurmd, which reports the machine's, as SUNK did before 8.2."""
    at = node.origin or spec.origin
    if (explicit := node.get("realMemory")).text and not explicit.is_null:
        return _explicit_memory(explicit, at, findings)
    limit, reserved = node.at("resources.limits.memory"), spec.values.at("compute.reservedMemory")
    _amount(limit, "an amount of memory, such as 16Gi", at, findings)
    left = unreserved_memory(spec, node)
    if left is None or not spec.sunk_version.memory_from_limit:
        return None
    if left <= 0:
        kept = reserved.text if reserved.origin else f"{reserved.text} by default"
        message = (
            f"Node set {name} has no memory left for jobs: its limit is {limit.text} ({limit.origin}), "
            f"and compute.reservedMemory is {kept}."
        )
        fix = "Lower compute.reservedMemory, raise the limit, or set realMemory."
        findings.append(error("no-memory-for-jobs", reserved.origin or limit.origin or at, message, fix))
        return None
    return left


def beyond_the_limit(name: str, node: Value, memory: int | None, at: Origin | None) -> list[Finding]:
    """`memory` is the set's RealMemory, and `at` is where that is written, if it is."""
    limit = node.at("resources.limits.memory")
    most = (amount_of(limit) or 0) // MEBIBYTE
    if not (at and memory and most and memory > most):
        return []
    message = (
        f"Node set {name} would offer jobs {memory} MiB, and its pods are limited to {limit.text} "
        f"({limit.origin}). Past that, Kubernetes kills the pod with all its jobs."
    )
    return [error("memory-exceeds-limit", at, message, f"Offer less than {most}, or raise the limit.")]


def none_for_slurmd(spec: ClusterSpec, node: Value, for_jobs: int, at: Origin | None) -> list[Finding]:
    """`for_jobs` is in MiB, and `at` is where the set's RealMemory is written, if it is."""
    limit, reserved = node.at("resources.limits.memory"), spec.values.at("compute.reservedMemory")
    most = (amount_of(limit) or 0) // MEBIBYTE
    is_said = not at and _lacks_unit(reserved)
    if not most or not 0 <= most - for_jobs < LEAST_FOR_SLURMD or is_said:
        return []
    message = (
        f"Jobs may use {for_jobs} MiB of a pod's limit of {limit.text}, which leaves slurmd too little. "
        "When jobs fill the node, Kubernetes kills the pod with all of them."
    )
    fix = "Lower realMemory, or raise the limit." if at else "Raise compute.reservedMemory, such as to 1Gi."
    return [warning("no-memory-for-daemons", at or reserved.origin or spec.origin, message, fix)]


def _lacks_unit(value: Value) -> bool:
    return 0 < (amount_of(value) or 0) < MEBIBYTE and quantity_text(value).isdigit()


def unreserved_memory(spec: ClusterSpec, node: Value) -> int | None:
    """The memory limit less `compute.reservedMemory`, in MiB, or None without a limit."""
    limit = amount_of(node.at("resources.limits.memory"))
    reserved = amount_of(spec.values.at("compute.reservedMemory")) or 0
    return (limit - reserved) // MEBIBYTE if limit else None


def check_reserved_memory(spec: ClusterSpec, findings: list[Finding]) -> None:
    reserved = spec.values.at("compute.reservedMemory")
    amount = _amount(reserved, "an amount of memory, such as 4Gi", spec.origin, findings)
    if _lacks_unit(reserved):
        message = f"reservedMemory has no unit, so it is {amount} bytes, and next to nothing is reserved."
        fix = f"Write {amount}Mi if you mean MiB."
        findings.append(warning("memory-without-unit", reserved.origin or spec.origin, message, fix))


def check_memory_limits(spec: ClusterSpec, findings: list[Finding]) -> None:
    """A limit of 512m is half a byte, and one of 4096 is 4 KiB. Kubernetes takes both."""
    for limit in _memory_limits(spec.given):
        amount = amount_of(limit) or 0
        is_said = any(str(limit.origin) in each.message for each in findings)
        if limit.origin and 0 < amount < MEBIBYTE and not is_said:
            message = f"A memory limit of {limit.text} is less than 1 MiB, so this container can't start."
            fix = "Give it the unit Mi or Gi. With no unit it is bytes, and m means thousandths of one."
            findings.append(warning("no-memory-for-daemons", limit.origin, message, fix))


def _memory_limits(value: Value) -> Iterator[Value]:
    for key, part in value.entries.items():
        yield from [part.at("limits.memory")] if key == "resources" else _memory_limits(part)


def too_little_for_jobs(key: str, mebibytes: int, at: Origin) -> list[Finding]:
    """For a set's memory that is written as a bare number."""
    if not 0 < mebibytes <= TOO_LITTLE_FOR_JOBS:
        return []
    message = f"{key} has no unit, so it is {mebibytes} MiB, and hardly any job fits."
    return [warning("memory-without-unit", at, message, f"For {mebibytes} GiB, write {mebibytes * 1024}.")]


def _explicit_memory(value: Value, at: Origin, findings: list[Finding]) -> int | None:
    amount = amount_of(value) or 0
    mebibytes = int(amount) if quantity_text(value).isdigit() else amount // MEBIBYTE
    if quantity_text(value).isdigit():
        findings += too_little_for_jobs("realMemory", mebibytes, value.origin or at)
    if mebibytes > 0:
        return mebibytes
    message = f"realMemory is {value.text!r}, which leaves jobs no memory."
    findings.append(
        error("no-memory-for-jobs", value.origin or at, message, "Write a number of MiB above 0.")
    )
    return None


def _amount(value: Value, expected: str, at: Origin, findings: list[Finding]) -> Fraction | None:
    if not quantity_text(value):
        return None
    amount = amount_of(value)
    if amount is None or amount < 0:
        message = f"{value.text!r} is not a quantity that Kubernetes takes."
        findings.append(error("bad-quantity", value.origin or at, message, f"Write {expected}."))
        return None
    return amount
