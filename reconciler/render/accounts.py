"""The accounts, associations and QoS of cluster.yaml."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches

from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.rendered import Rendered
from reconciler.render.settings import text_of
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.sacctmgr import ASSOCIATION_OPTIONS, QOS_OPTIONS, Entry, Key
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_NAME = r"[a-z0-9_][a-z0-9_.-]{0,63}"
_RESOURCE = r"[a-zA-Z][\w/:.-]*=\d+[KMGTP]?"
_TIME = (r"\d+(-\d+)?(:\d+){0,2}", "a time such as 2-00:00:00")
_FORMS = {
    **dict.fromkeys(("MaxWall", "GrpWall", "PreemptExemptTime"), _TIME),
    **dict.fromkeys(("UsageFactor", "UsageThreshold", "LimitFactor"), (r"\d+(\.\d+)?", "a number")),
    **dict.fromkeys(("QOS", "Preempt"), (f"{_NAME}(,{_NAME})*", "names of QoS")),
    **dict.fromkeys(("Flags", "PreemptMode"), ("[A-Za-z]+(,[A-Za-z]+)*", "words")),
    "DefaultQOS": (_NAME, "the name of a QoS"),
    "Fairshare": (r"\d+|parent", "a whole number, or parent"),
}
_TRES_FORM = (f"{_RESOURCE}(,{_RESOURCE})*", "amounts such as cpu=64,gres/gpu=8")
_NAMES_QOS = ("QOS", "DefaultQOS", "Preempt")


@dataclass
class Declared:
    # Parents come before their children.
    entries: list[Entry] = field(default_factory=list)
    origins: dict[Key, Origin] = field(default_factory=dict)

    def add(self, entry: Entry, at: Origin) -> None:
        if entry.key not in self.origins:
            self.entries.append(entry)
            self.origins[entry.key] = at


def declared_in(spec: ClusterSpec, findings: list[Finding]) -> Declared:
    declared, settings = Declared(), spec.settings
    for name, value in sorted(settings.get("qos").entries.items()):
        at = value.origin or spec.origin
        if _is_name(name, at, findings):
            declared.add(Entry("qos", name, options=_options(value, QOS_OPTIONS, at, findings)), at)
    _add_accounts(spec, declared, findings)
    for name, user in sorted(settings.get("users").entries.items()):
        at = user.origin or spec.origin
        options = _options(user.get("config"), ASSOCIATION_OPTIONS, at, findings)
        for number, account in enumerate(user.get("accounts").elements):
            if _is_name(account.text, account.origin or at, findings):
                declared.add(Entry("user", name, account.text, options, number == 0), account.origin or at)
    known = {"", "root", *settings.get("accounts").entries}
    for entry in declared.entries:
        if entry.account not in known:
            message = f"Account {entry.account} is not declared, so it must already be in the database."
            fix = "Add it under accounts, unless it is kept by hand."
            findings.append(warning("undeclared-account", declared.origins[entry.key], message, fix))
    return declared


def origin_key(key: Key) -> tuple[str, str]:
    """Where `Rendered.origins` has the line of an account, an association or a QoS."""
    return key[0], "/".join(key[1:])


def entries_of(rendered: Rendered) -> list[Entry]:
    return [Entry(**each) for each in rendered.details.get("ledger", [])]


def qos_to_be_found(rendered: Rendered, fallback: Origin) -> dict[str, Origin]:
    """The undeclared QoS of a cluster with a slurmdbd of ours, which must be in its database already."""
    if "ledger" not in rendered.details:
        return {}
    entries = entries_of(rendered)
    origins = {each.key: rendered.origins.get(origin_key(each.key), fallback) for each in entries}
    return undeclared_qos(rendered.files, entries, origins, fallback)


def missing_qos(name: str, at: Origin) -> Finding:
    message = f"QoS {name[:64]} is neither declared nor kept in the database."
    return error("unknown-qos", at, message, "Add it under qos in cluster.yaml, or with sacctmgr.")


def undeclared_qos(
    files: SlurmFiles, entries: list[Entry], origins: dict[Key, Origin], fallback: Origin
) -> dict[str, Origin]:
    """Each QoS that a partition or an entry names and Git does not declare, with where it is named."""
    named = [
        (line.option(key) or "", line.origin)
        for line in conf.effective(files).partitions.values()
        for key in ("QOS", "AllowQos", "DenyQos")
    ]
    named += [(each.options.get(key, ""), origins.get(each.key)) for each in entries for key in _NAMES_QOS]
    known = {"", "all", "normal", *(each.name for each in entries if each.kind == "qos")}
    return {
        name: at or fallback
        for names, at in reversed(named)
        for name in names.lower().split(",")
        if name not in known
    }


def _add_accounts(spec: ClusterSpec, declared: Declared, findings: list[Finding]) -> None:
    accounts = spec.settings.get("accounts").entries
    children: dict[str, list[str]] = {}
    for name, value in sorted(accounts.items()):
        parent = "" if name == "root" else value.get("parent").text or "root"
        children.setdefault(parent if parent in accounts else "", []).append(name)
    order = children.pop("", [])
    for name in order:  # It grows by each account's children.
        order += children.pop(name, [])
        value = accounts[name]
        parent, at = value.get("parent").text or "root", value.origin or spec.origin
        if _is_name(name, at, findings) and _is_name(parent, at, findings):
            options = _options(value.get("config"), ASSOCIATION_OPTIONS, at, findings)
            declared.add(Entry("account", name, "" if name == "root" else parent, options), at)
    for name in sorted(name for some in children.values() for name in some)[:1]:
        at = accounts[name].get("parent").origin or spec.origin
        message = f"The parents of account {name[:64]} go round in a circle."
        findings.append(error("account-cycle", at, message, "Give one of them the parent root."))


def _is_name(name: str, at: Origin, findings: list[Finding]) -> bool:
    # sacctmgr would take these for its own words.
    if re.fullmatch(_NAME, name) and name not in ("where", "set"):
        return True
    fix = "Use up to 64 lower-case letters, digits, dots, dashes and underscores."
    findings.append(error("bad-name", at, f"{name[:64]!r} can't name an account or a QoS.", fix))
    return False


def _options(section: Value, known: list[str], fallback: Origin, findings: list[Finding]) -> dict[str, str]:
    spelling, options = {key.lower(): key for key in known}, {}
    for written, value in section.entries.items():
        key, text, at = spelling.get(written.lower()), text_of(value), value.origin or fallback
        if key is None:
            close = get_close_matches(written.lower()[:40], spelling, n=1)
            fix = (
                f"Did you mean {spelling[close[0]]}?" if close else f"Use one of {', '.join(sorted(known))}."
            )
            findings.append(error("unknown-key", at, f"{written[:40]} can't be set here.", fix))
            continue
        pattern, form = _TRES_FORM if "TRES" in key else _FORMS.get(key, (r"\d{1,9}", "a whole number"))
        if re.fullmatch(pattern, text, re.ASCII):
            options[key] = text
        elif text:
            message = f"{key} takes {form}, not {text[:40]!r}."
            findings.append(error("bad-value", at, message, "Correct it. To lift a limit, remove its key."))
    return options
