"""A file under /etc/slurm that remembers where each of its lines came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from reconciler.findings import Origin


@dataclass(frozen=True, slots=True)
class SlurmFile:
    text: str
    # One for each line. None marks a line that slurmcd wrote and no value of the user's decides.
    origins: tuple[Origin | None, ...] = ()

    @classmethod
    def from_user(cls, path: str, text: str) -> "SlurmFile":
        """A file taken as it is from the repository."""
        return cls(text, tuple(Origin(path, number + 1) for number in range(text.count("\n") + 1)))

    @classmethod
    def from_lines(cls, lines: Iterable[tuple[str, Origin | None]]) -> "SlurmFile":
        pairs = list(lines)
        return cls("".join(f"{line}\n" for line, _ in pairs), tuple(origin for _, origin in pairs))

    def origin(self, line: int) -> Origin | None:
        return self.origins[line - 1] if 0 < line <= len(self.origins) else None

    def lines(self) -> list[tuple[str, Origin | None]]:
        # Only a line feed ends a line for Slurm, so str.splitlines would miscount.
        texts = self.text.removesuffix("\n").split("\n") if self.text else []
        return [(text, self.origin(number)) for number, text in enumerate(texts, 1)]


# By path below /etc/slurm, such as "slurm.conf" or "prolog.d/10-x.sh".
SlurmFiles = Mapping[str, SlurmFile]
