"""`namespaceConfig.defaults`, read into the options of Slurm's namespace.yaml."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from reconciler.findings import Finding, Origin, did_you_mean, error, warning
from reconciler.spec.value import Value
from reconciler.workloads import layout

SUNK_DEFAULTS = {
    "autoBasePath": True,
    "basePath": "/opt/sunk/namespace/%n",
    "cloneNsFlags": ["CLONE_NEWPID"],
    "dirs": ["/tmp", "/dev/shm"],
}
SCRIPTS = ("cloneNsEpilog", "cloneNsScript", "initScript", "userNsScript")
_FLAGS = ("CLONE_NEWNS", "CLONE_NEWPID", "CLONE_NEWUSER")
# %n and %h are the node's name and its host's.
_PATH = re.compile(r"(?=.{2,255}$)(/(?!\.\.?(/|$))([\w.@+-]|%[nh])+)+", re.ASCII)
_MOST_DIRS = 64
_MOST_SECONDS = 3600
# No job starts with one of these hidden, and none is a place for jobs' files.
_NEEDED = (
    *("/bin", "/dev/null", "/etc", "/lib", "/lib64", "/proc", "/run/slurm", "/sbin", "/sys", "/usr"),
    *(layout.RUN, layout.LOGS, layout.WORKER_SPOOL),
)


def is_within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)


def slurm_name(key: str) -> str:
    """autoBasePath is auto_base_path."""
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)


class Options:
    """Each value that is in order, by SUNK's name for it. The others have findings."""

    def __init__(self, given: Value, at: Origin, findings: list[Finding]) -> None:
        self._at, self._findings = at, findings
        readers: dict[str, Callable[[str, Value], object]] = {
            **dict.fromkeys(("autoBasePath", "disableBpfToken", "shared"), self._switch),
            **dict.fromkeys(SCRIPTS, self._path),
            **dict.fromkeys(("cloneNsEpilogWait", "cloneNsScriptWait"), self._seconds),
            "basePath": self._folder,
            "cloneNsFlags": self._flags,
            "dirs": self._dirs,
        }
        if not given.is_null and not isinstance(given.data, dict):
            self._refuse(given, "namespaceConfig.defaults is not a map.", "Give it keys such as dirs.")
        written = {key: value for key, value in given.entries.items() if not value.is_null}
        self._written = Value.of(SUNK_DEFAULTS).entries | written
        self.values: dict[str, object] = {}
        for key, value in sorted(self._written.items()):
            if key not in readers:
                findings.append(unknown_key("defaults.", key, list(readers), self.origin(key)))
            elif (read := readers[key](key, value)) is not None:
                self.values[key] = read
        self._check_overlap()

    @property
    def base_path(self) -> str:
        return str(self.values.get("basePath", ""))

    def items(self, key: str) -> list[str]:
        return [each for each in str(self.values.get(key, "")).split(",") if each]

    def origin(self, key: str) -> Origin:
        return self._written[key].origin or self._at

    def _check_overlap(self) -> None:
        base = self.base_path
        for folder in self.items("dirs") if base else ():
            if is_within(base, folder) or is_within(folder, base):
                blamed = self._written["basePath" if self._written["basePath"].origin else "dirs"]
                message = f"basePath {base} and the private folder {folder} lie one within the other."
                self._refuse(blamed, message, "Put basePath outside every folder in dirs.")

    def _switch(self, key: str, value: Value) -> bool | None:
        if isinstance(value.data, bool):
            return value.data
        self._refuse(value, f"{key} is neither true nor false.", "Write one of them.")
        return None

    def _seconds(self, key: str, value: Value) -> int | None:
        if re.fullmatch("[1-9][0-9]{0,3}", value.text) and int(value.text) <= _MOST_SECONDS:
            return int(value.text)
        self._refuse(value, f"{key} is not a number of seconds.", f"Write 1 to {_MOST_SECONDS}.")
        return None

    def _path(self, key: str, value: Value) -> str | None:
        path = value.text.removesuffix("/")
        if _PATH.fullmatch(path) and (key == "basePath" or "%" not in path):
            return path
        message = f"{value.text[:80]!r} in {key} is not a plain, absolute path below /."
        self._refuse(
            value, message, "Start it with /, and leave out spaces, commas, dots alone and the like."
        )
        return None

    def _folder(self, key: str, value: Value) -> str | None:
        path = self._path(key, value)
        for needed in _NEEDED if path else ():
            is_room = key == "basePath" and needed == layout.WORKER_SPOOL and path != needed
            if is_within(needed, str(path)) or (is_within(str(path), needed) and not is_room):
                self._refuse(value, f"{key} can't have {path}: jobs need {needed}.", "Name another folder.")
                return None
        return path

    def _dirs(self, key: str, value: Value) -> str | None:
        listed = _listed(value)
        if not 0 < len(listed) <= _MOST_DIRS:
            # Slurm would take an empty list for its default.
            self._refuse(value, f"dirs must list 1 to {_MOST_DIRS} folders.", "Write [/tmp, /dev/shm], say.")
            return None
        kept: list[str] = []
        for each in listed:
            path = self._folder(key, each)
            if path and any(is_within(path, other) or is_within(other, path) for other in kept):
                self._refuse(each, f"{path} overlaps another folder in dirs.", "Keep only the outer one.")
            elif path:
                kept.append(path)
        return ",".join(kept)

    def _flags(self, key: str, value: Value) -> str:
        listed = _listed(value)
        for each in listed:
            if each.text not in _FLAGS:
                fix = did_you_mean(each.text, _FLAGS, f"Choose from {', '.join(_FLAGS)}.")
                self._refuse(each, f"Slurm would ignore {each.text[:40]!r} in {key}.", fix)
        return ",".join(flag for flag in _FLAGS if flag in {each.text for each in listed})

    def _refuse(self, value: Value, message: str, fix: str) -> None:
        self._findings.append(error("bad-namespace-option", value.origin or self._at, message, fix))


def unknown_key(section: str, key: str, known: list[str], at: Origin) -> Finding:
    word = re.split(r"[:=\s]", key.strip())[0][:40]
    message = f"namespaceConfig.{section}{word} is not a known key, and slurmcd does nothing with it."
    return warning("unknown-key", at, message, did_you_mean(word, known, "Remove it."))


def _listed(value: Value) -> list[Value]:
    """A list, or Slurm's own form with commas."""
    if isinstance(value.data, str):
        return [Value.of(each.strip(), value.origin) for each in value.text.split(",") if each.strip()]
    return value.elements if isinstance(value.data, list) else [value]
