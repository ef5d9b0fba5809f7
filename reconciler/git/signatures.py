"""Whether a commit is signed by a key that the operator trusts."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.git.process import GitRunner


@dataclass(frozen=True)
class Signers:
    """Only these files count, never the user's own keyring. They are read for each commit."""

    ssh: Path | None = None  # In ssh-keygen's "allowed signers" format.
    pgp: Path | None = None  # Exported public keys.

    def verify(self, git: GitRunner, git_dir: Path, revision: str) -> None:
        allowed = self.ssh.absolute() if self.ssh else os.devnull
        with tempfile.TemporaryDirectory(prefix="slurmcd-keys-") as keyring:
            if self.pgp:
                _import_keys(self.pgp, keyring, git.timeout)
            result = git.run(
                git_dir,
                *("-c", f"gpg.ssh.allowedSignersFile={allowed}", "-c", "gpg.minTrustLevel=undefined"),
                *("verify-commit", revision),
                env={"GNUPGHOME": keyring},
            )
        if result.code != 0:
            said = result.err.strip().splitlines()
            cause = f"has no signature by a trusted key ({said[-1][:200]})" if said else "is not signed"
            raise Trouble(
                f"Commit {revision[:7]} {cause}, so it is not applied.",
                "Push a commit signed with a key from --ssh-signers or --pgp-keys.",
            )


def _import_keys(keys: Path, keyring: str, timeout: float) -> None:
    command = ["gpg", "--homedir", keyring, "--batch", "--no-autostart", "--import", "--", str(keys)]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=True)
    except FileNotFoundError:
        raise Trouble("The gpg program was not found.", "Install GnuPG to use --pgp-keys.") from None
    except subprocess.SubprocessError:
        raise Trouble(f"{keys} holds no PGP public key.", "Make it with gpg --export --armor.") from None
