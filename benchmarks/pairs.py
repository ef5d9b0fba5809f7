"""A machine's speed drifts, so each figure is timed in turn with its baseline."""

import statistics


def report(what: str, pairs: list[tuple[float, float]]) -> None:
    ours, baseline = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratios = [one / other for one, other in pairs]
    print(
        f"{what}: {ours:.3f} s against {baseline:.3f} s, {statistics.median(ratios):.2f} times "
        f"({len(pairs)} pairs, from {min(ratios):.2f} to {max(ratios):.2f})"
    )
