"""Flux with Slinky, slurmcd with Slinky, and the native target, in one run."""
