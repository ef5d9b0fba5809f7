"""Run it as `slurmcd lab run -- python -m benchmarks.side_by_side`.

docs/reference/figures.md says what it needs.
"""

import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.side_by_side import flux
from benchmarks.side_by_side.contenders import Contender, FluxWithSlinky, Native, Place, Setup, WithSlinky
from benchmarks.side_by_side.harm import COMMITS, outcome
from conformance.lab.running import Lab
from conformance.lab.slinky import Slinky
from reconciler.findings import Trouble
from tests.support.servers import git_backend, http_server

PUSHES = 10
# kubelet syncs a pod about once a minute, and a push may come at any moment in between.
_KUBELET_SECONDS = 60


def push_to_live(cluster: Contender, value: int) -> float:
    revision = cluster.commit(Setup(f"MinJobAge={value}"))
    shown = f"timeout 0.5 scontrol show config | grep '^MinJobAge *= {value} sec$'"
    start = time.monotonic()
    cluster.publish()
    cluster.eventually(lambda: cluster.sh(shown, check=False), "the value", 300)
    seconds = time.monotonic() - start
    if isinstance(cluster, Native):
        cluster.said_of(revision)
    return seconds


def at_any_moment(cluster: Contender, value: int) -> float:
    time.sleep(random.Random(value).uniform(0, _KUBELET_SECONDS))
    return push_to_live(cluster, value)


def harm_to(cluster: Contender) -> list[str]:
    cells = []
    for name, setup in COMMITS.items():
        said, harm = outcome(cluster, setup)
        cells.append(f"{said}, and {harm}" if harm else f"{said}, no harm")
        print(f"{cluster.title}: {name}: {cells[-1]}", file=sys.stderr, flush=True)
    return cells


def compare(place: Place, stack: ExitStack) -> None:
    polled = FluxWithSlinky(place, "flux-in-place", "Flux with Slinky, in place")
    tried = [
        FluxWithSlinky(place, "flux-restart", "Flux with Slinky, by restart", in_place=False),
        WithSlinky(place, "ours-restart", "slurmcd with Slinky, by restart", in_place=False),
        Native(place, "ours-native", "slurmcd, native"),
    ]
    quick = [*tried, WithSlinky(place, "ours-in-place", "slurmcd with Slinky, in place")]
    values = range(20001, 20001 + PUSHES)
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda each: stack.enter_context(each).begin(), [polled, *quick]))
        slow = pool.submit(lambda: [at_any_moment(polled, value) for value in values])
        times: dict[Contender, list[float]] = {each: [] for each in quick}
        for value in values:
            for each in quick:
                time.sleep(1)
                times[each].append(push_to_live(each, value))
        print({each.title: statistics.median(some) for each, some in times.items()}, file=sys.stderr)
        columns = list(pool.map(harm_to, tried))
        times[polled] = slow.result()
    for each, some in times.items():
        print(
            f"{each.title}: median {statistics.median(some):.2f} s, from {min(some):.2f} to {max(some):.2f}"
        )
    for row in [("Commit", *(each.title for each in tried)), *zip(COMMITS, *columns, strict=True)]:
        print(f"| {' | '.join(row)} |")


def main() -> None:
    lab = Lab.current()
    try:
        slinky, _ = Slinky.named(lab), flux.programs()
    except Trouble as trouble:
        print(f"Skipped: {trouble} {trouble.fix}")
        return
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(slinky.installed(lab))
        server = stack.enter_context(http_server(git_backend(folder)))
        receiver = stack.enter_context(flux.running(folder))
        compare(Place(folder, server, receiver, slinky, lab.image_for_slinky()), stack)


if __name__ == "__main__":
    main()
