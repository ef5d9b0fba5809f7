"""On a real OpenLDAP and on scim2-server. What neither can be made to do is left to stand-ins."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from conformance.lab.openldap import BASE, PASSWORD, OpenLdap, find_slapd, free_port, group, is_open, user
from conformance.lab.programs import Server
from reconciler.components.directory import ldap, scim
from reconciler.components.directory.answer import Person, Team, Unread
from tests.support.directory import settings_for

needs_slapd = pytest.mark.skipif(not find_slapd(), reason="It needs Debian's slapd.")
MANY = [user(f"u{number}", 2000 + number) for number in range(620)]
TOKEN = "plover-basalt-9021"
EXTENSION = "urn:coreweave:params:scim:schemas:extension:coreweave:2.0:CoreWeaveUser"


def read(server, password=PASSWORD, authority="", **options):
    return ldap.read(settings_for(server.values(**options)), password, authority)


@needs_slapd
def test_every_page_is_read_and_members_come_by_name_by_dn_and_through_other_groups(tmp_path):
    entries = [
        user("ada", 5001, "key one", "key two", loginShell="/bin/zsh"),
        group("inner", 6001, "u1", member=[f"UID=ada, {BASE}", f"cn=outer,{BASE}"]),
        group("outer", 6002, "u2", member=[f"cn=inner,{BASE}", f"uid=gone,{BASE}"]),
    ]
    with OpenLdap(tmp_path, MANY + entries) as server:
        answer = read(server)

    assert len(answer.people) == 621
    assert Person("ada", "5001", "5001", "/home/ada", "/bin/zsh", ("key one", "key two")) in answer.people
    assert Team("outer", "6002", frozenset({"ada", "u1", "u2"})) in answer.teams
    assert not answer.is_partial


@needs_slapd
def test_an_answer_that_ends_at_a_size_limit_is_no_answer(tmp_path):
    with (
        OpenLdap(tmp_path, MANY, "sizelimit 550") as server,
        pytest.raises(Unread, match="sizeLimitExceeded"),
    ):
        read(server)


@needs_slapd
def test_each_fault_is_named_and_a_referral_is_not_followed(tmp_path):
    away = {"objectClass": ["referral", "extensibleObject"], "ou": "away"}
    referral = f"ou=away,{BASE}", {**away, "ref": f"ldap://127.0.0.1:{free_port()}/ou=away,{BASE}"}
    with OpenLdap(tmp_path, [user("ada", 5001), referral]) as server:
        assert read(server).is_partial
        for words, given in {
            "refuses the login .invalidCredentials": {"password": "wrong"},
            "noSuchObject": {"ldap_base": f"ou=none,{BASE}"},
            "with referral": {"ldap_base": referral[0]},
            "malformed": {"ldap_filter": "(a=b)(c=d)"},
            "does not start TLS": {"ldap_tls_starttls": True},
        }.items():
            with pytest.raises(Unread, match=words):
                read(server, **given)
    with pytest.raises(Unread, match="does not answer"):
        read(server)


@needs_slapd
@pytest.mark.parametrize("scheme", ["ldaps", "ldap"])
def test_the_certificate_and_its_name_are_verified_unless_that_is_turned_off(tmp_path, scheme):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    conf = f"TLSCertificateFile {certificate}\nTLSCertificateKeyFile {key}\nsecurity tls=1"
    with OpenLdap(tmp_path, [user("ada", 5001)], conf, scheme) as server:
        tls, authority = {"ldap_tls_starttls": True}, certificate.read_text()
        by_name = {**tls, "ldap_uri": server.url.replace("127.0.0.1", "localhost")}

        assert read(server, authority=authority, **by_name).people
        assert read(server, ldap_tls_require_cert="never", **tls).people
        for distrusted in (by_name, {**tls, "authority": authority}):
            with pytest.raises(Unread, match="not trusted"):
                read(server, **distrusted)


@pytest.mark.parametrize("last", ["member;range=4-*", "member;range=5-*"])
def test_members_in_ranges_are_joined_or_refused_by_a_stand_in_for_active_directory(last):
    pieces = iter([("member;range=0-1", [b"a", b"b"]), ("member;range=2-3", [b"c", b"d"]), (last, [b"e"])])

    def search(*_, **__):
        connection.response = [
            {"type": "searchResEntry", "dn": "cn=g", "raw_attributes": dict([next(pieces)])}
        ]

    connection = SimpleNamespace(search=search, result={"result": 0})
    entries = ldap.Searches(connection).entries([BASE, "SUBTREE", "(cn=g)"], ["member"])

    if last == "member;range=4-*":
        assert dict(entries) == {"cn=g": {"member": [*"abcde"]}}
    else:
        with pytest.raises(Unread, match="only a part"):
            dict(entries)


def scim_settings(url, **options):
    default = {"scim_base_url": url, "scim_groups_endpoint": "Groups", **options}
    return settings_for({"existingSecret": "directory", "nsscacheConfig": {"default": default}})


@pytest.fixture
def scim_url(tmp_path):
    """With a schema for the attributes that SUNK reads by default."""
    pytest.importorskip("scim2_server")
    shipped = resources.files("scim2_server") / "resources"
    schemas, types = (
        json.loads((shipped / f"default-{name}.json").read_text()) for name in ("schemas", "resource-types")
    )
    kinds = {"sunkPosixUsername": "string", "sunkPosixUserId": "integer", "sunkSshKeys": "string"}
    attributes = [{"name": key, "type": kind, "multiValued": "Keys" in key} for key, kind in kinds.items()]
    schemas.append({"id": EXTENSION, "name": "CoreWeaveUser", "attributes": attributes})
    next(each for each in types if each["name"] == "User")["schemaExtensions"] = [
        {"schema": EXTENSION, "required": False}
    ]
    (tmp_path / "schemas").write_text(json.dumps(schemas))
    (tmp_path / "types").write_text(json.dumps(types))
    port, files = free_port(), ["--schema", tmp_path / "schemas", "--resource-type", tmp_path / "types"]
    program = Path(sys.executable).with_name("scim2-server")
    server = Server(program, *files, "--port", str(port), "--bearer-token", TOKEN, log=tmp_path / "log")
    try:
        server.wait_until(lambda: is_open(port), "scim2-server to listen")
        yield f"http://127.0.0.1:{port}/v2"
    finally:
        server.stop()


def test_a_scim_server_is_read_page_by_page_without_its_inactive_users(scim_url):
    def add(kind, *extensions, **resource):
        resource["schemas"] = [f"urn:ietf:params:scim:schemas:core:2.0:{kind}", *extensions]
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/scim+json"}
        answer = requests.post(f"{scim_url}/{kind}s", json=resource, headers=headers, timeout=60)
        assert answer.ok, answer.text
        return answer.json()["id"]

    posix = [
        {"sunkPosixUsername": f"u{n}", "sunkPosixUserId": 2000 + n, "sunkSshKeys": ["k"]} for n in range(5)
    ]
    ids = [
        add("User", EXTENSION, userName=f"{n}@example.org", active=n != 3, **{EXTENSION: each})
        for n, each in enumerate(posix)
    ]
    add("Group", displayName="slurm-users", members=[{"value": each} for each in ids[2:]])

    for query in ("count=2", "filter=active eq true"):
        answer = scim.read(scim_settings(scim_url, scim_users_parameters=query), TOKEN, "")
        assert {*answer.people} == {Person(f"u{n}", str(2000 + n), "", keys=("k",)) for n in (0, 1, 2, 4)}
        assert answer.teams == [Team("slurm-users", "", frozenset({"u2", "u4"}), "slurm-users")]
    with pytest.raises(Unread, match=r"HTTP 401$"):
        scim.read(scim_settings(scim_url), "expired", "")


@contextmanager
def stand_in(status, *pages):
    """A SCIM server that misbehaves. It repeats its last page."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(pages[min(len(asked), len(pages)) - 1]).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def page(total, ids):
    return {"totalResults": total, "Resources": [{"id": each} for each in ids]}


@pytest.mark.parametrize(
    ("status", "pages", "words"),
    [
        (307, [{}], "HTTP 307"),
        (200, [page(4, "ab"), page(4, "")], "2 of its 4"),
        (200, [page(4, "ab")], "2 of its 4"),
        (200, [page(4, "ab"), page(3, "d")], "3 of its 4"),
        (200, [[TOKEN]], "not answer with a SCIM list"),
    ],
    ids=["a redirect", "an early end", "the same page again", "a removal between pages", "no list"],
)
def test_less_than_a_whole_list_is_no_answer(status, pages, words):
    with stand_in(status, *pages) as (url, asked), pytest.raises(Unread, match=words):
        scim.read(scim_settings(url), TOKEN, "")

    assert all(path.startswith("/Users?") for path in asked)
