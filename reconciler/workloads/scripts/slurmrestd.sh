# Runs slurmrestd, which refuses to be root or SlurmUser.

. /etc/slurmcd/scripts/files.sh

# By number, since Slurm won't look up the name nobody.
[ "$(id -u)" != 0 ] || { chmod 755 "$ETC" && set -- -u 65534 -g 65534 "$@"; } || exit 1
unpack_once controller
# A container may not unshare, and is set apart already.
export SLURM_JWT=daemon SLURMRESTD_SECURITY="${SLURMRESTD_SECURITY:-disable_unshare_sysv,disable_unshare_files}"
exec slurmrestd "$@"
