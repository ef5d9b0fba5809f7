# Keeps a container alive for as long as its Slurm daemon is.
#
# Under -D, a reconfigure with a broken file kills slurmctld or slurmd. As a daemon, each carries on with the old
# config. But it gets a new pid at every reconfigure, so it is followed by its pid file.

. /etc/slurmcd/scripts/files.sh

RUN=/run/slurmcd
PIDFILE=$RUN/$DAEMON.pid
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
    munge -n >/dev/null 2>&1 && return
    mkdir -p /run/munge && rm -f /run/munge/* && (umask 077 && cat "$KEYS/munge.key" >"$RUN/munge.key") &&
        munged --force --key-file="$RUN/munge.key" --log-file="$RUN/munged.log" \
            --pid-file="$RUN/munged.pid" --seed-file="$RUN/munged.seed"
}

prepare() {
    rm -rf "$RUN" && mkdir -p "$RUN" && : >"$LOG" && install_key slurm.key "$ETC/slurm.key" || exit 1
    tail -n +1 -F "$LOG" 2>/dev/null &
    trap stop TERM INT
}

is_alive() {
    read -r pid 2>/dev/null <"$PIDFILE" && kill -0 "$pid" 2>/dev/null
}

nap() { sleep "$1" & wait $!; }

stop() {
    if is_alive; then
        kill -TERM "$pid"
        while kill -0 "$pid" 2>/dev/null; do nap 0.1; done
    fi
    exit 0
}

last_errors() { grep -E 'error|fatal' "$LOG" | tail -n 5; }

# The pod's status then has the cause.
give_up() {
    { last_errors; echo "slurmcd: $DAEMON has stopped"; } | tee /dev/termination-log >&2
    exit 1
}

follow() {
    misses=0 rounds=0
    while [ $misses -lt 3 ]; do
        nap 1
        if is_alive; then misses=0; else misses=$((misses + 1)); fi
        rounds=$(((rounds + 1) % 60))
        # The container's own log has it all by now.
        [ $rounds != 0 ] || [ "$(wc -c <"$LOG")" -lt 50000000 ] || : >"$LOG"
    done
    give_up
}
