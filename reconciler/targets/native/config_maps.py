"""The files in the user's own ConfigMaps. Read into the release, they are checked and rolled back with it."""

from dataclasses import replace

from reconciler.findings import error
from reconciler.kube.ref import Ref
from reconciler.render.job_scripts import HOOKS, file_at, folder_of, idle_parts, names_in
from reconciler.render.rendered import Rendered
from reconciler.render.slurm_files import RESERVED_FILES
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets.base import Target
from reconciler.topology.plan import CONF, YAML


def with_config_maps(target: Target, spec: ClusterSpec, rendered: Rendered) -> Rendered:
    """A part in Git takes the place of one of the same name, and a later ConfigMap's that of an earlier's."""
    sources = {f"compute.{hook.lower()}ConfigMap": f"{folder_of(hook)}/" for hook in HOOKS}
    sources["controller.etcConfigMap"] = ""
    taken = {path.partition("/")[0] for path in rendered.files} | RESERVED_FILES.keys()
    files, findings = {}, list(rendered.findings)
    for key, folder in sources.items():
        for name in names_in(spec.values.at(key)):
            at = name.origin or spec.origin
            found = target.site.kube.get(Ref("v1", "ConfigMap", spec.namespace, name.text))
            # The search for a topology reports a missing etcConfigMap.
            if found is None and folder:
                message = (
                    f"There is no ConfigMap {name.text[:80]} in {spec.namespace}, so its scripts can't run."
                )
                findings.append(
                    error("config-map-missing", at, message, "Create it, or remove its name here.")
                )
            for file, text in (found or {}).get("data", {}).items():
                if folder + file in (CONF, YAML):
                    continue
                if not folder and file in taken:
                    message = f"ConfigMap {name.text} has {file}, which slurmcd makes or files/ holds."
                    findings.append(error("file-given-twice", at, message, "Take it out of the ConfigMap."))
                elif folder + file not in rendered.files:
                    files[folder + file] = file_at(text, at)
    findings += idle_parts({path: file for path, file in files.items() if "/" in path}, spec.origin)
    rendered = replace(rendered, files={**rendered.files, **files}, findings=findings)
    return target.with_files(rendered) if files else rendered
