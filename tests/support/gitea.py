"""A real Gitea on loopback, with a repository and a checkout of it."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import requests

from conformance.lab.tools import conda_programs
from tests.support.repository import Repository
from tests.support.servers import free_port
from tests.support.waiting import eventually

VERSION = "1.25.5"
SCOPES = ("write:repository", "write:issue", "read:user")
_CONFIG = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 60
[log]
LEVEL = Warn
"""


def programs():
    return conda_programs("gitea", [f"gitea={VERSION}"])


class Gitea:
    """Its accounts are `admin`, who owns the repositories, and `bot`, who may write to them."""

    def __init__(self, url, password):
        self.url, self._password = url, password

    def ask(self, method, path, body=None, user="admin"):
        login = user, self._password
        answer = requests.request(method, f"{self.url}/api/v1/{path}", json=body, auth=login, timeout=120)
        assert answer.ok, f"{method} {path}: {answer.status_code} {answer.text}"
        is_json = "json" in answer.headers.get("Content-Type", "") and answer.content
        return answer.json() if is_json else answer.text

    def token(self, *scopes, user="bot"):
        wanted = {"name": secrets.token_hex(4), "scopes": scopes or SCOPES}
        return self.ask("POST", f"users/{user}/tokens", wanted, user)["sha1"]

    def project(self, folder):
        name = f"fleet-{secrets.token_hex(4)}"
        self.ask("POST", "user/repos", {"name": name, "private": True, "default_branch": "main"})
        self.ask("PUT", f"repos/admin/{name}/collaborators/bot", {"permission": "write"})
        return Project(self, f"admin/{name}", folder)


class Project(Repository):
    def __init__(self, gitea, name, folder):
        super().__init__(folder)
        self.gitea, self.name, self.url = gitea, name, f"{gitea.url}/{name}.git"
        login = f"//admin:{gitea.token(user='admin')}@"
        self.git("remote", "add", "origin", self.url.replace("//", login))

    def ask(self, method, path, body=None, user="admin"):
        return self.gitea.ask(method, f"repos/{self.name}/{path}", body, user)

    def push(self, files=None, *options):
        """To the branch that is checked out."""
        revision = self.commit(files, *options)
        self.git("push", "--force", "origin", "HEAD")
        branch = self.git("branch", "--show-current")

        def is_known():  # Gitea takes note of a push in the background.
            heads = {each["name"]: each["commit"]["id"] for each in self.ask("GET", "branches") or []}
            return heads.get(branch) == revision

        eventually(is_known)
        return revision

    def open_pull(self, files):
        branch = f"change-{secrets.token_hex(2)}"
        self.git("switch", "--create", branch)
        self.push(files)
        return self.ask("POST", "pulls", {"base": "main", "head": branch, "title": "Change"})["number"]

    def merge(self, pull):
        """Returns the merge commit."""

        def merged():
            try:
                self.ask("POST", f"pulls/{pull}/merge", {"Do": "merge"})
            except AssertionError as refusal:  # It is still looking for conflicts.
                assert "try again later" in str(refusal).lower(), refusal
                return False
            return True

        eventually(merged)
        return self.ask("GET", f"pulls/{pull}")["merge_commit_sha"]

    def add_webhook(self, url, secret):
        config = {"url": url, "content_type": "json", "secret": secret}
        self.ask("POST", "hooks", {"type": "gitea", "active": True, "events": ["push"], "config": config})

    def comments(self, pull):
        return self.ask("GET", f"issues/{pull}/comments")

    def statuses(self, revision):
        """The newest of each name, as its state and description."""
        found = self.ask("GET", f"commits/{revision}/status")["statuses"] or []
        return {each["context"]: (each["status"], each["description"]) for each in found}


@contextlib.contextmanager
def running_gitea():
    # Not in pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="gitea-") as name:
        folder, port, password = Path(name), free_port(), secrets.token_hex(12)
        program = shutil.copy(programs() / "gitea", folder)
        (folder / "app.ini").write_text(_CONFIG.format(folder=folder, port=port))
        command, log = [program, "--config", folder / "app.ini"], folder / "gitea.log"
        options = {"cwd": folder, "stdin": subprocess.DEVNULL, **_account(folder)}

        def prepare(*arguments):
            done = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr

        prepare("migrate")
        for user in ("admin", "bot"):
            login = [f"--username={user}", f"--password={password}", f"--email={user}@example.com"]
            prepare("admin", "user", "create", *login, "--must-change-password=false")
        with log.open("w") as output:
            server = subprocess.Popen(
                [*command, "web"], stdout=output, stderr=output, start_new_session=True, **options
            )
        try:
            url = f"http://127.0.0.1:{port}"
            eventually(lambda: server.poll() is not None or _answers(url), 180, log.read_text)
            assert server.poll() is None, log.read_text()
            yield Gitea(url, password)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _account(folder):
    """Gitea does not run as root, so root runs it as nobody."""
    account = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    env = {"PATH": f"{Path(shutil.which('git')).parent}:{os.defpath}", "HOME": str(folder)}
    options = {"env": env | {"USER": account.pw_name}}
    if os.getuid():
        return options
    for path in (folder, *folder.iterdir()):
        os.chown(path, account.pw_uid, account.pw_gid)
    return options | {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _answers(url):
    try:
        return requests.get(f"{url}/api/healthz", timeout=10).ok
    except requests.RequestException:
        return False
