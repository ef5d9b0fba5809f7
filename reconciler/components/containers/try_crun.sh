# Starts a container as an ordinary user, the way a job would. Prints why not, if that can't be done.
(
    command -v crun >/dev/null || { echo "its image has no crun"; exit; }
    set --
    if [ "$(id -u)" = 0 ]; then
        command -v setpriv >/dev/null || { echo "its image has no setpriv, with which to try crun as a user"; exit; }
        set -- setpriv --reuid=65534 --regid=65534 --clear-groups
    fi
    bundle=$(mktemp -d) || { echo "it has no /tmp in which to try crun"; exit; }
    mounts=
    for folder in /bin /lib /lib64 /usr /proc; do
        [ ! -e $folder ] ||
            mounts="$mounts{\"destination\": \"$folder\", \"source\": \"$folder\", \"options\": [\"rbind\"]},"
    done
    cat >"$bundle/config.json" <<END
{
    "ociVersion": "1.0.0",
    "root": {"path": "rootfs"},
    "process": {"args": ["/bin/true"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
    "mounts": [$mounts {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
    "linux": {"namespaces": [{"type": "user"}, {"type": "mount"}]}
}
END
    mkdir "$bundle/rootfs" && { [ $# = 0 ] || chown -R 65534:65534 "$bundle"; }
    said=$(timeout 20 "$@" /etc/slurm/slurmcd/crun.sh run "$bundle" trial 2>&1 </dev/null) ||
        echo "crun fails for an ordinary user (${said:-it says nothing})"
    rm -rf "$bundle"
)
