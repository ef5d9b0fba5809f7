"""The two shapes of a line in a plan: a value before and after, and a thing that comes, goes or changes."""

from collections.abc import Iterator, Mapping

from reconciler.redaction import is_secret_key, redact

# A thing's attributes, by name.
Facts = Mapping[str, str]


def change(label: str, was: str | None, now: str | None) -> str:
    # Each alone, since all that follows a secret on its line is hidden with it.
    first, second = (redact(each) if each else "(unset)" for each in (was, now))
    if is_secret_key(label) or first == second:
        return f"{redact(label)}: changed"
    return f"{redact(label)}: {first} -> {second}"


def changes_of(before: Mapping[str, Facts], after: Mapping[str, Facts]) -> Iterator[str]:
    """Both are by a name such as "user ada"."""
    for thing in sorted(before.keys() | after.keys()):
        if thing not in after:
            yield f"{thing}: removed"
        elif thing not in before:
            facts = "; ".join(f"{name} {redact(value)}" for name, value in after[thing].items() if value)
            yield f"{thing}: added" + f" ({facts})" * bool(facts)
        else:
            was, now = before[thing], after[thing]
            for name in dict.fromkeys([*was, *now]):
                if was.get(name, "") != now.get(name, ""):
                    yield change(f"{name} of {thing}", was.get(name), now.get(name))
