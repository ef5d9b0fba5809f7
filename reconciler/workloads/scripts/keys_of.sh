# keys_of.sh USER: sshd's AuthorizedKeysCommand.

[ -e /etc/slurm/slurmcd/authorized_keys ] || exit 0
while read -r user key; do
    [ "$user" != "$1" ] || echo "$key"
done </etc/slurm/slurmcd/authorized_keys
