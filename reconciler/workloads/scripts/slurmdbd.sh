# Runs slurmdbd. The password comes from its Secret, and joins slurmdbd.conf only here.

DAEMON=slurmdbd
. /etc/slurmcd/scripts/supervise.sh

prepare /etc/jwt
mkdir -p /run/slurmdbd && install_key jwt.key /etc/jwt/jwt.key || exit 1
unpack_once everywhere

printf '%sAccountingStorageHost=127.0.0.1\n' "$SLURMCD_CLIENT_CONF" >"$ETC/slurm.conf"
password=$(sed 's/[\\#]/\\&/g' /etc/slurmcd/database/password) || exit 1
(umask 077 && printf '%sStoragePass="%s"\n' "$SLURMCD_SLURMDBD_CONF" "$password" >"$ETC/slurmdbd.conf")
give_to_slurm "$ETC/slurmdbd.conf" "$LOG" "$RUN" /run/slurmdbd && start_munge "$ETC/slurm.conf" || exit 1

slurmdbd 2>>"$LOG" &
# It waits for the database, and may then take long to convert it.
misses=0
until timeout 10 sacctmgr -n show qos >/dev/null 2>&1; do
    if is_alive; then misses=0; else misses=$((misses + 1)); fi
    [ $misses -lt 3 ] || give_up
    nap 0.5
done
: >"$RUN/booted"
follow
give_up
