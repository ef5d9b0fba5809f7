#!/bin/sh
mkdir -p -m 1777 /tmp/scratch
