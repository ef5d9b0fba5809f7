"""Kubernetes quantities, such as `500m`, `4Gi` and `1e3`."""

import re
from fractions import Fraction

from reconciler.spec.value import Value

MEBIBYTE = 2**20

_UNITS = (
    {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": Fraction(1)}
    | {unit: Fraction(1000**power) for power, unit in enumerate("kMGTPE", 1)}
    | {f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)}
)
# The lengths are bounded, so that no input makes a huge number.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30}))"
    r"(?:[eE](?P<exponent>[+-]?\d{1,2})|(?P<unit>[KMGTPE]i|[numkMGTPE])?)",
    re.ASCII,
)


def parse_quantity(text: str) -> Fraction | None:
    """The exact amount, in cores or bytes, or None if Kubernetes would not take the text."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        return None
    return (
        Fraction(match["number"]) * Fraction(10) ** int(match["exponent"] or 0) * _UNITS[match["unit"] or ""]
    )


def quantity_text(value: Value) -> str:
    """A YAML number counts as Helm reads it, since Kubernetes has no `1_000` or `0x10`."""
    if isinstance(value.data, float) and value.data.is_integer():
        return str(int(value.data))
    return "" if value.is_null else str(value.data)


def amount_of(value: Value) -> Fraction | None:
    return parse_quantity(quantity_text(value))
