"""Reading an LDAP directory whole, or not at all."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import ldap3
from ldap3.core.exceptions import LDAPException, LDAPInvalidFilterError
from ldap3.core.results import RESULT_CODES

from reconciler.components.directory.answer import (
    FETCH_SECONDS,
    MOST_ENTRIES,
    REQUEST_SECONDS,
    Answer,
    Person,
    Team,
    Unread,
)
from reconciler.components.directory.settings import Settings

_PAGED, _PAGE = "1.2.840.113556.1.4.319", 500
_OF_USER = ("uidNumber", "gidNumber", "homeDirectory", "unixHomeDirectory", "loginShell")
_OF_GROUP = ("cn", "gidNumber", "memberUid", "member", "uniqueMember")
_KEYS = "sshPublicKey"
# Active Directory refers every search from its top to these, which hold no users.
_NO_USERS = re.compile(r"/(DC=(Domain|Forest)DnsZones|CN=Configuration),", re.IGNORECASE)

# Values by the name of their attribute, in lower case.
Entry = dict[str, list[str]]


def read(settings: Settings, password: str, authority: str) -> Answer:
    url = urlsplit(settings.url)
    connection = None
    try:
        tls = ldap3.Tls(
            validate=ssl.CERT_REQUIRED if settings.verifies else ssl.CERT_NONE,
            ca_certs_data=authority or None,
            sni=url.hostname,
        )
        server = ldap3.Server(
            url.hostname,
            url.port,
            use_ssl=url.scheme == "ldaps",
            tls=tls,
            get_info=ldap3.NONE,
            connect_timeout=REQUEST_SECONDS,
        )
        connection = ldap3.Connection(
            server,
            settings.bind_dn or None,
            password.encode() if settings.bind_dn else None,
            # Following one would send the password to whoever it names.
            auto_referrals=False,
            auto_range=False,
            check_names=False,
            read_only=True,
            return_empty_attributes=False,
            receive_timeout=REQUEST_SECONDS,
        )
        connection.open()
        if settings.starts_tls and not connection.start_tls():
            raise Unread("does not start TLS")
        if not connection.bind():
            raise Unread(f"refuses the login ({_result(connection)})")
        return Searches(connection).answer(settings)
    except LDAPInvalidFilterError:
        raise Unread("can't be searched, since an ldap_filter is malformed") from None
    except (LDAPException, OSError) as cause:
        if "startTLS failed" in str(cause):
            raise Unread("does not start TLS") from None
        is_distrusted = re.search("certificate|hostname", str(cause), re.IGNORECASE)
        raise Unread(
            "has a certificate that is not trusted" if is_distrusted else "does not answer"
        ) from None
    finally:
        if connection and connection.socket:
            with suppress(OSError):
                connection.socket.close()


class Searches:
    def __init__(self, connection: Any) -> None:
        self._connection, self._deadline = connection, time.monotonic() + FETCH_SECONDS
        self._is_partial = False

    def answer(self, settings: Settings) -> Answer:
        searches, named_by = settings.searches, settings.name_attribute.lower()
        is_one_search = searches["sshkey"] == searches["passwd"]
        users = dict(self.entries(searches["passwd"], [named_by, *_OF_USER, *[_KEYS] * is_one_search]))
        keys = users if is_one_search else dict(self.entries(searches["sshkey"], [_KEYS]))
        groups = dict(self.entries(searches["group"], _OF_GROUP))
        names = {dn: _one(entry, named_by) for dn, entry in users.items()}
        people = [
            Person(
                names[dn],
                _one(entry, "uidnumber"),
                _one(entry, "gidnumber"),
                _one(entry, "unixhomedirectory") or _one(entry, "homedirectory"),
                _one(entry, "loginshell"),
                tuple(keys.get(dn, {}).get(_KEYS.lower(), ())),
            )
            for dn, entry in users.items()
        ]
        teams = [
            Team(_one(entry, "cn"), _one(entry, "gidnumber"), _members(dn, groups, names))
            for dn, entry in groups.items()
        ]
        return Answer(people, teams, self._is_partial)

    def entries(self, search: Sequence[str], attributes: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        cookie, count = None, 0
        while True:
            found = self._search(search, attributes, paged_size=_PAGE, paged_cookie=cookie)
            controls = self._connection.result.get("controls") or {}
            cookie = controls.get(_PAGED, {}).get("value", {}).get("cookie")
            if (count := count + len(found)) > MOST_ENTRIES:
                raise Unread(f"has over {MOST_ENTRIES} entries that match")
            yield from ((_plain(dn), self._whole(dn, entry)) for dn, entry in found)
            if not cookie:
                return

    def _whole(self, dn: str, entry: Entry) -> Entry:
        """Active Directory gives a long attribute in pieces, as `member;range=0-1499` up to `...-*`."""
        for piece in [key for key in entry if ";range=" in key]:
            name, values = piece.partition(";")[0], entry.pop(piece)
            while not piece.endswith("*"):
                start = f"{name};range={len(values)}-"
                found = self._search([dn, "BASE", "(objectClass=*)"], [f"{start}*"])
                more = found[0][1] if found else {}
                piece = next((key for key in more if key.startswith(start)), "")
                if not more.get(piece):
                    raise Unread("gives only a part of a group's members")
                values += more[piece]
            entry[name] = values
        return entry

    def _search(
        self, search: Sequence[str], attributes: Sequence[str], **paging: Any
    ) -> list[tuple[str, Entry]]:
        if time.monotonic() > self._deadline:
            raise Unread(f"takes over {FETCH_SECONDS} s to answer")
        (base, scope, filter), connection = search, self._connection
        connection.search(base, filter, scope, attributes=[*attributes], **paging)
        # Such as a size limit, after which there are entries all the same.
        if connection.result["result"]:
            raise Unread(f"ends a search with {_result(connection)}")
        referred = [uri for each in connection.response for uri in each.get("uri") or ()]
        self._is_partial |= not all(map(_NO_USERS.search, referred))
        return [
            (each["dn"], {key.lower(): _texts(values) for key, values in each["raw_attributes"].items()})
            for each in connection.response
            if each["type"] == "searchResEntry"
        ]


def _members(group: str, groups: Mapping[str, Entry], names: Mapping[str, str]) -> frozenset[str]:
    """By name as in RFC 2307, and by DN as in 2307bis, where a member may be a group."""
    found: set[str] = set()
    seen, left = {group}, [group]
    while left:
        entry = groups[left.pop()]
        dns = {*map(_plain, entry.get("member", []) + entry.get("uniquemember", []))}
        found |= {*entry.get("memberuid", ()), *(names[dn] for dn in dns if dn in names)}
        left += (nested := {dn for dn in dns if dn in groups} - seen)
        seen |= nested
    return frozenset(found)


def _plain(dn: str) -> str:
    return re.sub(r"(?<!\\), +", ",", dn.lower())


def _texts(values: Sequence[bytes] | None) -> list[str]:
    return [each.decode(errors="replace") for each in values or ()]


def _one(entry: Entry, attribute: str) -> str:
    return next(iter(entry.get(attribute, ())), "")


def _result(connection: Any) -> str:
    return str(RESULT_CODES.get(connection.result["result"], "an error"))
