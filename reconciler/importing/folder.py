"""The folder of a slurm.conf, which stands for the one that Slurm read it from."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from reconciler.findings import Refusal, error, warning
from reconciler.importing.result import Imported, listed, origin_of
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.spec.text import list_files, read_text
from reconciler.spec.tree import Tree
from reconciler.spec.yamlfile import NO_BREAK_SPACE


class Folder:
    """Only files that Slurm reads are opened, and none outside the folder."""

    def __init__(self, tree: Tree, shown: Callable[[str], str], suffix: str = "") -> None:
        """With the `suffix` of slurm.conf.example, gres.conf.example stands for gres.conf."""
        self._tree, self.shown, self._suffix = tree, shown, suffix
        # By the path that Slurm knows them by, which is not always the one in the folder.
        self.files: dict[str, SlurmFile] = {}
        self._included: set[str] = set()

    def has(self, name: str) -> bool:
        return self._tree.fingerprint(self.stored_as(name)) is not None

    def stored_as(self, name: str) -> str:
        is_suffixed = self._suffix and self._tree.fingerprint(name + self._suffix) is not None
        return name + self._suffix if is_suffixed else name

    def load(self, name: str) -> SlurmFile:
        if name not in self.files:
            stored = self.stored_as(name)
            self.files[name] = SlurmFile.from_user(self.shown(stored), read_text(self._tree, stored))
        return self.files[name]

    def matching(self, pattern: str) -> list[str]:
        """A Prolog may be a pattern."""
        if not re.search(r"[*?[]", pattern):
            return [pattern] if self.has(pattern) and not list_files(self._tree, pattern) else []
        folder = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
        names = list_files(self._tree, folder)
        return [name for name in names if PurePosixPath("/", name).match(f"/{pattern}")]

    def find(self, path: str) -> tuple[str, list[str]]:
        """The longest end of a path of the old machines that is here, and the files that it matches."""
        parts = conf.include_path(path).strip("/").split("/")
        for start in range(len(parts)):
            end = "/".join(parts[start:])
            # Cut off from its folder, `*` would match slurm.conf and all beside it.
            if end and not (start and parts[start].startswith("*")) and (found := self.matching(end)):
                return end, found
        return "", []

    def directives(self, name: str, imported: Imported) -> list[conf.Directive]:
        """With those of its Includes."""
        self.load(name)
        self._included.add(name)
        while sum(self._supply(*each, imported) for each in conf.read(self.files, name).missing):
            pass
        reading = conf.read(self.files, name)
        for line, path in reading.missing:
            message = f"{line.value} is not in this folder, so its nodes and settings are left out."
            copy = "/".join(path.split("/")[-2 if "*" in path else -1 :])
            fix = f"Copy it to {self.shown(copy)}, remove the new cluster's folder, and import again."
            imported.left_out(origin_of(line), message, fix)
        for line in reading.endless:
            message = f"{line.value} includes itself, or is nested too deeply, so this Include is left out."
            imported.left_out(origin_of(line), message)
        for line in reading.directives:
            _check_readable(line, imported)
        return [line for line in reading.directives if line.key and not line.is_include]

    def _supply(self, line: conf.Directive, path: str, imported: Imported) -> bool:
        """Whether a file was found for the Include."""
        if path in self.files:
            return False
        end, found = self.find(path)
        # a/nodes.conf and b/nodes.conf are two files, and one nodes.conf can't stand for both.
        found = [name for name in found if name == path or name not in self._included]
        if not found:
            return False
        self._included.update(found)
        files = [self.load(name) for name in found]
        if found == [end]:
            self.files[path] = files[0]
            if end != path:
                imported.changed(origin_of(line), f"{self.shown(end)} is read in place of {line.value}.")
        else:
            self.files[path] = SlurmFile.from_lines((f"Include {name}", line.origin) for name in found)
            message = f"Slurm does not follow a wildcard in an Include, but the spec has {listed(found, 6)}."
            imported.to_review(origin_of(line), message, "Remove from values.yaml what was never in use.")
        return True


def _check_readable(line: conf.Directive, imported: Imported) -> None:
    at, content = origin_of(line), conf.split_comment(line.text)[0]
    if NO_BREAK_SPACE in content:
        message = "This line has a no-break space (U+00A0), which Slurm takes for a letter."
        raise Refusal(error("invisible-character", at, message, "Retype its spaces."))
    if line.rest or not line.key:
        # Not quoted, since it may be a password.
        what = f"what follows {line.pairs[-1][0]} on this line" if line.key else "this line"
        fix = "Write it as Key=Value, remove the new cluster's folder, and import again."
        imported.findings.append(
            warning("not-imported", at, f"Slurm can't read {what}, so it is left out.", fix)
        )
