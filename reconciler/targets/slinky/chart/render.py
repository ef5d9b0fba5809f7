"""The chart's values as a spec: its resources, and the files that the operator will give to Slurm."""

import re
from collections.abc import Iterator

from reconciler.findings import Finding, error, warning
from reconciler.render.rendered import Object, Rendered
from reconciler.render.slurm_files import RESERVED_FILES
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import configless_errors, include_findings
from reconciler.targets.slinky.chart import dcgm, services, unworkable, workers
from reconciler.targets.slinky.chart.printing import Line, Printer, as_block, without_nulls
from reconciler.targets.slinky.chart.release import HelmRelease
from reconciler.targets.slinky.config import undeliverable, whole_conf
from reconciler.targets.slinky.objects import pod_of
from reconciler.targets.slinky.releases import default_files, default_keys, owned_keys

# Each map of files: its ConfigMap, what is put before a name, slurm.conf's key, and the folder in files/.
_FILES = {
    "configFiles": ("config-extra", "", "", ""),
    "prologSlurmctldScripts": ("prolog-slurmctld-scripts", "prolog-slurmctld-", "PrologSlurmctld", None),
    "epilogSlurmctldScripts": ("epilog-slurmctld-scripts", "epilog-slurmctld-", "EpilogSlurmctld", None),
    "prologScripts": ("prolog-scripts", "prolog-", "Prolog", "prolog.d"),
    "epilogScripts": ("epilog-scripts", "epilog-", "Epilog", "epilog.d"),
}
# The pods, Services and volumes are built round these.
_FIXED = "SlurmUser SlurmctldHost SlurmctldPort SlurmdPort StateSaveLocation AuthType CredType AuthAltTypes"


def files_config_map(name: str) -> str:
    return f"{name}-{_FILES['configFiles'][0]}"


def render(spec: ClusterSpec) -> tuple[Rendered, dict[str, dict[str, str]]]:
    """Also returns the Secrets that are to be made once."""
    release = HelmRelease(spec, Printer(spec.origin))
    values, findings = release.values, release.printer.findings
    _refuse_what_is_elsewhere(release)
    unworkable.check(release)
    services.add_priority_class(release)
    services.add_extra_objects(release)
    files, refs, scripts = _add_files(release)
    has_accounting = bool(values.at("accounting.enabled").data)
    if has_accounting:
        services.add_accounting(release)
    sets = workers.add_node_sets(release)
    lines = [
        *release.printer.settings(values.get("controller"), "extraConf", "extraConfMap"),
        *workers.partition_lines(release, [each.name for each in sets.sets]),
        *spec.extra_conf.lines(),
    ]
    extra = as_block(lines, keeps_last_break=not release.since("1.2"))
    controller = _add_controller(release, extra.text, refs, has_accounting=has_accounting)
    services.add_rest_api(release)
    services.add_login_sets(release)

    files = default_files(spec.slinky) | files
    owned = owned_keys(
        spec, release.name, controller["spec"].get("clusterName") or f"{spec.namespace}_{release.name}"
    )
    theirs = {key: value for key, value in owned.items() if value} | default_keys(
        spec.slinky,
        cgroups=not re.search("(?im)^CgroupPlugin=disabled", files["cgroup.conf"].text),
        slurmdbd=f"{release.name}-accounting" if has_accounting else None,
    )
    theirs["AuthAltParameters"] += ",jwks=/etc/slurm/jwks.json" * ("jwksKeyRef" in release.key_refs)
    theirs |= {"MetricsType": "metrics/openmetrics"} if values.at("controller.metrics.enabled").data else {}
    files["slurm.conf"] = whole_conf(spec, theirs, extra.lines(), findings, made=[*scripts, *sets.lines])
    findings += _fixed_keys(extra, theirs, spec)
    findings += configless_errors(theirs["SlurmctldParameters"], files["slurm.conf"])
    findings += include_findings(extra, _mounted(values.at("restapi.slurmrestd")))
    findings += _left_down(release, files["slurm.conf"]) if sets.sets else []
    rendered = Rendered(
        objects=release.objects,
        files=files,
        controller_image=controller["spec"]["slurmctld"]["image"],
        controller_pod=pod_of(controller, "slurmctld"),
        workers=sets.sets,
        findings=findings,
        origins=release.origins,
    )
    return rendered, release.made_once


def _refuse_what_is_elsewhere(release: HelmRelease) -> None:
    external, namespace = release.values.at("controller.external"), release.values.get("namespaceOverride")
    if external.data:
        message = "With an external controller, slurmcd could neither try a commit nor see it live."
        release.error("controller-external", external, message, "Leave this release to Helm.")
    if namespace.text not in ("", release.spec.namespace):
        message = (
            f"namespaceOverride is {namespace.text[:64]}, and the cluster is in {release.spec.namespace}."
        )
        release.error(
            "bad-setting", namespace, message, f"Set `namespace: {namespace.text[:64]}` in cluster.yaml."
        )


def _add_files(release: HelmRelease) -> tuple[dict[str, SlurmFile], Object, list[Line]]:
    """Returns the files, the Controller's references to them, and the lines that run the scripts."""
    files: dict[str, SlurmFile] = {}
    refs: Object = {}
    scripts: list[Line] = []
    for section, (suffix, prefix, key, _) in _FILES.items():
        word = prefix.removesuffix("-")
        groups = {suffix: _files_of(release, section), f"{word}-dcgm": dcgm.scripts(release, word)}
        for suffix, some in ((suffix, some) for suffix, some in groups.items() if some):
            data = {name: file.text for name, file in some.items()}
            release.add("v1", "ConfigMap", f"{release.name}-{suffix}", release.values.get(section), data=data)
            refs.setdefault(f"{section.removesuffix('s')}Refs", []).append(
                {"name": f"{release.name}-{suffix}"}
            )
            for name, file in some.items():
                release.printer.findings += undeliverable(name, file, files, release.spec.origin)
                files[name] = file
        folder = f"{conf.CONF_DIR}/" * key.endswith("Slurmctld")
        named = sorted(each for some in groups.values() for each in some.items()) if key else []
        scripts += [(f"{key}={folder}{name}", file.origin(1)) for name, file in named]
    return files, refs, scripts


def _files_of(release: HelmRelease, section: str) -> dict[str, SlurmFile]:
    """From the values, and from the cluster's files/."""
    _, prefix, _, folder = _FILES[section]
    given = release.values.get(section).entries.items()
    listed = [(name, as_block(text.lines())) for name, text in given if not text.is_null]
    for path, file in release.spec.files.items():
        top, _, name = path.partition("/")
        home = top if name and top in ("prolog.d", "epilog.d") else ""
        listed += [(name if home else path, file)] * (home == folder)
    files: dict[str, SlurmFile] = {}
    for name, file in listed:
        at = file.origin(1) or release.printer.at(release.values.get(section, name))
        if prefix + name in RESERVED_FILES:
            message, fix = (
                f"The operator makes {name} itself.",
                "Remove it. Lines of your own go in extraConf.",
            )
            release.printer.findings.append(error("reserved-file", at, message, fix))
        else:
            release.printer.findings += undeliverable(prefix + name, file, files, at)
            files[prefix + name] = file
    return files


def _add_controller(release: HelmRelease, extra: str, refs: Object, *, has_accounting: bool) -> Object:
    values = release.values.get("controller")
    persistence = without_nulls(values.get("persistence")) or {}
    if persistence.get("storageClassName") == "-":
        persistence["storageClassName"] = ""
    fields = {
        "accountingRef": {"name": release.name} if has_accounting else None,
        **release.key_refs,
        "clusterName": release.values.get("clusterName").text or None,
        "extraConf": extra or None,
        **refs,
        **{name: release.container(values, name) for name in ("slurmctld", "reconfigure", "logfile")},
        "inplaceReconfigure": values.get("inplaceReconfigure").data if release.since("1.2") else None,
        "template": release.template(values),
        "persistence": persistence or None,
        **{key: without_nulls(values.get(key)) or None for key in ("service", "metrics")},
    }
    return release.add_resource("Controller", release.name, values, fields)


def _fixed_keys(extra: SlurmFile, theirs: dict[str, str], spec: ClusterSpec) -> Iterator[Finding]:
    fixed = {key.lower(): theirs[key] for key in (*_FIXED.split(), "ClusterName")}
    for line in conf.parse(extra):
        if fixed.get(line.key.lower(), line.value) != line.value:
            fix = (
                "Set clusterName in the values." if line.key.lower() == "clustername" else "Remove this line."
            )
            message = f"{line.key} belongs to Slinky's operator, whose pods depend on its own value."
            yield error("owned-key", line.origin or spec.origin, message, fix, line.text)


def _mounted(container: Value) -> list[str]:
    return [each.get("mountPath").text for each in container.get("volumeMounts").elements]


def _left_down(release: HelmRelease, slurm_conf: SlurmFile) -> Iterator[Finding]:
    line = conf.effective_of(conf.parse(slurm_conf)).get("ReturnToService")
    if release.since("1.2") and line is None:
        message = (
            "Slinky 1.2 sets a node DOWN when its pod stops, and with no ReturnToService it stays so. "
            "slurmcd resumes it, but only while slurmcd is running."
        )
        at = release.printer.at(release.values.get("controller"), release.values.get("nodesets"))
        yield warning("nodes-stay-down", at, message, "Add ReturnToService=2 to the controller's extraConf.")
