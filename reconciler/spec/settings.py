"""cluster.yaml."""

import posixpath
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches

from reconciler.findings import Finding, Origin, Refusal, did_you_mean, error
from reconciler.slurm.keys import DEFAULT_RELEASE, RELEASES
from reconciler.slurm.sacctmgr import ASSOCIATION_OPTIONS
from reconciler.spec import sunk_versions
from reconciler.spec.bases import CLUSTER_FILE as CLUSTER_FILE
from reconciler.spec.bases import Folder, merged_settings, read_folders
from reconciler.spec.effect import without_effect
from reconciler.spec.keys import SETTINGS, VALUES
from reconciler.spec.policy import Policy, read_policy
from reconciler.spec.shapes import TARGETS
from reconciler.spec.slinky import keys as slinky_keys
from reconciler.spec.tree import Tree
from reconciler.spec.typecheck import TypeCheck
from reconciler.spec.value import Value

DEFAULTS = {"target": "native", "sunk": sunk_versions.DEFAULT, "slurm": DEFAULT_RELEASE}
CHOICES = {
    "target": TARGETS,
    "sunk": tuple(sunk_versions.VERSIONS),
    "slurm": RELEASES,
    "slinky": slinky_keys.RELEASES,
    "provider": ("crusoe", "slinky"),
}
DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# Kubernetes allows 63 characters, and the names of a cluster's objects add to the cluster's own.
MAX_NAME = 40
MAX_NAMESPACE = 63
# Helm's own limit.
MAX_RELEASE = 53
MAX_VALUES_FILES = 100
_SAFEGUARDS = ("extends", "after", "soak", "smoke", "windows")


def cluster_name(folder: str) -> str:
    return posixpath.basename(folder) or "slurm"


def dns_safe(name: str) -> str:
    return re.sub("[^a-z0-9]+", "-", name.lower()).lstrip("-")[:MAX_NAME].rstrip("-") or "slurm"


def is_dns_label(name: str, limit: int) -> bool:
    return len(name) <= limit and re.fullmatch(DNS_LABEL, name) is not None


@dataclass(frozen=True)
class Settings:
    """A cluster's cluster.yaml over those of its bases, and all that is wrong with them."""

    merged: Value
    folders: list[Folder]
    policy: Policy
    findings: list[Finding]


def read_settings(tree: Tree, folder: str) -> Settings:
    """`Refusal` only if a file is not YAML at all, or a base can't be had."""
    path = posixpath.join(folder, CLUSTER_FILE)
    folders, findings = read_folders(tree, folder)
    written, found = merged_settings(tree, folders)
    check = TypeCheck(SETTINGS, [each.origin.file for each in folders])
    settings = check.run(written)
    policy, of_policy = read_policy(cluster_name(folder), settings, Origin(path))
    findings += found + of_policy
    # Helm never reads this file.
    findings = [each for each in findings + check.findings if not each.id.startswith("helm-")]
    findings = [_with_hint(finding, settings) for finding in findings]
    findings += [finding for _, finding in check.wrong]
    findings += _bad_names(cluster_name(folder), settings, Origin(path))
    for key in CHOICES:
        value = settings.get(key)
        if isinstance(value.data, str) and value.origin:
            findings += bad_choice(key, value.text, value.origin)
    named = [each for one in folders for each in one.written.get("values").elements]
    if len(named) > MAX_VALUES_FILES:
        message = f"A cluster may have at most {MAX_VALUES_FILES} values files."
        at = settings.get("values").origin or named[-1].origin or Origin(path)
        raise Refusal(error("too-large", at, message, "Join some of them."))
    if (target := settings.get("target").text or DEFAULTS["target"]) in TARGETS:
        findings += without_effect(settings, SETTINGS, target)
    return Settings(settings, folders, policy, findings)


def bad_choice(key: str, text: str, at: Origin) -> list[Finding]:
    if text in CHOICES[key]:
        return []
    choices = f"Use one of {', '.join(CHOICES[key])}."
    fix = did_you_mean(text.lower(), CHOICES[key], choices) if key == "target" else choices
    return [error("bad-setting", at, f"{key} can't be {text[:40]!r}.", fix)]


def _bad_names(name: str, settings: Value, file: Origin) -> list[Finding]:
    rule = "lower-case letters, digits and inner hyphens"
    findings = []
    safe = dns_safe(name)
    is_native = (settings.get("target").text or DEFAULTS["target"]) == "native"
    example = dns_safe(f"slurm-{safe}") if is_native and safe[0].isdigit() else safe
    rename = f"Rename the folder, for example to {example}."
    if not is_dns_label(name, MAX_NAME):
        message = f"The folder's name, {name!r}, names the cluster, so it must be at most {MAX_NAME} {rule}."
        findings.append(error("bad-name", file, message, rename))
    elif is_native and name[0].isdigit():
        message = (
            f"The folder's name, {name!r}, begins the names of Services, which must start with a letter."
        )
        findings.append(error("bad-name", file, message, rename))
    namespace = settings.get("namespace")
    if isinstance(namespace.data, str) and not is_dns_label(namespace.text, MAX_NAMESPACE):
        message = f"The namespace {namespace.text[:80]!r} must be at most {MAX_NAMESPACE} {rule}."
        fix = f"Use {dns_safe(namespace.text)}, for example."
        findings.append(error("bad-name", namespace.origin or file, message, fix))
    release = settings.get("release")
    if isinstance(release.data, str) and not is_dns_label(release.text, MAX_RELEASE):
        message = f"The release {release.text[:80]!r} must be at most {MAX_RELEASE} {rule}."
        findings.append(error("bad-name", release.origin or file, message, "Give the name in `helm list`."))
    domain = settings.get("clusterDomain")
    if domain.text and not all(is_dns_label(each, 63) for each in domain.text.removesuffix(".").split(".")):
        message = f"The domain {domain.text[:80]!r} must be {rule}, with dots between."
        findings.append(error("bad-name", domain.origin or file, message, "Give kubelet's clusterDomain."))
    return findings


def _with_hint(finding: Finding, settings: Value) -> Finding:
    """SUNK's values are easily put in the wrong file, and Slurm's options a level too high."""
    key = finding.message.split(" ")[0]
    if finding.id == "unknown-key" and key in settings.entries and key in VALUES.keys:
        return replace(finding, fix=f"{key} is one of SUNK's values: move it to values.yaml.")
    if finding.id == "unknown-key" and (meant := get_close_matches(key.lower(), _SAFEGUARDS, 1, 0.75)):
        message = (
            f"{key} is not a known key. If it is a typo for {meant[0]}, "
            "changes would be applied without that setting."
        )
        return replace(
            finding, severity="error", message=message, fix=f"Write {meant[0]}, or remove the line."
        )
    section, *below = key.split(".")
    if finding.id == "unknown-key" and section in ("accounts", "users") and len(below) > 1:
        options = {each.lower() for each in ASSOCIATION_OPTIONS}
        if below[-1].lower() in options:
            return replace(finding, fix=f"{below[-1]} is one of Slurm's options: put it under `config`.")
    return finding
