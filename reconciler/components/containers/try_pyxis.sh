# Prints what this worker lacks for Pyxis.

# An s6 script may have installed enroot since the pod's files were set up.
[ ! -x /etc/slurm/slurmcd/setup.d/enroot ] || /etc/slurm/slurmcd/setup.d/enroot
lacks=
timeout 20 srun --help 2>/dev/null | grep -q -e --container-image || lacks="a Pyxis that its Slurm can load"
command -v enroot >/dev/null || lacks="${lacks:+$lacks, and }enroot"
[ -z "$lacks" ] || echo "its image lacks $lacks"
