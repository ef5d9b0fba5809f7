#!/bin/sh
# A PrologSlurmctld that ends when the job's nodes are up. Slurm launches the job at that moment, and would
# otherwise notice only in a round that comes every 30 s. It always succeeds, since a failure requeues the job.

export SLURM_CONF=/run/slurmcd/client.conf PATH=@PATH@
[ -e $SLURM_CONF ] && [ -n "${SLURM_JOB_NODELIST:-}" ] || exit 0
end=$(($(date +%s) + @SECONDS@))

must_wait() {
    [ "$(date +%s)" -lt $end ] &&
        timeout 3 sinfo -a -h -n "$SLURM_JOB_NODELIST" -O StateComplete:200 | grep -qiE 'powered_down|powering_up'
}

must_wait || exit 0
# Of the jobs that wait for the same nodes, one asks at a time.
if command -v flock >/dev/null && key=$(echo "$SLURM_JOB_NODELIST" | cksum); then
    command exec 9>"/run/slurmcd/waking.$((${key% *} % 4096))" && flock -w @SECONDS@ 9
fi
while must_wait; do sleep 0.2; done
exit 0
