"""Values that today's chart passes over, and the new one reads."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.effect import idle_keys
from reconciler.spec.slinky.defaults import defaults
from reconciler.spec.slinky.keys import VALUES
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Result, ValueEdit
from reconciler.upgrade.slinky.reading import enabled

Path = tuple[str, ...]
# These keep today's behaviour, and other rules ask for them.
_WANTED = ("slurmKey", "jwtKey", "inplaceReconfigure")
_SETS = {"nodesetDefaults": "nodesets", "loginsetDefaults": "loginsets"}


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.after.release:
        return
    old, new = crossing.before.slinky, crossing.after.slinky
    for path, value in (*_newly_read(crossing), *_defaults_of_sets(crossing)):
        message = f"Slinky {old} ignores {'.'.join(path)}, and {new} acts on it, so the cluster will change."
        finding = warning("value-wakes", crossing.at(value), message, "Remove it, unless you mean it to.")
        yield Advice(finding, ValueEdit(path, None))


def _newly_read(crossing: Crossing) -> Iterator[tuple[Path, Value]]:
    given = crossing.after.given
    still_idle = dict(idle_keys(given, VALUES, crossing.after.slinky))
    for path, value in idle_keys(given, VALUES, crossing.before.slinky):
        is_new = path not in still_idle and path[0] not in _SETS
        if is_new and not _is_wanted(crossing, path) and _matters(crossing, path, value):
            yield path, value


def _defaults_of_sets(crossing: Crossing) -> Iterator[tuple[Path, Value]]:
    for top, section in _SETS.items() if crossing.crosses("1.2") else ():
        after, charts = crossing.after.values.get(section), defaults(crossing.after.slinky).get(top)
        sets = {
            name: each for name, each in enabled(crossing.before, section).items() if name in after.entries
        }
        for key, value in crossing.given(top).entries.items():
            if any(
                _changes(value, sets[name].get(key), after.get(name, key), charts.get(key)) for name in sets
            ):
                yield (top, key), value


def _is_wanted(crossing: Crossing, path: Path) -> bool:
    if path == ("sssd",):
        return any(each.get("sssdConf").text for each in enabled(crossing.before, "loginsets").values())
    if path == ("priorityClass",):
        return bool(crossing.given("priorityClassName").text)
    return path[-1] in _WANTED


def _matters(crossing: Crossing, path: Path, value: Value) -> bool:
    if path[0] in _SETS.values():
        if path[1] not in enabled(crossing.before, path[0]):
            return False
        path = (f"{path[0][:-1]}Defaults", *path[2:])
    default = defaults("1.2").get(*path)
    if path[-1] in ("ssh", "pdb", "jwksKeys", "priorityClass"):
        return bool(value.get("enabled").data)
    return value.plain() != default.plain() and bool(value.data or default.data)


def _changes(given: Value, before: Value, after: Value, default: Value) -> bool:
    """Whether any part of the user's defaults gives a set what it has neither today nor from the chart."""
    if given.entries:
        return any(
            _changes(each, before.get(key), after.get(key), default.get(key))
            for key, each in given.entries.items()
        )
    return bool(given.data or default.data) and after.plain() not in (before.plain(), default.plain())
