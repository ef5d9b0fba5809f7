"""`slurmConfig.namespaceConfig` as Slurm's namespace/linux plugin."""

import json
from collections.abc import Sequence

from reconciler.components.feature import Feature
from reconciler.components.namespaces.options import SCRIPTS, Options, is_within, slurm_name, unknown_key
from reconciler.digest import digest
from reconciler.findings import Finding, Origin, error
from reconciler.render.node_sets import NodeSet
from reconciler.render.rendered import Object
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout
from reconciler.workloads.objects import add_env, main_container

FILE = "namespace.yaml"
# In a worker's environment: what worker.sh is to try, and a digest, so that any change replaces the pod.
MARK = "SLURMCD_NAMESPACES"
_SECTION = "slurmConfig.namespaceConfig"
_KEYS = ["enabled", "defaults"]
_PLUGIN = "namespace/linux"
_OR_OFF = "or set namespaceConfig.enabled to false."


class Namespaces(Feature):
    name = "namespaces"

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        section = spec.given.at(_SECTION)
        self._at = section.origin or spec.origin
        for key, value in section.entries.items():
            if key not in _KEYS:
                findings.append(unknown_key("", key, _KEYS, value.origin or self._at))
        self._options = Options(section.get("defaults"), self._at, findings)
        self.files[FILE] = _file(self._options, self._at)
        self.details["mark"] = " ".join([*_needs(self._options), digest(self.files[FILE].text)])
        self.options = [("PrologFlags", "Contain")]
        if spec.slurm < "25.11":
            message = f"namespaceConfig needs Slurm 25.11 or later, and this cluster has {spec.slurm}."
            self._refuse(self._at, message, f"Upgrade Slurm first, {_OR_OFF}")
        else:
            self.defaults["NamespaceType"] = _PLUGIN

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        section = spec.given.at(_SECTION)
        return (
            section if isinstance(section.data, dict) and section.get("enabled").data is not False else None
        )

    def finish(self, files: SlurmFiles, view: conf.Effective) -> None:
        if own := self.spec.files.get(FILE):
            message = f"{FILE} is given twice: as this file, and as {_SECTION} in the values."
            at = own.origin(1) or self._at
            self.findings.append(error("file-given-twice", at, message, f"Remove the file, {_OR_OFF}"))
        self._check_plugin(view)
        line = conf.effective(files, "cgroup.conf").get("CgroupPlugin")
        if line and line.value in ("disabled", "cgroup/v1"):
            message = f"namespaceConfig needs cgroup v2, and CgroupPlugin is {line.value}."
            self._refuse(line.origin, message, f"Remove this line, {_OR_OFF}")
        for each in self.sets:
            self._check_rights(each)

    def fit(self, component: str, pod: Object) -> None:
        if component == layout.WORKER:
            add_env(pod, **{MARK: self.details["mark"]})
            self._check_room(pod)

    def _check_plugin(self, view: conf.Effective) -> None:
        for line in filter(None, map(view.get, ("NamespaceType", "JobContainerType"))):
            if line.key.lower() == "jobcontainertype" or line.value not in (_PLUGIN, "linux"):
                message = f"This line is at odds with namespaceConfig, which sets NamespaceType={_PLUGIN}."
                self._refuse(line.origin, message, f"Remove it, {_OR_OFF}")
        if self.defaults and not view.get("NamespaceType"):
            message = "namespaceConfig needs NamespaceType, which slurmConfig removes."
            at = self.spec.given.at("slurmConfig.NamespaceType").origin
            self._refuse(at, message, f"Leave that key out, {_OR_OFF}")

    def _check_rights(self, node_set: NodeSet) -> None:
        context = node_set.values.get("securityContext")
        added = context.at("capabilities.add")
        if context.get("privileged").data is True:
            return
        if not {"SYS_ADMIN", "ALL"} & {each.text for each in added.elements}:
            message = f"namespaceConfig needs SYS_ADMIN, which the workers of {node_set.name} lack."
            self._refuse(added.origin, message, f"Add it to their capabilities, {_OR_OFF}")
        if {"CLONE_NEWPID", "CLONE_NEWUSER"} <= {*self._options.items("cloneNsFlags")}:
            message = "With CLONE_NEWUSER, Linux mounts a job's own /proc only in a privileged container."
            fix = f"Remove one of the two flags, or make {node_set.name} privileged."
            self._refuse(self._options.origin("cloneNsFlags"), message, fix)

    def _check_room(self, pod: Object) -> None:
        """As slurmd starts, it deletes from basePath the folders of all jobs that it does not run."""
        base = self._options.base_path
        mounts = [
            each
            for each in main_container(pod)["volumeMounts"]
            if each.get("mountPath") and is_within(base, str(each["mountPath"]))
        ]
        if not mounts or "%" in base:
            return
        name = max(mounts, key=lambda each: len(str(each["mountPath"]))).get("name")
        if not any(
            each.get("name") == name and {"emptyDir", "ephemeral"} & {*each} for each in pod["volumes"]
        ):
            message = f"Workers may share {base}, and each would delete the files of the others' jobs."
            self._refuse(self._options.origin("basePath"), message, "End it with /%n, the node's name.")

    def _refuse(self, at: Origin | None, message: str, fix: str) -> None:
        if (found := error("namespaces-unworkable", at or self._at, message, fix)) not in self.findings:
            self.findings.append(found)


def _needs(options: Options) -> list[str]:
    scripts = [path for key in SCRIPTS for path in options.items(key)]
    return [
        f"{'make' if options.values.get('autoBasePath') else 'folder'}={options.base_path}",
        *(f"folder={path}" for path in options.items("dirs")),
        *(f"program={path}" for path in scripts),
        "mount",
    ]


def _file(options: Options, at: Origin) -> SlurmFile:
    values = options.values | {"cloneNsFlags": options.items("cloneNsFlags") or ["CLONE_NEWNS"]}
    lines = [
        (f"  {slurm_name(key)}: {json.dumps(value)}", options.origin(key)) for key, value in values.items()
    ]
    return SlurmFile.from_lines([("defaults:", at), *lines])
