# /etc/slurm is a folder of links into ..data, so that one rename changes every file at once.
# A delivery may run while the pod's start does, so scratch names end in $$.

ETC=/etc/slurm
BUNDLE=/etc/slurmcd/files
# The users of a directory such as LDAP, in numbered parts. They change apart from the files.
DIRECTORY=$ETC/..directory

new_tree() {
    tree=$(mktemp -d "$ETC/..tree.XXXXXX") && chmod 755 "$tree" && echo "$tree"
}

# unpack_bundle SCOPE: prints a new tree with the ConfigMap's files for "controller" or "everywhere".
unpack_bundle() {
    tree=$(new_tree) && bundle=$(cd -P "$BUNDLE/..data" && pwd) || return
    while read -r scope mode key path; do
        [ "$1" = controller ] || [ "$scope" = everywhere ] || continue
        mkdir -p "$tree/$(dirname "./$path")" && cp "$bundle/$key" "$tree/$path" && chmod "$mode" "$tree/$path" || return
    done <"$bundle/slurmcd.index"
    cp "$bundle/slurmcd.$1" "$tree/..digest" && echo "$tree"
}

switch_to() {
    ln -sfn "${1##*/}" "$ETC/..next$$" && mv -fT "$ETC/..next$$" "$ETC/..data" || return
    for path in "$1"/* "$1"/.[!.]*; do
        name=${path##*/}
        [ ! -e "$path" ] || [ -e "$ETC/$name" ] || [ -L "$ETC/$name" ] || ln -s "..data/$name" "$ETC/$name"
    done
    if [ -e "$1/oci.conf" ]; then ln -sfn ..data/oci.conf "$ETC/oci.conf"; else refuse_containers "$ETC"; fi
    install_people "$1/slurmcd" || return
    # What a feature needs outside /etc/slurm. A pod is of more use without that than dead.
    for setup in "$1"/slurmcd/setup.d/*; do
        [ ! -x "$setup" ] || "$setup" </dev/null >&2 || echo "slurmcd: ${setup##*/} has failed" >&2
    done
}

# refuse_containers FOLDER. With no oci.conf, Slurm runs a job outside the --container that it asks for, and says
# nothing. Workers get this one from the controller, and only such a job reads it.
refuse_containers() {
    why='this job asks for --container, and this cluster has no container runtime. It was not run.'
    printf '%s\n' IgnoreFileConfigJson=true "RunTimeRun=\"echo 'slurmcd: $why' >&2; exit 1\"" >"$1/..oci$$" &&
        chmod 644 "$1/..oci$$" && mv -f "$1/..oci$$" "$1/oci.conf"
}

# unpack_once SCOPE. After a restart in the same pod, what is in place may be newer than kubelet's ConfigMap.
unpack_once() {
    if [ -e "$ETC/..data" ]; then tree=$ETC/$(readlink "$ETC/..data"); else tree=$(unpack_bundle "$1"); fi &&
        switch_to "$tree" || exit 1
}

# lines_of FOLDER KIND: Git's lines for passwd, group or sudoers, and then the directory's.
lines_of() {
    [ ! -e "$1/$2" ] || cat "$1/$2" || return
    [ ! -d "$DIRECTORY" ] || grep -hs "^$2 " "$DIRECTORY"/[0-9][0-9] | cut -d' ' -f2-
}

# A new pod starts from the stored list. From then on the daemon keeps it up.
unpack_directory() {
    [ ! -e "$DIRECTORY" ] && [ -d /etc/slurmcd/directory/..data ] || return 0
    rm -rf "$DIRECTORY.$$" && cp -R /etc/slurmcd/directory/..data/ "$DIRECTORY.$$" &&
        chmod -R a+rX,go-w "$DIRECTORY.$$" || return
    mv -T "$DIRECTORY.$$" "$DIRECTORY" 2>/dev/null || { rm -rf "$DIRECTORY.$$" && [ -d "$DIRECTORY" ]; }
}

# install_people FOLDER: the declared users and groups and the directory's, beside the image's own.
install_people() {
    unpack_directory || return
    { [ -e "$1/passwd" ] || [ -e /etc/passwd.slurmcd ] || [ -d "$DIRECTORY" ]; } && [ -w /etc ] || return 0
    for kind in group passwd; do
        lines_of "$1" $kind >/etc/$kind.ours$$ && merge_lines /etc/$kind.ours$$ /etc/$kind || return
    done
    rm /etc/group.ours$$ /etc/passwd.ours$$
    sudoers=$(lines_of "$1" sudoers) || return
    if [ -n "$sudoers" ] && [ -d /etc/sudoers.d ]; then
        # sudo passes over a file with a dot in its name.
        next=/etc/sudoers.d/slurmcd.$$
        rm -f $next && echo "$sudoers" >$next && chmod 440 $next && mv $next /etc/sudoers.d/slurmcd || return
    else
        rm -f /etc/sudoers.d/slurmcd
    fi
    while IFS=: read -r user _ uid gid _ home _; do
        [ -e "$home" ] || install -d -m 750 -o "$uid" -g "$gid" "$home" || echo "slurmcd: $user has no home" >&2
    done </etc/passwd.slurmcd
}

# merge_lines OURS FILE. FILE.slurmcd lists every line that may be ours, however this is cut short. Ours come
# first, since an image may have a user of its own with uid 1000.
merge_lines() {
    ours=$1
    [ -e "$ours" ] || ours=/dev/null
    cat "$ours" >>"$2.slurmcd" && { cat "$ours" && grep -vxFf "$2.slurmcd" "$2"; } >"$2.$$" &&
        chmod 644 "$2.$$" && mv "$2.$$" "$2" && cat "$ours" >"$2.$$" && mv "$2.$$" "$2.slurmcd"
}

remove_old_trees() {
    current=$ETC/$(readlink "$ETC/..data")
    for path in "$ETC"/..tree.*; do [ "$path" = "$current" ] || rm -rf "$path"; done
    for path in "$ETC"/* "$ETC"/.[!.]*; do [ -e "$path" ] || rm -f "$path"; done
}

# The controller's last good files live on its state volume, for a start on which the given ones fail.
GOOD=/var/spool/slurmctld/.slurmcd-good

remember_as_good() {
    rm -rf "$GOOD.new" && cp -Rp "$ETC/..data/" "$GOOD.new" && rm -rf "$GOOD" && mv "$GOOD.new" "$GOOD"
}

# pids_of DAEMON: sets $pids. A daemon gets a new pid at every reconfigure, and slurmd's pid file can't be
# trusted: the new process deletes it if the old one still holds its lock.
pids_of() {
    pids=
    for process in /proc/[0-9]*; do
        read -r name 2>/dev/null <"$process/comm" || continue
        case $name in "$1" | "$1"-*) pids="$pids ${process#/proc/}" ;; esac
    done
    [ -n "$pids" ]
}

# setting KEY FILE: the last value of a key that has a line to itself.
setting() {
    grep -i "^$1=" "$2" | tail -n 1 | cut -d= -f2-
}
