# keys_of.sh USER: sshd's AuthorizedKeysCommand.

export LC_ALL=C
case $1 in '' | *[!a-z0-9_.-]*) exit 0 ;; esac
name=$(printf %s "$1" | sed 's/\./\\./g')

# A user in Git has only the keys that are there.
if grep -qs "^$name:" /etc/slurm/slurmcd/passwd; then
    grep -hs "^$name " /etc/slurm/slurmcd/authorized_keys | cut -d' ' -f2-
else
    grep -hs "^key $name " /etc/slurm/..directory/[0-9][0-9] | cut -d' ' -f3-
fi
