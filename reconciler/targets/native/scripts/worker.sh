# Starts slurmd as a dynamic node that gets its config from the controller.

DAEMON=slurmd
. /etc/slurmcd/scripts/supervise.sh

# kubelet has the kernel kill a container whole when it runs out of memory. Undone, and with slurmd out of the
# killer's sight, one job process dies instead. Prints why not, if it can't be done.
contain_oom() {
    [ "${SLURMCD_OOM_CONTAINMENT:-on}" != off ] || { echo "SLURMCD_OOM_CONTAINMENT is off"; return; }
    [ -e /sys/fs/cgroup/cgroup.controllers ] || { echo "the node has no cgroup v2"; return; }
    # A privileged container sees the node's whole tree.
    own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    echo 0 >"$own/memory.oom.group" || { echo "the container lacks SYS_ADMIN"; return; }
    echo -999 >/proc/$$/oom_score_adj || echo "the container lacks SYS_RESOURCE"
}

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
# Slurm's own cgroup plugin needs this too.
[ -w /sys/fs/cgroup ] || [ ! -e /sys/fs/cgroup/cgroup.controllers ] || mount -o remount,rw /sys/fs/cgroup 2>/dev/null
contain_oom >"$RUN/uncontained" 2>/dev/null
leave_top_cgroup 2>/dev/null

if [ ! -e "$ETC/..data" ]; then tree=$(unpack_bundle everywhere) && switch_to "$tree" || exit 1; fi
start_munge "$BUNDLE/slurm.conf" || exit 1
set -- -Z --conf-server "$SLURMCD_CONTROLLER" --conf "$SLURMCD_NODE"
slurmd "$@" 2>>"$LOG" || give_up
follow
# As a daemon, it says nothing about a failure before it has opened its log.
[ -s "$LOG" ] || timeout 5 slurmd -D "$@" 2>>"$LOG"
give_up
