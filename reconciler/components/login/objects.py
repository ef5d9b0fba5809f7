"""The objects that run sshd: one pod for everyone, or pods by `login.groups`."""

import re
from dataclasses import dataclass

from reconciler.digest import digest
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render import labels
from reconciler.render.people import People, people_in
from reconciler.render.pods import api_value
from reconciler.render.rendered import Object
from reconciler.render.settings import has_control_character
from reconciler.slurm.conf import Effective
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.merge import over_defaults
from reconciler.spec.value import Value
from reconciler.workloads import layout, s6
from reconciler.workloads.objects import (
    Mount,
    add_env,
    await_boot,
    main_container,
    search_workers,
    slurm_pod,
    slurm_stateful_set,
)
from reconciler.workloads.services import exposed

# sshd takes the first value of a key. So these can't be overridden, and those below can.
_OWNED = {"Port": "22", "PidFile": f"{layout.RUN}/sshd.pid", "HostKey": f"{layout.RUN}/host.key"}
SSHD_DEFAULTS = {
    "AuthorizedKeysFile": "none",
    "AuthorizedKeysCommand": "/bin/sh /etc/slurmcd/scripts/keys_of.sh %u",
    "AuthorizedKeysCommandUser": "nobody",
    "KbdInteractiveAuthentication": "no",
    "PasswordAuthentication": "no",
    "PermitRootLogin": "no",
    "Subsystem": "sftp internal-sftp",
}
_FOR_CONTAINMENT = ("SYS_ADMIN", "SYS_RESOURCE")
# A pod's revision label adds 11 characters to its StatefulSet's name, and may have 63.
_MOST_NAME = 52


@dataclass(frozen=True)
class _LoginSet:
    name: str
    # "groupPods" or "userPods".
    section: str
    # The line of sshd_config that says who may come in.
    rule: str
    origin: Origin | None


def objects(
    spec: ClusterSpec, view: Effective, people: People, findings: list[Finding]
) -> list[tuple[Object, Origin | None]]:
    login = spec.values.get("login")
    if login.get("enabled").data is False:
        return []
    lines, services = _sshd_lines(spec, findings), s6.script(login.get("s6"), spec.origin, findings)
    made = []
    for login_set in _login_sets(spec, people, findings):
        values = over_defaults(Value(login.get(login_set.section).entries), login.get("common"))
        pod = _pod(spec, values.get("pod"))
        add_env(
            pod, SLURMCD_SSHD_CONFIG="\n".join(filter(None, [login_set.rule, *lines])), SLURMCD_S6=services
        )
        stateful_set = slurm_stateful_set(
            spec,
            layout.LOGIN,
            values.get("pod"),
            pod,
            name=login_set.name,
            service=login_set.name,
            replicas=_replicas(login, login_set),
            restart_keys=digest(view.value("AuthType")),
            own_labels={layout.LOGIN_SET: login_set.name},
        )
        service = exposed(spec, stateful_set, values.get("service"), "ssh", 22)
        made += [(each, login_set.origin) for each in [*service, stateful_set]]
    return made


def pod_counts(spec: ClusterSpec) -> dict[str, int]:
    """By the name of each StatefulSet, which is also that of its Service."""
    login = spec.values.get("login")
    if login.get("enabled").data is False:
        return {}
    people = people_in(spec, []) if login.get("groups").elements else People([], [])
    return {each.name: _replicas(login, each) for each in _login_sets(spec, people, [])}


def _replicas(login: Value, login_set: _LoginSet) -> int:
    replicas = login.get("replicas").data if login_set.section == "groupPods" else 1
    return int(replicas) if isinstance(replicas, int | float) else 1


def _login_sets(spec: ClusterSpec, people: People, findings: list[Finding]) -> list[_LoginSet]:
    listed = spec.values.at("login.groups").elements
    if not listed:
        return [_LoginSet(f"{spec.name}-login", "groupPods", "", spec.given.get("login").origin)]
    declared, login_sets = people.members.keys(), {}
    for entry in listed:
        name, at = entry.get("name").text, entry.origin or spec.origin
        if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
            message = f"{name[:40]!r} can't name a login group."
            findings.append(error("bad-name", at, message, "Give the name of a group in cluster.yaml."))
            continue
        if name not in declared and not people.has_directory:
            message = f"Group {name} is not declared, so nobody can log in by it."
            findings.append(warning("unknown-group", at, message, "Add it under groups in cluster.yaml."))
        if entry.get("groupPods").data is not False:
            login_sets["group", name] = _LoginSet(
                _name(spec, "login", name), "groupPods", f"AllowGroups {name}", at
            )
        if entry.get("userPods").data is True and name in declared:
            for user in people.members[name]:
                login_sets["user", user] = _LoginSet(
                    _name(spec, "user", user), "userPods", f"AllowUsers {user}", at
                )
    return list(login_sets.values())


def _name(spec: ClusterSpec, kind: str, whose: str) -> str:
    name = f"{spec.name}-{kind}-{whose}"
    if len(name) <= _MOST_NAME and re.fullmatch("[a-z0-9-]*[a-z0-9]", name):
        return name
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[: _MOST_NAME - 7].rstrip('-')}-{digest(name)[:6]}"


def _pod(spec: ClusterSpec, values: Value) -> Object:
    secret = {"secretName": layout.host_key_name(spec.name), "defaultMode": 0o400}
    host_key: Mount = ("host-key", {"secret": secret}, "/etc/slurmcd/ssh")
    pod = slurm_pod(spec, layout.LOGIN, values, "login.sh", ["slurm.key", "munge.key"], [host_key])
    # OOM containment needs these, and a cluster that grants them to workers can grant them here.
    granted = [each.text for each in spec.values.at("compute.securityContext.capabilities.add").elements]
    if wanted := [name for name in _FOR_CONTAINMENT if name in granted]:
        main_container(pod).setdefault("securityContext", {}).setdefault("capabilities", {"add": wanted})
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels.of_component(spec.name, layout.LOGIN)},
    }
    given = spec.values.at("login.topologySpreadConstraints")
    if constraints := [spread] if given.is_null else api_value(given):
        pod["topologySpreadConstraints"] = constraints
    search_workers(spec, pod)
    await_boot(pod)
    return pod


def _sshd_lines(spec: ClusterSpec, findings: list[Finding]) -> list[str]:
    given = spec.values.at("login.sshdConfig")
    own = [(line, given.origin) for line in given.text.splitlines()] if isinstance(given.data, str) else []
    own += [
        (f"{key} {part.text}", value.origin)
        for key, value in given.entries.items()
        for part in value.elements or [value]
        if part.text
    ]
    lines: list[str] = []
    for line, origin in own:
        key, at = re.split(r"[\s=]", line.strip())[0].lower(), origin or spec.origin
        if has_control_character(line.replace("\t", " ")):
            message = "A value in login.sshdConfig holds a line break or another control character."
            findings.append(error("unsafe-value", at, message, "Keep it on one line."))
        elif key in map(str.lower, _OWNED):
            message = f"sshd's {line.split()[0]} can't be set: slurmcd sets it itself on the native target."
            findings.append(error("owned-key", at, message, "Remove it from login.sshdConfig."))
        else:
            lines.append(line)
    keys = [re.split(r"[\s=]", line.strip())[0].lower() for line in lines]
    # All that follows a Match line is under its condition.
    taken = keys[: keys.index("match")] if "match" in keys else keys
    ours = _OWNED | {key: value for key, value in SSHD_DEFAULTS.items() if key.lower() not in taken}
    return [*(f"{key} {value}" for key, value in ours.items()), *lines]
