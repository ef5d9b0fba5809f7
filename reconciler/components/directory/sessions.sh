# end_sessions: those of each user whom this pod knows and who is now locked out or gone. It needs files.sh.
# A job of srun's or salloc's would end with its session, so that user's stay until the user goes for good.
# On a worker a session is part of a job, as under mpirun, and ends with it.
end_sessions() {
    [ -s /etc/passwd.slurmcd ] && [ -z "${SLURMCD_NODE:-}" ] || return 0
    staying=$DIRECTORY/.staying gone=$DIRECTORY/.gone
    lines_of "$ETC/slurmcd" passwd | grep -v ':/locked-out$' | cut -d: -f3 >"$staying"
    cut -d: -f3 /etc/passwd.slurmcd | grep -vxFf "$staying" >"$gone" || return 0
    sessions= spared=
    for process in /proc/[0-9]*; do
        read -r name 2>/dev/null <"$process/comm" || continue
        case $name in sshd* | srun | salloc) ;; *) continue ;; esac
        uid=$(grep -s ^Uid: "$process/status" | cut -f2)
        grep -qxF "${uid:-none}" "$gone" || continue
        case $name in sshd*) sessions="$sessions $uid:${process#/proc/}" ;; *) spared="$spared $uid" ;; esac
    done
    for session in $sessions; do
        case "$spared " in *" ${session%:*} "*) ;; *) kill -KILL "${session#*:}" || : ;; esac
    done
}
