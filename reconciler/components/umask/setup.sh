#!/bin/sh
# Has shells read the umask. The line does nothing once that file has gone.
[ -n "${SLURMCD_NODE:-}${SLURMCD_SSHD_CONFIG:-}" ] && [ -w /etc ] || exit 0
line='[ ! -r /etc/slurm/slurmcd/umask.sh ] || . /etc/slurm/slurmcd/umask.sh'
[ ! -d /etc/profile.d ] || echo "$line" >/etc/profile.d/slurmcd-umask.sh
# `ssh HOST COMMAND` reads no profile. It goes first, since bashrc returns early for such a command.
for file in /etc/bash.bashrc /etc/zsh/zshenv /etc/zshenv; do
    [ ! -s $file ] || grep -qxF "$line" $file || sed -i "1i $line" $file || exit
done
