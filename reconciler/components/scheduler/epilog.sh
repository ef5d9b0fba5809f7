#!/bin/sh
# An Epilog that lasts until the job's Pods are gone, so that Slurm gives their place to nobody before then.
# The daemon makes this file before it binds a Pod, and removes it afterwards. Other jobs have none.
pin=/run/slurmcd/pinned-${SLURM_JOB_ID:-}
[ -e "$pin" ] || exit 0

export PATH=/usr/local/bin:/usr/bin:/bin:/opt/slurm/bin
end=$(($(date +%s) + @SECONDS@))
while [ -e "$pin" ] && [ "$(date +%s)" -lt $end ]; do sleep 0.1; done

# slurmd can't reload under an epilog, so from here on a drain keeps the place. Another's could be lifted early.
while [ -e "$pin" ]; do
    if node=$(timeout 10 scontrol show node "$SLURMD_NODENAME"); then
        case $node in
        *"   Reason=slurmcd-pod: "*) break ;;
        *"   Reason="*) ;;
        *) timeout 10 scontrol update "NodeName=$SLURMD_NODENAME" State=DRAIN \
            "Reason=slurmcd-pod: a Pod of job $SLURM_JOB_ID has not been seen to go" && break ;;
        esac
    fi
    sleep 2
done
rm -f "$pin"
exit 0
