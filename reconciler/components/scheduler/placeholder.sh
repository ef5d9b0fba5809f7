#!/bin/sh
# Holds a place for Pods. The daemon's signal says how they have ended, for sacct.
trap 'kill $!; exit 0' USR1
trap 'kill $!; exit 1' USR2
while :; do
    sleep 86400 &
    wait
done
