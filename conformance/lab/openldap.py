"""A real OpenLDAP on this machine's loopback, with its data in a folder."""

import base64
import os
import shutil
import socket
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

import ldap3

from conformance.lab.programs import Server, run

BASE = "dc=example,dc=org"
# The reader is subject to limits, and the manager is not.
READER, PASSWORD = f"cn=reader,{BASE}", "heron-quartz-4417"
_MANAGER = f"cn=manager,{BASE}"
_CONF = """include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
attributetype (1.3.6.1.4.1.24552.500.1.1.1.13 NAME 'sshPublicKey' EQUALITY octetStringMatch
  SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
modulepath /usr/lib/ldap
moduleload back_mdb
{more}
database mdb
maxsize 268435456
dbnosync
directory {folder}
suffix {base}
rootdn {manager}
rootpw {password}
index objectClass eq
access to * by users read by anonymous auth
"""
# As Active Directory has it: more than a few hundred entries come only in pages.
PAGED = "sizelimit size=500 size.prtotal=unlimited"

Entry = tuple[str, Mapping[str, Any]]


def find_slapd() -> str | None:
    """Debian's, whose schemas and modules are where `_CONF` expects them."""
    found = shutil.which("slapd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    return found if Path("/etc/ldap/schema/nis.schema").exists() else None


def free_port() -> int:
    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        return int(listener.getsockname()[1])


def is_open(port: int) -> bool:
    with suppress(OSError), closing(socket.create_connection(("127.0.0.1", port), 1)):
        return True
    return False


def user(name: str, uid: int, *keys: str, **more: object) -> Entry:
    classes = ["account", "posixAccount", "extensibleObject"]
    given = {"uid": name, "cn": name, "uidNumber": uid, "gidNumber": uid, "homeDirectory": f"/home/{name}"}
    return f"uid={name},{BASE}", {"objectClass": classes, **given, "sshPublicKey": [*keys], **more}


def group(name: str, gid: int, *members: str, **more: object) -> Entry:
    given = {"cn": name, "gidNumber": gid, "memberUid": [*members], **more}
    return f"cn={name},{BASE}", {"objectClass": ["posixGroup", "extensibleObject"], **given}


def made_up_key(size: int = 384) -> str:
    """Shaped like an RSA key of that many bytes. Nobody has its private half."""
    fields = (b"ssh-rsa", b"\1\0\1", b"\0\x80" + os.urandom(size - 1))
    return "ssh-rsa " + base64.b64encode(b"".join(len(each).to_bytes(4) + each for each in fields)).decode()


class OpenLdap:
    def __init__(
        self, folder: Path, entries: Sequence[Entry] = (), conf: str = PAGED, scheme: str = "ldap"
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._conf, self._port = folder, folder / "slapd.conf", free_port()
        self.url, self._slapd = f"{scheme}://127.0.0.1:{self._port}", find_slapd() or "slapd"
        self._server: Server | None = None
        self._conf.write_text(
            _CONF.format(more=conf, folder=folder, base=BASE, manager=_MANAGER, password=PASSWORD)
        )
        top = {"objectClass": "domain", "dc": "example"}
        reader = {"objectClass": "person", "cn": "reader", "sn": "reader", "userPassword": PASSWORD}
        text = "".join(_ldif(*each) for each in [(BASE, top), (READER, reader), *entries])
        run(self._slapd, "-T", "add", "-q", "-f", self._conf, stdin=text)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        if self._server is None:
            log = self._folder / "slapd.log"
            self._server = Server(self._slapd, "-d", "0", "-f", self._conf, "-h", self.url, log=log)
            self._server.wait_until(lambda: is_open(self._port), "slapd to listen", interval=0.05)

    def stop(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None

    def put(self, *entries: Entry) -> None:
        """In place of any of the same name."""
        with self._connection() as connection:
            for dn, attributes in entries:
                given = {key: value for key, value in attributes.items() if value != []}
                changes = {key: [(ldap3.MODIFY_REPLACE, _values(value))] for key, value in attributes.items()}
                assert connection.add(dn, attributes=given) or connection.modify(dn, changes), (
                    connection.result
                )

    def remove(self, *names: str) -> None:
        with self._connection() as connection:
            for name in names:
                assert connection.delete(f"uid={name},{BASE}"), connection.result

    def values(self, **default: object) -> dict[str, object]:
        """For `nsscache`, with the password in the Secret `directory`."""
        options = {"source": "ldap", "ldap_uri": self.url, "ldap_base": BASE, "ldap_bind_dn": READER}
        return {"existingSecret": "directory", "nsscacheConfig": {"default": options | default}}

    def _connection(self) -> Any:
        server = ldap3.Server(self.url, get_info=ldap3.NONE)
        return ldap3.Connection(server, _MANAGER, PASSWORD, auto_bind=True, check_names=False)


def _values(value: object) -> list[str]:
    return [*map(str, value if isinstance(value, list) else [value])]


def _ldif(dn: str, attributes: Mapping[str, Any]) -> str:
    pairs = [(key, each) for key, value in {"dn": dn, **attributes}.items() for each in _values(value)]
    return "".join(f"{key}:: {base64.b64encode(value.encode()).decode()}\n" for key, value in pairs) + "\n"
