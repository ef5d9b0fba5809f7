"""Giving running pods the list. Each is annotated with the one that it has, so most passes visit none."""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property

from reconciler.cluster.site import Site
from reconciler.components.directory.listing import lines_of
from reconciler.components.feature import script_of
from reconciler.digest import digest
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import PodShell
from reconciler.workloads import bundle
from reconciler.workloads.delivery import annotate, in_each
from reconciler.workloads.homes import make_homes_of

_HAS = "slurmcd.io/directory"
_ASK = 'cd "$DIRECTORY" 2>/dev/null && sha256sum [0-9][0-9] 2>/dev/null; [ -e "$ETC/..data" ]'


class Parcel:
    def __init__(self, parts: Mapping[str, str]) -> None:
        self.parts = parts

    @cached_property
    def _sums(self) -> dict[str, str]:
        return {part: hashlib.sha256(text.encode()).hexdigest() for part, text in self.parts.items()}

    @cached_property
    def digest(self) -> str:
        return digest(self._sums)

    def is_in(self, pod: Object) -> bool:
        return pods.annotation(pod, _HAS) == self.digest

    def deliver(self, site: Site, found: Sequence[Object]) -> list[Object]:
        """Returns the pods that have failed to take it. A push cuts it short."""

        def fails(pod: Object) -> bool:
            if site.interrupted():
                return False
            shell = PodShell(site.kube, pod, pod["spec"]["containers"][0]["name"])
            with closing(shell), suppress(Trouble):
                has = shell.run(f"{bundle.script('files.sh')}\n{_ASK}", 10)
                if not has.code and not shell.run(self.script(has.out), 120).code:
                    annotate(site, pod, {_HAS: self.digest})
                    return False
            return True

        behind = [pod for pod in found if not self.is_in(pod)]
        return [pod for pod, has_failed in zip(behind, in_each(fails, behind), strict=True) if has_failed]

    def script(self, sums: str) -> str:
        """For a pod in which sha256sum says that of its parts."""
        has = {line[-2:]: line.partition(" ")[0] for line in sums.splitlines() if line[-2:].isdigit()}
        new = {part: text for part, text in self.parts.items() if has.get(part) != self._sums[part]}
        return "\n".join(
            [
                bundle.script("files.sh"),
                script_of(__package__, "sessions.sh").text,
                'set -e; umask 022; mkdir -p "$DIRECTORY"; cd "$DIRECTORY"; tree=$DIRECTORY',
                *(f"printf %s {shlex.quote(text)} >.next; mv .next {part}" for part, text in new.items()),
                *(f"rm -f {part}" for part in has.keys() - self.parts.keys()),
                "end_sessions",
                make_homes_of(
                    "\n".join(lines_of("passwd", new)), f"grep -h '^passwd ' {' '.join(sorted(new))}"
                ),
                'install_people "$ETC/slurmcd"',
            ]
        )
