"""From a tree to a `ClusterSpec`.

Loading raises `Refusal`, with every cause that it can find, when nothing can be rendered. So in a loaded spec
every known key is absent, null or of the type that keys.py gives it.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from reconciler.findings import Finding, Origin, Refusal, error, errors_in, info, warning
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.effective import effective_values
from reconciler.spec.layers import check_values, read_layers
from reconciler.spec.legacy import first_old_key, is_plainly_7, translate
from reconciler.spec.settings import (
    CLUSTER_FILE,
    DEFAULTS,
    MAX_NAMESPACE,
    bad_choice,
    cluster_name,
    dns_safe,
    is_dns_label,
    read_settings,
)
from reconciler.spec.sunk_versions import OF_OLD_LAYOUT
from reconciler.spec.text import list_files, path_from, read_files, read_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value

_MISPLACED = {
    "slurm.conf": "Put your own lines in extra.conf, or make a spec of the whole file with `slurmcd import`.",
    "cgroup.conf": "Put its keys in slurmConfig.cgroupConfig.",
    **dict.fromkeys(("gres.conf", "plugstack.conf", "topology.conf"), "Move it into files/."),
}


def find_clusters(tree: Tree, path: str = "clusters") -> list[str]:
    """The folders at or below `path` that hold a cluster.yaml, but not in files/ or a chart's templates/."""
    folders = {
        posixpath.dirname(file) for file in list_files(tree, path) if posixpath.basename(file) == CLUSTER_FILE
    }

    def is_template(folder: str) -> bool:
        chart, found, _ = f"/{folder}/".rpartition("/templates/")
        return bool(found) and tree.fingerprint(f"{chart}/Chart.yaml".lstrip("/")) is not None

    def is_delivered(parts: list[str]) -> bool:
        return any(part == "files" and "/".join(parts[:depth]) in folders for depth, part in enumerate(parts))

    return sorted(
        folder for folder in folders if not (is_delivered(folder.split("/")) or is_template(folder))
    )


def placement(tree: Tree, folder: str) -> tuple[str, str | None] | None:
    """The cluster's namespace and kubeconfig context, or None if cluster.yaml does not say them plainly."""
    try:
        settings, _ = read_settings(tree, folder)
    except Refusal:
        return None
    namespace, context = settings.get("namespace"), settings.get("context")
    name = cluster_name(folder) if namespace.is_null else namespace.text
    if not is_dns_label(name, MAX_NAMESPACE) or isinstance(context.data, dict | list):
        return None
    return name, context.text or None


def load_cluster(tree: Tree, folder: str, *, sunk: str | None = None) -> ClusterSpec:
    """`sunk` overrides the release in cluster.yaml, to see the same files under another one."""
    settings, findings = read_settings(tree, folder)
    origin = Origin(posixpath.join(folder, CLUSTER_FILE))
    findings += bad_choice("sunk", sunk, origin) if sunk else []
    if errors_in(findings):
        raise Refusal(*_in_order(findings))
    spec = _empty_spec(cluster_name(folder), folder, settings, origin, sunk)
    causes: list[Finding] = []
    with _gathered(causes):
        files = _named_files(tree, spec, "values", "values.yaml")
        spec = _with_values(spec, *read_layers(tree, files, spec.target), [path for path, _ in files])
    with _gathered(causes):
        for path, named_at in _named_files(tree, spec, "extraConf", "extra.conf"):
            spec = replace(spec, extra_conf=SlurmFile.from_user(path, read_text(tree, path, named_at)))
    with _gathered(causes):
        spec = _with_trial_job(tree, spec)
    with _gathered(causes):
        spec = replace(spec, files=read_files(tree, posixpath.join(folder, "files")))
    if causes:
        raise Refusal(*_in_order(findings + causes))
    findings += [*spec.findings, *_passed_over(tree, spec), *_missing_charts(tree, spec)]
    return replace(spec, findings=_in_order(findings))


def load_values(tree: Tree, paths: Sequence[str], *, sunk: str | None = None) -> ClusterSpec:
    """A spec for values files that have no cluster.yaml. Without `sunk`, their keys say whether it is 7.x."""
    origin = Origin(paths[-1])
    chosen = {"sunk": sunk} if sunk else {}
    if sunk and (bad := bad_choice("sunk", sunk, origin)):
        raise Refusal(*bad)
    merged, findings = read_layers(tree, [(path, None) for path in paths], DEFAULTS["target"])
    name = dns_safe(posixpath.splitext(posixpath.basename(paths[-1]))[0])
    sunk = sunk or (OF_OLD_LAYOUT if is_plainly_7(merged) else None)
    spec = _empty_spec(name, posixpath.dirname(paths[-1]), Value.of(chosen), origin, sunk)
    return _with_values(spec, merged, findings, paths)


def _empty_spec(name: str, folder: str, settings: Value, origin: Origin, sunk: str | None) -> ClusterSpec:
    return ClusterSpec(
        name=name,
        folder=folder,
        namespace=settings.get("namespace").text or name,
        context=settings.get("context").text or None,
        target=settings.get("target").text or DEFAULTS["target"],
        sunk=sunk or settings.get("sunk").text or DEFAULTS["sunk"],
        slurm=settings.get("slurm").text or DEFAULTS["slurm"],
        settings=settings,
        origin=origin,
        given=NULL,
        values=NULL,
        extra_conf=SlurmFile(""),
        files={},
    )


def _with_values(
    spec: ClusterSpec, merged: Value, findings: list[Finding], paths: Sequence[str]
) -> ClusterSpec:
    written, checked = check_values(merged, paths, spec.target, spec.sunk)
    findings = findings + checked
    if spec.target != "helm":
        findings = [_as_note(each) if each.id == "helm-garbles" else each for each in findings]
    if not spec.sunk_version.old_layout and (old := first_old_key(written)):
        message = (
            f"{old[0]} is a SUNK 7.x key. slurmcd translates such keys, and uses {spec.sunk}'s defaults."
        )
        fix = 'Set `sunk: "7"` in cluster.yaml for the defaults of 7.x, or move to the 8.2 keys.'
        findings.append(info("old-layout", old[1].origin or spec.origin, message, fix))
    given = translate(written, paths, spec.sunk)
    return replace(
        spec,
        values_files=tuple(paths),
        written=written,
        given=given,
        values=effective_values(given, spec.sunk),
        findings=_in_order(findings),
    )


def _as_note(finding: Finding) -> Finding:
    return replace(finding, severity="info", message=f"{finding.message} slurmcd keeps it as typed.")


def _named_files(tree: Tree, spec: ClusterSpec, key: str, default: str) -> list[tuple[str, Origin | None]]:
    """The files that a key of cluster.yaml names, each with its line; else the default file, if any."""
    setting = spec.settings.get(key)
    if setting.is_null:
        path = posixpath.join(spec.folder, default)
        return [(path, None)] if tree.fingerprint(path) is not None else []
    names = setting.elements or ([setting] if setting.text else [])
    return [(path_from(spec.folder, name.text, name.origin or spec.origin), name.origin) for name in names]


def _with_trial_job(tree: Tree, spec: ClusterSpec) -> ClusterSpec:
    name = spec.settings.get("trial")
    if not name.text:
        return spec
    path = path_from(spec.folder, name.text, name.origin or spec.origin)
    text = read_text(tree, path, name.origin).replace("\r\n", "\n")
    if not text.startswith("#!"):
        message, fix = (
            "A batch script must begin with #!, or sbatch refuses it.",
            "Make its first line #!/bin/sh.",
        )
        raise Refusal(error("bad-script", Origin(path), message, fix))
    return replace(spec, trial=text, trial_path=path)


def _passed_over(tree: Tree, spec: ClusterSpec) -> Iterator[Finding]:
    """Files whose names suggest that they are read, and which are not."""
    used = {*spec.values_files, *(origin.file for origin in spec.extra_conf.origins[:1] if origin)}
    for name, key in (("values.yaml", "values"), ("values.yml", "values"), ("extra.conf", "extraConf")):
        path = posixpath.join(spec.folder, name)
        if path not in used and tree.fingerprint(path) is not None:
            message = f"Nothing reads {name}, since `{key}` in cluster.yaml does not name it."
            yield warning("no-effect", Origin(path), message, f"Name it in `{key}`, or remove it.")
    for name, fix in _MISPLACED.items():
        path = posixpath.join(spec.folder, name)
        if path not in used and tree.fingerprint(path) is not None:
            yield warning("no-effect", Origin(path), f"Nothing reads a {name} in a cluster's folder.", fix)


def _missing_charts(tree: Tree, spec: ClusterSpec) -> Iterator[Finding]:
    for chart in spec.settings.get("charts").elements if spec.target == "helm" else ():
        given = chart.get("path")
        # Rendering reports a path that leaves the repository.
        with suppress(Refusal):
            if given.text and given.origin:
                path = path_from(spec.folder, given.text, given.origin)
                file = path if path.endswith(".tgz") else posixpath.join(path, "Chart.yaml")
                if tree.fingerprint(file) is None:
                    fix = "Add the chart, or correct its path, which starts at the cluster's folder."
                    yield warning("missing-chart", given.origin, f"The repository has no {file}.", fix)


@contextmanager
def _gathered(causes: list[Finding]) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        causes += refusal.findings


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line)))
