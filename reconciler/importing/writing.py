"""Values that were inside another file, as a file of their own that Helm reads in the same way."""

from collections.abc import Iterator

import yaml

from reconciler.spec.scalars import typed
from reconciler.spec.value import Value


def as_text(values: Value) -> str:
    start, end = (yaml.StreamStartEvent(), yaml.DocumentStartEvent()), yaml.DocumentEndEvent()
    return str(
        yaml.emit([*start, *_events(values), end, yaml.StreamEndEvent()], allow_unicode=True, width=9999)
    )


def _events(value: Value) -> Iterator[yaml.Event]:
    if isinstance(value.data, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, each in value.data.items():
            yield from (*_events(Value.of(key)), *_events(each))
        yield yaml.MappingEndEvent()
    elif isinstance(value.data, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for each in value.data:
            yield from _events(each)
        yield yaml.SequenceEndEvent()
    elif isinstance(value.data, str):
        style = "|" if "\n" in value.text else None if _stays_text(value.text) else '"'
        yield yaml.ScalarEvent(None, None, (True, True), value.text, style=style)
    else:
        yield yaml.ScalarEvent(None, None, (True, False), value.text or "null")


def _stays_text(text: str) -> bool:
    try:
        return typed(text) == text and text != "<<"
    except ValueError:
        return False
