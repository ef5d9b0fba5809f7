# Runs sshd, with Slurm's commands ready for whoever comes in.

DAEMON=sshd
. /etc/slurmcd/scripts/supervise.sh

prepare
trap 'exit 0' TERM INT
contain_oom >"$RUN/uncontained" 2>/dev/null
unpack_once controller

start_munge "$ETC/slurm.conf" || exit 1
if [ -e "$ETC/slurm.key" ]; then
    mkdir -p /run/slurm && give_to_slurm /run/slurm || exit 1
    keep_running sackd -D -f "$ETC/slurm.conf" &
    tries=0
    until [ -S /run/slurm/sack.socket ]; do
        tries=$((tries + 1))
        [ $tries -lt 600 ] || { say "sackd has not started"; exit 1; }
        nap 0.1
    done
fi
run_s6_scripts

mkdir -p /run/sshd && (umask 077 && cat /etc/slurmcd/ssh/host.key >"$RUN/host.key") || exit 1
printf '%s\n' "$SLURMCD_SSHD_CONFIG" >"$RUN/sshd_config"
sshd=$(PATH=$PATH:/usr/sbin command -v sshd) || { say "this image has no sshd"; exit 1; }
"$sshd" -t -f "$RUN/sshd_config" || exit 1
# sshd shields its listener where it may, and gives each session the score that it was started with.
keep_running sh -c 'echo 1000 >/proc/self/oom_score_adj; exec "$@"' - "$sshd" -D -e -f "$RUN/sshd_config" &
until [ -s "$RUN/sshd.pid" ]; do nap 0.1; done
: >"$RUN/booted"
wait
