#!/bin/sh
# enroot looks in the first folder if it came as a package, and in the second if it was built from source.
for folder in /etc/enroot /usr/local/etc/enroot; do
    [ ! -w $folder ] || ln -sfn /etc/slurm/slurmcd/enroot.conf $folder/enroot.conf
done
