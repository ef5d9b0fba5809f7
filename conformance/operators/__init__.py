"""Who runs the pods of the cluster under test: slurmcd itself, Slinky's operator, or a vendor's."""

from pkgutil import resolve_name

from conformance.operators.base import Operator
from conformance.suite.needs import Need
from reconciler.findings import Trouble

__all__ = ["BUILT_IN", "Need", "Operator", "operator_named"]

BUILT_IN = {
    "native": "conformance.operators.native:Native",
    "slinky": "conformance.operators.slinky:Slinky",
    "managed": "conformance.operators.slinky:Managed",
}


def operator_named(name: str) -> Operator:
    fix = f"Choose {', '.join(BUILT_IN)}, or name a subclass of Operator on PYTHONPATH as MODULE:CLASS."
    try:
        found = resolve_name(BUILT_IN.get(name, name))
        if isinstance(found, type) and issubclass(found, Operator):
            return found()
    except Exception as cause:  # It is someone else's module, and may raise anything.
        raise Trouble(f"The operator {name!r} can't be loaded: {cause}.", fix) from None
    raise Trouble(f"{name!r} is no operator.", fix)
