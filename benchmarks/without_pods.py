"""`slurmcd` with the native target's objects but none of its steps that need pods, for a bare API server."""

from reconciler.cli.main import main
from reconciler.findings import Finding
from reconciler.render.rendered import Rendered
from reconciler.targets.native import live


class WithoutPods(live.Native):
    def activate(self, rendered: Rendered, *, again: bool = False) -> list[Finding]:
        return []

    def settle(self, rendered: Rendered, good: Rendered | None) -> list[Finding]:
        return []


if __name__ == "__main__":
    live.LIVE = WithoutPods  # type: ignore[misc]
    main()
