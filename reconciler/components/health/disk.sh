#!/bin/sh
# The built-in check of space and inodes. It writes no file.
# A little below the limit it only warns, which lifts no drain, so a disk that hovers there does not flap.

set -f
. "${0%/*}/settings"
full= nearly=

briefly() { timeout -s KILL "$DISK_SECONDS" "$@" 2>/dev/null; }

# largest PATH [--inodes]: the three largest entries and their owners, of those that there is time to add up.
largest() {
    briefly stdbuf -oL du -xah -d 1 ${2:-} "$1/" | sort -rh -S 64M | head -n 4 | {
        named=0
        while read -r size entry; do
            [ "${entry%/}" != "${1%/}" ] && [ "$entry" != // ] && [ $named -lt 3 ] || continue
            [ $named = 0 ] && printf '; largest: ' || printf ', '
            printf '%.60s %s (%s)' "$entry" "$size" "$(briefly stat -c %U "$entry")"
            named=$((named + 1))
        done
    }
}

# judge PATH PERCENT WORDS [--inodes]. Some file systems count no inodes.
judge() {
    case $2 in '' | *[!0-9]*) return ;; esac
    if [ "$2" -ge "$DISK_FULL" ]; then
        full="$full$1 is $2% $3$(largest "$1" ${4:-}). "
    elif [ "$2" -ge "$DISK_CLEAR" ]; then
        nearly="$nearly$1 is $2% $3. "
    fi
}

for path in $DISK_PATHS; do
    shown=$(briefly df --output=pcent,ipcent "$path")
    case $? in
    0) ;;
    137) nearly="$nearly$path does not answer. " && continue ;;
    # Not every node set need have it.
    *) continue ;;
    esac
    set -- $(printf '%s\n' "$shown" | tail -n 1 | tr -d %)
    judge "$path" "$1" full
    judge "$path" "$2" "out of inodes" --inodes
done

printf '%s\n' "$full$nearly"
[ -z "$full" ] || exit 2
[ -z "$nearly" ] || exit 1
