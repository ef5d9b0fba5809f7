"""A kind node image, and the Kubernetes images inside it, from Debian's and conda-forge's packages."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance.lab import images
from conformance.lab.cache import fingerprint
from conformance.lab.offline.debian import engine_programs
from conformance.lab.programs import run
from conformance.lab.tools import KUBERNETES, conda_programs, fetch_tools

NODE_IMAGE = "localhost/slurmcd-node:lab"
ETCD_TAG = "3.5.16-0"
_SYSTEM_IMAGE = "localhost/slurmcd-system:lab"
_SERVERS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
_HERE = Path(__file__).parent


def node_programs() -> Path:
    return conda_programs("node", (f"kubernetes-node={KUBERNETES}", "coredns=1"))


@contextmanager
def _context(name: str, programs: Iterable[Path]) -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        context = shutil.copytree(_HERE / name, Path(scratch, name))
        (context / "programs").mkdir()
        for program in programs:
            shutil.copy(program, context / "programs")
        yield context


def _save_system_images(kubeadm: Path, archive: Path) -> None:
    """Save the one system image under every name that kubeadm will ask for."""
    tools, node = fetch_tools().bin, node_programs()
    servers = [tools / name if (tools / name).exists() else node / name for name in _SERVERS]
    with _context("system", [*servers, node / "coredns", engine_programs() / "etcd"]) as context:
        images.build(_SYSTEM_IMAGE, context / "Dockerfile", context, offline=True)
    wanted = run(kubeadm, "config", "images", "list", f"--kubernetes-version={KUBERNETES}").split()
    names = [f"{name.rpartition(':')[0]}:{ETCD_TAG}" if "/etcd:" in name else name for name in wanted]
    for name in names:
        run("docker", "tag", _SYSTEM_IMAGE, name)
    run("docker", "save", f"--output={archive}", *names)


def build_node_image() -> str:
    inputs = fingerprint(_HERE / "node", _HERE / "system", KUBERNETES, ETCD_TAG)
    if not images.is_built(NODE_IMAGE, inputs):
        node = node_programs()
        with _context("node", [node / "kubeadm", node / "kubelet", fetch_tools().kubectl]) as context:
            _save_system_images(node / "kubeadm", context / "system.tar")
            arguments = {"KUBERNETES": KUBERNETES}
            dockerfile = context / "Dockerfile"
            images.build(NODE_IMAGE, dockerfile, context, offline=True, arguments=arguments, inputs=inputs)
    return NODE_IMAGE
