#!/bin/sh
# one SECONDS CHECK: runs it, and unless it passes prints "NAME fails: TEXT" or "NAME warns: TEXT".

seconds=$1 check=$2

# timeout leads a process group, which takes in the check's children.
start() {
    timeout -s KILL "$seconds" env -i PATH="$PATH" SLURMD_NODENAME="${SLURMD_NODENAME:-}" "$check" \
        </dev/null 2>&1 3>&- &
    wait $!
    echo "code $?" >&3
    kill -s KILL -- -$!
}

# This has a limit too: a child that has left the group, or hangs in the kernel, keeps the pipe open.
# The text must stay one line, and nothing in it may pass for a field of scontrol's or of the report's.
listen() {
    text=$(timeout "$((seconds + 1))" sh -c 'dd bs=1 count=1000; cat >/dev/null' |
        LC_ALL=C tr '=|"' ":/'" | LC_ALL=C tr -cs '!-~' ' ' | cut -c 1-200)
    text=${text# }
    printf 'text %s\n' "${text% }"
}

both=$({ start | listen; } 3>&1 2>/dev/null)
code=$(printf '%s\n' "$both" | sed -n 's/^code //p')
text=$(printf '%s\n' "$both" | sed -n 's/^text //p')

case $code in
0) exit 0 ;;
2) said="fails: ${text:-exit 2}" ;;
1) said="warns: ${text:-exit 1}" ;;
137) said="warns: killed, or cut off after $seconds s${text:+: $text}" ;;
*) said="warns: exit $code${text:+: $text}" ;;
esac
printf '%s %s\n' "${check##*/}" "$said"
