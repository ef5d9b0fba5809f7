"""How Helm types an unquoted YAML scalar, and how its templates then print it."""

import math
import re
from decimal import Decimal

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: meaning
    for words, meaning in (("y yes on true", True), ("n no off false", False), ("~ null", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_PREFIXED = re.compile(r"[-+]?0([xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def typed(text: str) -> Scalar:
    """Raise `ValueError` for infinity and not-a-number, which Helm refuses."""
    if not text or text in _WORDS:
        return _WORDS.get(text)
    if text[0] not in "0123456789+-.":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(text)
    number = _number(text if text[0] == "." else text.replace("_", ""))
    if number is None:
        return text
    # Helm holds every number as a float64, so 1.0 and 1 are the same value.
    return int(number) if number.is_integer() else number


def _number(digits: str) -> float | None:
    base = 0 if _PREFIXED.fullmatch(digits) else 8 if _OCTAL.fullmatch(digits) else None
    if base is not None and -(2**63) <= (whole := int(digits, base)) < 2**64:
        return float(whole)
    if _DECIMAL.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return None


def as_helm_prints(scalar: Scalar) -> str:
    if isinstance(scalar, bool):
        return str(scalar).lower()
    if scalar is None or isinstance(scalar, str):
        return scalar or ""
    number = Decimal(repr(float(scalar))).normalize()
    exponent = number.adjusted()
    if -4 <= exponent < 6:
        return f"{number:f}"
    return f"{number.scaleb(-exponent):f}e{exponent:+03d}"


def as_helm_names(key: Scalar) -> str:
    """A key is made a string before numbers become floats, so a whole number stays whole."""
    return str(key) if type(key) is int else as_helm_prints(key)
