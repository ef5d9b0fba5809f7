"""Load, render and check: the pure start of a pass, which `check`, `render` and `diff` share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from reconciler.checks.files import check_files
from reconciler.checks.workers import check_workers
from reconciler.findings import Finding, Refusal, errors_in, info
from reconciler.render.rendered import Rendered
from reconciler.render.secrets import with_secrets
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.load import load_cluster, load_values, policy_in
from reconciler.spec.locate import locate
from reconciler.spec.policy import Policy, order_errors
from reconciler.spec.settings import cluster_name, read_settings
from reconciler.spec.silence import CommentedFiles, Silence
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL
from reconciler.targets import render
from reconciler.targets.secret_checks import secret_errors


@dataclass(frozen=True)
class Candidate:
    """A cluster as a commit would have it. `spec` and `rendered` are None where an error stopped them."""

    name: str
    findings: list[Finding]
    spec: ClusterSpec | None = None
    rendered: Rendered | None = None
    # `findings` has those that it silences too: sift them where they are shown.
    silence: Silence = field(default_factory=Silence)

    def accepted(self) -> tuple[ClusterSpec, Rendered]:
        if self.spec is None or self.rendered is None or errors_in(self.findings):
            raise Refusal(*self.findings)
        return self.spec, self.rendered


def candidate_of(spec: ClusterSpec) -> Candidate:
    try:
        rendered = with_secrets(spec, render(spec))
    except Refusal as refusal:
        return Candidate(spec.name, in_order([*spec.findings, *refusal.findings]), spec)
    checked = check_files(rendered.files, spec.slurm, spec.origin, patched_keys=spec.target == "helm")
    checked += [*gres_findings(rendered), *secret_errors(spec, rendered)]
    return Candidate(spec.name, in_order([*spec.findings, *rendered.findings, *checked]), spec, rendered)


def gres_findings(rendered: Rendered) -> list[Finding]:
    """Where the whole of slurm.conf is known."""
    sets = [(each.name, each.conf, each.origin) for each in rendered.workers]
    replicas = {each.name: each.replicas for each in rendered.workers}
    return check_workers(rendered.files, sets, replicas) if rendered.controller_image else []


def candidate_in(tree: Tree, folder: str) -> Candidate:
    return _loaded(cluster_name(folder), tree, partial(load_cluster, folder=folder), folder)


def candidates_at(path: Path) -> Iterator[Candidate]:
    """One for each cluster that a PATH on the command line means."""
    place = locate(path)
    if place.file is not None:
        yield _loaded(path.stem, place.tree, partial(load_values, paths=[place.file]))
    first_folders: dict[str, str] = {}
    in_the_fleet = fleet_findings(place.tree, place.neighbours)
    for folder in place.folders:
        candidate = candidate_in(place.tree, folder)
        if (first := first_folders.setdefault(candidate.name, folder)) != folder:
            candidate = replace(candidate, findings=[name_taken(folder, first), *candidate.findings])
        if candidate.spec and (found := in_the_fleet(candidate.spec)):
            candidate = replace(candidate, findings=in_order([*found, *candidate.findings]))
        yield candidate


def fleet_findings(
    tree: Tree, list_folders: Callable[[], Sequence[str]]
) -> Callable[[ClusterSpec], list[Finding]]:
    """What only the other clusters can show of a spec. They are listed once, and only if that is needed."""

    @cache
    def folders() -> dict[str, str]:
        return {cluster_name(each): each for each in list_folders()}

    @cache
    def policy_of(name: str) -> Policy:
        return policy_in(tree, folders()[name]) or Policy()

    def findings(spec: ClusterSpec) -> list[Finding]:
        found = [
            info(
                "base-is-a-cluster",
                spec.settings.get("extends").origin or spec.origin,
                f"{base.path} is a base, and is also run as a cluster of its own.",
                "If that is not meant, move it out of the folder of clusters.",
            )
            for base in spec.folders[:-1]
            if base.path.split("/")[0] == spec.folder.split("/")[0]
            and folders().get(cluster_name(base.path)) == base.path
        ]
        if spec.policy.after:
            found += order_errors(
                spec.name, folders(), lambda name: spec.policy if name == spec.name else policy_of(name)
            )
        return found

    return findings


def name_taken(folder: str, first: str) -> Finding:
    message = f"{first} already has the cluster name {cluster_name(folder)}."
    return Finding("name-taken", "error", f"{folder}/cluster.yaml", 1, message, "Rename one of the folders.")


def in_order(findings: list[Finding]) -> list[Finding]:
    """Errors first, each once."""
    rank = {"error": 0, "warning": 1, "info": 2}
    return sorted(dict.fromkeys(findings), key=lambda each: (rank[each.severity], each.file, each.line))


def _loaded(
    name: str, tree: Tree, load: Callable[[Tree], ClusterSpec], folder: str | None = None
) -> Candidate:
    files, settings = CommentedFiles(tree), NULL
    try:
        spec = load(files)
        candidate, settings = candidate_of(spec), spec.settings
    except Refusal as refusal:
        candidate = Candidate(name, refusal.findings)
        with suppress(Refusal):
            settings = NULL if folder is None else read_settings(tree, folder).merged
    silence = files.silence(settings)
    return replace(candidate, findings=in_order([*candidate.findings, *silence.mistakes]), silence=silence)
