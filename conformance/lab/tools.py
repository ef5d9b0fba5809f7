"""Kubernetes' own programs, from conda-forge, so that nothing has to be installed by hand."""

import asyncio
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.lab.cache import cache_dir, cached, fingerprint
from conformance.lab.programs import step
from reconciler.findings import Trouble

KUBERNETES = "1.34.3"
_PACKAGES = (
    f"kubernetes-client={KUBERNETES}",
    f"kubernetes-server={KUBERNETES}",
    "kubernetes-kind=0.31",
    "kubernetes-helm=4",
    "etcd=3",
    "actionlint=1.7",
)


@dataclass(frozen=True, slots=True)
class Tools:
    bin: Path
    kind: Path
    kubectl: Path
    helm: Path
    etcd: Path
    kube_apiserver: Path


def fetch_tools() -> Tools:
    folder = conda_programs("tools", _PACKAGES)
    names = ("kind", "kubectl", "helm", "etcd", "kube-apiserver")
    return Tools(folder, *(folder / name for name in names))


def conda_programs(name: str, packages: Sequence[str]) -> Path:
    """The folder that holds the programs of these conda-forge packages."""

    def download(prefix: Path) -> None:
        with step(f"Downloading {', '.join(packages)}"):
            asyncio.run(_install(packages, prefix))

    return cached(name, fingerprint(*packages), download) / "bin"


async def _install(packages: Sequence[str], prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache_dir() / "conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache_dir() / "conda-packages")
    except Exception as error:  # py-rattler's errors have no common base.
        raise Trouble(
            f"conda-forge's packages can't be fetched: {error}.",
            "Check the network; behind a proxy, set HTTPS_PROXY and SSL_CERT_FILE.",
        ) from None


if __name__ == "__main__":  # Run one of them: python -m conformance.lab.tools actionlint
    os.execv(fetch_tools().bin / sys.argv[1], sys.argv[1:])
