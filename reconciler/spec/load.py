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
from reconciler.spec.bases import Folder, names_in, path_in
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.effective import effective_values
from reconciler.spec.foreign import first_of_slinkys, wrong_target
from reconciler.spec.implied import implied_settings, user_lines
from reconciler.spec.inherit import merged_conf, merged_files
from reconciler.spec.layers import SUNKS, check_values, glance, merged, read_contents, slinkys
from reconciler.spec.legacy import first_old_key, translate
from reconciler.spec.merge import replaced
from reconciler.spec.policy import Policy
from reconciler.spec.secrets import FOLDER, SecretFiles, misplaced, read_secrets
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
from reconciler.spec.slinky.defaults import TAGS, with_defaults
from reconciler.spec.slinky.reading import checked as checked_for_slinky
from reconciler.spec.slinky.reading import slurm_in
from reconciler.spec.text import list_files, read_files, read_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL, Value
from reconciler.spec.wrappers import Contents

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


def policy_in(tree: Tree, folder: str) -> Policy | None:
    """None if cluster.yaml has an error, which loading reports."""
    try:
        settings = read_settings(tree, folder)
    except Refusal:
        return None
    return None if errors_in(settings.findings) else settings.policy


def placement(tree: Tree, folder: str) -> tuple[str, str | None] | None:
    """The cluster's namespace and kubeconfig context, or None if cluster.yaml does not say them plainly."""
    try:
        settings = read_settings(tree, folder).merged
    except Refusal:
        return None
    namespace, context = settings.get("namespace"), settings.get("context")
    name = cluster_name(folder) if namespace.is_null else namespace.text
    if not is_dns_label(name, MAX_NAMESPACE) or isinstance(context.data, dict | list):
        return None
    return name, context.text or None


def load_cluster(
    tree: Tree, folder: str, *, sunk: str | None = None, slinky: str | None = None
) -> ClusterSpec:
    """`sunk` and `slinky` override the releases in cluster.yaml, to see the same files under others."""
    read = read_settings(tree, folder)
    settings = replaced(read.merged, ["slinky"], Value.of(slinky)) if slinky else read.merged
    origin = Origin(posixpath.join(folder, CLUSTER_FILE))
    findings = read.findings + (bad_choice("sunk", sunk, origin) if sunk else [])
    if errors_in(findings):
        raise Refusal(*_in_order(findings))
    spec = _empty_spec(cluster_name(folder), folder, settings, origin, sunk)
    spec = replace(spec, folders=tuple(read.folders), policy=read.policy)
    causes: list[Finding] = []
    with _gathered(causes):
        files = [each for one in spec.folders for each in _named_files(tree, one, "values", "values.yaml")]
        contents = read_contents(tree, files, spec.target)
        # A cluster would be deployed with only a part of its values.
        unread = (each for file in contents for each in file.findings if each.id == "values-not-read")
        causes += [replace(each, severity="error") for each in unread]
        spec = _with_values(tree, spec, contents, [path for path, _ in files])
    with _gathered(causes):
        spec = _with_extra_conf(tree, spec)
    with _gathered(causes):
        path, text = _batch_script(tree, spec, "trial")
        spec = replace(spec, trial=text, trial_path=path)
    with _gathered(causes):
        spec = replace(spec, smoke=_batch_script(tree, spec, "smoke")[1])
    for each in spec.folders:
        with _gathered(causes):
            own = read_files(tree, posixpath.join(each.path, "files"))
            merged_ones, found = merged_files(spec.files, own, names_in(each.written.get("removeFiles")))
            spec = replace(spec, files=merged_ones, findings=(*spec.findings, *found))
    with _gathered(causes):
        spec = _with_secrets(tree, spec)
    if causes:
        raise Refusal(*_in_order(findings + causes))
    findings += [*spec.findings, *_passed_over(tree, spec), *_missing_charts(tree, spec)]
    return replace(spec, findings=_in_order(findings))


def load_values(
    tree: Tree, paths: Sequence[str], *, sunk: str | None = None, slinky: str | None = None
) -> ClusterSpec:
    """A spec for files that have no cluster.yaml. But for `sunk` and `slinky`, they say what it would."""
    origin = Origin(paths[-1])
    if sunk and (bad := bad_choice("sunk", sunk, origin)):
        raise Refusal(*bad)
    contents = read_contents(tree, [(path, None) for path in paths], DEFAULTS["target"])
    chosen = {key: Value.of(release) for key, release in (("sunk", sunk), ("slinky", slinky)) if release}
    settings = Value(implied_settings(contents, origin, for_slinky=bool(slinky)) | chosen)
    name = dns_safe(posixpath.splitext(posixpath.basename(paths[-1]))[0])
    spec = _empty_spec(name, posixpath.dirname(paths[-1]), settings, origin, sunk)
    if spec.target == "managed":
        [only] = contents
        spec = replace(_with_values(tree, spec, [], paths), findings=tuple(only.findings))
        return replace(spec, extra_conf=user_lines(only.manifest))
    return _with_values(tree, spec, contents, paths)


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


def _with_values(tree: Tree, spec: ClusterSpec, files: list[Contents], paths: Sequence[str]) -> ClusterSpec:
    for manifest in (each.manifest for each in files if each.is_controller):
        message, fix = "A Controller can't be merged with values.", "Make a spec of it with `slurmcd import`."
        raise Refusal(error("not-a-spec", manifest.origin or spec.origin, message, fix))
    # An Application may name other files.
    named = [layer.origin.file for each in files for layer in each.layers if layer.origin]
    spec, seen = replace(spec, values_files=tuple(dict.fromkeys([*named, *paths]))), glance(files)
    if spec.target == "slinky" and (spec.settings.get("release").text or first_of_slinkys(seen)):
        return _with_slinkys(spec, *merged(tree, files, spec.target, slinkys(spec.slinky)))
    foreign = wrong_target(seen, spec.target, spec.origin)
    if foreign and spec.target == "native":
        raise Refusal(*foreign)
    values, findings = merged(tree, files, spec.target, SUNKS)
    findings += [replace(each, severity="warning") for each in foreign if spec.target == "managed"]
    return _with_sunks(spec, values, findings)


def _with_slinkys(spec: ClusterSpec, values: Value, findings: list[Finding]) -> ClusterSpec:
    given, found = checked_for_slinky(values, spec.values_files, spec.slinky)
    whole = with_defaults(given, spec.slinky)
    slurm = spec.settings.get("slurm").text or slurm_in(whole.at("controller.slurmctld.image"))
    return replace(
        spec,
        release=spec.settings.get("release").text or spec.name,
        slurm=slurm or TAGS[spec.slinky][:5],
        written=given,
        given=given,
        values=whole,
        findings=_in_order(findings + found),
    )


def _with_sunks(spec: ClusterSpec, values: Value, findings: list[Finding]) -> ClusterSpec:
    paths = spec.values_files
    written, checked = check_values(values, paths, spec.target, spec.sunk)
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
        written=written,
        given=given,
        values=effective_values(given, spec.sunk),
        findings=_in_order(findings),
    )


def _as_note(finding: Finding) -> Finding:
    return replace(finding, severity="info", message=f"{finding.message} slurmcd keeps it as typed.")


def _named_files(tree: Tree, folder: Folder, key: str, default: str) -> list[tuple[str, Origin | None]]:
    """The files that a key of cluster.yaml names, each with its line; else the default file, if any."""
    setting = folder.written.get(key)
    if setting.is_null:
        path = posixpath.join(folder.path, default)
        return [(path, None)] if tree.fingerprint(path) is not None else []
    return [(path_in(name, folder.origin), name.origin) for name in names_in(setting)]


def _with_extra_conf(tree: Tree, spec: ClusterSpec) -> ClusterSpec:
    keys = spec.given.at("controller.extraConfMap" if spec.release else "slurmConfig").entries
    written, layers = {}, list[tuple[SlurmFile, list[str]]]()
    for folder in spec.folders:
        file = SlurmFile("")
        for path, named_at in _named_files(tree, folder, "extraConf", "extra.conf"):
            file = written[path] = SlurmFile.from_user(path, read_text(tree, path, named_at))
        values = {path for path, _ in _named_files(tree, folder, "values", "values.yaml")} if layers else ()
        layers.append(
            (file, [key for key, each in keys.items() if each.origin and each.origin.file in values])
        )
    merged_one, found = merged_conf(layers)
    return replace(spec, extra_conf=merged_one, extra_confs=written, findings=(*spec.findings, *found))


def _with_secrets(tree: Tree, spec: ClusterSpec) -> ClusterSpec:
    files: SecretFiles = {}
    findings = [*spec.findings]
    for folder in spec.folders:
        own, unread = read_secrets(tree, folder.path, but=spec.values_files)
        files, found = merged_files(files, own, names_in(folder.written.get("removeFiles")), FOLDER)
        findings += unread + found
    secrets = sorted(files.values(), key=lambda each: each.name)
    return replace(spec, secrets=tuple(secrets), findings=(*findings, *misplaced(secrets, spec.namespace)))


def _batch_script(tree: Tree, spec: ClusterSpec, key: str) -> tuple[str, str]:
    """Its path and its text."""
    name = spec.settings.get(key)
    if not name.text:
        return "", ""
    path = path_in(name, spec.origin)
    text = read_text(tree, path, name.origin).replace("\r\n", "\n")
    if not text.startswith("#!"):
        message, fix = (
            "A batch script must begin with #!, or sbatch refuses it.",
            "Make its first line #!/bin/sh.",
        )
        raise Refusal(error("bad-script", Origin(path), message, fix))
    return path, text


def _passed_over(tree: Tree, spec: ClusterSpec) -> Iterator[Finding]:
    """Files whose names suggest that they are read, and which are not."""
    used = {*spec.values_files, *spec.extra_confs}
    for folder in spec.folders:
        for name, key in (("values.yaml", "values"), ("values.yml", "values"), ("extra.conf", "extraConf")):
            path = posixpath.join(folder.path, name)
            if path not in used and tree.fingerprint(path) is not None:
                message = f"Nothing reads {name}, since `{key}` in cluster.yaml does not name it."
                yield warning("no-effect", Origin(path), message, f"Name it in `{key}`, or remove it.")
        for name, fix in _MISPLACED.items():
            path = posixpath.join(folder.path, name)
            if path not in used and tree.fingerprint(path) is not None:
                yield warning(
                    "no-effect", Origin(path), f"Nothing reads a {name} in a cluster's folder.", fix
                )


def _missing_charts(tree: Tree, spec: ClusterSpec) -> Iterator[Finding]:
    for chart in spec.settings.get("charts").elements if spec.target == "helm" else ():
        given = chart.get("path")
        # Rendering reports a path that leaves the repository.
        with suppress(Refusal):
            if given.text and given.origin:
                path = path_in(given, spec.origin)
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
