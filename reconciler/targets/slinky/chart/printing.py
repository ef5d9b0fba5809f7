"""How the chart prints values into Slurm's files. Its faults are kept, so that adopting changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Finding, Origin, error, warning
from reconciler.redaction import is_secret_key
from reconciler.slurm.files import SlurmFile
from reconciler.spec.scalars import as_helm_prints
from reconciler.spec.value import Value

Line = tuple[str, Origin | None]


def without_nulls(value: Value) -> Any:
    if isinstance(value.data, dict):
        return {key: without_nulls(each) for key, each in value.data.items() if not each.is_null}
    return [without_nulls(each) for each in value.data] if isinstance(value.data, list) else value.data


def as_block(lines: list[Line], *, keeps_last_break: bool = True) -> SlurmFile:
    """As YAML reads them back from a block: no empty line at the end."""
    while lines and not lines[-1][0]:
        lines = lines[:-1]
    file = SlurmFile.from_lines(lines)
    return file if keeps_last_break else SlurmFile(file.text.removesuffix("\n"), file.origins)


def on_one_line(lines: list[Line], fallback: Origin | None) -> Line:
    return " ".join(text for text, _ in lines), next((at for _, at in lines if at), fallback)


@dataclass
class Printer:
    fallback: Origin
    findings: list[Finding] = field(default_factory=list)

    def at(self, *values: Value) -> Origin:
        return next((each.origin for each in values if each.origin), self.fallback)

    def settings(self, parent: Value, text_key: str, map_key: str) -> list[Line]:
        """Given as text, or else as a map."""
        text, settings = parent.get(text_key), parent.get(map_key)
        if not text.text:
            return list(self._pairs(settings)) or [("", None)] * bool(settings.entries)
        if ignored := [key for key, each in settings.entries.items() if each.origin and each.text != ""]:
            message = f"The chart ignores {map_key} beside {text_key}, so {ignored[0][:60]} is not set."
            self._warn("value-dropped", settings, message, f"Move its keys into {text_key}.")
        return text.lines()

    def words(self, parent: Value, text_key: str, map_key: str) -> Line:
        """The same on one line."""
        lines = as_block(self.settings(parent, text_key, map_key)).lines()
        if parent.get(text_key).text and len(lines) > 1:
            message = f"{text_key} has several lines, and must be one."
            self.findings.append(error("unsafe-value", self.at(parent.get(text_key)), message, "Use `>-`."))
        return on_one_line(lines, parent.origin)

    def unquoted(self, line: Line) -> Line:
        """The chart puts it into YAML with no quotes."""
        text, at = line
        kept, comment, _ = f" {text}".partition(" #")
        if comment:
            message = "The chart loses all that follows the # here."
            self.findings.append(warning("value-dropped", at or self.fallback, message, "Remove the #."))
        return kept.strip(), at

    def image(self, container: Value, name: str, *, has_digests: bool) -> str:
        image = container.get("image")
        if image.text:
            return image.text
        repository, tag, digest = (image.get(key) for key in ("repository", "tag", "digest"))
        if has_digests and repository.text and digest.text:
            return f"{repository.text}@{digest.text}"
        if not (repository.text and tag.text):
            fix = f"Give {name}.image a repository and a tag. Before 1.2, only the set `slinky` has defaults."
            self.findings.append(
                error("image-missing", self.at(image, container), f"{name} has no image.", fix)
            )
        elif not isinstance(tag.data, str):
            message = (
                f"The chart would garble the tag {tag.text}, which is a number. slurmcd keeps it as typed."
            )
            self._warn("helm-garbles", tag, message, f'Quote it: "{tag.text}".')
        return f"{repository.text}:{tag.text}"

    def _pairs(self, settings: Value) -> Iterator[Line]:
        for key, value in sorted(settings.entries.items()):
            name, shown = key[:60], "…" if is_secret_key(key) else value.text[:60]
            if not value.data:
                if value.data in (0, False):
                    message = f"The chart drops {name}: {shown}, since zero and false count as empty."
                    self._warn("value-dropped", value, message, f'Quote it: "{shown}".')
                continue
            items = [each for each in value.elements or [value] if not each.is_null]
            text = ",".join(map(_printed, items))
            if text != ",".join(each.text for each in items):
                printed = "" if is_secret_key(key) else f" as {text[:60]}"
                message, fix = f"The chart writes {name}{printed}.", "Write it as text, in quotes."
                self._warn("helm-garbles", value, message, fix)
            if ";" in text:
                fix = "Use the key that takes plain text, and not the map."
                self._warn("helm-garbles", value, f"The chart cuts {name} in two at the semicolon.", fix)
            for part in f"{key}={text}".split(";"):
                yield from ((line, value.origin) for line in part.split("\n"))

    def _warn(self, id: str, value: Value, message: str, fix: str) -> None:
        self.findings.append(warning(id, self.at(value), message, fix))


def _printed(value: Value) -> str:
    """As Go does."""
    if isinstance(value.data, dict):
        return f"map[{' '.join(f'{key}:{_printed(each)}' for key, each in sorted(value.data.items()))}]"
    if isinstance(value.data, list):
        return f"[{' '.join(map(_printed, value.data))}]"
    return "<nil>" if value.is_null else as_helm_prints(value.data)
