#!/bin/sh
# What oci.conf calls. STEP is a job's id and its step's.
#
#   crun.sh run BUNDLE STEP      As the job's owner.
#   crun.sh state                As root, once the step has ended.
#   crun.sh delete SPOOL STEP    The same.
#
# Root never runs crun here. The owner can write crun's state, which names hooks that crun would then run.

PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

case $1 in
run)
    command -v crun >/dev/null || {
        echo "slurmcd: this job asks for --container, and the image of $(uname -n) has no crun. It was not run." >&2
        exit 1
    }
    # Slurm has put the task in its cgroup already. Seccomp profiles often forbid a new keyring.
    exec crun --rootless=true --cgroup-manager=disabled --root="$2/crun-$3" run --no-new-keyring --bundle "$2" task
    ;;
state)
    # Slurm ends every process of a step, those in the container too.
    echo '{"status": "stopped"}'
    ;;
delete)
    find "$2" \( -name "crun-$3" -o -path "*/crun-$3/*" \) -delete
    ;;
esac
