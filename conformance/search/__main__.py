"""`slurmcd lab run -- python -m conformance.search FIRST COUNT --results FILE`."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conformance.lab.running import Lab
from conformance.lab.signals import unwind_on_signal
from conformance.search.run import Case, cases, needs_accounting, summary

# The share of harmless commits that may be stopped.
_MOST_WRONGLY_STOPPED = 0.02


def main(
    first: Annotated[int, typer.Argument(help="The first seed.")],
    count: Annotated[int, typer.Argument(help="How many seeds.")],
    results: Annotated[
        Path, typer.Option(help="A line of JSON for each case. Seeds that it has are skipped.")
    ],
    clusters: Annotated[
        int, typer.Option(min=1, help="Clusters at once. A third as many more have accounting.")
    ] = 6,
) -> None:
    """Exits 1 if a commit does harm in silence, or too many harmless ones are stopped."""
    unwind_on_signal()
    lab, lock = Lab.current(), threading.Lock()
    results.touch()
    known = [Case(**json.loads(line)) for line in results.read_text(encoding="utf-8").splitlines()]
    found = [each for each in known if first <= each.seed < first + count]
    wanted = sorted({*range(first, first + count)} - {each.seed for each in found})
    seeds = {
        kind: iter([each for each in wanted if needs_accounting(each) == kind]) for kind in (False, True)
    }

    def work(has_accounting: bool) -> None:
        for case in cases(seeds[has_accounting], lab.release, lab.image(), has_accounting=has_accounting):
            with lock, results.open("a", encoding="utf-8") as file:
                found.append(case)
                print(json.dumps(asdict(case)), file=file)

    # A sixth of the seeds need accounting, and those take twice as long.
    kinds = [True] * math.ceil(clusters / 3) + [False] * clusters
    with ThreadPoolExecutor(len(kinds)) as pool:
        try:
            list(pool.map(work, kinds))
        finally:
            # After Ctrl-C or a fault, each cluster ends its case and finds no seed left.
            for rest in seeds.values():
                list(rest)
    for case in (each for each in found if each.is_silent_harm or each.is_wrongly_stopped or each.cost):
        outcome = case.cost or case.harm or "no harm"
        print(f"Seed {case.seed}, {'; '.join(case.commit)}: {case.verdict}, and {outcome}")
    print(summary(found))
    wrongly, harmless = sum(each.is_wrongly_stopped for each in found), sum(not each.harm for each in found)
    if any(each.is_silent_harm for each in found) or wrongly >= max(1, _MOST_WRONGLY_STOPPED * harmless):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
