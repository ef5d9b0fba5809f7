"""Decrypting a file with the `sops` program and the daemon's age key.

Plain text goes through a pipe and nowhere else. What sops says is never passed on: on a MAC mismatch it
prints an unsalted hash of the values.
"""

import json
import os
import re
import shutil
import subprocess
from functools import lru_cache

from reconciler.cluster.stops import Outage
from reconciler.findings import Origin, Refusal, error
from reconciler.git.secrets import Secrets
from reconciler.spec.value import Value

KEY_FILE = "age-key"
TIMEOUT_SECONDS = 30

# Not a plugin's identity, for which sops would run another program.
_AGE_KEY = re.compile(r"^\s*(AGE-SECRET-KEY-[A-Z0-9-]+)\s*$", re.MULTILINE)
# In YAML, sops 3.13 prints null for a text of several lines that begins with a tab.
_ARGUMENTS = ("--config=/dev/null", "--decrypt", "--input-type=json", "--output-type=json", "/dev/stdin")
_ALTERED = (
    "This file has been changed since sops wrote it, as by an editor or a merge, and fails its MAC check, "
    "which is sops's checksum.",
    "Restore it from Git, and make the change with `sops edit`. That goes for the unencrypted fields too.",
)
_WRONG_KEY = (
    f"No key in the daemon's {KEY_FILE} opens this file.",
    "Add the daemon's public key to .sops.yaml, and run `sops updatekeys` on the file.",
)
_BY_EXIT_CODE = {24: _ALTERED, 25: _ALTERED, 51: _ALTERED, 128: _WRONG_KEY}


def decrypt(ciphertext: str, at: Origin, secrets: Secrets) -> Value:
    """Raises `Refusal` if the file is at fault, and `Outage` if the daemon is."""
    if (program := shutil.which("sops")) is None:
        raise _unable(at, "sops is not on its PATH", "Install sops there. The daemon's image has it.")
    if not (keys := _AGE_KEY.findall(secrets.text(KEY_FILE))):
        fix = f"Put what age-keygen wrote in the file {KEY_FILE} of its --secrets folder."
        raise _unable(at, "it has no age key", fix)
    try:
        code, plain = _run(program, "\n".join(keys), ciphertext)
    except subprocess.TimeoutExpired:
        raise _unable(at, f"sops took over {TIMEOUT_SECONDS} s", "It keeps trying.") from None
    except OSError as cause:
        raise _unable(at, f"{program} does not run ({cause.strerror})", "It keeps trying.") from None
    if code:
        unknown = f"sops can't read this file, and exits with {code}.", "See what `sops decrypt` says of it."
        raise Refusal(error("secret-undecryptable", at, *_BY_EXIT_CODE.get(code, unknown)))
    return Value.of(json.loads(plain))


# A held commit is planned every few seconds, and a base's file once for each cluster.
@lru_cache(maxsize=64)
def _run(program: str, keys: str, ciphertext: str) -> tuple[int, bytes]:
    done = subprocess.run(
        [program, *_ARGUMENTS],
        input=ciphertext.encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # With no home and no terminal, it finds no other key and asks for none.
        env={"SOPS_AGE_KEY": keys, "HOME": os.devnull},
        start_new_session=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if done.returncode < 0:
        # Raised, so that it is not remembered.
        raise OSError(0, f"ended by signal {-done.returncode}")
    return done.returncode, done.stdout


def _unable(at: Origin, why: str, fix: str) -> Outage:
    return Outage(error("cannot-decrypt", at, f"The daemon can't decrypt this file, since {why}.", fix))
