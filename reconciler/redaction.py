"""The one definition of a secret, for every text that is printed, sent or stored in a status.

A secret is the value of a key that is named like one, or the login of a URL. Where such a value ends is
unknown, since the line that gets quoted is often the mistyped one, so the rest of its line goes with it.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "***"
# In place of a whole value of an object that is printed.
HIDDEN = "(hidden)"

_Span = tuple[int, int]

_SECRET_KEY = re.compile(
    r"""(?: (?<!by)(?<!com)pass | pas{1,3}w(?:or)?d | passphrase | [_.-]pwd | (?:bind|root)pw
          | (?:storage|jobcomp|db)pas{1,3}                  # Slurm's own, also when mistyped.
          | token | authtok | authorization
          | (?:api|access|private|license|(?<!existing)secret)[_.-]?key | ssl\.key\.pem
          | (?<![a-z])(?<!existing.)secret | clientsecret   # `tlsSecret` only names a Kubernetes Secret.
        )$""",
    re.IGNORECASE | re.VERBOSE,
)
_SECRET_IN_QUERY = {"auth", "key", "p", "sig", "signature", "x-amz-signature"}
_KEY = re.compile(r"""(?<![\w.-])([\w.-]++)\\?["']?[ \t]*+([=:])[ \t]*+""")
# What stands where a secret could: nothing, a switch, a path, a reference, or a word of ours or nsswitch's.
_NO_SECRET = r"""(?: \*\*\* | "" | '' | \{\} | \[\] | ~ | null | true | false | changed | files | compat
                   | \((?:hidden|unset)\) | /[a-z]++(?:/[\w.-]++)++ | \$\{\w++\} | \$\([\w /.-]++\) )"""
_HARMLESS = re.compile(
    rf"""["']?{_NO_SECRET} (?:[ ]->[ ]{_NO_SECRET})? (?![ ]->) (?=["'.]*+(?:[\s,;`}}]|$))
       | ["'`]?\s*+$ | `\s""",
    re.VERBOSE,
)
_QUERY = re.compile(r"""[?&]([\w.-]++)=([^\s&?"'`]*+)""")
_LOGIN = re.compile(
    r"""://[^/\s:\[]*+: (?!\d++[/,"']) ((?:(?!://)\S)+) @(?!sha256:)
      | https?:// ([^/\s:@]++) @
      # A port is a number, so this is a login that lost its end to a `#` or to being shortened.
      | https?://[^/\s:\[]*+: (?![\d$<{%]|port\b) (?![^\s@]{0,999}@) ([^\s/"'`]++)""",
    re.IGNORECASE | re.VERBOSE,
)
_BLOCK = re.compile(r"[|>][-+\d]{0,2}\s*$")
_NESTED = re.compile(r"""[-+]?\s*+(?:- |#|[\w."'/-]++:(?:\s|$))""")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*+((?s:.)*?)(?:-----END|\Z)")
_WORD_START = re.compile(r"(?<![\w*/.-])")
_WORD_END = re.compile(r"(?![\w*/-]|\.[\w*])")
_WINDOW = 32


def is_secret_key(name: str) -> bool:
    """Whether a key or variable of this name holds a secret, as StoragePass and `sasl.password` do."""
    return bool(_SECRET_KEY.search(name[-40:]))


def holds_secret(text: str) -> bool:
    return any(_secrets_in(text))


def redact(text: str, sources: Iterable[str] = ()) -> str:
    """`sources` are the texts of files. Their secrets are hidden even where `text` has them with no key."""
    return hide(text, (source[start:end] for source in sources for start, end in _secrets_in(source)))


def redact_all(data: Any) -> Any:
    """Each text in nested lists and maps. Once they are JSON or Markdown, escapes would hide the keys."""
    if isinstance(data, dict):
        return {key: redact_all(each) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map(redact_all, data))
    return redact(data) if isinstance(data, str) else data


def hide(text: str, secrets: Iterable[str]) -> str:
    """Like `redact`, for a caller that has the secrets themselves."""
    pieces = {part for secret in secrets for piece in _pieces(secret) for part in _windows(piece)}
    # A mask can change what the text around it looks like, as in the middle of a path.
    for _ in range(4):
        before, text = text, _masked(text, _secrets_in(text))
        text = _masked(text, _bare(text, pieces))
        if text == before:
            return text
    return MASK


def _masked(text: str, spans: Iterable[_Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _secrets_in(text: str) -> Iterator[_Span]:
    found = [*_LOGIN.finditer(text), *_PRIVATE_KEY.finditer(text)]
    found += [m for m in _QUERY.finditer(text) if is_secret_key(m[1]) or m[1].lower() in _SECRET_IN_QUERY]
    spans = [*(match.span(match.lastindex or 0) for match in found), *_values_in(text)]
    return (span for span in spans if text[slice(*span)] not in ("", MASK))


def _values_in(text: str) -> Iterator[_Span]:
    """The values of secret keys, also where YAML puts them on later lines."""
    # The column of a secret key whose value is still to come, and whether that is a block of text.
    column, is_block = None, False
    # A container's variable is {name: ..., value: ...}.
    variable = ""
    for row in re.finditer(r"[^\r\n]+", text):
        line, at = row[0], row.start()
        indent = len(line) - len(line.lstrip("-+ \t"))  # With the marks of a diff and of a list.
        if column is not None and indent == len(line):
            continue
        if column is not None and indent > column and (is_block or not _NESTED.match(line)):
            yield at + indent, row.end()
            continue
        column, comment = None, line.find("#")
        for key in _KEY.finditer(line):
            name, start = key[1].lstrip("-"), key.end()
            if name == "name":
                variable = line[start : start + 200].partition(",")[0].partition(" #")[0].strip("\"' ")
            if is_secret_key(variable if name == "value" else name) and _sets_it(key, comment):
                if key[2] == ":" and (start == len(line) or _BLOCK.match(line, start)):
                    column, is_block = indent, start < len(line)
                elif not _HARMLESS.match(line, start):
                    yield at + start, row.end()
                    break


def _sets_it(key: re.Match[str], comment: int) -> bool:
    """Not so in `/run/token: No such file`, `Secret db-password: forbidden` and `no token: it expired`."""
    before, after = key.string[max(key.start() - 7, 0) : key.start()], key.string[key.end() : key.end() + 80]
    if key[2] == "=":
        return not before.endswith(("?", "&"))  # The end of a query's value is known.
    if before.endswith(("/", "=", "Secret ")):
        return False
    in_sentence = re.search(r"[A-Za-z] $", before) and re.fullmatch(r"[a-z-]+: ", key[0])
    return not (in_sentence and re.match(r"[A-Za-z']+:? \S", after)) or 0 <= comment < key.start()


def _pieces(secret: str) -> set[str]:
    """What a program may quote of a value, which can still have quotes, a comment or further keys on it."""
    value = re.split(r"\s#|, [\w\"'.-]++:", secret)[0]
    words = [*value.split(), *re.split(r"""[\s,#}"']+""", value)]
    # The short words of a passphrase are those of any sentence.
    found = [secret, value, value.rstrip("} "), *(word for word in words if len(word.strip("\"'")) > 3)]
    return {each.strip("\"'* \t\r\n") for each in found if MASK not in each} - {""}


def _windows(piece: str) -> list[str]:
    """Parts that cover it. With few sizes to look up, the time does not grow with the number of secrets."""
    last = max(len(piece) - _WINDOW, 0)
    return [piece[at : at + _WINDOW] for at in (*range(0, last, _WINDOW), last)]


def _bare(text: str, pieces: set[str]) -> Iterator[_Span]:
    for size in {len(piece) for piece in pieces}:
        for at in range(len(text) - size + 1):
            if (found := text[at : at + size]) in pieces:
                # A password such as `slurm` is also a part of many names and paths.
                is_common = size < 6 or (size < 16 and found.isalpha())
                if not is_common or (_WORD_START.match(text, at) and _WORD_END.match(text, at + size)):
                    yield at, at + size
