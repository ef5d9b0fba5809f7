"""`extends`: the folders that a spec is made of, and their cluster.yaml files as one."""

import posixpath
from dataclasses import dataclass

from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.spec.keys import SETTINGS
from reconciler.spec.layers import emptied_sections
from reconciler.spec.merge import over_defaults
from reconciler.spec.text import list_files, path_from, read_text
from reconciler.spec.tree import Tree
from reconciler.spec.typecheck import TypeCheck
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml

CLUSTER_FILE = "cluster.yaml"
MAX_BASES = 32
# Each says what its own folder is made of, and so is not handed down.
OWN_KEYS = ("extends", "values", "extraConf", "removeFiles")


@dataclass(frozen=True)
class Folder:
    """A base, or the cluster's own."""

    path: str
    # Its cluster.yaml, which a base need not have.
    written: Value

    @property
    def origin(self) -> Origin:
        return Origin(posixpath.join(self.path, CLUSTER_FILE))


def names_in(value: Value) -> list[Value]:
    """Of a key that takes one name or a list of them."""
    return [each for each in value.elements or [value] if each.text]


def path_in(name: Value, fallback: Origin) -> str:
    """A path starts at the cluster.yaml that has it, which may be a base's."""
    at = name.origin or fallback
    return path_from(posixpath.dirname(at.file), name.text, at)


def read_folders(tree: Tree, path: str) -> tuple[list[Folder], list[Finding]]:
    """In the order of merging, which ends with the cluster's own. One that is reached twice comes once."""
    folders: dict[str, Folder] = {}
    findings: list[Finding] = []

    def visit(trail: tuple[str, ...]) -> None:
        file = posixpath.join(trail[-1], CLUSTER_FILE)
        has_file = len(trail) == 1 or tree.fingerprint(file) is not None
        written, found = parse_yaml(file, read_text(tree, file) if has_file else "")
        findings.extend(found)
        folder = Folder(trail[-1], written)
        for name in names_in(written.get("extends")):
            base = path_in(name, folder.origin)
            if base not in folders:
                _require_base(tree, base, trail, len(folders), name.origin or folder.origin)
                visit((*trail, base))
        folders[folder.path] = folder

    visit((path,))
    return [*folders.values()], findings


def _require_base(tree: Tree, base: str, trail: tuple[str, ...], others: int, at: Origin) -> None:
    if base in trail:
        loop = " extends ".join(each or "." for each in (*trail[trail.index(base) :], base))
        raise Refusal(
            error("extends-cycle", at, f"`extends` goes in a circle: {loop}.", "Remove one of those names.")
        )
    if others + len(trail) > MAX_BASES:
        message = f"A cluster may have at most {MAX_BASES} bases, with those that they extend."
        raise Refusal(error("too-large", at, message, "Join some of them."))
    if tree.fingerprint(posixpath.join(base, CLUSTER_FILE)) is None and not list_files(tree, base):
        is_file = tree.fingerprint(base) is not None
        message = (
            f"{base} {'is not a folder in the repository' if is_file else 'does not exist, or is empty'}."
        )
        fix = "Name a folder, by a path that starts at this file's. A lone values file goes under `values`."
        raise Refusal(error("unreadable-file", at, message, fix))


def merged_settings(tree: Tree, folders: list[Folder]) -> tuple[Value, list[Finding]]:
    """Null takes away what a base has set. Elsewhere it stays, as for an account with no options."""
    *bases, own = folders
    below, findings = Value({}), list[Finding]()
    for folder in folders:
        layer = folder.written if folder is own else _only(folder.written, own_keys=False)
        findings += emptied_sections(tree, layer, [below])
        below = over_defaults(layer, below)
    for base in bases:
        check = TypeCheck(SETTINGS, [base.origin.file])
        check.run(_only(base.written, own_keys=True))
        findings += [finding for _, finding in check.wrong]
    return below, findings


def _only(written: Value, *, own_keys: bool) -> Value:
    entries = {key: each for key, each in written.entries.items() if (key in OWN_KEYS) == own_keys}
    return Value(entries, "", written.origin)
