"""The cgroup v2 guest's disk, kernel and initial RAM disk."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from conformance.lab import images
from conformance.lab.cache import cached, fingerprint
from conformance.lab.offline.node_image import NODE_IMAGE
from conformance.lab.programs import Server, pipe, run, step

_IMAGE = "localhost/slurmcd-guest:lab"
_RECIPE = Path(__file__).with_name("guest")


def _identities(*names: str) -> list[str]:
    return run("docker", "image", "inspect", "--format={{.Id}}", *names).split()


def _export_system(tree: Path) -> None:
    inputs = fingerprint(_RECIPE, *_identities(NODE_IMAGE))
    if not images.is_built(_IMAGE, inputs):
        images.build(_IMAGE, _RECIPE / "Dockerfile", _RECIPE, offline=True, inputs=inputs)
    tree.mkdir()
    container = run("docker", "create", _IMAGE).strip()
    try:
        pipe(["docker", "export", container], ["tar", "--extract", "--numeric-owner", "--directory", tree])
    finally:
        run("docker", "rm", container)
    (tree / ".dockerenv").unlink()  # Or systemd takes the guest for a container.


def _unpack(names: Sequence[str], tree: Path) -> None:
    """Fill the guest's image store from here: under emulation that takes minutes."""
    with TemporaryDirectory(dir="/run") as state:
        config, socket = Path(state, "config.toml"), Path(state, "socket")
        config.write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
        places = (f"--root={tree / 'var/lib/containerd'}", f"--state={state}", f"--address={socket}")
        containerd = Server("containerd", f"--config={config}", *places, log=Path(state, "log"))
        try:
            containerd.wait_until(socket.exists, "containerd")
            importing = ["ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", "-"]
            pipe(["docker", "save", *names], importing)
        finally:
            containerd.stop()


def guest_files(pod_images: Sequence[str]) -> Path:
    """A folder with `disk`, `kernel` and `initrd`, for a guest that has these images of the engine's."""

    def build(folder: Path) -> None:
        tree = folder / "tree"
        _export_system(tree)
        with step("Making the cgroup v2 guest's disk"):
            listing = ("docker", "images", "--format={{.Repository}}:{{.Tag}}", "registry.k8s.io/*")
            _unpack([*run(*listing).split(), *pod_images], tree)
            next(tree.glob("boot/vmlinuz-*")).rename(folder / "kernel")
            next(tree.glob("boot/initrd.img-*")).rename(folder / "initrd")
            run("mke2fs", "-q", "-t", "ext4", "-d", tree, folder / "disk", "16G")
            shutil.rmtree(tree)

    return cached("guest", fingerprint(_RECIPE, *pod_images, *_identities(NODE_IMAGE, *pod_images)), build)
