"""A node with cgroup v2. On v1 a container is never killed as a whole, so an OOM check could not fail."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from conformance.lab.images import LAB_IMAGE
from conformance.lab.offline.guest_node import guest_node
from conformance.lab.programs import run, succeeds
from conformance.lab.running import Lab
from reconciler.findings import Trouble

_TAINT = {"key": "slurmcd.io/cgroup-v2", "effect": "NoSchedule"}
TOLERATION = {**_TAINT, "operator": "Exists"}
_CAP_SYS_RESOURCE = 1 << 24


def _will_do(node: str) -> bool:
    if not succeeds("docker", "exec", node, "test", "-e", "/sys/fs/cgroup/cgroup.controllers"):
        return False
    capabilities = run("docker", "exec", node, "grep", "CapBnd", "/proc/self/status").split()[1]
    return bool(int(capabilities, 16) & _CAP_SYS_RESOURCE)


@contextmanager
def cgroup_v2_node(*images: str) -> Iterator[str]:
    """The name of a ready node on which a pod may have SYS_RESOURCE, with the `:lab` image and `images`.

    A pod gets there with TOLERATION and a nodeSelector on kubernetes.io/hostname. Where the node is a guest,
    callers take turns, and it goes when the caller is done.
    """
    lab = Lab.current()
    names = sorted({LAB_IMAGE, lab.image(), *images})
    node = max(lab.nodes())  # A worker if there is one, for then the control plane is tainted.
    if _will_do(node):
        lab.load(*names)
        yield node
    elif lab.offline and platform.machine() == "x86_64":
        with FileLock(lab.folder / "guest.lock"), guest_node(lab, names, _TAINT) as guest:
            yield guest
    else:
        raise Trouble(
            "kind's nodes have no cgroup v2 with CAP_SYS_RESOURCE, and a guest can't join this engine.",
            "Use a Docker engine on cgroup v2.",
        )
