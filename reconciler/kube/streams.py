"""One script in a pod, with input or output of any size and of any bytes."""

import json
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import websocket

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object
from reconciler.kube.shells import STATUS, STDERR, STDIN, STDOUT, open_exec

# A database may think this long about one statement.
_SILENCE_SECONDS = 3600


def stream(
    kube: Kube,
    pod: Object,
    container: str,
    script: str,
    given: Iterable[bytes] = (),
    *,
    end: float = math.inf,
) -> Iterator[bytes]:
    """Its output, and then `Trouble` if it has failed. It sees no end of its input, so must know the size.

    It is given up at `end`, on the monotonic clock.
    """
    name, said, socket = pod["metadata"]["name"], bytearray(), None
    try:
        socket = open_exec(kube, pod["metadata"]["namespace"], name, container, ["sh", "-c", script])
        # A script that has stopped reading has said why.
        with suppress(ConnectionError):
            for piece in given:
                _allow_until(socket, end)
                socket.send_binary(bytes([STDIN]) + piece)
        status = yield from _output(socket, said, end)
    except (websocket.WebSocketException, OSError) as cause:
        status = {"message": str(cause).split(" -+-+- ")[0]}
    finally:
        if socket:
            socket.shutdown()
    if status.get("status") != "Success":
        why = " ".join(said.decode(errors="replace").split())[-400:] or status.get("message", "")
        raise Trouble(f"A command in {name} ({container}) failed: {why.rstrip('.')}.")


def _allow_until(socket: Any, end: float) -> None:
    if (left := end - time.monotonic()) <= 0:
        raise TimeoutError("it has run out of time")
    socket.settimeout(min(left, _SILENCE_SECONDS))


def _output(socket: Any, said: bytearray, end: float) -> Any:
    """Returns the Status with which Kubernetes ends an exec."""
    while True:
        _allow_until(socket, end)
        opcode, frame = socket.recv_data()
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            raise ConnectionError("the container stopped")
        channel, data = frame[0], frame[1:]
        if data and channel == STDOUT:
            yield data
        elif channel == STDERR:
            said[:] = (said + data)[-4096:]
        elif data and channel == STATUS:
            return json.loads(data)
