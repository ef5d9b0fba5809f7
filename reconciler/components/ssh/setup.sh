#!/bin/sh
# Has login pods and workers trust each other, and runs sshd on workers.
# With the argument "status" it only prints why that sshd lets nobody in, if that is so.

SELF=/etc/slurm/slurmcd/setup.d/ssh
GIVEN=/etc/slurm/slurmcd/ssh
OURS=/run/slurmcd/ssh
PATH=$PATH:/usr/sbin:/usr/local/sbin
umask 022

has_adopt() {
    for folder in /lib*/security /lib/*/security /usr/lib*/security /usr/lib/*/security; do
        [ ! -e "$folder/pam_slurm_adopt.so" ] || return 0
    done
    return 1
}

obstacle() {
    if ! command -v sshd >/dev/null || ! command -v ssh-keygen >/dev/null; then
        echo "the image has no sshd"
    elif ! has_adopt; then
        echo "the image has no pam_slurm_adopt"
    elif [ "$(id -u)" != 0 ] || [ ! -w /etc/pam.d ]; then
        echo "the container is not root's, or can't write /etc/pam.d"
    fi
}

# replace FILE: with what it reads, in one step, since a delivery may run this while the pod's start does.
replace() { cat >"$1.$$" && mv -f "$1.$$" "$1"; }

# Every pod works the same key out from Slurm's own, so none is stored or sent, and none waits for the daemon.
# It is a P-256 key as RFC 5915 encodes it. printf is built in, so no process shows it as an argument.
make_key() (
    umask 077
    sum=$({ cat /etc/slurmcd/keys/slurm.key && echo "ssh host key"; } | sha256sum)
    [ -s /etc/slurmcd/keys/slurm.key ] && [ ${#sum} -ge 64 ] || exit
    bytes=$(echo "3031020101042001$(echo "$sum" | cut -c1-62)a00a06082a8648ce3d030107" | sed 's/../0x& /g')
    {
        printf -- '-----BEGIN %s-----\n' "EC PRIVATE KEY"
        printf "$(printf '\\%o' $bytes)" | base64 -w 64
        printf -- '-----END %s-----\n' "EC PRIVATE KEY"
    } | replace $OURS/host.key && public=$(ssh-keygen -y -f $OURS/host.key) || exit
    umask 022
    echo "$public" | replace $OURS/host.key.pub
)

# ssh-keysign, by which ssh proves whose process it is, looks for the key in one place only.
set_up_ssh() {
    echo "slurmcd-worker $(cat $OURS/host.key.pub)" | replace $OURS/known_hosts &&
        mkdir -p /etc/ssh/ssh_config.d && ln -sf $GIVEN/ssh_config /etc/ssh/ssh_config.d/slurmcd.conf &&
        ln -sf $OURS/host.key /etc/ssh/ssh_host_ecdsa_key &&
        ln -sf $OURS/host.key.pub /etc/ssh/ssh_host_ecdsa_key.pub
}

# shosts.equiv takes no pattern, so every name that a pod may have is written out.
trust_pods() {
    while read -r set domain count; do
        seq -f "$set-%.0f.$domain" 0 $((count - 1))
    done <$GIVEN/pods | replace /etc/ssh/shosts.equiv
    while read -r set domain _; do
        echo "$set-*.$domain $(cat $OURS/host.key.pub)"
    done <$GIVEN/pods | replace /etc/ssh/ssh_known_hosts2
}

is_listening() { read -r pid <$OURS/sshd.pid && read -r name <"/proc/$pid/comm" && [ "$name" = sshd ]; } 2>/dev/null

start_sshd() {
    set -- "$(command -v sshd)" -f $GIVEN/sshd_config
    # Everyone comes from a login pod's address, so one person's refusals must not bar it. From OpenSSH 9.8.
    ! "$@" -t -o PerSourcePenalties=no 2>/dev/null || set -- "$@" -o PerSourcePenalties=no
    # One that is built without PAM only warns of that, and would let in people who have no job.
    if ! "$@" -T 2>$OURS/fault | grep -qix 'usepam yes'; then
        [ -s $OURS/fault ] || echo "it is built without PAM" >$OURS/fault
        return 1
    fi
    # sshd gives each session the score that it was started with.
    sh -c 'echo 1000 >/proc/self/oom_score_adj; exec "$@"' - "$@" -D -e &
}

keep_sshd() {
    cd /
    while [ -e $SELF ]; do
        is_listening || start_sshd || sleep 4
        sleep 1
    done
    ! is_listening || kill "$pid"
    rm -f $OURS/keeper.pid
    # It may have been turned on again, by a delivery that still saw this loop.
    [ ! -e $SELF ] || exec $SELF
}

await_sshd() {
    for try in $(seq 50); do
        ! is_listening || return 0
        [ ! -s $OURS/fault ] || return 1
        sleep 0.1
    done
    return 1
}

if [ "${1:-}" = status ]; then
    obstacle | grep . || await_sshd || echo "sshd does not start: $(grep -sm1 . $OURS/fault || echo its log says why)"
    exit 0
fi

[ -n "${SLURMCD_NODE:-}${SLURMCD_SSHD_CONFIG:-}" ] && [ "$(id -u)" = 0 ] && command -v ssh-keygen >/dev/null || exit 0
mkdir -p $OURS && { [ -s $OURS/host.key.pub ] || make_key; } || exit
set_up_ssh || echo "slurmcd: ssh from this pod to a worker needs a key, since /etc/ssh can't be written" >&2

[ -n "${SLURMCD_NODE:-}" ] && [ -z "$(obstacle)" ] || exit 0
# A copy, since with a link that leads nowhere PAM would fall back on rules that let everyone in.
mkdir -p /run/sshd && replace /etc/pam.d/sshd <$GIVEN/pam || exit
trust_pods
if ! { read -r keeper <$OURS/keeper.pid && kill -0 "$keeper"; } 2>/dev/null; then
    keep_sshd </dev/null >/proc/1/fd/2 2>&1 &
    echo $! >$OURS/keeper.pid
fi
