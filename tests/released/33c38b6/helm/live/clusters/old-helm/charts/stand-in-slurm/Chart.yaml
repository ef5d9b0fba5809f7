apiVersion: v2
name: stand-in-slurm
description: Stands in for the slurm chart of SUNK in tests.
version: 0.1.0
