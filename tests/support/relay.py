"""A network between a client and the test's own API server, which can go dead without closing anything."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, apiserver, folder):
        self._upstream = "127.0.0.1", int(apiserver.url.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._era = 0
        self._dead = False
        self.kubeconfig = folder / "relayed-kubeconfig"
        url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.kubeconfig.write_text(apiserver.kubeconfig.read_text().replace(apiserver.url, url))
        threading.Thread(target=self._accept, daemon=True).start()

    def go_dead(self):
        self._dead = True

    def come_back(self):
        """For new connections. Those that were open stay silent for good, as after a NAT's timeout."""
        self._era += 1
        self._dead = False

    def close(self):
        for each in [self._listener, *self._sockets]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection(self._upstream)
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._carry, args=[*ends, self._era], daemon=True).start()

    def _carry(self, source, target, era):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if not self._dead and era == self._era:
                    target.sendall(data)
            if not self._dead and era == self._era:
                target.shutdown(socket.SHUT_WR)
