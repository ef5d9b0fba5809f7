"""A real Git repository to push to."""

import os
import subprocess

_IDENTITY = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


def git(folder, *args, stdin=None):
    done = subprocess.run(
        ["git", "-C", folder, *args], env=os.environ | _IDENTITY, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Repository:
    """A checkout at `work`, whose main branch is pushed to the bare repository at `bare`."""

    def __init__(self, folder):
        self.work, self.bare = folder / "work", folder / "fleet.git"
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "--initial-branch=main", self.work)
        git(folder, "init", "--initial-branch=main", "--bare", self.bare)
        self.url = str(self.bare)

    def git(self, *args):
        return git(self.work, *args)

    def commit(self, files=None, *options):
        """`files` maps each path to its text, or to None to delete it. Returns the revision."""
        for name, text in (files or {}).items():
            path = self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change", *options)
        return self.git("rev-parse", "HEAD")

    def push(self, files=None, *options):
        revision = self.commit(files, *options)
        self.force_push(revision)
        return revision

    def force_push(self, revision):
        self.git("push", "--force", self.bare, f"{revision}:refs/heads/main")
