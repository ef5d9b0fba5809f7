"""The decorators that make a function a check."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol, TypeVar

import pytest

from conformance.suite.needs import Need

if TYPE_CHECKING:
    from conformance.subjects.reconciled import Reconciled

Kind = Literal["behaviour", "control"]
Body = TypeVar("Body", bound=Callable[..., None])


@dataclass(frozen=True)
class Scenario:
    """One cluster, shared by the checks that name it. They run in turn, and scenarios run side by side."""

    name: str
    # Edits the starter spec before its first commit.
    prepare: Callable[["Reconciled"], None] = lambda cluster: None
    workers: int = 2
    # What each of its checks needs.
    needs: tuple[Need, ...] = ()


@dataclass(frozen=True)
class Check:
    id: str
    kind: Kind
    must: str
    module: str
    scenario: Scenario | None
    # The first release of Slurm that can do it. On older ones the check is unsupported.
    since: str | None
    # It touches more than its own namespace, so on an existing cluster it must be asked for.
    disruptive: bool
    # Under an operator that lacks one of these, it is unsupported.
    needs: frozenset[Need] = frozenset()

    @property
    def area(self) -> str:
        return self.id.partition("-")[0]


class Declaration(Protocol):
    def __call__(
        self,
        id: str,
        must: str,
        *,
        on: Scenario | None = None,
        since: str | None = None,
        disruptive: bool = False,
        needs: Collection[Need] = (),
    ) -> Callable[[Body], Body]: ...


def _declaring(kind: Kind) -> Declaration:
    def declare(
        id: str,
        must: str,
        *,
        on: Scenario | None = None,
        since: str | None = None,
        disruptive: bool = False,
        needs: Collection[Need] = (),
    ) -> Callable[[Body], Body]:
        every = frozenset([*needs, *(on.needs if on else ())])

        def mark(body: Body) -> Body:
            # __test__ has pytest collect a function whatever its name.
            vars(body).update(
                __test__=True, check=Check(id, kind, must, body.__module__, on, since, disruptive, every)
            )
            return body

        return mark

    return declare


check = _declaring("behaviour")
# Shows that the checks in its file can fail: the same question, put to a subject that lacks the behaviour.
control = _declaring("control")


@contextmanager
def must_fail(saying: str) -> Iterator[None]:
    """For a control that runs a check's own assertion. Only a failure with these words will do."""
    try:
        yield
    except AssertionError as failure:
        # Later lines have logs and source, in which any words may turn up.
        if saying not in str(failure).partition("\n")[0]:
            raise
    else:
        raise AssertionError(f"The check's assertion held, where it should have failed with {saying!r}.")


def check_of(body: object) -> Check | None:
    found = getattr(body, "check", None)
    return found if isinstance(found, Check) else None


class Unsupported(Exception):
    """The image lacks what the check is about."""


def skip(reason: str) -> NoReturn:
    """The check applies, but can't be run in this place."""
    pytest.skip(reason)
