"""One definition of a secret, and the commands that print the user's words."""

import ast
import random
import string
from pathlib import Path

import pytest
from typer.testing import CliRunner

import reconciler
from reconciler.cli.main import app
from reconciler.findings import Trouble
from reconciler.redaction import is_secret_key, redact
from tests.support.files import write_files

# Each with its secret as @S@, and what is left of it.
FORMS = {
    "JobCompLoc=https://me:@S@@host:9200/x KillWait=1": "JobCompLoc=https://me:***@host:9200/x KillWait=1",
    "JobCompLoc: http://a:@S@@h -> http://b:@S@@h": "JobCompLoc: http://a:***@h -> http://b:***@h",
    "mysql://me@corp.example:@S@/x@y@db/a": "mysql://me@corp.example:***@db/a",
    "https://@S@@git.example/a.git": "https://***@git.example/a.git",
    "can't be 'https://me:@S@'.": "can't be 'https://me:***'.",
    'Get "https://h/x?db=a&access_token=@S@&b=1": EOF': 'Get "https://h/x?db=a&access_token=***&b=1": EOF',
    "http://influx:8086/write?u=me&p=@S@": "http://influx:8086/write?u=me&p=***",
    "storagepass = @S@": "storagepass = ***",
    "ProfileInfluxDBPass=two @S@": "ProfileInfluxDBPass=***",
    "JobCompPass: (unset) -> @S@": "JobCompPass: ***",
    "AccountingStoragePass: /run/munge/socket -> @S@": "AccountingStoragePass: ***",
    "a=1\r\nsasl.password=@S@\r\nb=2": "a=1\r\nsasl.password=***\r\nb=2",
    "ldap_default_authtok = @S@": "ldap_default_authtok = ***",
    '{"apiKey": "@S@"}': '{"apiKey": ***',
    "wrong type for map[a:b password:@S@]": "wrong type for map[a:b password:***",
    "a: 1  # old password: @S@ until May": "a: 1  # old password: ***",
    "-  password: @S@\n+  password: '@S@'\n   user: me": "-  password: ***\n+  password: ***\n   user: me",
    "token: |\n  @S@\n\n  a: @S@\nuser: me": "token: |\n  ***\n\n  ***\nuser: me",
    "- password:\n    @S@\n  user: me": "- password:\n    ***\n  user: me",
    " - name: DB_PASS\n-  value: @S@\n+  value: @S@\n - name: A\n   value: b": (
        " - name: DB_PASS\n-  value: ***\n+  value: ***\n - name: A\n   value: b"
    ),
    "-----BEGIN EC PRIVATE KEY-----\n@S@\n-----END": "-----BEGIN EC PRIVATE KEY-----\n***-----END",
}


def secrets(count):
    chance = random.Random(1)
    letters = string.ascii_letters + string.digits + "!$%+-_.~^"
    return [f"x{''.join(chance.choices(letters, k=chance.randint(6, 90)))}7" for _ in range(count)]


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_hidden_and_what_surrounds_it_is_kept(form):
    for secret in secrets(20):
        assert redact(form.replace("@S@", secret)) == FORMS[form]


@pytest.mark.parametrize(
    "source",
    [
        "JobCompPass=@S@ # The one for the database",
        'JobCompPass="the @S@"',
        "JobCompParams=token=@S@,flush=1",
        "JobCompLoc=https://me:@S@@host",
        "user: {password: @S@, name: database}",
        "env:\n  - name: API_TOKEN\n    value: '@S@'",
    ],
)
def test_a_secret_of_the_sources_is_hidden_where_it_has_no_key(source):
    for secret in secrets(20):
        said = f'the database refuses " {secret}", and {secret}.'
        assert redact(said, ["A=1", source.replace("@S@", secret)]) == 'the database refuses " ***", and ***.'


def test_a_password_that_is_a_common_word_spares_names_and_paths():
    said = "Secret slurm-keys, /etc/slurm/slurm.conf and slurmctld refuse"
    assert redact(f"{said} slurm.", ["StoragePass=slurm"]) == f"{said} ***."


@pytest.mark.parametrize(
    "text",
    [
        "Secret slurm-keys is missing",
        "Can't read Secret db-password: forbidden",
        "Can't read /run/secrets/token: Permission denied.",
        "failed to fetch oauth token: unexpected status 503",
        "JobCompPass holds a password",
        "JobCompPass: changed",
        "`StoragePass=***` is set twice.",
        "PartitionName=secret: MaxTime=1 -> MaxTime=2",
        "AccountingStoragePass=/var/run/munge/munge.socket.2",
        "AuthAltParameters=jwt_key=/etc/jwt.key,max_token_lifespan=60",
        "automountServiceAccountToken: false\nexistingSecret: db\npassword: ''",
        "secret:\n  secretName: keys\npasswd: files sss",
        "https://host:8443/a@b ssh://git@host:22/a http://[::1]:80/ http://host:${PORT}/",
        "docker://ubuntu:jammy oci://registry:5000/a@sha256:0f",
    ],
)
def test_what_is_no_secret_is_kept(text):
    assert redact(text) == text


def test_no_sentence_of_our_own_is_taken_for_a_secret():
    sentences = [
        ast.unparse(arg)
        for path in Path(reconciler.__file__).parent.rglob("*.py")
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call)
        for arg in call.args
        if isinstance(arg, ast.Constant | ast.JoinedStr) and ast.unparse(arg)[-2:-1] == "."
    ]
    assert len(sentences) > 200
    assert [each for each in sentences if redact(each) != each] == []


def test_keys_are_known_by_their_ends():
    secret = "StoragePass JobCompPass ssl.key.password sasl.oauthbearer.client.secret DB_TOKEN secretKey"
    other = "StoragePassScript PasswordAuthentication existingSecret existingSecretKey TrackWCKey bypass"
    assert [name for name in f"{secret} {other}".split() if is_secret_key(name)] == secret.split()


def test_redacting_twice_changes_nothing_more():
    chance = random.Random(2)
    words = ["password", "token", "Secret", "name", "value", "https", "://", "/run/a", "hunter2", "slurm"]
    words += ["null", "->", "***", "a", "1", *"=:@/?&#\"'`,|*-. ", ": ", " ", "\n", "\n  "]
    for _ in range(3000):
        text, source = ("".join(chance.choices(words, k=chance.randint(1, 25))) for _ in range(2))
        once = redact(text, [source])
        assert redact(once, [source]) == once


@pytest.mark.parametrize("unit", ["a", " ", "://a:", "http://a:", "pass=null ", "?a=", "name:", "token:/a"])
def test_a_long_text_is_no_harder_than_its_parts(unit):
    """Work that grew with the square of these lengths would not end."""
    text = unit * (300_000 // len(unit))
    assert redact(f"{text}\nJobCompPass=x").endswith("\nJobCompPass=***")


def test_trouble_holds_no_secret():
    assert "hunter2" not in str(Trouble("Can't reach https://me:hunter2@host."))


URL = "https://me:hunter2@host.example/a/path/that/is/long/enough/to/be/cut"


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        *(
            (f"check c --format {format}", files)
            for format in ("text", "json", "github")
            for files in (
                {"c/extra.conf": "JobCompLoc=https://db/x?token=hunter2 KillWait=1\n"},
                {"c/values.yaml": f"rest: {{replicas: '{URL}'}}"},
            )
        ),
        *(
            (f"rehearse c --to 8.2 --fix --format {format}", {"c/values.yaml": values})
            for format in ("text", "json", "markdown")
            for values in (
                f"slurmConfig:\n  MailDomain: ''\n  TaskPlugin: ''\n  JobCompLoc: {URL}\n",
                f"slurmConfig: {{KillWait: '{URL}'}}",
            )
        ),
        ("import new c/values.yaml", {"c/values.yaml": f"# {URL}\nslurmConfig: {{KillWait: 1}}"}),
        ("import new slurm.conf", {"slurm.conf": "ClusterName=a\nJobCompLoc=https://hunter2@db/x\n"}),
    ],
)
def test_no_offline_command_shows_a_secret(arguments, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"c/cluster.yaml": "sunk: '8.1'", **files})
    said = CliRunner().invoke(app, arguments.split(), catch_exceptions=False).output
    imported = [path.read_text() for path in tmp_path.glob("clusters/new/*.*")]
    assert said
    assert "hunter2" not in f"{said}{imported}"


def test_render_prints_a_file_whole(tmp_path):
    write_files(tmp_path, {"c/cluster.yaml": "", "c/extra.conf": f"JobCompLoc={URL}\n"})
    assert URL in CliRunner().invoke(app, ["render", str(tmp_path / "c"), "--file", "slurm.conf"]).stdout
