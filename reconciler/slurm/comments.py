"""Comparing Slurm's files by what they say, so that editing a comment changes nothing in a cluster."""

from typing import Any

from reconciler.slurm.conf import split_comment


def without_comments(data: Any, key: str = "") -> Any:
    """JSON data with only the directives of each text below a key like "slurm.conf" or "extraConf"."""
    if isinstance(data, dict):
        return {key: without_comments(below, key) for key, below in data.items()}
    if isinstance(data, list):
        return [without_comments(below) for below in data]
    if isinstance(data, str) and key.endswith((".conf", "extraConf")):
        lines = [split_comment(line)[0].rstrip(" \t\r") for line in data.split("\n")]
        # A blank line matters only where it ends a continued one.
        return [line for last, line in zip(["", *lines], lines, strict=False) if line or last.endswith("\\")]
    return data
