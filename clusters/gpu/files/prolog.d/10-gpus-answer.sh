#!/bin/sh
# A failure drains the node and requeues the job, before it has lost any work to a dead GPU.
[ -z "$SLURM_JOB_GPUS" ] || timeout 30 /usr/bin/nvidia-smi --list-gpus >/dev/null
