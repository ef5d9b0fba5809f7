"""`compute.pyxis`: the plugin's line, enroot.conf, and the pods that can run them. The image brings both."""

import re
from collections.abc import Sequence
from dataclasses import asdict

from reconciler.components.feature import SETUP, Feature, script_of
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.pods import api_value
from reconciler.render.rendered import Object
from reconciler.render.settings import has_control_character
from reconciler.render.stock import default_repository, user_set
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import layout
from reconciler.workloads.objects import main_container

# Slurm looks for it in PluginDir, where Pyxis' packages put it.
_PLUGIN = "spank_pyxis.so"
_LOADS_PYXIS = re.compile(r"(?i)\s*(required|optional|include)\s+[^\s#]*pyxis")
_PLAIN_PROFILES = {"runtime/default": "RuntimeDefault", "unconfined": "Unconfined"}


class Pyxis(Feature):
    name = "pyxis"

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        written = user_set(spec.given.at("compute.pyxis"))
        return written if written.data and written.get("enabled").data is not False else None

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self._values = spec.values.at("compute.pyxis")
        self._at = spec.given.at("compute.pyxis").origin or spec.origin
        self.details["at"] = asdict(self._at)
        self._apparmor = self._apparmor_profile()
        if lines := self._enroot_lines():
            self.files["slurmcd/enroot.conf"] = SlurmFile.from_lines(lines)
            self.files[f"{SETUP}/enroot"] = script_of(__package__, "link_enroot_conf.sh")

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        options = self._values.get("plugstackOptions")
        # plugstack.conf may include any of the others.
        confs = (file for path, file in files.items() if path.endswith(".conf"))
        own = [at or self._at for file in confs for text, at in file.lines() if _LOADS_PYXIS.match(text)]
        if not own:
            words = ["optional", _PLUGIN, *(each.text for each in options.elements if self._is_word(each))]
            line = " ".join(words), options.origin or self._at
            self.files["plugstack.conf"] = SlurmFile.from_lines([*files["plugstack.conf"].lines(), line])
        elif options.origin and options.data:
            message = f"plugstackOptions has no effect, since {own[0]} loads Pyxis already."
            self.findings.append(warning("no-effect", options.origin, message, "Keep one of the two."))

    def fit(self, component: str, pod: Object) -> None:
        if component not in (layout.WORKER, layout.LOGIN):
            return
        container, stock = main_container(pod), default_repository(component)
        repository, _, tag = container["image"].partition(":")
        if repository == stock and "@" not in tag and not _mentions(self.spec.given, stock):
            container["image"] = f"{stock}-pyxis:{tag}"
        if component != layout.WORKER:
            return
        if self._apparmor:
            context = container.get("securityContext", {})
            container["securityContext"] = {"appArmorProfile": self._apparmor, **context}
        if written := api_value(user_set(self._values.get("podSecurityContext"))):
            # SUNK's default has the type, so its users may have written only the path.
            if isinstance(seccomp := written.get("seccompProfile"), dict) and "localhostProfile" in seccomp:
                seccomp.setdefault("type", "Localhost")
            pod["securityContext"] = pod.get("securityContext", {}) | written

    def _is_word(self, option: Value) -> bool:
        if re.fullmatch(r"[!-~]{1,200}", option.text) and "#" not in option.text:
            return True
        message = "An option of Pyxis must be one word of at most 200 ASCII characters, with no #."
        self._refuse("unsafe-value", option, message, "Write it like container_scope=global, one to an item.")
        return False

    def _enroot_lines(self) -> list[tuple[str, Origin | None]]:
        lines = []
        for key, value in sorted(self._values.get("enrootConfig").entries.items()):
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key):
                message = f"{key[:40]!r} can't be a setting of enroot."
                self._refuse("unsafe-value", value, message, "Write a name such as ENROOT_MOUNT_HOME.")
            elif isinstance(value.data, dict | list) or has_control_character(value.text):
                self._refuse("unsafe-value", value, f"{key[:40]} must be one line of text.", "Make it one.")
            elif not value.is_null:
                lines.append((f"{key} {value.text}", value.origin))
        return lines

    def _apparmor_profile(self) -> Object | None:
        """Only one that is written out, since a pod can't start on a machine that lacks its profile."""
        value = user_set(self._values.get("appArmorProfile"))
        if value.text in _PLAIN_PROFILES:
            return {"type": _PLAIN_PROFILES[value.text]}
        if named := re.fullmatch(r"localhost/(\S+)", value.text):
            return {"type": "Localhost", "localhostProfile": named[1]}
        if value.text:
            message = f"{value.text[:40]!r} is not an AppArmor profile."
            self._refuse(
                "bad-setting", value, message, "Write localhost/NAME, runtime/default or unconfined."
            )
        return None

    def _refuse(self, id: str, value: Value, message: str, fix: str) -> None:
        self.findings.append(error(id, value.origin or self._at, message, fix))


def _mentions(value: Value, repository: str) -> bool:
    """Whether the user has named that image somewhere, and so means it."""
    below = [*value.entries.values(), *value.elements]
    return value.text.partition(":")[0] == repository or any(_mentions(each, repository) for each in below)
