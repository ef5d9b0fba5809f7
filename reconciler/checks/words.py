"""Values made of words from a list: flags, options and plugins."""

import re
from collections.abc import Iterator
from functools import cache

from reconciler.checks.replaced import NOW_THE_DEFAULT, REMOVE, instead_of_option, keys_with_option
from reconciler.checks.report import Problem, Report, quote
from reconciler.findings import first_few
from reconciler.slurm.keys import RELEASES, Key, canonical, words_of

# Slurm adds the `task/` or the like to these plugins' names. The others must be given in full.
_SHORT_NAMES = (
    *("AcctGatherEnergyType", "AcctGatherInterconnectType", "AuthAltTypes", "BurstBufferType"),
    *("CliFilterPlugins", "CredType", "HashPlugin", "JobSubmitPlugins", "MpiDefault", "NamespaceType"),
    *("NodeFeaturesPlugins", "PrEpPlugins", "TaskPlugin", "TLSType"),
)
# The fixes for an option that Slurm has dropped with no loss.
_HARMLESS = (NOW_THE_DEFAULT, REMOVE)
_FATAL_OPTIONS = {"max_job_bf": "bf_max_job_test"}
_FATAL_VALUES = re.compile(r"(?i)(conmgr_\w+_timeout|min_exempt_priority)=-.*|conmgr_max_connections=0")
_REPLACED_PLUGINS = {
    "select/cons_res": "select/cons_tres",
    "select/serial": "select/cons_tres",
    "accounting_storage/filetxt": "accounting_storage/slurmdbd, or JobCompType=jobcomp/filetxt",
    "accounting_storage/mysql": "accounting_storage/slurmdbd, and name the database in slurmdbd.conf",
}


def _items(key: Key, value: str) -> list[str]:
    single = key.type in ("choice", "plugin", "site-plugin")
    return [value] if single else [item for item in value.split(",") if item]


@cache
def option_names(release: str, key: Key) -> dict[str, str]:
    return {word.partition("=")[0].lower(): word.partition("=")[0] for word in words_of(release, key)}


def _fix(report: Report, key: Key, word: str, known: list[str]) -> str:
    if instead := instead_of_option(key.name, word):
        return instead
    is_list = key.type in ("options", "flags", "loose-flags") and canonical(key.name, report.release)
    if is_list and (homes := keys_with_option(report.release, word)) and key.name not in homes:
        return f"Move it to {' or '.join(homes)}, where it belongs."
    if is_list and key.type == "options" and (own := canonical(word, report.release)):
        return f"{own} is a key: give it a line of its own."
    others = [release for release in RELEASES if word.lower() in option_names(release, key)]
    if others and report.release not in others:
        return f"It exists only in Slurm {', '.join(others)}."
    listed = (
        f"Choose from {', '.join(known)}." if 0 < len(known) <= 12 else "Remove it, or see Slurm's manual."
    )
    return report.suggest(word, known, listed)


def check_flags(report: Report, key: Key, value: str) -> Iterator[Problem]:
    """One unknown word makes Slurm refuse the value or, for loose flags, garble it."""
    known = list(words_of(report.release, key))
    lower = {word.lower() for word in known}
    for item in _items(key, value):
        if item.lower() not in lower:
            message = f"{key.name} can't hold {quote(item)} in Slurm {report.release}."
            fix = _fix(report, key, item, known)
            yield Problem("bad-value", "warning" if key.type == "loose-flags" else "error", message, fix)


def check_options(report: Report, key: Key, value: str) -> Iterator[Problem]:
    """Words that Slurm searches the value for, so that it never notices a wrong one."""
    names = option_names(report.release, key)
    forms = {
        (name.lower(), bool(equals)): takes
        for name, equals, takes in (word.partition("=") for word in words_of(report.release, key))
    }
    unknown: dict[str, list[str]] = {}  # By their fix.
    for item in _items(key, value):
        name, equals, argument = item.strip().partition("=")
        takes = forms.get((name.lower(), bool(equals)))
        if name.lower() in _FATAL_OPTIONS and equals and key.name == "SchedulerParameters":
            fix = f"Use {_FATAL_OPTIONS[name.lower()]}."
            yield Problem("bad-value", "error", f"With {quote(name)}, slurmctld exits.", fix)
        elif name.lower() not in names:
            unknown.setdefault(_fix(report, key, name, list(names.values())), []).append(name)
        elif takes is None and equals:
            message = f"{quote(name)} takes no value, and {quote(item)} does not turn it off."
            yield Problem("bad-option-value", "warning", message, "Give the name alone, or leave it out.")
        elif takes is None:
            message = f"{quote(name)} does nothing without a value."
            yield Problem("bad-option-value", "warning", message, "Add = and a value.")
        elif takes and not _within(argument, takes):
            span = "" if takes == "#" else f" from {takes.replace(':', ' to ')}"
            message = (
                f"{quote(name)} takes a whole number{span}, so Slurm won't use {quote(argument)} as written."
            )
            fatal = _FATAL_VALUES.fullmatch(item)
            yield Problem(
                "bad-option-value", "error" if fatal else "warning", message, "Give it plain digits."
            )
    needless = [fix for fix in unknown if fix.startswith("Remove it") and fix not in _HARMLESS]
    if len(needless) > 1:
        unknown["Remove them."] = [name for fix in needless for name in unknown.pop(fix)]
    for fix, typed in unknown.items():
        listed, outcome = first_few([*map(quote, typed)], 4), "they are" if len(typed) > 1 else "it is"
        message = f"{key.name} has no option {listed} in Slurm {report.release}, so {outcome} ignored."
        yield Problem("unknown-option", "info" if fix in _HARMLESS else "warning", message, fix)


def _within(argument: str, span: str) -> bool:
    if not re.fullmatch(r"-?[0-9]{1,20}", argument):
        return False
    low, _, high = span.partition(":")
    # Many options take -1 to mean "off".
    return int(low) <= int(argument) <= int(high) if high else int(argument) >= -1


def check_plugins(report: Report, key: Key, value: str) -> Iterator[Problem]:
    known = list(words_of(report.release, key))
    accepted = set(known)
    if key.table in _SHORT_NAMES:
        accepted |= {plugin.partition("/")[2] for plugin in known}
    if any(plugin.endswith("/none") for plugin in known) and _means_none(key, value):
        return
    for item in _items(key, value):
        if item in accepted:
            continue
        message = f"Slurm {report.release} has no {key.name} plugin {quote(item)}"
        fix = (
            f"Use {_REPLACED_PLUGINS[item]}." if item in _REPLACED_PLUGINS else _fix(report, key, item, known)
        )
        if key.type.startswith("site-"):  # Sites write their own plugins of these kinds.
            yield Problem("unknown-plugin", "warning", f"{message}, unless your image adds it.", fix)
        else:
            yield Problem("unknown-plugin", "error", f"{message}.", fix)


def _means_none(key: Key, value: str) -> bool:
    if key.name == "TopologyPlugin":
        return value.lower().removeprefix("topology/") in ("none", "default")
    exact = key.name in ("AuthType", "AuthAltTypes", "CredType", "PreemptType", "TLSType")
    return not exact and "none" in value.lower()
