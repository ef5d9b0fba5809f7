"""All of the components, for one spec."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from reconciler.components.accounting import database, slurmdbd
from reconciler.components.directory.feature import Directory, unnamed_directory
from reconciler.components.feature import Feature
from reconciler.components.features import DORMANT, features_of
from reconciler.components.login import objects as login
from reconciler.components.rest import objects as rest
from reconciler.components.scheduler.feature import owner_findings
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render import labels
from reconciler.render.accounts import declared_in, origin_key, undeclared_qos
from reconciler.render.job_scripts import job_scripts
from reconciler.render.node_sets import NodeSet
from reconciler.render.people import OURS, People, people_files, people_in
from reconciler.render.rendered import Object
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.sections import START
from reconciler.spec.cluster import ClusterSpec
from reconciler.workloads import layout
from reconciler.workloads.objects import main_container, stamp


@dataclass
class Components:
    """Made in two steps, since slurm.conf needs `defaults` and the objects need slurm.conf."""

    spec: ClusterSpec
    sets: list[NodeSet]
    findings: list[Finding]
    features: list[Feature] = field(init=False)
    people: People = field(init=False)
    files: dict[str, SlurmFile] = field(init=False)
    defaults: dict[str, str] = field(init=False)
    options: list[tuple[str, str]] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)
    origins: dict[tuple[str, str], Origin | None] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        spec = self.spec
        self.people = people_in(spec, self.findings)
        self.files, self.defaults = job_scripts(spec, self.findings)
        self.files |= people_files(self.people) | _cleanup_file(spec)
        if spec.values.at("accounting.enabled").data is not False:
            self.defaults["AccountingStorageHost"] = layout.accounting_name(spec.name)
        for path in [path for path in spec.files if path.partition("/")[0] == OURS][:1]:
            at = spec.files[path].origin(1) or spec.origin
            self.findings.append(error("reserved-file", at, f"slurmcd makes {OURS}/ itself.", "Rename it."))
        self.features = features_of(spec, self.sets, self.findings)
        self.details[DORMANT] = spec.dormant
        for feature in self.features:
            self.defaults |= feature.defaults
            self.options += feature.options
        self.findings += unnamed_directory(spec)
        has_directory = any(isinstance(each, Directory) for each in self.features)
        self.people = replace(self.people, has_directory=has_directory)
        self.findings += owner_findings(spec, self.people)
        if self.people.users or has_directory:
            self.details["users"] = {user.name: user.uid for user in self.people.users}

    def add_objects(self, files: SlurmFiles) -> None:
        spec, view = self.spec, conf.effective(files)
        for feature in self.features:
            feature.finish(files, view)
            self.files |= feature.files
            self.details[feature.name] = feature.details
        if hooks := [hook for feature in self.features for hook in feature.hooks.items()]:
            self.files["slurm.conf"] = _with_hooks(files["slurm.conf"], hooks)
        has_storage = "slurmdbd" in view.value("AccountingStorageType")
        if has_storage and view.value("AccountingStorageHost") == layout.accounting_name(spec.name):
            self._add_accounting(files, view)
        else:
            self.findings += without_accounting(spec)
        for each, origin in login.objects(spec, view, self.people, self.findings):
            self._add([each], origin)
        if "users" in self.details:
            self.findings += _pinning_findings(spec, view, self.sets)
        self._add(rest.objects(spec, view, self.findings), spec.given.get("rest").origin)

    def fit(self, objects: list[Object]) -> None:
        """Lets the features change the pods of these."""
        for each in (each for each in objects if each["kind"] == "StatefulSet" and self.features):
            for feature in self.features:
                feature.fit(each["metadata"]["labels"][labels.NAME], each["spec"]["template"]["spec"])
            stamp(each["spec"]["template"])

    def unreached(self, objects: list[Object], origins: dict[tuple[str, str], Origin]) -> list[Finding]:
        """The workloads in which the declared users can't be written to /etc/passwd."""
        found = []
        for each in objects if "users" in self.details else []:
            if each["kind"] != "StatefulSet":
                continue
            name, pod = each["metadata"]["name"], each["spec"]["template"]["spec"]
            security = pod.get("securityContext", {}) | main_container(pod).get("securityContext", {})
            if security.get("runAsUser") or security.get("readOnlyRootFilesystem"):
                message = f"{name} can't write /etc/passwd, so it won't know the declared users."
                fix = "Remove runAsUser and readOnlyRootFilesystem, or build the users into its image."
                at = origins.get(("StatefulSet", name), self.spec.origin)
                found.append(warning("users-not-installed", at, message, fix))
        return found

    def _add(self, objects: list[Object], origin: Origin | None) -> None:
        self.objects += objects
        self.origins |= {(each["kind"], each["metadata"]["name"]): origin for each in objects}

    def _add_accounting(self, files: SlurmFiles, view: conf.Effective) -> None:
        spec, findings = self.spec, self.findings
        storage = database.database_of(spec, findings)
        file = self.files["slurmdbd.conf"] = slurmdbd.conf_file(spec, view, storage, findings)
        if storage.is_bundled:
            self._add(database.objects(spec, storage, findings), spec.given.get("database").origin)
        self._add(slurmdbd.objects(spec, view, storage, file), spec.given.get("accounting").origin)
        self.details["ledger"], origins = ledger_of(spec, files, self.people, findings)
        self.origins |= origins


def _with_hooks(file: SlurmFile, hooks: list[tuple[str, str]]) -> SlurmFile:
    """On a line of its own each runs ahead of the user's, where a default would give way to those."""
    lines = file.lines()
    for key, path in hooks:
        first = (
            at
            for at, (text, _) in enumerate(lines)
            if text == START or text.lower().startswith(f"{key.lower()}=")
        )
        lines.insert(next(first), (f"{key}=/etc/slurm/{path}", None))
    return SlurmFile.from_lines(lines)


def ledger_of(
    spec: ClusterSpec, files: SlurmFiles, people: People, findings: list[Finding]
) -> tuple[list[dict[str, Any]], dict[tuple[str, str], Origin]]:
    """The declared entries of the accounting database, as a release stores them, and their lines."""
    declared = declared_in(spec, findings)
    for name, at in undeclared_qos(files, declared.entries, declared.origins, spec.origin).items():
        message = (
            f"QoS {name[:64]} is not declared, so the commit is held unless the accounting database has it."
        )
        findings.append(warning("undeclared-qos", at, message, "Add it under qos in cluster.yaml."))
    enrolled = {each.name for each in declared.entries if each.kind == "user"}
    for user in people.users if conf.effective(files).value("AccountingStorageEnforce") else []:
        if user.name not in enrolled:
            message = f"{user.name} is in no account, so Slurm will refuse their jobs."
            findings.append(
                warning(
                    "user-without-account", user.origin, message, "List their `accounts` in cluster.yaml."
                )
            )
    origins = {origin_key(key): at for key, at in declared.origins.items()}
    return [asdict(each) for each in declared.entries], origins


def _pinning_findings(spec: ClusterSpec, view: conf.Effective, sets: list[NodeSet]) -> list[Finding]:
    """Root's own jobs run without the capability, so a first trial does not show that it is missing."""
    message = "Without SYS_NICE, task/affinity can't pin a user's task, and every such job is requeued."
    found = []
    for each in sets if "affinity" in view.value("TaskPlugin") else []:
        context = each.values.get("securityContext")
        added = context.at("capabilities.add")
        if not context.get("privileged").data and not {"SYS_NICE", "ALL"} & {c.text for c in added.elements}:
            at = added.origin or each.origin or spec.origin
            found.append(warning("missing-capability", at, message, "Add SYS_NICE to this list."))
    return found


def without_accounting(spec: ClusterSpec) -> list[Finding]:
    users = spec.settings.get("users").entries.values()
    named = [spec.settings.get("accounts"), spec.settings.get("qos")]
    named += [user.get(key) for user in users for key in ("accounts", "config")]
    message = "Accounts, associations and QoS have no effect, since this cluster runs no slurmdbd."
    found = [each.origin for each in named if each.data and each.origin]
    return [warning("no-effect", at, message, "Turn accounting on, or remove them.") for at in found[:1]]


def _cleanup_file(spec: ClusterSpec) -> dict[str, SlurmFile]:
    """The arguments of cleanup.sh. In a file, they can change without a restart."""
    values = spec.values.get("cleanupCompleting")
    if values.get("enabled").data is False:
        return {}
    times = [values.get(key).data for key in ("intervalSeconds", "timeoutSeconds")]
    words = [str(max(int(each), 1)) if isinstance(each, int | float) else "2400" for each in times]
    words += [key for key in ("deleteInvalidNodes", "dryRun", "verbose") if values.get(key).data is True]
    return {layout.CLEANUP: SlurmFile(" ".join(words) + "\n")}
