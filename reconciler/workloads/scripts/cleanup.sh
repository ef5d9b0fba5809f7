# cleanup.sh TIMEOUT [deleteInvalidNodes] [dryRun] [verbose]
# Marks a node down if a job has been COMPLETING on it for TIMEOUT seconds, which is what ends that job.

timeout=$1 options=" $* "
export SLURM_CONF=/run/slurmcd/client.conf SLURM_TIME_FORMAT=%s

has() { case $options in *" $1 "*) ;; *) return 1 ;; esac; }
say() { echo "slurmcd: cleanupCompleting: $*" >&2; }

now=$(date +%s)
squeue -a -h -t completing -o '%i %e %N' | while read -r job ended nodes; do
    case $ended in '' | *[!0-9]*) continue ;; esac
    ! has verbose || say "job $job has been completing for $((now - ended)) s on $nodes"
    [ $((now - ended)) -ge "$timeout" ] && [ -n "$nodes" ] || continue
    for node in $(scontrol show hostnames "$nodes"); do
        states=$(squeue -a -h -w "$node" -o %T) || continue
        if echo "$states" | grep -qv '^COMPLETING$'; then
            ! has verbose || say "$node is left alone, since it has other jobs"
        elif has dryRun; then
            say "$node would be marked down, for job $job"
        else
            say "marking $node down, for job $job"
            scontrol update "NodeName=$node" State=DOWN "Reason=job $job was stuck in COMPLETING" || continue
            if has deleteInvalidNodes && scontrol show node "$node" | grep -q 'State=[^ ]*INVALID_REG'; then
                scontrol delete "NodeName=$node"
            fi
        fi
    done
done
