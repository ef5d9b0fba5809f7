#!/bin/sh
# What a crashed job leaves in /dev/shm counts against the next one's memory.
others=$(squeue --noheader --nodelist="$SLURMD_NODENAME" --user="$SLURM_JOB_USER" --states=running) || exit 0
[ -n "$others" ] || find /dev/shm -mindepth 1 -user "$SLURM_JOB_USER" -delete || true
