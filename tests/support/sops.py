"""The real sops and age, with keys that are made for one test."""

import base64
import hashlib
import os
import subprocess
from functools import cache

import yaml

from conformance.lab.tools import conda_programs
from reconciler.git.secrets import Secrets
from reconciler.sync.sops import KEY_FILE

ONLY_VALUES = "--encrypted-regex=^(data|stringData)$"


@cache
def programs():
    return conda_programs("sops", ("go-sops=3.13.1", "age=1.3.1"))


def use_sops(monkeypatch):
    monkeypatch.setenv("PATH", f"{programs()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("SLURMCD_AGE_KEY", raising=False)


def secret(name, values, part="stringData", metadata=None, **fields):
    """In the clear."""
    whole = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, **(metadata or {})}}
    return yaml.safe_dump(whole | fields | {part: values}, sort_keys=False)


class Key:
    """In a folder that is fit for --secrets."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.file, self.secrets = folder, folder / KEY_FILE, Secrets(folder)
        self._run("age-keygen", "-o", self.file)
        self.public = self._run("age-keygen", "-y", self.file).strip()

    def encrypt(self, text, *options, form="yaml"):
        types = f"--input-type={form}", f"--output-type={form}"
        options = options or [ONLY_VALUES]
        return self._run("sops", "encrypt", f"--age={self.public}", *types, *options, "/dev/stdin", text=text)

    def seal(self, name, **values):
        return self.encrypt(secret(name, values))

    def set(self, ciphertext, key, value):
        """As `sops edit` would."""
        file = self.folder / "edited.yaml"
        file.write_text(ciphertext)
        self._run("sops", "set", file, f'["stringData"]["{key}"]', f'"{value}"')
        return file.read_text()

    def _run(self, program, *arguments, text=""):
        env = {"HOME": str(self.folder), "SOPS_AGE_KEY_FILE": str(self.file)}
        done = subprocess.run(
            [programs() / program, *arguments], input=text, capture_output=True, text=True, env=env
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


def traces_of(value):
    """The forms in which it could leak: as it is, in base64 at each alignment, and hashed."""
    raw = value.encode()
    encoded = [base64.b64encode(raw[skip:])[:-4].decode() for skip in range(3)]
    hashed = [
        hashlib.new(name, each).hexdigest()[:16]
        for name in ("md5", "sha1", "sha256", "sha512")
        for each in (raw, base64.b64encode(raw))
    ]
    return [value, *encoded, *hashed]
