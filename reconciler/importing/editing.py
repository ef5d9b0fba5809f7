"""Changes to what a slurm.conf comes to. Keys are given in any case, with spaces between them."""

from collections.abc import Callable
from dataclasses import replace

from reconciler.slurm.conf import Directive, Effective


def take(view: Effective, keys: str) -> list[Directive]:
    return [line for key in keys.lower().split() for line in view.settings.pop(key, [])]


def put(view: Effective, key: str, value: str, because: Directive) -> None:
    view.settings[key.lower()] = [replace(because, key=key, value=value, options=())] if value else []


def add_word(view: Effective, key: str, word: str, because: Directive) -> None:
    if word.lower() not in view.value(key).lower():
        put(view, key, ",".join([*view.items(key), word]), view.get(key) or because)


def take_words(view: Effective, key: str, words: str) -> list[Directive]:
    """From a list, with any `=value`. Each comes back as a line whose key is like PrivateData=cloud."""
    line, doomed = view.get(key), words.lower().split()
    taken = [item for item in view.items(key) if item.partition("=")[0].lower() in doomed]
    if line is None or not taken:
        return []
    put(view, key, ",".join(item for item in view.items(key) if item not in taken), line)
    return [replace(line, key=f"{key}={item.partition('=')[0]}") for item in taken]


def take_options(view: Effective, keys: str) -> list[Directive]:
    """From the lines of nodes and partitions. Each comes back as a line of its own."""
    doomed, taken = keys.lower().split(), list[Directive]()

    def without(line: Directive) -> Directive:
        gone = [pair for pair in line.options if pair[0].lower() in doomed]
        taken.extend(replace(line, key=key, value=value, options=()) for key, value in gone)
        return replace(line, options=tuple(pair for pair in line.options if pair not in gone))

    view.nodes[:] = map(without, view.nodes)
    change_partitions(view, without)
    return taken


def change_partitions(view: Effective, change: Callable[[Directive], Directive]) -> None:
    view.partitions.update({name: change(line) for name, line in view.partitions.items()})
