"""Boots many configurations on a real slurmctld, one after another, in a throwaway container."""

import base64
import io
import re
import tarfile
from typing import NamedTuple

BATCH = 50
HERE = "/tmp/oracle/case"

# What any boot needs that is not under test: no authentication, and paths that are made afresh for each.
PLUMBING = f"""\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
AuthType=auth/none
CredType=cred/none
StateSaveLocation={HERE}/state
SlurmctldPidFile={HERE}/pid
MailProg={HERE}/script
"""

# A log line is no proof of life: some faults end slurmctld just after it says that it is running.
_SCRIPT = f"""
rm -rf /tmp/oracle; mkdir -p /tmp/oracle/all; cd /tmp/oracle
echo "$cases" | base64 -d | tar xz -C all
echo "$plumbing" > client.conf
for number in $(ls all | sort -n); do
  cd /tmp/oracle; rm -rf {HERE}; mv all/$number {HERE}; cd {HERE}; mkdir state
  echo '#!/bin/sh' > script; chmod 755 script; : > ../log
  SLURM_CONF={HERE}/slurm.conf slurmctld -D -v >> ../log 2>&1 & pid=$!
  verdict=stuck
  for try in $(seq 1500); do
    if ! kill -0 $pid 2> /dev/null || grep -q 'fatal:\\|retrying in 1sec' ../log; then
      verdict=refused; break
    fi
    if grep -q 'Running as primary' ../log; then
      SLURM_CONF=/tmp/oracle/client.conf timeout 1 scontrol ping 2> /dev/null | grep -q 'is UP' &&
        ! grep -q fatal: ../log && verdict=booted && break
      pings=$((pings + 1)); [ $pings -gt 15 ] && break
    fi
    sleep 0.01
  done
  pings=0; kill -9 $pid 2> /dev/null; wait $pid 2> /dev/null
  echo "@@ $verdict"; grep -a 'error:\\|fatal:' ../log | head -20 | cut -c 1-300 | tr -cd '\\n -~'
done
true
"""


class Boot(NamedTuple):
    verdict: str  # booted, refused or stuck
    log: str


def boot_all(shell, cases):
    """One `Boot` for each mapping of file names to text."""
    boots = []
    for start in range(0, len(cases), BATCH):
        batch = cases[start : start + BATCH]
        script = f"cases={_archive(batch)}\nplumbing='{PLUMBING}'\n{_SCRIPT}"
        result = shell.run(script, timeout=1200)
        found = re.findall(r"^@@ (\w+)\n((?:(?!@@ ).*\n)*)", result.out, re.MULTILINE)
        assert len(found) == len(batch), result
        boots += map(Boot._make, found)
    return boots


def _archive(cases):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for number, files in enumerate(cases):
            for name, text in files.items():
                member = tarfile.TarInfo(f"{number}/{name}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
    return base64.b64encode(buffer.getvalue()).decode()
