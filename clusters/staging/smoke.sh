#!/bin/sh
#SBATCH --time=5
# The clusters after staging get a change only once this job has succeeded with it.
srun test -w /tmp/scratch
