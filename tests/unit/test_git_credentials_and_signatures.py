import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from reconciler.findings import Trouble
from reconciler.git.mirror import Mirror
from reconciler.git.remote import Remote
from reconciler.git.secrets import Secrets
from reconciler.git.signatures import Signers
from tests.support.programs import require
from tests.support.repository import Repository
from tests.support.servers import free_port, git_backend, http_server, self_signed


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def credentials(tmp_path):
    (tmp_path / "my secret").mkdir()
    return tmp_path / "my secret"


@pytest.fixture
def fetch(tmp_path, credentials):
    def fetch(url, signers=None):
        remote = Remote.parse(url, "main", Secrets(credentials))
        with contextlib.closing(Mirror(remote, tmp_path / "cache", signers=signers)) as mirror:
            commit = mirror.fetch()
            mirror.verify(commit)
            return commit.revision

    return fetch


def run(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def ssh_key(path):
    run(require("ssh-keygen", "openssh-client"), "-t", "ed25519", "-N", "", "-f", path)
    return Path(f"{path}.pub").read_text()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://bot:hunter2@git.example/a.git", "https://git.example/a.git"),
        ("HTTPS://hunter2@git.example/a.git", "https://git.example/a.git"),
        ("https://bot:hunter2/x@y#z@git.example:8443/a.git", "https://git.example:8443/a.git"),
        ("ssh://git:hunter2@git.example/a.git", "ssh://git@git.example/a.git"),
        ("git@git.example:org/a.git", "git@git.example:org/a.git"),
    ],
)
def test_an_address_is_shown_without_its_secret(url, shown):
    remote = Remote.parse(url, "main")
    assert str(remote) == f"{shown}#main"
    assert "hunter2" not in repr(remote) + str(remote.access()[0])


@pytest.mark.parametrize(
    ("typed", "sent"), [("bot:hunter2%2F$x'", "bot:hunter2/$x'"), ("hunter2", "hunter2:")]
)
def test_credentials_in_the_address_log_in_and_stay_off_the_disk(repo, fetch, tmp_path, typed, sent):
    revision = repo.push()
    with http_server(git_backend(tmp_path, lambda: sent)) as url:
        assert fetch(url.replace("//", f"//{typed}@") + "/fleet.git") == revision
    kept = [file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert kept
    assert not any(b"hunter2" in data for data in kept)


@pytest.mark.parametrize(
    ("login", "cause"), [("bot:hunter2@", "Authentication failed"), ("", "prompts disabled")]
)
def test_a_failed_login_is_one_message_with_no_prompt_and_no_secret(fetch, tmp_path, login, cause):
    with http_server(git_backend(tmp_path, lambda: "bot:other")) as url, pytest.raises(Trouble) as caught:
        fetch(url.replace("//", f"//{login}") + "/fleet.git")
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_secret_that_the_server_repeats_is_hidden(fetch):
    def answer(request):
        return 403, {"Content-Type": "text/plain"}, b"token hunter2 has expired"

    with http_server(answer) as url, pytest.raises(Trouble, match=r"token \*\*\* has expired"):
        fetch(url.replace("//", "//bot:hunter2@") + "/fleet.git")


def test_a_closed_port_is_one_line(fetch):
    with pytest.raises(Trouble, match=r"\ACan't fetch from http://127.0.0.1:\d+/a.git: .*connect.*\Z"):
        fetch(f"http://bot:hunter2@127.0.0.1:{free_port()}/a.git")


def test_https_trusts_the_given_authority_and_takes_a_rotated_password(repo, fetch, credentials, tmp_path):
    certificate, key = self_signed(tmp_path)
    revision = repo.push()
    with http_server(git_backend(tmp_path, lambda: f"git:{password}"), (certificate, key)) as url:
        with pytest.raises(Trouble, match="certificate"):
            fetch(f"{url}/fleet.git")
        certificate.rename(credentials / "ca.crt")
        remote = Remote.parse(f"{url}/fleet.git", "main", Secrets(credentials))
        with contextlib.closing(Mirror(remote, tmp_path / "cache")) as mirror:
            for password in ("first", "second"):
                (credentials / "password").write_text(f"{password}\r\n")
                assert mirror.fetch().revision == revision


@contextlib.contextmanager
def ssh_server(host_key, authorized_keys):
    options = [f"HostKey={host_key}", f"AuthorizedKeysFile={authorized_keys}", "StrictModes=no"]
    command = [require("sshd", "openssh-server"), "-i", "-f", os.devnull, *(f"-o{each}" for each in options)]
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, sshd won't start without it.

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    subprocess.run(command, stdin=connection, stdout=connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def test_ssh_uses_the_given_key_and_refuses_an_unknown_host(repo, fetch, credentials, tmp_path):
    revision = repo.push()
    host = ssh_key(tmp_path / "host")
    (tmp_path / "authorized").write_text(ssh_key(credentials / "identity"))
    (credentials / "known_hosts").touch()
    with ssh_server(tmp_path / "host", tmp_path / "authorized") as port:
        url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{repo.bare}"
        with pytest.raises(Trouble, match="Host key verification failed"):
            fetch(url)
        (credentials / "known_hosts").write_text(f"[127.0.0.1]:{port} {host}")
        assert fetch(url) == revision


def test_only_a_commit_signed_by_an_allowed_ssh_key_passes(repo, fetch, tmp_path):
    ssh_key(tmp_path / "stranger")
    (tmp_path / "allowed").write_text(f"ops@example.com {ssh_key(tmp_path / 'ops')}")
    signers = Signers(ssh=tmp_path / "allowed")
    repo.git("config", "gpg.format", "ssh")
    signed = repo.push({}, f"--gpg-sign={tmp_path / 'ops'}")
    assert fetch(repo.url, signers) == signed
    repo.push({}, f"--gpg-sign={tmp_path / 'stranger'}")
    with pytest.raises(Trouble, match="no signature by a trusted key"):
        fetch(repo.url, signers)
    repo.push()
    with pytest.raises(Trouble, match="is not signed"):
        fetch(repo.url, signers)


def test_only_the_given_pgp_keys_count_and_not_the_users_keyring(repo, fetch, tmp_path, monkeypatch):
    gpg = require("gpg", "gnupg")
    with (
        tempfile.TemporaryDirectory() as keyring,
        contextlib.ExitStack() as stack,
    ):  # A socket needs a short path.
        monkeypatch.setenv("GNUPGHOME", keyring)
        stack.callback(run, "gpgconf", "--kill", "gpg-agent")
        for name in ("ops", "stranger"):
            run(gpg, "--batch", "--passphrase=", "--quick-generate-key", f"{name}@example.com", "ed25519")
        (tmp_path / "keys.asc").write_bytes(run(gpg, "--export", "--armor", "ops@example.com"))
        signers = Signers(pgp=tmp_path / "keys.asc")
        signed = repo.push({}, "--gpg-sign=ops@example.com")
        assert fetch(repo.url, signers) == signed
        repo.push({}, "--gpg-sign=stranger@example.com")
        with pytest.raises(Trouble, match="no signature by a trusted key"):
            fetch(repo.url, signers)
        (tmp_path / "keys.asc").write_text("not a key")
        with pytest.raises(Trouble, match="holds no PGP public key"):
            fetch(repo.url, signers)


@pytest.mark.parametrize("url", ["/srv/f", "file:///srv/f", "git@host:f", "ssh://host/f", "https://host/f"])
def test_the_folder_of_secrets_serves_every_kind_of_address(url, credentials):
    secrets = Secrets(credentials)
    assert Remote.parse(url, "main", secrets).secrets is secrets
