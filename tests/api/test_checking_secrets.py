"""What `check` makes of files that the real sops has written, with no key and no cluster."""

import pytest

from reconciler.candidate import candidate_in
from reconciler.cli.init import starter_files
from reconciler.findings import errors_in
from reconciler.spec.memory import MemoryTree
from reconciler.state.release import Release
from tests.support.sops import Key, secret

FILE = "secrets/db.yaml"
PLAIN = secret("db", {"db-password": "hunter2"})


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("key"))


def checked(files, base=None):
    own = {f"clusters/demo/{path}": text for path, text in (starter_files() | files).items()}
    inherited = {f"base/{path}": text for path, text in (base or {}).items()}
    return candidate_in(MemoryTree(own | inherited), "clusters/demo")


def errors(files, base=None):
    """Each as its id and its line, up to the colon."""
    found = errors_in(checked(files, base).findings)
    assert "hunter2" not in str(found)
    lines = [files[each.file.removeprefix("clusters/demo/")].split("\n")[each.line - 1] for each in found]
    return [(each.id, line.partition(":")[0].strip()) for each, line in zip(found, lines, strict=True)]


def with_database(more=""):
    values = starter_files()["values.yaml"].replace("accounting:\n  enabled: false\n", "")
    return {
        "values.yaml": f"{values}\naccounting: {{enabled: true, database: {{existingSecret: db}}}}\n{more}"
    }


def test_a_secret_has_its_name_keys_and_line(key):
    [found] = checked({FILE: key.encrypt(PLAIN)}).accepted()[0].secrets
    assert (found.name, [*found.keys], str(found.origin)) == (
        "db",
        ["db-password"],
        f"clusters/demo/{FILE}:4",
    )


def test_a_value_in_the_clear_is_refused_at_its_line_and_not_quoted(key):
    def added(line):
        return {FILE: key.encrypt(PLAIN).replace("stringData:\n", f"stringData:\n    {line}\n")}

    assert errors({FILE: PLAIN}) == [("secret-in-git", "db-password")]
    assert errors(added("late: hunter2")) == [("secret-in-git", "late")]
    assert errors(added("hunter2:")) == [("secret-in-git", "hunter2")]
    assert errors(added("db-password: hunter2")) == [("bad-secret", "db-password")]


def test_kubectls_copy_of_the_values_is_refused(key):
    copy = "kubectl.kubernetes.io/last-applied-configuration"
    text = secret("db", {"a": "b"}, metadata={"annotations": {copy: '{"stringData": {"a": "hunter2"}}'}})
    assert errors({FILE: key.encrypt(text)}) == [("secret-in-git", copy)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PLAIN.replace("Secret", "ConfigMap"), ("not-a-secret", "kind")),
        (PLAIN.replace("stringData", "stringdata"), ("bad-secret", "stringdata")),
        (PLAIN.replace("hunter2", "0123"), ("bad-secret", "db-password")),
        (secret("Db", {"a": "b"}), ("bad-secret", "name")),
        (secret("db", {"a b": "b"}), ("bad-secret", "a b")),
        (secret("db", {"a": "b"}, metadata={"labels": {"a": 1}}), ("bad-secret", "labels")),
        (secret("db", {"a": "b"}, metadata={"namespace": "other"}), ("secret-namespace", "name")),
        (secret("demo-keys", {"a": "b"}), ("secret-name-taken", "name")),
        (secret("slurmcd-release-demo-1", {"a": "b"}), ("secret-name-taken", "name")),
        (f"{PLAIN}---\n{PLAIN}", ("bad-secret", "apiVersion")),
    ],
)
def test_what_could_not_be_applied_is_refused(key, text, expected):
    assert errors({FILE: key.encrypt(text)}) == [expected]


def test_two_files_may_not_have_secrets_of_one_name(key):
    text = key.encrypt(PLAIN)
    assert errors({FILE: text, "secrets/more/db.yml": text}) == [("secret-name-taken", "name")]


def test_a_file_that_is_encrypted_whole_or_not_for_age_is_refused(key):
    assert errors({FILE: key.encrypt(PLAIN, "--unencrypted-suffix=_x")}) == [("bad-secret", "apiVersion")]
    assert errors({FILE: key.encrypt(PLAIN).replace("    age:", "    pgp:")}) == [("bad-secret", "sops")]
    assert errors({FILE: key.encrypt(PLAIN).partition("sops:")[0]}) == [("bad-secret", "apiVersion")]
    assert errors({FILE: ""}) == [("not-a-secret", "")]


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("values.yaml", "a: b\n", "yaml"),
        ("cluster.yaml", "target: native\n", "yaml"),
        ("extra.conf", "KillWait=45\n", "binary"),
        ("extra.conf", "KillWait=45\n", "dotenv"),
    ],
)
def test_no_other_file_may_be_encrypted(key, name, text, form):
    [found] = errors_in(checked({name: key.encrypt(text, "--unencrypted-suffix=_x", form=form)}).findings)
    assert (found.id, found.file) == ("encrypted-file", f"clusters/demo/{name}")


def test_key_names_are_compared_with_what_the_values_refer_to(key):
    assert errors(with_database() | {FILE: key.encrypt(PLAIN)}) == []
    found = errors_in(checked(with_database() | {FILE: key.seal("db", password="x")}).findings)
    assert {each.id for each in found} == {"missing-secret-key"}
    assert "needs the key db-password of db, which has password" in found[0].message


def test_a_base_s_file_is_inherited_replaced_or_removed(key):
    base = {f"secrets/{name}.yaml": key.seal(name, old="1") for name in "abc"}
    own = {
        "cluster.yaml": "extends: ../../base\nremoveFiles: [secrets/c.yaml, secrets/d.yaml]\n",
        "secrets/b.yaml": key.seal("b", new="1"),
    }
    spec, _ = checked(own, base).accepted()
    assert [(each.name, *each.keys) for each in spec.secrets] == [("a", "old"), ("b", "new")]
    assert [each.message for each in spec.findings if each.id == "no-effect"] == [
        "No base has secrets/d.yaml, so this removes nothing."
    ]


def test_neither_comments_nor_line_ends_change_the_release(key):
    def digest(text):
        _, rendered = checked({FILE: text}).accepted()
        return Release(revision="", target="native", sunk="8.2", rendered=rendered).digest

    text = key.encrypt(PLAIN)
    assert digest(text) == digest("\ufeff# Ours.\r\n" + text.replace("\n", "\r\n"))
    assert digest(text) != digest(key.set(text, "db-password", "other"))


def test_only_a_new_database_password_restarts_the_database_and_slurmdbd(key):
    def changed(old, new):
        before, after = (checked(with_database() | {FILE: each}).accepted()[1].objects for each in (old, new))
        return {each["metadata"]["name"] for each in after if each not in before}

    text = key.encrypt(PLAIN)
    assert changed(text, key.set(text, "other", "x")) == set()
    assert changed(text, key.set(text, "db-password", "x")) == {"demo-database", "demo-accounting"}
