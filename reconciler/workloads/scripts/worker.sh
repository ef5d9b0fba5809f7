# Starts slurmd as a dynamic node that gets its config from the controller.

DAEMON=slurmd
. /etc/slurmcd/scripts/supervise.sh

hand_down() { sed 's/[^ ][^ ]*/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"; }

# A cgroup that holds processes can't hand its controllers down. slurmd would empty the container's itself, but
# it exits if a process, such as a probe, ends while it does so.
leave_top_cgroup() (
    grep -qx 0::/ /proc/self/cgroup && cd /sys/fs/cgroup && [ -e cgroup.type ] && mkdir -p system || exit 0
    for try in 1 2 3 4 5; do
        for pid in $(cat cgroup.procs); do echo "$pid" >system/cgroup.procs; done
        hand_down . && exit
    done
)

# Each time slurmd 24.11 starts or reloads, it takes the cgroup that it is in for the container's top one. It moves
# all in it a level down and hands the controllers down, after which the kernel won't let it back in. So it starts
# in a cgroup that holds nothing else, and the one that it settles in ignores the handing down.
shelter_slurmd() {
    grep -qx 0::/system /proc/self/cgroup && slurmd -V | grep -q ' 24\.11\.' || return
    slice=/sys/fs/cgroup/system.slice
    # Which name it uses depends on how Slurm was built.
    for scope in slurmstepd "$(uname -n)_slurmstepd"; do
        mkdir -p "$slice/$scope.scope/slurmd" &&
            mount --bind /dev/null "$slice/$scope.scope/slurmd/cgroup.subtree_control" || return
    done
    hand_down $slice && mkdir /sys/fs/cgroup/start && echo 0 >/sys/fs/cgroup/start/cgroup.procs
}

# Prints why jobs could not have their namespaces, if so. Slurm would find out only by failing someone's job.
try_namespaces() {
    [ -z "${SLURMCD_NAMESPACES:-}" ] || [ -e /sys/fs/cgroup/cgroup.controllers ] || echo "the node has no cgroup v2"
    for need in ${SLURMCD_NAMESPACES:-}; do
        what=$(echo "${need#*=}" | sed "s/%[nh]/$(uname -n)/g")
        case $need in
        make=*) mkdir -p "$what" && [ -w "$what" ] || echo "$what can't be made" ;;
        folder=*) [ -d "$what" ] || echo "there is no folder $what" ;;
        program=*) [ -x "$what" ] || echo "there is no program $what" ;;
        mount) ! command -v unshare >/dev/null || unshare --mount true 2>&1 ;;
        esac
    done
}

prepare /var/spool/slurmd
contain_oom >"$RUN/uncontained" 2>/dev/null
leave_top_cgroup 2>/dev/null

unpack_once everywhere
start_munge "$BUNDLE/slurm.conf" || exit 1
run_s6_scripts
if why=$(try_namespaces | grep .); then
    say "namespaceConfig can't work here: $why" 2>&1 | tee /dev/termination-log >&2
    exit 1
fi
# Slurm takes a worker that it has woken only if that has booted since, and a pod has its machine's uptime.
set -- -Z ${SLURMCD_WOKEN:+-b} --conf-server "$SLURMCD_CONTROLLER" --conf "$SLURMCD_NODE"
(shelter_slurmd; exec slurmd "$@") 2>>"$LOG" || give_up
follow
# As a daemon, it says nothing about a failure before it has opened its log.
[ -s "$LOG" ] || timeout 5 slurmd -D "$@" 2>>"$LOG"
give_up
