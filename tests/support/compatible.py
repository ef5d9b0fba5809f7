"""What it takes for an answer to be compatible with an earlier one: nothing gone, nothing changed."""


def losses(old, new, path=""):
    """Where JSON `new` no longer says what `old` did. A map may gain keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{path}.{key} is gone" for key in old if key not in new]
        return found + [
            each for key in old if key in new for each in losses(old[key], new[key], f"{path}.{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for n, one in enumerate(old) for each in losses(one, new[n], f"{path}[{n}]")]
    is_same = old == new and isinstance(old, bool) == isinstance(new, bool)
    return [] if is_same else [f"{path} was {old!r} and is {new!r}"]


def places(findings):
    """Findings without their wording, which is free to change."""
    return {(each["id"], each["severity"], each["file"], each["line"]) for each in findings}


def missing_lines(old, new):
    """The old lines that are not among the new ones, in their order."""
    rest = list(new)
    missing = []
    for line in old:
        if line in rest:
            rest = rest[rest.index(line) + 1 :]
        else:
            missing.append(line)
    return missing
