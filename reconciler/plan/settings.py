"""Changes that only two specs show, and no rendering: cluster.yaml's own keys, and values as typed."""

import json
import re
from collections.abc import Iterator

from reconciler.digest import digest
from reconciler.plan.words import change
from reconciler.redaction import redact
from reconciler.spec.bases import OWN_KEYS
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.entries import Entries, as_typed, entries_of, leaves
from reconciler.spec.policy import duration
from reconciler.spec.tree import Tree, TreeError
from reconciler.spec.value import Value
from reconciler.spec.windows import Window

# These have words of their own, or only say where the others are.
_PEOPLE = ("users", "groups", "accounts", "qos")
_TOLD_ELSEWHERE = {*OWN_KEYS, *_PEOPLE, "after", "soak", "windows", "smoke", "trial"}
# A chart may keep a secret under any name, so of its values only these are shown, and numbers and switches.
_SHOWN = re.compile(
    r"(^|\.)(image|tag|repository|\w+ConfigMap|resources\.(requests|limits)\..+)$"
    r"|^nsscache\.(groups|sudoGroups|.+\.(source|ldap_uri|ldap_base|scim_base_url))$"
    r"|^scheduler\.scope\.|\.nodesetUpdateJobPreemption\."
)
_PLAIN = re.compile(r"true|false|\d{1,5}%?")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def setting_changes(old: ClusterSpec, new: ClusterSpec) -> Iterator[str]:
    before, after = _settings(old), _settings(new)
    for key in dict.fromkeys([*before, *after]):
        if before.get(key, "") != after.get(key, ""):
            yield change(key, before.get(key), after.get(key))
    for key, was, now in (("smoke", old.smoke, new.smoke), ("trial", old.trial, new.trial)):
        if was != now:
            yield f"{key}: its script is {'changed' if was and now else 'added' if now else 'removed'}"


def value_changes(old: ClusterSpec, new: ClusterSpec) -> dict[str, str]:
    """By key."""
    before, after = _flat(old.given), _flat(new.given)
    found = {}
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key), after.get(key)
        if was != now:
            is_shown = _SHOWN.search(key) or all(_PLAIN.fullmatch(each) for each in (was, now) if each)
            found[key] = change(key, was, now) if is_shown else f"{redact(key)}: changed"
    return found


def changed_entries(old_tree: Tree, old: ClusterSpec, new_tree: Tree, new: ClusterSpec) -> list[str]:
    """What the daemon's gate takes for changed."""
    before, after = comparable_entries(old_tree, old), comparable_entries(new_tree, new)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def comparable_entries(tree: Tree, spec: ClusterSpec) -> Entries:
    return entries_of(_ByContent(tree), spec)


def window_text(window: Window) -> str:
    days = "daily" if len(window.days) == len(_DAYS) else ",".join(_DAYS[each] for each in window.days)
    closes = window.closes - 1440 * (window.closes > 1440)
    times = "-".join(f"{each // 60:02}:{each % 60:02}" for each in (window.opens, closes))
    return f"{days} {times} {window.zone}"


def _settings(spec: ClusterSpec) -> dict[str, str]:
    own = {key: each for key, each in spec.settings.entries.items() if key not in _TOLD_ELSEWHERE}
    charts = {f"chart {each.get('name').text}": each for each in own.pop("charts", Value([])).elements}
    return _flat(Value(own | charts)) | {
        # With their defaults, so that writing one out is no change.
        "namespace": spec.namespace,
        "target": spec.target,
        "sunk": spec.sunk,
        "slurm": spec.slurm,
        "after": ", ".join(sorted(spec.policy.after)),
        "soak": duration(spec.policy.soak) if spec.policy.soak else "",
        "windows": "; ".join(map(window_text, spec.policy.windows)),
    }


def _flat(values: Value) -> dict[str, str]:
    typed = ((".".join(path), as_typed(each)) for path, each in leaves(values) if path)
    return {key: each if isinstance(each, str) else json.dumps(each) for key, each in typed}


class _ByContent:
    """A commit and a folder each have fingerprints of their own kind. These can be compared."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def read(self, path: str) -> bytes:
        return self._tree.read(path)

    def walk(self, folder: str) -> list[str]:
        return self._tree.walk(folder)

    def fingerprint(self, path: str) -> str | None:
        try:
            return digest(
                {each.removeprefix(path): self.read(each).hex() for each in self.walk(path) or [path]}
            )
        except TreeError:
            return None
