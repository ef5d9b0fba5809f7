# Keeps a container alive for as long as its Slurm daemon is.
#
# Under -D, a reconfigure with a broken file kills slurmctld or slurmd. As a daemon, each carries on with the old
# config, and so it is not this script's child, and has to be looked for.

. /etc/slurmcd/scripts/files.sh

RUN=/run/slurmcd
LOG=/var/log/slurm/$DAEMON.log
KEYS=/etc/slurmcd/keys

say() { echo "slurmcd: $*" >&2; }

give_to_slurm() { [ "$(id -u)" != 0 ] || chown slurm "$@"; }

# install_key NAME PATH. Slurm refuses a key that others can read, and slurmctld rereads it as its own user.
install_key() {
    rm -f "$2" && (umask 077 && cat "$KEYS/$1" >"$2") && give_to_slurm "$2"
}

# start_munge CONF: only if that slurm.conf asks for it.
start_munge() {
    case $(setting AuthType "$1") in *munge) ;; *) return 0 ;; esac
    # With this key in sight, slurmd would ask for its config with auth/slurm.
    [ "$DAEMON" = slurmctld ] || rm -f "$ETC/slurm.key"
    munge -n >/dev/null 2>&1 && return
    mkdir -p /run/munge && rm -f /run/munge/* && (umask 077 && cat "$KEYS/munge.key" >"$RUN/munge.key") &&
        munged --force --key-file="$RUN/munge.key" --log-file="$RUN/munged.log" \
            --pid-file="$RUN/munged.pid" --seed-file="$RUN/munged.seed"
}

prepare() {
    # Anyone may write to an emptyDir, and so a job could replace a Prolog that root runs.
    [ "$(id -u)" != 0 ] || chmod 755 "$ETC" /run "${LOG%/*}" "$@" || exit 1
    rm -rf "$RUN" && mkdir -p "$RUN" && : >"$LOG" && install_key slurm.key "$ETC/slurm.key" || exit 1
    tail -n +1 -F "$LOG" 2>/dev/null &
    log_pid=$!
    trap stop TERM INT
}

is_alive() { { [ -n "${pids:-}" ] && kill -0 $pids 2>/dev/null; } || pids_of $DAEMON; }

nap() { sleep "$1" & wait $!; }

stop() {
    if pids_of $DAEMON; then kill -TERM $pids; fi
    while is_alive; do nap 0.1; done
    exit 0
}

last_errors() { grep -E 'error|fatal' "$LOG" | uniq -f 1 | tail -n 5; }

# The pod's status then has the cause.
give_up() {
    { last_errors; echo "slurmcd: $DAEMON has stopped"; } | tee /dev/termination-log >&2
    exit 1
}

# kubelet has the kernel kill a container whole when it runs out of memory. Undone, and with the daemon out of the
# killer's sight, one user process dies instead. Prints why not, if it can't be done.
contain_oom() {
    # Slurm's own cgroup plugin needs this too.
    [ -w /sys/fs/cgroup ] || [ ! -e /sys/fs/cgroup/cgroup.controllers ] || mount -o remount,rw /sys/fs/cgroup 2>/dev/null
    [ "${SLURMCD_OOM_CONTAINMENT:-on}" != off ] || { echo "SLURMCD_OOM_CONTAINMENT is off"; return; }
    [ -e /sys/fs/cgroup/cgroup.controllers ] || { echo "the node has no cgroup v2"; return; }
    # A privileged container sees the node's whole tree.
    own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    echo 0 >"$own/memory.oom.group" || { echo "the container lacks SYS_ADMIN"; return; }
    echo -999 >/proc/$$/oom_score_adj && echo -999 >"/proc/$log_pid/oom_score_adj" || echo "the container lacks SYS_RESOURCE"
}

keep_running() {
    while :; do
        "$@"
        say "$1 has ended with $?, and is started again"
        sleep 1
    done
}

# oneshot NAME SCRIPT SECONDS and longrun NAME SCRIPT: what $SLURMCD_S6 calls. 0 seconds is no limit.
oneshot() {
    save_script "$@"
    timeout "$3" "$RUN/s6/$1" &
    wait $! || { say "the s6 script $1 failed with $?"; exit 1; }
}

longrun() {
    save_script "$@"
    keep_running "$RUN/s6/$1" &
}

save_script() {
    case $2 in '#!'*) first= ;; *) first='#!/bin/sh\n' ;; esac
    mkdir -p "$RUN/s6" && printf '%b%s\n' "$first" "$2" >"$RUN/s6/$1" && chmod 755 "$RUN/s6/$1" || exit 1
}

run_s6_scripts() { eval "${SLURMCD_S6:-}"; }

# follow [COMMAND]: runs COMMAND once a second, and returns when the daemon has gone.
follow() {
    misses=0 rounds=0
    while [ $misses -lt 3 ]; do
        nap 1
        "$@"
        if is_alive; then misses=0; else misses=$((misses + 1)); fi
        rounds=$(((rounds + 1) % 60))
        # The container's own log has it all by now.
        [ $rounds != 0 ] || [ "$(wc -c <"$LOG")" -lt 50000000 ] || : >"$LOG"
    done
}
