"""Small, large and boundary values for any key of the tables, by its type."""

import random

from reconciler.slurm.keys import Key, words_of

_NUMBERS = {
    "u16": [0, 1, 2, 10, 60, 600, 65533],
    "u32": [0, 1, 2, 5, 100, 10_000, 1_000_000],
    "u64": [0, 1, 10, 64, 400, 1000, 100_000],
}
_BY_TYPE = {
    "bool": "yes no",
    "count": "1 4",
    "directories": "none /lib,/usr/lib",
    "float": "0 0.5 100 150",
    "hosts": 'ALL cpu "" fast',
    "level": "quiet error info debug debug3",
    "licenses": "lic:1 lic:3 lic:400 other:4 lic:4,other:1",
    "oversubscribe": "NO EXCLUSIVE YES:2 FORCE FORCE:1",
    "partition-state": "UP DOWN DRAIN INACTIVE",
    "path": "/tmp /tmp/absent/x /dev/null",
    "port-range": "1-5 60001-60002 60001-63000",
    "resource": "CR_Core CR_Core_Memory CR_Socket_Memory",
    "rlimits": "ALL NONE MEMLOCK NOFILE,STACK",
    "seconds": "0 1 3600 INFINITE",
    "time": "0 1 10 59 60 61 7-0 UNLIMITED",
    "weights": "CPU=1 CPU=1,Mem=0.25G CPU=0",
}
# For keys whose value is free text to the tables.
_BY_KEY = {
    "AccountingStorageTRES": "gres/gpu gres/nic,license/lic",
    "AllocNodes": "ALL elsewhere",
    "AllowAccounts": "ALL science other",
    "AllowGroups": "ALL ada games",
    "AllowQos": "ALL normal high",
    "Alternate": "hi all",
    "AuthInfo": "cred_expire=5 ttl=600 use_client_ids",
    "CpuFreqDef": "Performance OnDemand",
    "DenyAccounts": "physics other",
    "DenyQos": "normal high",
    "GpuFreqDef": "low high,memory=high",
    "GresTypes": "gpu nic gpu,nic,mps",
    "JobAcctGatherFrequency": "0 1 task=600",
    "OverTimeLimit": "0 5 UNLIMITED",
    "QOS": "low high",
    "RequeueExit": "1 1-9",
    "RequeueExitHold": "1 1-9",
    "SuspendExcNodes": "cpu cpu:1",
    "SuspendExcParts": "side",
    "SuspendExcStates": "DOWN,DRAIN",
    "Topology": "flat tree block",
}
SCRIPTS = {
    "good": "#!/bin/sh\nexit 0\n",
    "slow": "#!/bin/bash\nsleep 2\n",
    "failing": "#!/bin/sh\nexit 1\n",
    "unparsed": "#!/bin/sh\nif true; then echo hi\n",
    "foreign": "#!/usr/bin/env ruby\nputs 1\n",
    "typo": "#!/bin/sh\nset -e\nmkdri -p /tmp/scratch\n",
    "for-users": '#!/bin/sh\n[ "${SLURM_JOB_UID:-0}" = 0 ]\n',
}


def value_for(key: Key, release: str, rng: random.Random, now: str = "") -> str:
    """`now` is its value today, to which a word may be added."""
    if key.type in _NUMBERS:
        return str(rng.choice(_NUMBERS[key.type]))
    if choices := _BY_KEY.get(key.name) or _BY_TYPE.get(key.type):
        return rng.choice(choices.split())
    if words := words_of(release, key):
        word = _filled(rng.choice(words), rng)
        is_list = key.type in ("flags", "loose-flags", "options") or key.type.endswith("plugins")
        return f"{now},{word}" if now and is_list and rng.random() < 0.8 else word
    return rng.choice(["x", "1", "/tmp/x"])


def _filled(word: str, rng: random.Random) -> str:
    name, equals, form = word.partition("=")
    bounds = form.split(":") if ":" in form else ["0", "1", "30", "10000"]
    return f"{name}={rng.choice(bounds)}" if equals else word
