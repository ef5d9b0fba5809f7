# Starts slurmd as a dynamic node that gets its config from the controller.

DAEMON=slurmd
. /etc/slurmcd/scripts/supervise.sh

# A cgroup that holds processes can't hand its controllers down. slurmd would empty the container's itself, but
# it exits if a process, such as a probe, ends while it does so.
leave_top_cgroup() (
    grep -qx 0::/ /proc/self/cgroup && cd /sys/fs/cgroup && [ -e cgroup.type ] && mkdir -p system || exit 0
    for try in 1 2 3 4 5; do
        for pid in $(cat cgroup.procs); do echo "$pid" >system/cgroup.procs; done
        sed 's/[^ ][^ ]*/+&/g' cgroup.controllers >cgroup.subtree_control && exit
    done
)

prepare /var/spool/slurmd
contain_oom >"$RUN/uncontained" 2>/dev/null
leave_top_cgroup 2>/dev/null

unpack_once everywhere
start_munge "$BUNDLE/slurm.conf" || exit 1
run_s6_scripts
set -- -Z --conf-server "$SLURMCD_CONTROLLER" --conf "$SLURMCD_NODE"
slurmd "$@" 2>>"$LOG" || give_up
follow
# As a daemon, it says nothing about a failure before it has opened its log.
[ -s "$LOG" ] || timeout 5 slurmd -D "$@" 2>>"$LOG"
give_up
