"""Changes of Kubernetes objects: in words, and worked out from two renderings where there is no dry run."""

from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.findings import first_few
from reconciler.kube.ref import Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered
from reconciler.slurm.comments import without_comments


def object_changes(writes: Sequence[Write], doomed: list[Ref]) -> Iterator[str]:
    for write in writes:
        if write.is_needed:
            fields = f" ({first_few(write.fields, 4)})" if write.fields else ""
            yield f"{write.ref} {write.verb}{fields}"
    yield from (f"{ref} deleted" for ref in doomed)


def writes_between(old: Rendered | None, new: Rendered) -> tuple[list[Write], list[Ref]]:
    """As if the old objects were the live ones. Also returns those that are no longer wanted."""
    before = {Ref.of(each).identity: each for each in old.objects} if old else {}
    writes = []
    for wanted in new.objects:
        live = before.pop(Ref.of(wanted).identity, None)
        if old is None or live is None:
            writes.append(Write("created", wanted, None))
        elif live == wanted:
            writes.append(Write("unchanged", wanted, live))
        else:
            fields = tuple(_paths(without_comments(live, old.files), without_comments(wanted, new.files), ""))
            writes.append(Write("configured" if fields else "unchanged", wanted, live, fields))
    return writes, [*map(Ref.of, before.values())]


def _paths(old: Any, new: Any, path: str) -> Iterator[str]:
    """Of the values only numbers are told, since text may be secret."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _paths(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif _are_maps(old) and _are_maps(new) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _paths(*pair, f"{path}[{index}]")
    else:
        yield f"{path}: {old} -> {new}" if isinstance(old, int) and isinstance(new, int) else path


def _are_maps(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(each, dict) for each in items)
