"""Runs the rules of every release on the way, and gathers what they say."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from reconciler.findings import Finding, errors_in, warning
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.silence import CommentedFiles
from reconciler.spec.tree import Tree
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.products import SUNK, Product, product_of
from reconciler.upgrade.readable import readable
from reconciler.upgrade.recognition import unseen_keys
from reconciler.upgrade.releases import END_TO_END, RULES, is_upgrade, path_between
from reconciler.upgrade.repository import MAX_CHARACTERS, MAX_FILES, Repository
from reconciler.upgrade.results import Advice, Conversion, Difference, Gap, Result, Step
from reconciler.upgrade.slurm_difference import slurm_differences
from reconciler.upgrade.subject import Subject as Subject
from reconciler.upgrade.sunk.refused_settings import refused_settings

_RANK = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True)
class Rehearsal:
    before: ClusterSpec
    after: ClusterSpec
    # By release, and within one the gravest first. Notes come last.
    findings: list[Finding]
    advice: list[Advice]
    differences: list[Difference]
    conversions: list[Conversion]
    steps: list[Step]
    product: Product = SUNK
    silenced: int = 0
    gaps: list[Gap] = field(default_factory=list)

    @property
    def go(self) -> bool:
        return not errors_in(self.findings)


def rehearse(subject: Subject, tree: Tree, old: str, new: str, *, is_checked: bool = False) -> Rehearsal:
    """Raises `Refusal` if the files can't be read. They need not pass `check`, nor for SUNK render.

    If the caller says that the spec `is_checked`, SUNK's values are not searched for what Slurm refuses.
    """
    product = product_of(new)
    tree, unreadable = readable(tree, subject.load) if product is SUNK else (tree, [])
    tree = commented = CommentedFiles(tree)
    specs = [subject.load(tree, release) for release in path_between(old, new)]
    # Before the search, which reads other clusters' files too.
    mistakes = commented.silence(specs[0].settings).mistakes
    repository = Repository(tree, specs[0].folder)
    results: list[Result] = [*slurm_differences(specs[0], specs[-1])] if product is SUNK else []
    findings: list[Finding] = []
    legs = [(*pair, RULES.get(product.release_in(pair[1]), ())) for pair in pairwise(specs)]
    for before, after, rules in (*legs, (specs[0], specs[-1], END_TO_END.get(product, ()))):
        crossing = Crossing(specs[0], before, after, repository, product)
        found = [result for rule in rules for result in rule(crossing)]
        findings += sorted(_findings_in(found), key=lambda finding: _RANK[finding.severity])
        results += found
    if product is SUNK and not is_checked:
        findings = refused_settings(crossing, findings) + findings
    findings += unseen_keys(specs[-1], findings)
    if repository.is_cut_short:
        message = (
            f"Only the first {MAX_FILES:,} files or {MAX_CHARACTERS >> 20} MiB of the repository were "
            "searched for scripts, dashboards and manifests."
        )
        findings.append(warning("search-cut-short", specs[0].origin, message, "Search the rest yourself."))
    sifted = commented.silence(specs[0].settings).sift(findings + unreadable + mistakes)
    return Rehearsal(
        specs[0],
        specs[-1],
        sorted(sifted.shown, key=lambda finding: finding.severity == "info"),
        [each for each in results if isinstance(each, Advice) and each.finding not in sifted.silenced],
        list(
            dict.fromkeys(
                each for each in results if isinstance(each, Difference) and each.before != each.after
            )
        ),
        list(dict.fromkeys(each for each in results if isinstance(each, Conversion))),
        sorted(
            dict.fromkeys(each for each in results if isinstance(each, Step)), key=lambda step: step.stage
        ),
        product,
        silenced=len(sifted.silenced),
        gaps=[each for each in results if isinstance(each, Gap)],
    )


def upgrade_errors(spec: ClusterSpec, tree: Tree, active_sunk: str) -> list[Finding]:
    """Why a commit that moves a cluster from `active_sunk` to `spec.sunk` must wait. Usually nothing."""
    if not is_upgrade(active_sunk, spec.sunk):
        return []
    return errors_in(rehearse(Subject(spec.folder), tree, active_sunk, spec.sunk, is_checked=True).findings)


def _findings_in(results: list[Result]) -> Iterator[Finding]:
    for result in results:
        if isinstance(result, Advice | Finding):
            yield result.finding if isinstance(result, Advice) else result
