#!/bin/sh
# run [started | delivered | again]: the HealthCheckProgram. It runs the checks, and drains or resumes its node.
#
# It writes no file, since the disk may be full. What it has found is the node's Comment, which reports.py reads:
#
#   slurmcd-health STAMP[ draining][ | NAME fails[ as in STAMP]: TEXT][ | NAME warns: TEXT][ || AN ADMIN'S COMMENT]

set -f
MARK=slurmcd-health
here=${0%/*} etc=${0%/slurmcd/health/run} why=${1:-due} node=${SLURMD_NODENAME:-}

# Only a worker has this, so a scratch slurmd gets no further.
lock=/run/slurmcd/health.$node
[ -r "$lock" ] || exit 0
read -r given <"$lock"
export PATH="${given:+$given:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

lines() { printf '%s\n' "$1"; }
# Twice, since new checks arrive just as the daemons reload.
slurm() { timeout 10 scontrol "$@" || { sleep 0.5 && timeout 10 scontrol "$@"; }; }
update() { slurm update "NodeName=$node" "$@"; }

# stamp_of SETTINGS: tells these checks from any others. An old pod keeps its old checks through a roll.
stamp_of() { { lines "$1"; cd "$etc" && cat $CHECKS; } 2>/dev/null | sha256sum | cut -c 1-8; }
is_current() { [ "$(stamp_of "$(cat "$here/settings" 2>/dev/null)")" = "$stamp" ]; }

# Sets $state and $reason; and $comment, which is made of $reported, $known and $admins.
look() {
    record=$(slurm show node "$node") || return
    state=$(lines "$record" | sed -n 's/^   State=\([^ ]*\).*/\1/p')
    reason=$(lines "$record" | sed -n 's/^   Reason=//p')
    comment=$(lines "$record" | sed -n 's/^   Comment=//p')
    ours= admins=$comment
    case $comment in
    "$MARK "*" || "*) ours=${comment%% || *} admins=${comment#* || } ;;
    "$MARK "*) ours=$comment admins= ;;
    esac
    reported=$(lines "$ours" | cut -d ' ' -f 2)
    known=$(lines "$ours" | tr '|' '\n' | sed '1d; s/^ //; s/ $//')
}

# To drain a node that a job is waking would cost that job its place.
is_closed() { case $state in *DRAIN* | *DOWN* | *FAIL* | *POWERING_UP*) ;; *) return 1 ;; esac; }
has_registered() { look && case $state in *POWERING_UP* | *POWERED_DOWN*) return 1 ;; esac; }

run_checks() {
    for check in $CHECKS; do
        [ ! -x "$etc/$check" ] || "$here/one" "$TIMEOUT" "$etc/$check" 9<&- &
    done | LC_ALL=C sort
}

# A commit is not to blame where its check failed with the files from before it too.
with_history() {
    while read -r name verdict text; do
        before=$(lines "$known" | while read -r each rest; do [ "$each" != "$name" ] || lines "$rest"; done)
        case $verdict$before in
        fails:fails*) [ "$reported" = "$stamp" ] && verdict=${before%%:*}: || verdict="fails as in $reported:" ;;
        esac
        [ -z "$name" ] || lines "$name $verdict $text"
    done
}

# report [draining]
report() {
    wanted="$MARK $stamp${1:+ $1}$(lines "$found" | sed -n 's/^./ | &/p' | tr -d '\n')${admins:+ || $admins}"
    [ "$wanted" = "$comment" ] || { update "Comment=$wanted" && comment=$wanted; }
}

# has_room LINES PATTERN: whether the cap allows a drain, if each open node in LINES that matches gets one first.
has_room() {
    case $MAX_DRAINED in
    *%) cap=$(($(lines "$nodes" | grep -c '^NodeName=') * ${MAX_DRAINED%?} / 100)) ;;
    *) cap=$MAX_DRAINED ;;
    esac
    drained=$(lines "$nodes" | grep -c " State=[^ ]*DRAIN.* Reason=$MARK: ")
    rivals=$(lines "$nodes" | sed "$1" | grep -Ev ' State=[^ ]*(DRAIN|DOWN|FAIL)' | grep -c " Comment=$MARK $2")
    [ $((drained + rivals)) -lt $((cap > 1 ? cap : 1)) ]
}

# Slurm has no lock to lend, and every node may be here at once. So each says "draining" before it counts the
# others that do: of any that would pass the cap together, the last to say it sees the rest. Only those that come
# first among the sick nodes try at all, or they might all stand back.
drain_within_the_cap() {
    for try in 1 2 3; do
        nodes=$(slurm -a -o show nodes) && has_room "/^NodeName=$node /,\$d" '.*| [^ ]* fails' || return
        report draining || return
        if nodes=$(slurm -a -o show nodes) && has_room "/^NodeName=$node /d" '[^ ]* draining'; then
            is_current && look && ! is_closed && update State=DRAIN "Reason=$cause"
            return
        fi
        report
        sleep 1
    done
}

# verdict_of NAME LINES: "fails", "warns", or nothing.
verdict_of() { lines "$2" | while read -r each verdict _; do [ "$each" != "$1" ] || lines "${verdict%:}"; done; }

# A warning lifts no drain, unless new files have just made it of a failure, as a rollback may.
keeps_its_drain() {
    case $(verdict_of "$1" "$known")/$(verdict_of "$1" "$found") in
    */) return 1 ;;
    fails/warns) [ "$reported" = "$stamp" ] ;;
    esac
}

act() {
    cause=$(lines "$found" | sed -n "s/^\([^ ]*\) fails[^:]*:/$MARK: \1:/p" | head -n 1)
    case $state/$reason in
    *DRAIN*/"$MARK: "*)
        name=${reason#"$MARK: "}
        if keeps_its_drain "${name%%:*}"; then
            :
        elif [ -n "$cause" ]; then
            update State=DRAIN "Reason=$cause"
        else
            # RESUME would lift a DOWN too.
            update State=UNDRAIN
        fi
        ;;
    *) [ -z "$cause" ] || is_closed || { report && drain_within_the_cap; } ;;
    esac
    report
}

exec 9<"$lock"
if command -v flock >/dev/null; then
    case $why in started | delivered) timeout 120 flock 9 ;; *) flock -n 9 ;; esac || exit 0
fi

# Slurm runs this before slurmd has registered, too. That run finds the lock taken, and so delays nothing.
tries=0
while [ "$why" = started ] && [ $((tries += 1)) -le 600 ] && [ -e "$0" ] && ! has_registered; do sleep 1; done

settings=$(cat "$here/settings") || exit
eval "$settings"
stamp=$(stamp_of "$settings")

case $why in
again)
    # slurmcd has seen a sick node in service, as after a roll. What is known will do, and is quicker.
    look && [ "$reported" = "$stamp" ] || exit 0
    found=$known
    ;;
*)
    [ "$why" != delivered ] || { look && [ "$reported" != "$stamp" ]; } || exit 0
    found=$(run_checks)
    is_current && look || exit 0
    found=$(lines "$found" | with_history)
    ;;
esac
act
