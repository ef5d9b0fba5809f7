"""The report's format. Its JSON Schema is made from these classes."""

from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, computed_field
from pydantic.alias_generators import to_camel

from reconciler.findings import Trouble

if TYPE_CHECKING:
    from conformance.suite.check import Check

_MOST_BYTES = 64 << 20


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    UNSUPPORTED = "unsupported"

    @property
    def is_bad(self) -> bool:
        return self in (Outcome.FAILED, Outcome.ERROR)


class _Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
        frozen=True,
    )


class Result(_Model):
    id: str = Field(description="Permanent, and starts with the area.")
    area: str
    kind: Literal["behaviour", "control"]
    must: str
    outcome: Outcome
    reason: str = Field(default="", description="Why it did not pass.")
    seconds: float = 0
    setup_seconds: float = Field(default=0, description="Starting or tidying its subject.")
    log: str = Field(default="", description="For a failure or an error.")

    @classmethod
    def of(cls, check: "Check", outcome: Outcome, reason: str, **more: Any) -> Self:
        facts: dict[str, Any] = {"id": check.id, "area": check.area, "kind": check.kind, "must": check.must}
        return cls(**facts, outcome=outcome, reason=reason, **more)


class Environment(_Model):
    slurm: str = Field(description="As the image's slurmctld gives it.")
    image: str
    profile: str
    place: Literal["lab", "existing"]
    kubernetes: str
    slurmcd: str
    without: list[str] = Field(default=[], description="Safeguards that were switched off.")
    operator: str = Field(default="native", description="Who ran the pods.")


class Run(_Model):
    environment: Environment
    only: list[str] = Field(default=[], description="The filters, if not every check was chosen.")
    started: AwareDatetime
    seconds: float
    results: list[Result]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[Outcome, int]:
        found = Counter(each.outcome for each in self.results)
        return {outcome: found[outcome] for outcome in Outcome}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["success", "partial", "failure"]:
        """Failure if any check failed or none passed; partial if any was skipped or left out."""
        if any(each.outcome.is_bad for each in self.results) or not self.counts[Outcome.PASSED]:
            return "failure"
        return "partial" if self.only or self.counts[Outcome.SKIPPED] else "success"

    def is_as_expected(self, failures: Collection[str], *, strict: bool) -> bool:
        """Something passed, exactly these failed, and there was no error, nor if strict a skip."""
        counts, failed = self.counts, {each.id for each in self.results if each.outcome is Outcome.FAILED}
        unanswered = counts[Outcome.ERROR] or (strict and counts[Outcome.SKIPPED])
        return counts[Outcome.PASSED] > 0 and failed == set(failures) and not unanswered

    @property
    def title(self) -> str:
        facts = self.environment
        notes = [facts.profile] * (facts.profile != "default") + [f"without {each}" for each in facts.without]
        operator = [facts.operator] * (facts.operator != "native")
        return ", ".join([f"Slurm {facts.slurm}", *operator, *notes])

    @property
    def tally(self) -> str:
        return ", ".join(f"{count} {name}" for name, count in self.counts.items() if count) or "no checks"


class Report(_Model):
    """What `slurmcd conformance` found: one run for each image."""

    schema_version: Literal[1] = 1
    runs: list[Run] = Field(min_length=1)


def report_schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Report.model_json_schema(mode="serialization")}


def read_report(path: Path) -> Report:
    """From report.json, or the folder that holds it."""
    path = path / "report.json" if path.is_dir() else path
    fix = "Name a report.json that `slurmcd conformance` wrote, or its folder."
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise Trouble(f"{path} is larger than {_MOST_BYTES >> 20} MiB.", fix)
        return Report.model_validate_json(data.decode("utf-8-sig"))
    except OSError as error:
        raise Trouble(f"{path} can't be read: {error.strerror}.", fix) from None
    except UnicodeDecodeError:
        raise Trouble(f"{path} is not UTF-8 text.", fix) from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise Trouble(f"{path} is not a report: {first['msg']}{where and f' at {where}'}.", fix) from None
