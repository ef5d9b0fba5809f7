# Starts slurmctld on the given files, or on the last good ones if it can't start on those.

DAEMON=slurmctld
. /etc/slurmcd/scripts/supervise.sh

# With this file, scontrol can ask questions whatever the state of the real one.
write_client_conf() {
    for key in ClusterName SlurmctldHost SlurmctldPort SlurmUser AuthType CredType; do
        value=$(setting $key "$ETC/slurm.conf")
        [ -z "$value" ] || echo "$key=$value"
    done >"$RUN/client.conf"
    echo MessageTimeout=10 >>"$RUN/client.conf"
}

boot() {
    switch_to "$1" && write_client_conf && start_munge "$ETC/slurm.conf" || return
    state=$(setting StateSaveLocation "$ETC/slurm.conf")
    [ -z "$state" ] || { mkdir -p "$state" && give_to_slurm -R "$state"; } || return
    slurmctld 2>>"$LOG" || return
    # It may yet stop on a bad plugin, or wait a long time for slurmdbd.
    misses=0
    until SLURM_CONF=$RUN/client.conf timeout 2 scontrol ping 2>/dev/null | grep -q UP; do
        if is_alive; then misses=0; else misses=$((misses + 1)); fi
        [ $misses -lt 3 ] || return 1
        nap 0.1
    done
}

clean_up_when_due() {
    [ -e "$ETC/slurmcd/cleanup" ] && read -r interval options <"$ETC/slurmcd/cleanup" || return
    waited=$((${waited:-0} + 1))
    [ $waited -ge "$interval" ] || return
    waited=0
    timeout 60 sh /etc/slurmcd/scripts/cleanup.sh $options &
}

prepare /etc/jwt
install_key jwt.key /etc/jwt/jwt.key && give_to_slurm "$LOG" "$RUN" || exit 1
# slurmctld makes its socket's folder only if it is root.
mkdir -p /run/slurmctld && give_to_slurm /run/slurmctld

# After a restart in the same pod, what is in place may be newer than kubelet's copy of the ConfigMap.
if [ -e "$ETC/..data" ]; then given=$ETC/$(readlink "$ETC/..data"); else given=$(unpack_bundle controller); fi
if boot "$given"; then
    [ -d "$GOOD" ] || remember_as_good
elif [ -d "$GOOD" ]; then
    last_errors >"$RUN/fell-back"
    say "slurmctld can't start on the given files, so it is starting on the last good config"
    tree=$(new_tree) && cp -Rp "$GOOD/." "$tree" && boot "$tree" || failed=yes
else
    failed=yes
fi
if [ -n "${failed:-}" ]; then
    rm -f "$ETC/..data"
    give_up
fi
remove_old_trees
: >"$RUN/booted"
follow clean_up_when_due
give_up
