"""What the scratch controller shows, cut down to what a live one with the same files must show too."""

import re

from reconciler.preflight.session import Boot
from reconciler.slurm.scontrol import parse_config, parse_records

# These differ between any two controllers, or with the nodes that have registered.
_VOLATILE = {"boot_time", "hash_val", "next_job_id", "slurm_conf", "maxdbdmsgs"}
_BY_NODES = {"partitionname", "nodes", "totalcpus", "totalnodes", "tres"}


def shown(boot: Boot) -> dict[str, str]:
    hidden = _VOLATILE | boot.scratch.overridden
    config = parse_config(boot.answers["config"])
    return {key: value for key, value in config.items() if re.sub(r"\[\d+\]$", "", key).lower() not in hidden}


def partitions(boot: Boot) -> dict[str, dict[str, str]]:
    hidden = _BY_NODES | boot.scratch.overridden_in_partitions
    # These flags make a live controller keep what an administrator has set by hand.
    kept = boot.scratch.config.value("ReconfigFlags").lower()
    if "keeppartstate" in kept:
        hidden |= {"state"}
    return {
        record["PartitionName"]: {
            key: value
            for key, value in record.items()
            if key.lower() not in hidden and "keeppartinfo" not in kept
        }
        for record in parse_records(boot.answers["partitions"])
        if "PartitionName" in record
    }
