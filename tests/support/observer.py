"""Holding a cluster's `Live` against what Slurm and Kubernetes themselves say, from beside the daemon."""

import re
import threading
import time
from contextlib import suppress

from reconciler.findings import Trouble
from reconciler.kube.ref import Ref
from reconciler.state.status import State

_ASK = """timeout 2 scontrol show config | grep -F MaxJobCount
timeout 2 sacctmgr -nP show tres format=id 2>/dev/null | grep -qx 1 && echo accounting"""


class Observer(threading.Thread):
    """`expected` has the MaxJobCount of each revision."""

    def __init__(self, cluster, expected):
        super().__init__(daemon=True)
        self._cluster, self._expected, self._is_over = cluster, expected, threading.Event()
        # The longest time for which `Live` was untrue, by why it was.
        self.longest, self.looks = {}, 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self.join()

    def run(self):
        since = None
        while not self._is_over.wait(1):
            began = time.monotonic()
            # While the API server is away, nobody is told anything.
            with suppress(Trouble):
                why = self._untruth()
                self.looks += 1
                since = (since or began) if why else None
                if why:
                    self.longest[why] = max(self.longest.get(why, 0), round(time.monotonic() - since, 1))

    def _untruth(self):
        cluster, name = self._cluster, self._cluster.name
        if (status := cluster.status()).state is not State.LIVE:
            return None
        for kind, suffix in (
            *(("Secret", each) for each in ("keys", "database")),
            *(("PersistentVolumeClaim", each) for each in ("state", "database")),
        ):
            found = cluster.kube.get(Ref("v1", kind, name, f"{name}-{suffix}"))
            if found is None or "deletionTimestamp" in found["metadata"]:
                return f"{kind} {suffix} is gone"
        said = cluster.sh(_ASK, f"{name}-controller-0", check=False)
        if not (shown := re.search(r"MaxJobCount += (\d+)", said)):
            return "slurmctld does not answer"
        if int(shown[1]) != self._expected[status.live_revision]:
            return "Slurm has other values"
        return None if "accounting" in said else "accounting does not answer"
