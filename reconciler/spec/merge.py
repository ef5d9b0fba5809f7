"""Helm's two merges: values files with one another, and the result over a chart's defaults."""

from collections.abc import Sequence

from reconciler.spec.value import Value


def merge(*layers: Value) -> Value:
    """Maps merge deeply, and anything else, null included, replaces what came before it."""
    maps: list[Value] = []
    for layer in reversed(layers):
        if not isinstance(layer.data, dict):
            break
        maps.append(layer)
    if len(maps) < 2:
        return layers[-1]
    below: dict[str, list[Value]] = {}
    for layer in reversed(maps):
        for key, value in layer.entries.items():
            below.setdefault(key, []).append(value)
    return Value({key: merge(*values) for key, values in below.items()}, "", layers[-1].origin)


def over_defaults(given: Value, defaults: Value) -> Value:
    """As `merge`, but null deletes a key that has a default."""
    if not (isinstance(given.data, dict) and isinstance(defaults.data, dict)):
        return given
    entries = dict(defaults.data)
    for key, value in given.data.items():
        if key not in entries:
            entries[key] = value
        elif value.is_null:
            del entries[key]
        else:
            entries[key] = over_defaults(value, entries[key])
    return Value(entries, "", given.origin)


def replaced(tree: Value, path: Sequence[str], value: Value | None) -> Value:
    """A copy of `tree` with `value` at `path`, or without that key if `value` is None."""
    key, *rest = path
    if value is None and key not in tree.entries:
        return tree
    entries = dict(tree.entries)
    if rest:
        entries[key] = replaced(tree.get(key), rest, value)
    elif value is None:
        del entries[key]
    else:
        entries[key] = value
    return Value(entries, "", tree.origin or (value.origin if value else None))
