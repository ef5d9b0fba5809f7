#!/bin/sh
# A PrologSlurmctld and an EpilogSlurmctld. The daemon hears this, and goes by the queue.
case ${SLURM_JOB_NAME:-} in k8s/*) true 2>/dev/null >/run/slurmcd/pod-bell ;; esac
exit 0
