"""Accounts, associations and QoS: what sacctmgr shows, and the commands that make it as declared.

An entry of ours carries a mark in the database itself. The mark has a digest of its options, which spares
knowing how sacctmgr spells each value, and their names, so that one which leaves Git can be cleared.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from reconciler.digest import digest

_TRES = "GrpTRES GrpTRESMins GrpTRESRunMins MaxTRESPerJob MaxTRESPerNode MaxTRESMinsPerJob"
_BOTH = f"Priority GrpJobs GrpJobsAccrue GrpSubmitJobs GrpWall MaxWall MinPrioThresh {_TRES}"
QOS_OPTIONS = f"""{_BOTH} Flags GraceTime LimitFactor MaxJobsAccruePerAccount MaxJobsAccruePerUser
    MaxJobsPerAccount MaxJobsPerUser MaxSubmitJobsPerAccount MaxSubmitJobsPerUser MaxTRESPerAccount
    MaxTRESPerUser MinTRESPerJob Preempt PreemptExemptTime PreemptMode UsageFactor UsageThreshold""".split()
ASSOCIATION_OPTIONS = f"{_BOTH} DefaultQOS Fairshare MaxJobs MaxJobsAccrue MaxSubmitJobs QOS".split()
# Any other option is cleared with -1.
_CLEARED_BY = {"preempt": "", "preemptmode": "cluster", "qos": ""}
_BUILT_IN = {("qos", "normal", ""), ("account", "root", ""), ("user", "root", "root")}

# "qos", "account" or "user"; its name; and a user's account.
Key = tuple[str, str, str]


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    # An account's parent, or a user's account.
    account: str = ""
    options: dict[str, str] = field(default_factory=dict)
    is_default: bool = False

    @property
    def key(self) -> Key:
        return self.kind, self.name, self.account if self.kind == "user" else ""


@dataclass(frozen=True)
class Row:
    mark: str
    parent: str = ""
    qos: tuple[str, ...] = ()


@dataclass(frozen=True)
class Step:
    key: Key
    # Arguments for sacctmgr.
    words: list[str]


def describe(key: Key) -> str:
    kind, name, account = key
    return f"{'QoS' if kind == 'qos' else kind} {name}{f' in account {account}' if account else ''}"


def queries(cluster: str) -> list[list[str]]:
    """Each is for `sacctmgr -nP`. Without wopl, an association seems to have its parent's QoS."""
    fields = "format=account,user,partition,parentname,qos,comment"
    return [
        ["show", "qos", "format=name,preempt,description"],
        ["show", "associations", "wopl", f"cluster={cluster}", fields],
    ]


class Catalog:
    def __init__(self, cluster: str, qos: str, associations: str, owner: str = "slurmcd") -> None:
        """From the answers to `queries`. An entry is ours if its mark begins with `owner`."""
        self._cluster, self._ours = cluster, f"{owner} {cluster} "
        self.rows: dict[Key, Row] = {}
        # A hand-written description may hold a line break, which leaves a line with too few fields.
        for name, preempts, mark in _records(qos, 3):
            self.rows["qos", name, ""] = Row(mark, qos=_names(preempts))
        for account, user, partition, parent, names, mark in _records(associations, 6):
            if user:
                where = f"{account}/{partition}" if partition else account
                self.rows["user", user, where] = Row(mark, account, _names(names))
            else:
                self.rows["account", account, ""] = Row(mark, parent, _names(names))

    @property
    def has_cluster(self) -> bool:
        """slurmctld adds it. Added by sacctmgr, it would get an id that the controller's state lacks."""
        return ("account", "root", "") in self.rows

    def is_ours(self, key: Key) -> bool:
        return key in self.rows and self.rows[key].mark.startswith(self._ours)

    def lasting_qos(self) -> set[str]:
        """Those that are there whatever is declared."""
        keys = [key for key in self.rows if key in _BUILT_IN or not self.is_ours(key)]
        return {name for kind, name, _ in keys if kind == "qos"}

    def additions(self, entries: list[Entry]) -> list[Step]:
        """`entries` has parents before their children, and each user's default account first."""
        steps, known = [], self._users()
        for entry in entries:
            if entry.key not in self.rows and (entry.kind == "qos" or self.has_cluster):
                place = {
                    "qos": [],
                    "account": [f"parent={entry.account}"],
                    "user": [f"account={entry.account}"],
                }
                cluster = [] if entry.kind == "qos" else [f"cluster={self._cluster}"]
                # A user's first account becomes their default by itself.
                is_whole = not (entry.options or (entry.is_default and entry.name in known))
                mark = _marked(entry.kind, self._mark(entry) if is_whole else f"{self._ours}new")
                steps.append(
                    Step(entry.key, ["add", entry.kind, entry.name, *place[entry.kind], *cluster, mark])
                )
        return steps

    def new_users(self, entries: list[Entry]) -> str:
        """The additions of users that are new to the cluster, as a file for `sacctmgr load`."""
        known = self._users()
        defaults = {each.name: each.account for each in entries if each.is_default and each.name not in known}
        lines: dict[str, list[str]] = {}
        for step in self.additions(entries):
            kind, name, account = step.key
            if (
                kind == "user"
                and name in defaults
                and all(("account", each, "") in self.rows for each in (account, defaults[name]))
            ):
                mark = step.words[-1].partition("=")[2]
                line = f"User - '{name}':DefaultAccount='{defaults[name]}':Comment='{mark}'"
                lines.setdefault(account, [f"Parent - '{account}'"]).append(line)
        return "\n".join(
            [f"Cluster - '{self._cluster}'", *(line for some in lines.values() for line in some), ""]
        )

    def settings(self, entries: list[Entry]) -> Iterator[Step]:
        for entry in entries if self.has_cluster else []:
            row, owned, mark = self.rows.get(entry.key), _owned(entry.options), self._mark(entry)
            modify = ["modify", *self._where(entry.key), "set"]
            if entry.kind == "account" and row and row.parent != entry.account:
                yield Step(entry.key, [*modify, f"parent={entry.account}"])
            if row and row.mark == mark:
                continue
            if entry.is_default:
                user = ["user", "where", f"name={entry.name}", f"cluster={self._cluster}"]
                yield Step(entry.key, ["modify", *user, "set", f"DefaultAccount={entry.account}"])
            if cleared := _cleared([each for each in self._owned_in(entry.key) if each not in owned]):
                yield Step(entry.key, [*modify, *cleared])
            options = [f"{key}={value}" for key, value in entry.options.items()]
            yield Step(entry.key, [*modify, *options, _marked(entry.kind, mark)])

    def removals(self, entries: list[Entry]) -> tuple[list[Step], dict[Key, Key]]:
        """The steps, and what has to stay, each with an entry that needs it."""
        wanted = {entry.key for entry in entries}
        doomed = {key for key in self.rows if self.is_ours(key) and key not in wanted}
        kept: dict[Key, Key] = {}
        staying = [key for key in self.rows if key not in doomed]
        for key in staying:  # It grows: what stays may need more.
            row = self.rows[key]
            for needed in [("account", row.parent, ""), *(("qos", name, "") for name in row.qos)]:
                if needed in doomed and needed not in kept and needed not in _BUILT_IN:
                    kept[needed] = key
                    staying.append(needed)
        gone, steps = doomed - kept.keys(), []
        # A user's default account can only go together with the others.
        accounts: dict[str, list[str]] = {}
        for kind, name, account in sorted(gone - _BUILT_IN):
            if kind == "user":
                accounts.setdefault(name, []).append(account)
        users = [("user", name, ",".join(some)) for name, some in accounts.items()]
        others = sorted((key for key in gone - _BUILT_IN if key[0] != "user"), key=self._children_first)
        for key in sorted(gone & _BUILT_IN):
            undone = [*_cleared(self._owned_in(key)), _marked(key[0], key[1])]
            steps.append(Step(key, ["modify", *self._where(key), "set", *undone]))
        return steps + [Step(key, ["delete", *self._where(key)]) for key in [*users, *others]], kept

    def _users(self) -> set[str]:
        return {name for kind, name, _ in self.rows if kind == "user"}

    def _mark(self, entry: Entry) -> str:
        return " ".join([self._ours + digest([entry.options, entry.is_default]), *_owned(entry.options)])

    def _children_first(self, key: Key) -> tuple[int, Key]:
        """A QoS has no parent, and so comes last."""
        depth, parent = 0, self.rows[key].parent
        while ("account", parent, "") in self.rows:
            depth, parent = depth + 1, self.rows["account", parent, ""].parent
        return -depth, key

    def _owned_in(self, key: Key) -> list[str]:
        return self.rows[key].mark.split()[3:] if self.is_ours(key) else []

    def _where(self, key: Key) -> list[str]:
        kind, name, account = key
        scope = [] if kind == "qos" else [f"cluster={self._cluster}"]
        # Without this, the user's hand-made associations with single partitions would match too.
        scope += [f"account={account}", "partition=''"] if kind == "user" else []
        return [kind, "where", f"name={name}", *scope]


def _records(text: str, fields: int) -> list[list[str]]:
    return [parts for line in text.splitlines() if len(parts := line.split("|", fields - 1)) == fields]


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.lstrip("+-") for name in text.split(",") if name)


def _marked(kind: str, mark: str) -> str:
    return f"{'Description' if kind == 'qos' else 'Comment'}={mark}"


def _owned(options: dict[str, str]) -> list[str]:
    """Each resource of a TRES limit is set and cleared by itself."""
    names = []
    for key, value in sorted(options.items()):
        parts = [f":{part.partition('=')[0]}" for part in value.split(",")] if "TRES" in key else [""]
        names += [f"{key}{part}".lower() for part in parts]
    return names


def _cleared(owned: list[str]) -> list[str]:
    values: dict[str, list[str]] = {}
    for key, _, resource in (each.partition(":") for each in owned):
        values.setdefault(key, []).append(f"{resource}=-1" if resource else _CLEARED_BY.get(key, "-1"))
    return [f"{key}={','.join(parts)}" for key, parts in values.items()]
