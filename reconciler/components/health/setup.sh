#!/bin/sh
# Has a worker run its checks as soon as they or its pod are new, and not only when Slurm next asks.

[ -n "${SLURMCD_NODE:-}" ] || exit 0
node=$(uname -n)
export SLURMD_NODENAME="${node%%.*}"
lock=/run/slurmcd/health.$SLURMD_NODENAME

why=delivered
if [ ! -e "$lock" ]; then
    why=started
    # Slurm gives its programs no PATH. No job may open this file, or it could hold the lock.
    (umask 077 && printf '%s\n' "$PATH" >"$lock")
fi
/etc/slurm/slurmcd/health/run $why >/dev/null 2>&1 &
