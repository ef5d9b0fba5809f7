# Runs slurmrestd, which refuses to be root or SlurmUser.

. /etc/slurmcd/scripts/files.sh

[ "$(id -u)" != 0 ] || { chmod 755 "$ETC" && set -- -u nobody -g "$(id -gn nobody)" "$@"; } || exit 1
unpack_once controller
# A container may not unshare, and is set apart already.
export SLURM_JWT=daemon SLURMRESTD_SECURITY="${SLURMRESTD_SECURITY:-disable_unshare_sysv,disable_unshare_files}"
exec slurmrestd "$@"
