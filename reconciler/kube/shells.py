"""Shells in pods. An exec is slow to start, so one `sh` is kept open and given script after script."""

import secrets
import threading
import time
from collections import OrderedDict
from typing import Any
from urllib.parse import urlencode

import websocket
from kubernetes.stream.ws_client import create_websocket

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.pods import container_status
from reconciler.kube.ref import Object
from reconciler.shell import Result

# The first byte of each frame.
STDIN, STDOUT, STDERR, STATUS = range(4)
_FRAME = 32 * 1024
_MOST_OUTPUT = 256 * 1024 * 1024
_MOST_KEPT = 64

# The client offers no other way to bound the handshake.
websocket.setdefaulttimeout(15)


def open_exec(kube: Kube, namespace: str, pod: str, container: str, command: list[str]) -> Any:
    query = {"container": container, "command": command, "stdin": 1, "stdout": 1, "stderr": 1}
    host = kube.configuration.host.replace("http", "ws", 1)
    url = f"{host}/api/v1/namespaces/{namespace}/pods/{pod}/exec?{urlencode(query, doseq=True)}"
    return create_websocket(kube.configuration, url, kube.headers())


class PodShell:
    def __init__(self, kube: Kube, pod: Object, container: str) -> None:
        self.kube = kube
        self._namespace, self._pod = pod["metadata"]["namespace"], pod["metadata"]["name"]
        self._container = container
        self._socket: Any = None
        self._lock = threading.Lock()
        self._lanes: dict[str, PodShell] = {}

    def in_lane(self, name: str) -> "PodShell":
        """One shell runs one script at a time. This gives another, which is kept and closed with it."""
        pod = {"metadata": {"namespace": self._namespace, "name": self._pod}}
        lane = self._lanes.setdefault(name, PodShell(self.kube, pod, self._container))
        lane.kube = self.kube
        return lane

    def run(self, script: str, timeout: float = 30) -> Result:
        self.kube.require_leadership()
        with self._lock:
            try:
                if not self._answers():
                    self._connect()
                return self._exchange(script, timeout)
            except (websocket.WebSocketException, OSError) as cause:
                self._disconnect()
                timed_out = isinstance(cause, websocket.WebSocketTimeoutException | TimeoutError)
                why = f"no answer in {timeout:g} s" if timed_out else str(cause).split(" -+-+- ")[0]
                raise Trouble(f"A command in {self._pod} ({self._container}) failed: {why}.") from None

    def close(self) -> None:
        """Does nothing to a shell that is in use."""
        for lane in list(self._lanes.values()):
            lane.close()
        if self._lock.acquire(blocking=False):
            self._disconnect()
            self._lock.release()

    def _answers(self) -> bool:
        """Found out before the script is sent, because a script may not be safe to send twice."""
        if self._socket is None:
            return False
        try:
            self._send("echo\n")
            self._socket.settimeout(5)
            while (frame := self._receive())[0] != STDOUT or not frame[1]:
                pass
        except (websocket.WebSocketException, OSError):
            self._disconnect()
            return False
        return True

    def _connect(self) -> None:
        self._socket = open_exec(self.kube, self._namespace, self._pod, self._container, ["sh"])

    def _disconnect(self) -> None:
        if self._socket is not None:
            self._socket.shutdown()
            self._socket = None

    def _send(self, text: str) -> None:
        data = text.encode()
        for start in range(0, len(data), _FRAME):
            self._socket.send_binary(bytes([STDIN]) + data[start : start + _FRAME])

    def _receive(self) -> tuple[int, bytes]:
        opcode, frame = self._socket.recv_data()
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            raise ConnectionError("the container stopped")
        if frame[0] not in (STDOUT, STDERR) and frame[1:]:
            raise ConnectionError(f"the shell ended: {frame[1:300].decode(errors='replace')}")
        return frame[0], frame[1:]

    def _exchange(self, script: str, timeout: float) -> Result:
        mark = secrets.token_hex(12)
        deadline = time.monotonic() + timeout
        self._socket.settimeout(timeout)
        # The braces make a script that arrives cut short a syntax error, so that none of it runs.
        self._send(
            f"sh <<'{mark}'\n{{\n{script}\n}} </dev/null\n{mark}\nprintf '%3d{mark}' $?; printf {mark} >&2\n"
        )
        out, err = bytearray(), bytearray()
        end = mark.encode()
        while not (out.endswith(end) and err.endswith(end)):
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            channel, data = self._receive()
            (out if channel == STDOUT else err).extend(data)
            if len(out) + len(err) > _MOST_OUTPUT:
                raise ConnectionError("it printed over 256 MiB")
        code_at = -len(end) - 3
        return Result(
            int(out[code_at : -len(end)]),
            out[:code_at].decode(errors="replace"),
            err[: -len(end)].decode(errors="replace"),
        )


class Shells:
    """The shells that are being kept open, of which the longest unused goes first."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, str, int], PodShell] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, kube: Kube, pod: Object, container: str) -> PodShell:
        key = pod["metadata"]["uid"], container, container_status(pod, container).get("restartCount", 0)
        with self._lock:
            shell = self._kept.setdefault(key, PodShell(kube, pod, container))
            shell.kube = kube  # It may have newer credentials.
            self._kept.move_to_end(key)
            while len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)[1].close()
        return shell

    def close(self) -> None:
        with self._lock:
            while self._kept:
                self._kept.popitem()[1].close()


def run_once(kube: Kube, pod: Object, container: str, script: str, timeout: float = 30) -> Result:
    """For pods too many to keep a shell in, such as workers."""
    shell = PodShell(kube, pod, container)
    try:
        return shell.run(script, timeout)
    finally:
        shell.close()
