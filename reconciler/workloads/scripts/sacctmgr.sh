# Stands beside a slurmdbd whose image may have no sacctmgr, and tells when it answers.

trap 'exit 0' TERM INT
while :; do
    if [ ! -e /run/slurmcd/booted ] && [ -s /etc/slurm/slurm.conf ]; then
        ! timeout 10 sacctmgr -n show qos >/dev/null 2>&1 || touch /run/slurmcd/booted
    fi
    sleep 1 &
    wait $!
done
