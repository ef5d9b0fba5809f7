#!/bin/sh
# What PAM asks before pam_slurm_adopt, and has done after it.

# Stopped first, so that it starts nothing meanwhile.
end_tree() {
    kill -STOP "$1"
    for child in $(grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d/ -f3); do end_tree "$child"; done
    kill -KILL "$1"
}

case $1 in
not-removed)
    # The removal of a user is held while they have a job, and this mark keeps them out until then.
    [ ! -e /etc/shadow ] || ! cut -d: -f1,2 /etc/shadow | grep -qxF "$PAM_USER:!slurmcd"
    ;;
end-with-job)
    # In the job's own PID namespace there is no parent to be seen, and the kernel ends the session.
    [ $PPID != 0 ] || exit 0
    # The socket of the job's extern step.
    set -- /var/spool/slurmd/*_"$SLURM_JOB_ID".4294967292
    [ -S "$1" ] || exit
    (
        while [ -S "$1" ]; do
            sleep 1
            kill -0 $PPID || exit
        done
        end_tree $PPID
    ) &
    ;;
*) exit 1 ;;
esac
