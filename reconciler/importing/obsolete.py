"""The settings of an older Slurm, as the chosen release spells them."""

import re
from dataclasses import replace

from reconciler.checks.replaced import GONE_OPTIONS, instead_of
from reconciler.checks.values import TRUE
from reconciler.findings import did_you_mean
from reconciler.importing.editing import add_word, change_partitions, put, take, take_words
from reconciler.importing.result import Imported, first_of, listed, origin_of
from reconciler.slurm.conf import Directive, Effective
from reconciler.slurm.keys import RELEASES, canonical, keys_of

_CONSUMABLE = re.compile("CR_(CPU|Core|Socket)(_Memory)?", re.IGNORECASE)
# A key, the values that had an effect (any, if empty), and the list and word that now have it.
_SUCCESSORS = (
    ("FastSchedule", ("2",), "SlurmdParameters", "config_overrides"),
    ("AccountingStoreJobComment", TRUE, "AccountingStoreFlags", "job_comment"),
    ("SallocDefaultCommand", (), "LaunchParameters", "use_interactive_step"),
    ("KeepAliveTime", (), "CommunicationParameters", "keepalivetime={}"),
    ("SbcastParameters", (), "BcastParameters", "{}"),
    ("MemLimitEnforce", TRUE, "JobAcctGatherParams", "OverMemoryKill"),
)


def bring_up_to_date(view: Effective, cgroup: Effective, release: str, imported: Imported) -> None:
    _select_type(view, imported)
    _storage_type(view, imported)
    # Slurm refuses to start with two ways of enforcing memory.
    constrains = any(cgroup.value(key).lower() in TRUE for key in ("ConstrainRAMSpace", "ConstrainSwapSpace"))
    gone = take(view, "MemLimitEnforce") if constrains and "cgroup" in view.value("TaskPlugin") else []
    for old, values, key, word in _SUCCESSORS:
        if (line := view.get(old)) and (not values or line.value.lower() in values):
            take(view, old)
            add_word(view, key, word.format(line.value), line)
            imported.changed(
                origin_of(line), f"{old} is obsolete, and becomes {key}={word.format(line.value)}."
            )
    for word in view.items("SchedulerParameters"):
        if word.lower().startswith(("kill_invalid_depend", "max_depend_depth")):
            for line in take_words(view, "SchedulerParameters", word.partition("=")[0])[:1]:
                add_word(view, "DependencyParameters", word, line)
                imported.changed(
                    origin_of(line), f"{line.key} is obsolete, and moves to DependencyParameters."
                )
    gone += [line for key, words in GONE_OPTIONS.items() for line in take_words(view, key, " ".join(words))]
    for file, settings in (("slurm.conf", view), ("cgroup.conf", cgroup)):
        lines = take(
            settings, " ".join(name for name in settings.settings if _is_obsolete(name, release, file))
        )
        if lines := lines + (gone if settings is view else []):
            keys = listed(line.key for line in lines)
            imported.not_needed(
                first_of(lines), f"These are obsolete in Slurm {release}, and left out: {keys}."
            )


def _is_obsolete(name: str, release: str, file: str) -> bool:
    if instead_of(name):
        return True
    if key := keys_of(release, file).get(name):
        return key.type in ("removed", "defunct")
    return any(canonical(name, each, file) for each in RELEASES if each < release)


def leave_unknown(key: str, line: Directive, release: str, section: str, imported: Imported) -> None:
    place = section if section.endswith(".conf") else f"a {section} line"
    message = f"Slurm {release} has no key {key[:60]} in {place}, so it is left out."
    known = (each.name for each in keys_of(release, section).values())
    fix = f"{did_you_mean(key, known, 'Is it mistyped?')} If so, add it to values.yaml under its right name."
    if others := [each for each in RELEASES if canonical(key, each, section)]:
        fix = f"It exists in Slurm {', '.join(others)}. To keep it, import again with --slurm {others[-1]}."
    imported.left_out(origin_of(line), message, fix)


def _select_type(view: Effective, imported: Imported) -> None:
    line = view.get("SelectType")
    if line is None or line.value not in ("select/cons_res", "select/serial", "select/linear"):
        return
    put(view, "SelectType", "select/cons_tres", line)
    if line.value != "select/linear":
        imported.changed(origin_of(line), f"{line.value} is obsolete, and becomes select/cons_tres.")
        return
    memory = "_Memory" if take_words(view, "SelectTypeParameters", "CR_Memory") else ""
    if not any(map(_CONSUMABLE.fullmatch, view.items("SelectTypeParameters"))):
        put(
            view,
            "SelectTypeParameters",
            ",".join([f"CR_Core{memory}", *view.items("SelectTypeParameters")]),
            line,
        )
    change_partitions(view, _with_whole_nodes)
    message = (
        "Pods are dynamic nodes, which need select/cons_tres, so that takes the place of select/linear. "
        "Jobs still get whole nodes, by OverSubscribe=EXCLUSIVE on each partition that did not share them."
    )
    imported.to_review(
        origin_of(line), message, "To let jobs share a node, remove OverSubscribe in values.yaml."
    )


def _with_whole_nodes(line: Directive) -> Directive:
    if (line.option("OverSubscribe") or line.option("Shared") or "NO").upper() != "NO":
        return line
    others = [pair for pair in line.options if pair[0].lower() not in ("oversubscribe", "shared")]
    return replace(line, options=(*others, ("OverSubscribe", "EXCLUSIVE")))


def _storage_type(view: Effective, imported: Imported) -> None:
    line = view.get("AccountingStorageType")
    if line and line.value.rpartition("/")[2] in ("filetxt", "mysql", "pgsql"):
        put(view, "AccountingStorageType", "accounting_storage/slurmdbd", line)
        imported.changed(
            origin_of(line), f"{line.value} is obsolete: Slurm now keeps records through slurmdbd."
        )
