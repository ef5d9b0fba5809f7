"""A rehearsal as a reader gets it: sections of a page, which the command writes out, or JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from reconciler.findings import Finding, counted, errors_in, silenced_note
from reconciler.redaction import redact_all
from reconciler.upgrade.live import CAVEAT, LiveRun
from reconciler.upgrade.products import SUNK
from reconciler.upgrade.rehearsal import Rehearsal
from reconciler.upgrade.results import Area, Difference
from reconciler.upgrade.sunk.refused_settings import UNSURE


@dataclass(frozen=True)
class Section:
    title: str
    findings: list[Finding] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    numbered: bool = False
    # The first row is the heading.
    table: list[tuple[str, ...]] = field(default_factory=list)
    code: str = ""
    language: str = ""

    def __post_init__(self) -> None:
        for name in ("title", "lines", "table", "code"):
            object.__setattr__(self, name, redact_all(getattr(self, name)))


@dataclass(frozen=True)
class Report:
    rehearsal: Rehearsal
    # Set once --fix has run, after which `rehearsal` is of the fixed files.
    diff: str | None = None
    live: LiveRun | None = None

    @property
    def go(self) -> bool:
        return self.rehearsal.go and (self.live is None or self.live.passed)

    @property
    def title(self) -> str:
        product, before, after = self.rehearsal.product, self.rehearsal.before, self.rehearsal.after
        old = before.sunk_version.label if product is SUNK else product.version_in(before)
        return f"{after.name}: {product.name} {old} to {product.version_in(after)}"

    @property
    def verdict(self) -> str:
        errors, warnings = self._count("error"), self._count("warning")
        failed = ", and the live run failed" if self.live and not self.live.passed else ""
        word = "GO" if self.go else "NO-GO"
        # Not by the findings, which a site may have silenced.
        old, new = (each.sunk_version.old_layout for each in (self.rehearsal.before, self.rehearsal.after))
        unsure = sum(each.id == UNSURE for each in self.rehearsal.findings)
        if self.go and old and not new:
            word += " only after CoreWeave's migration to 8.0, since a plain upgrade deletes data"
        elif self.go and (self.rehearsal.gaps or unsure):
            word += " as far as is known"
        names = ", ".join(each.release for each in self.rehearsal.gaps)
        caveat = f" The rules for {names} are incomplete, so read CoreWeave's notes." if names else ""
        caveat += f" Slurm may refuse {counted(unsure, 'setting')}: see {UNSURE}." if unsure else ""
        return f"{word}: {errors}, {warnings}{silenced_note(self.rehearsal.silenced)}{failed}.{caveat}"

    @property
    def differences(self) -> list[Difference]:
        return sorted(self.rehearsal.differences, key=lambda each: get_args(Area).index(each.area))

    def plan(self) -> list[str]:
        rehearsal = self.rehearsal
        fixable = {advice.finding for advice in rehearsal.advice} if self.diff is None else set()
        by_hand = [each for each in rehearsal.findings if each.severity == "warning" and each not in fixable]
        errors = [each for each in errors_in(rehearsal.findings) if each not in fixable]
        fix = ("Run this again with --fix to keep today's behaviour", [*fixable])
        # An error may only follow from one that --fix corrects.
        steps = (
            [fix, ("Correct any of these errors that is left after that", errors)]
            if errors_in(fixable)
            else [("Correct the errors", errors), fix]
        )
        steps.append(("Decide on the other warnings" if fixable else "Decide on the warnings", by_hand))
        first = [
            f"{step}: {', '.join(sorted({each.id for each in found}))}." for step, found in steps if found
        ]
        return first + [step.text for step in rehearsal.steps]

    def sections(self) -> list[Section]:
        rows = [(each.area, each.subject, each.before, each.after) for each in self.differences]
        sections = [Section("Findings", findings=self.rehearsal.findings)]
        if self.diff is not None:
            nothing = [] if self.diff else ["Nothing was changed."]
            sections.append(Section("Changes made by --fix", lines=nothing, code=self.diff, language="diff"))
        sections += [
            Section(f"{each.name}, converted from {each.source}", code=each.text, language="yaml")
            for each in self.rehearsal.conversions
        ]
        if rows:
            sections.append(Section("Before and after", table=[("Area", "What", "Before", "After"), *rows]))
        if gaps := [(each.release, each.why, each.notes) for each in self.rehearsal.gaps]:
            sections.append(Section("Incomplete rules", table=[("Release", "Why", "Notes"), *gaps]))
        sections += _live_sections(self.live) if self.live else []
        return [*sections, Section("Plan", lines=self.plan(), numbered=True)]

    def to_json(self) -> dict[str, Any]:
        rehearsal, live = self.rehearsal, self.live
        return {
            "name": rehearsal.after.name,
            "from": rehearsal.product.release_in(rehearsal.before),
            "to": rehearsal.product.release_in(rehearsal.after),
            "go": self.go,
            "silenced": rehearsal.silenced,
            "verdict": self.verdict,
            "complete": not rehearsal.gaps,
            "incomplete": [asdict(each) for each in rehearsal.gaps],
            "differences": [asdict(each) for each in self.differences],
            "conversions": [asdict(each) for each in rehearsal.conversions],
            "plan": self.plan(),
            "diff": self.diff,
            "live": live and _live_json(live),
        }

    def _count(self, severity: str) -> str:
        return counted(sum(finding.severity == severity for finding in self.rehearsal.findings), severity)


def _live_json(live: LiveRun) -> dict[str, Any]:
    return {
        "note": CAVEAT,
        "passed": live.passed,
        "slurmBefore": live.slurm_before,
        "slurmAfter": live.slurm_after,
        "scaledDown": live.scaled_down,
        "state": live.state,
        "reasons": live.reasons,
        "tried": live.tried,
        "restarted": live.restarted,
        "untouched": live.untouched,
        "jobs": live.jobs,
        "differences": live.differences,
    }


def _tried(live: LiveRun) -> list[str]:
    """If either had stopped the commit, the reasons would say so."""
    passed = {
        "replay": "Replay: on a copy of the queue, no job was lost or left unable to start.",
        "trial": "Trial: a plain job worked on a scratch Slurm with the new files.",
    }
    skipped = "did not run. It is skipped when the upgrade changes nothing that it could notice."
    said = [line if name in live.tried else f"The {name} {skipped}" for name, line in passed.items()]
    return said if live.state == "Live" else []


def _live_sections(live: LiveRun) -> list[Section]:
    lines = [
        CAVEAT,
        f"Slurm {live.slurm_before} before, and {live.slurm_after} after.",
        f"The upgrade's commit is {live.state}.",
        *live.reasons,
        *_tried(live),
        f"Restarted: {', '.join(live.restarted) or 'nothing'}.",
        f"Not restarted: {', '.join(live.untouched) or 'nothing'}.",
    ]
    jobs: list[tuple[str, ...]] = [
        ("Job", "Before", "After the controller's change", "At the end", "Survived")
    ]
    jobs += [
        (*(str(job[key]) for key in ("id", "before", "during", "after")), "yes" if job["survived"] else "NO")
        for job in live.jobs
    ]
    changed: list[tuple[str, ...]] = [("What", "Before", "After")]
    changed += [(each["subject"], each["before"], each["after"]) for each in live.differences]
    return [
        Section("Live run", lines=lines, table=jobs),
        Section("Live difference", table=changed) if live.differences else Section("No live difference"),
        Section("Scaled down for the lab", lines=live.scaled_down),
    ]
