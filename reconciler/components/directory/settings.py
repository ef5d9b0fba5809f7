"""`nsscache.*`, checked, and in the form that a release stores."""

import re
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

from reconciler.findings import Finding, did_you_mean, error, warning
from reconciler.redaction import is_secret_key
from reconciler.render.people import PATH
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

# The keys of `existingSecret`.
PASSWORD, TOKEN, AUTHORITY = "nsscache-ldap-password", "nsscache-scim-auth-token", "ca.crt"

_COREWEAVE = "urn:coreweave:params:scim:schemas:extension:coreweave:2.0:CoreWeaveUser"
# Our name for an attribute: its map, its key after `scim_path_`, and SUNK's default.
_SCIM_PATHS = {
    "name": ("passwd", "username", f"{_COREWEAVE}/sunkPosixUsername"),
    "uid": ("passwd", "uid", f"{_COREWEAVE}/sunkPosixUserId"),
    "gid": ("passwd", "gid", f"{_COREWEAVE}/sunkPosixGroupId"),
    "home": ("passwd", "home_directory", f"{_COREWEAVE}/sunkPreferredHomeDirectory"),
    "shell": ("passwd", "login_shell", f"{_COREWEAVE}/sunkLoginShell"),
    "keys": ("sshkey", "ssh_keys", f"{_COREWEAVE}/sunkSshKeys"),
    "group": ("group", "groupname", "sunkPosixGroupName"),
    "group_gid": ("group", "gid", "sunkPosixGroupId"),
    "members": ("group", "username", "members/sunkPosixUsername"),
}
_SCOPES = {"base": "BASE", "one": "LEVEL", "onelevel": "LEVEL", "sub": "SUBTREE", "subtree": "SUBTREE"}
_MAPS = ("default", "passwd", "group", "shadow", "sshkey")
_MOST_SECONDS = 24 * 3600


@dataclass(frozen=True, kw_only=True)
class Settings:
    # "ldap" or "scim".
    source: str
    url: str
    secret: str = ""
    interval: int = 60
    # Only the members of these get in. With none, everyone does.
    groups: list[str] = field(default_factory=list)
    sudo_groups: list[str] = field(default_factory=list)
    shell: str = "/bin/bash"
    # With %u for the user's name. If it is empty, the directory's own is used.
    home: str = ""
    has_keys: bool = True
    # Where every user gets an association. Empty for nowhere.
    account: str = ""
    is_dry_run: bool = False

    bind_dn: str = ""
    starts_tls: bool = False
    verifies: bool = True
    name_attribute: str = "uid"
    # By map: the base, the scope and the filter.
    searches: dict[str, list[str]] = field(default_factory=dict)

    # By "users" and "groups": the endpoint and its query.
    endpoints: dict[str, list[str]] = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)

    @classmethod
    def stored_in(cls, details: dict[str, Any]) -> Self | None:
        return cls(**details["directory"]) if "directory" in details else None


def settings_of(spec: ClusterSpec, asked: Value, findings: list[Finding]) -> Settings:
    return _Reader(spec, asked, findings).settings()


class _Reader:
    def __init__(self, spec: ClusterSpec, asked: Value, findings: list[Finding]) -> None:
        self._values, self._findings = spec.values.get("nsscache"), findings
        self._at = asked.origin or spec.origin
        self._read = {"ldap_rfc2307bis"}

    def settings(self) -> Settings:
        values, source = self._values, self._option("source")
        self._refuse_secrets()
        kind = source.text.lower()
        if kind not in ("", "ldap", "scim"):
            self._refuse(
                source,
                f"{source.text[:40]!r} is not a kind of directory that slurmcd can read.",
                "Write ldap or scim.",
            )
        own = self._ldap() if kind == "ldap" else self._scim()
        shell = self._first(self._option("ldap_default_shell", "passwd"), values.get("defaultShell"))
        home = self._first(
            self._option("ldap_override_home_dir", "passwd"), values.get("overrideHomeDirectory")
        )
        maps, provisioning = self._option("maps"), values.get("slurmUserProvisioning")
        is_provisioned = provisioning.get("enabled").data is not False
        self._warn_of_unread(own["source"])
        return Settings(
            secret=self._secret(is_needed=kind != "ldap" or bool(own["bind_dn"])),
            interval=self._interval(values.get("fetchInterval")),
            sudo_groups=[each.text for each in values.get("sudoGroups").elements],
            shell=self._path(shell) or "/bin/bash",
            home=self._path(home),
            has_keys=maps.is_null or "sshkey" in [each.text for each in maps.elements],
            account=self._account(provisioning.get("defaultSlurmAccount")) if is_provisioned else "",
            is_dry_run=provisioning.get("dryRun").data is True,
            **own,
        )

    def _ldap(self) -> dict[str, Any]:
        switch = self._option("ldap_tls_starttls")
        starts_tls = switch.text.lower() in ("1", "true", "yes", "on")
        if not starts_tls and switch.text.lower() not in ("", "0", "false", "no", "off"):
            self._refuse(switch, f"ldap_tls_starttls is {switch.text[:20]!r}.", "Write 1 or 0.")
        shared = self._option("ldap_filter")
        if shared.origin and self._option("ldap_filter", "group") == shared:
            message = (
                "A filter under default is also used to search for groups, "
                "so one that is meant for users finds none."
            )
            fix = "Move it under passwd, or give group a filter of its own."
            self._findings.append(warning("directory-filter-shared", shared.origin, message, fix))
        url, bind_dn = self._url("ldap_uri", "ldap", is_wrapped=starts_tls), self._option("ldap_bind_dn").text
        users = self._search("passwd", "(objectClass=posixAccount)")
        return {
            "source": "ldap",
            "url": url,
            "groups": self._groups(),
            "bind_dn": bind_dn,
            "starts_tls": starts_tls and not url.startswith("ldaps"),
            "verifies": self._option("ldap_tls_require_cert").text != "never",
            "name_attribute": self._option("ldap_uidattr", "passwd").text or "uid",
            "searches": {
                "passwd": users,
                "group": self._search("group", "(objectClass=posixGroup)"),
                "sshkey": self._search("sshkey", users[2], users[0]),
            },
        }

    def _search(self, map: str, filter: str, base: str = "") -> list[str]:
        scope, given = self._option("ldap_scope", map), self._option("ldap_filter", map)
        if not (base := self._option("ldap_base", map).text or base):
            fix = "Set nsscacheConfig.default.ldap_base, as in dc=example,dc=org."
            self._refuse(Value(), "Nothing says where in the directory to search.", fix)
        if scope.text and scope.text not in _SCOPES:
            self._refuse(
                scope, f"{scope.text[:40]!r} is not an LDAP search scope.", "Write sub, one or base."
            )
        filter = given.text.strip() or filter
        if filter.count("(") != filter.count(")") or "=" not in filter:
            self._refuse(given, "This is not an LDAP filter.", "Write one like (objectClass=posixAccount).")
        return [base, _SCOPES.get(scope.text, "SUBTREE"), filter if filter[0] == "(" else f"({filter})"]

    def _scim(self) -> dict[str, Any]:
        def endpoint(kind: str, name: str, query: str) -> list[str]:
            given = self._option(f"scim_{kind}_parameters")
            return [
                self._option(f"scim_{kind}_endpoint").text or name,
                query if given.is_null else given.text,
            ]

        users = endpoint("users", "Users", 'filter=active eq "true"')
        in_query = dict(parse_qsl(users[1])).get("groups", "slurm-users").split(",")
        return {
            "source": "scim",
            "url": self._url("scim_base_url", "http"),
            "groups": self._groups() or in_query,
            "endpoints": {
                "users": users,
                "groups": endpoint("groups", "CoreWeaveGroups", "excludeInactiveUsers=true"),
            },
            "paths": {
                name: self._option(f"scim_path_{key}", map).text or default
                for name, (map, key, default) in _SCIM_PATHS.items()
            },
        }

    def _groups(self) -> list[str]:
        listed = self._values.get("groups").elements
        for each in listed:
            if not each.text:
                self._refuse(each, "This does not name a group.", "List the groups' names alone.")
        return [each.text for each in listed]

    def _url(self, key: str, scheme: str, *, is_wrapped: bool = False) -> str:
        given = self._option(key)
        # It is never quoted back, since it may hold a password.
        fix = f"Set nsscacheConfig.default.{key} to one like {scheme}s://HOST, or choose another `source`."
        try:
            parts = urlsplit(given.text)
            is_plain = parts.port != 0 and parts.hostname and not re.search(r"[\s@?#]", given.text)
        except ValueError:
            is_plain = False
        if not is_plain or parts.scheme not in (scheme, f"{scheme}s"):
            self._refuse(given, f"{key} must be one {scheme} or {scheme}s URL, with no login or query.", fix)
            return ""
        if parts.scheme == scheme and not is_wrapped and parts.hostname not in ("localhost", "127.0.0.1"):
            message = (
                "Without TLS, anyone on the network path can read the directory's password and add users."
            )
            at = given.origin or self._at
            self._findings.append(warning("directory-in-clear", at, message, f"Use {scheme}s://."))
        return given.text.rstrip("/")

    def _secret(self, *, is_needed: bool) -> str:
        given = self._values.get("existingSecret")
        if (is_needed or given.text) and not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", given.text):
            fix = f"Name one that has the key {PASSWORD} or {TOKEN}."
            self._refuse(given, "nsscache.existingSecret must name the Secret to log in with.", fix)
        return given.text

    def _refuse_secrets(self) -> None:
        for section in self._values.get("nsscacheConfig").entries.values():
            for key, value in section.entries.items():
                if value.text and is_secret_key(key):
                    fix = "Move it to the Secret that nsscache.existingSecret names, and change it."
                    self._refuse(value, f"{key[:40]} is not read from Git.", fix)

    def _warn_of_unread(self, source: str) -> None:
        """A misspelt filter or TLS setting would let the wrong people in."""
        for name, section in self._values.get("nsscacheConfig").entries.items():
            if name not in _MAPS:
                message, fix = (
                    f"nsscacheConfig has no map {name[:40]!r}.",
                    did_you_mean(name, _MAPS, "Remove it."),
                )
                self._findings.append(warning("unknown-key", section.origin or self._at, message, fix))
            for key, value in section.entries.items() if name in _MAPS and name != "shadow" else ():
                if key.startswith(f"{source}_") and key not in self._read and not is_secret_key(key):
                    fix = did_you_mean(
                        key, sorted(self._read), "Remove it. docs/how-to/directory.md has the keys."
                    )
                    at = value.origin or self._at
                    self._findings.append(warning("no-effect", at, f"slurmcd does not read {key[:60]}.", fix))

    def _interval(self, given: Value) -> int:
        if re.fullmatch(r"[1-9][0-9]{0,5}", given.text) and int(given.text) <= _MOST_SECONDS:
            return int(given.text)
        if not given.is_null:
            self._refuse(given, f"fetchInterval is in seconds, from 1 to {_MOST_SECONDS}.", "Write 60, say.")
        return 60

    def _path(self, given: Value) -> str:
        path = given.text.replace("%%", "%")
        if path and not PATH.fullmatch(path.replace("%u", "u")):
            fix = "Write one like /bin/bash or /mnt/home/%%u."
            self._refuse(given, f"{given.text[:80]!r} is not a plain, absolute path.", fix)
        return path

    def _account(self, given: Value) -> str:
        if not re.fullmatch(r"(?!(where|set)$)[a-z0-9_][a-z0-9_.-]{0,63}", given.text):
            fix = "Use up to 64 lower-case letters, digits, dots, dashes and underscores."
            self._refuse(given, f"{given.text[:64]!r} can't name an account.", fix)
        return given.text

    def _option(self, key: str, map: str = "default") -> Value:
        self._read.add(key)
        config = self._values.get("nsscacheConfig")
        return self._first(config.get(map, key), config.get("default", key))

    @staticmethod
    def _first(one: Value, other: Value) -> Value:
        return other if one.is_null else one

    def _refuse(self, value: Value, message: str, fix: str) -> None:
        if (found := error("bad-directory", value.origin or self._at, message, fix)) not in self._findings:
            self._findings.append(found)
