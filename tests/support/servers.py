"""Small servers on loopback, for the daemon to talk to."""

import base64
import contextlib
import os
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from tests.support.programs import require


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def self_signed(folder):
    """A certificate for loopback that is its own authority, and its key."""
    certificate, key = folder / "ca.crt", folder / "key"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl", "openssl"), *request], check=True, capture_output=True)
    return certificate, key


@contextlib.contextmanager
def http_server(answer, certificate=None):
    """`answer(request)` gives (status, headers, body). Yields the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
            status, headers, body = answer(request)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for header in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = respond

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def git_backend(root, login=None):
    """An `answer` that serves the repositories in `root` by git's backend, to `login()` alone if given."""

    def answer(request):
        proof = login and f"Basic {base64.b64encode(login().encode()).decode()}"
        if proof and request.headers["Authorization"] != proof:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        path, _, query = request.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], env=env, input=request.body, capture_output=True)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, body

    return answer
