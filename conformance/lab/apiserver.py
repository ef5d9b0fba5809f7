"""A real kube-apiserver and etcd on loopback. No controller or kubelet runs, so no pod ever starts."""

import json
import secrets
import socket
import ssl
from contextlib import ExitStack
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

from conformance.lab.programs import Server
from conformance.lab.tools import Tools


def _free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class ApiServer:
    """`kubeconfig` is an administrator's. After `stop`, `start` brings back the same address and data."""

    def __init__(self, tools: Tools, folder: Path) -> None:
        self._tools, self._folder = tools, folder
        self._port, self._etcd_port, self._peer_port = _free_ports(3)
        self._token = secrets.token_hex(16)
        self._servers: list[Server] = []
        self.url = f"https://127.0.0.1:{self._port}"
        self.certificate = folder / "apiserver.crt"
        (folder / "tokens.csv").write_text(f"{self._token},admin,admin,system:masters\n")
        self.kubeconfig = self.kubeconfig_for(self._token, folder / "kubeconfig")

    def kubeconfig_for(self, token: str, path: Path) -> Path:
        """Write a kubeconfig for another user, such as a ServiceAccount."""
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        path.write_text(json.dumps(config))
        return path

    def start(self) -> None:
        if self._servers:
            return
        try:
            self._servers.append(self._start_etcd())
            self._servers.append(self._start_apiserver())
            self._servers[-1].wait_until(self._is_ready, "kube-apiserver to be ready")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Stop at once, as a crash would: a graceful stop waits a minute for open watches."""
        while self._servers:
            self._servers.pop().stop(grace=0)

    def _start_etcd(self) -> Server:
        clients, peers = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{self._peer_port}"
        return Server(
            self._tools.etcd,
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            log=self._folder / "etcd.log",
        )

    def _start_apiserver(self) -> Server:
        key = self._folder / "apiserver.key"  # The server makes it for TLS before it reads it for tokens.
        return Server(
            self._tools.kube_apiserver,
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # It would refuse a loopback address.
            f"--secure-port={self._port}",
            f"--cert-dir={self._folder}",
            f"--token-auth-file={self._folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--disable-admission-plugins=ServiceAccount",  # No controller makes the default accounts.
            log=self._folder / "apiserver.log",
        )

    def _is_ready(self) -> bool:
        try:
            trust = ssl.create_default_context(cafile=self.certificate)
            with ExitStack() as stack:
                connection = HTTPSConnection("127.0.0.1", self._port, context=trust, timeout=10)
                stack.callback(connection.close)
                connection.request("GET", "/readyz", headers={"Authorization": f"Bearer {self._token}"})
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
