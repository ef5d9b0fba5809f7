#!/bin/sh
# Slurm's ResumeProgram and SuspendProgram. The daemon hears this, and goes by the nodes' states.
: >/run/slurmcd/bell
