"""A QEMU guest that joins kind as a worker, to give a cgroup v1 machine a cgroup v2 node."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ipaddress import ip_interface
from pathlib import Path

from conformance.lab.offline.cluster import pod_routes, route_pods
from conformance.lab.offline.debian import require_programs
from conformance.lab.offline.guest_disk import guest_files
from conformance.lab.programs import Server, run, step, succeeds
from conformance.lab.running import CONTROL_PLANE, Lab

NAME = "cgroup-v2"
_TAP = "guest0"
_PATIENCE = 600  # The guest is emulated, on a machine that may be busy.


def _join_script(lab: Lab, taint: Mapping[str, str]) -> str:
    routes = pod_routes(lab)
    control_plane = routes[CONTROL_PLANE][1]
    network = ip_interface(f"{control_plane}/16").network  # Docker numbers containers from the low end.
    discovery = {
        "apiServerEndpoint": f"{CONTROL_PLANE}:6443",
        "token": run("docker", "exec", CONTROL_PLANE, "kubeadm", "token", "create", "--ttl=20m").strip(),
        "unsafeSkipCAVerification": True,  # Nothing but the lab is on this network.
    }
    joining = {
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": discovery},
        "nodeRegistration": {"name": NAME, "taints": [dict(taint)]},
    }
    lines = [
        "modprobe --all virtio_net overlay",
        "sysctl --quiet net.ipv4.ip_forward=1",
        f"hostname {NAME}",
        "echo nameserver 127.0.0.1 >/etc/resolv.conf",
        f"printf '127.0.0.1 localhost\\n{control_plane} {CONTROL_PLANE}\\n' >/etc/hosts",
        "ip link set eth0 up",
        f"ip address add {network[-2]}/16 dev eth0",
        f"ip route add default via {control_plane}",
        *(f"ip route add {pods} via {address}" for pods, address in routes.values()),
        f"echo {shlex.quote(json.dumps(joining))} >/run/join.json",
        "kubeadm join --config=/run/join.json --skip-phases=preflight",
    ]
    return "\n".join(lines) + "\n"


def _boot(files: Path, script: Path, log: Path) -> Server:
    bridge = "br-" + run("docker", "network", "inspect", "--format={{.Id}}", "kind")[:12]
    run("ip", "tuntap", "add", _TAP, "mode", "tap")
    run("ip", "link", "set", _TAP, "master", bridge, "up")
    return Server(
        *("setpriv", "--pdeathsig=KILL", "qemu-system-x86_64"),
        *("-accel", "tcg,thread=multi", "-smp", "2", "-m", "3G"),
        *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-nic", f"tap,ifname={_TAP},script=no,downscript=no,model=virtio-net-pci"),
        *("-drive", f"file={files / 'disk'},if=virtio,format=raw,snapshot=on"),
        *("-drive", f"file={script},if=virtio,format=raw,readonly=on"),
        *("-kernel", files / "kernel", "-initrd", files / "initrd"),
        *("-append", "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off panic=-1"),
        log=log,
    )


def _is_usable(lab: Lab) -> bool:
    """Ready, with no taint but our own, and with kube-proxy, without which its pods have no DNS."""
    taints = lab.kubectl("get", "node", NAME, "--ignore-not-found", "-o=jsonpath={.spec.taints[*].key}")
    running = f"--field-selector=spec.nodeName={NAME},status.phase=Running"
    return len(taints.split()) == 1 and bool(lab.kubectl("get", "pods", "--namespace=kube-system", running))


def _forget(lab: Lab) -> None:
    succeeds("ip", "link", "delete", _TAP)
    lab.kubectl("delete", "node", NAME, "--ignore-not-found")
    its_pods = f"--field-selector=spec.nodeName={NAME}"
    lab.kubectl("delete", "pods", "--all-namespaces", its_pods, "--force", "--grace-period=0", "--wait=false")


@contextmanager
def guest_node(lab: Lab, pod_images: Sequence[str], taint: Mapping[str, str]) -> Iterator[str]:
    require_programs({"qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"})
    files = guest_files(pod_images)
    _forget(lab)  # What a caller that was killed left.
    script = lab.folder / "guest-join.sh"
    script.write_text(_join_script(lab, taint))
    guest = _boot(files, script, lab.folder / "guest.log")
    try:
        with step("Joining a cgroup v2 guest to kind"):
            guest.wait_until(lambda: _is_usable(lab), "the guest to join", _PATIENCE, interval=2)
            route_pods(lab)
        yield NAME
    finally:
        guest.stop()
        _forget(lab)
