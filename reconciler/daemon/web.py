"""The HTTP server: webhooks, probes, metrics and the status page. Nothing here can change a cluster."""

import asyncio
import contextlib
import logging
import socket
import threading
from collections.abc import Iterator
from typing import Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from reconciler.daemon.logs import say
from reconciler.daemon.metrics import registry_of
from reconciler.daemon.page import render_page
from reconciler.daemon.status_cache import StatusCache
from reconciler.daemon.webhook import MAX_BODY_BYTES, RateLimit, Signature
from reconciler.findings import Trouble
from reconciler.git.secrets import Secrets

_BODY_TIMEOUT = 10
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}
_WEBHOOK_ANSWERS = {
    "accepted": (202, "Fetching."),
    "disabled": (403, "Webhooks are off, because slurmcd has no webhook-secret."),
    "unsigned": (401, "The signature is missing or wrong."),
    "too-large": (413, f"The body is larger than {MAX_BODY_BYTES >> 20} MiB."),
    "too-slow": (408, "The body did not arrive in time."),
    "too-many": (429, "Too many webhooks. The next poll finds the commit."),
}


class Subject(Protocol):
    def hint(self) -> None: ...
    def faults(self) -> list[str]: ...
    def obstacles(self) -> list[str]: ...


class _Routes:
    def __init__(self, secrets: Secrets, status_cache: StatusCache, daemon: Subject) -> None:
        self._secrets, self._status_cache, self._daemon = secrets, status_cache, daemon
        self._registry = registry_of(status_cache)
        self._rate = RateLimit()

    def application(self) -> web.Application:
        application = web.Application()
        application.router.add_get("/", self._page)
        application.router.add_get("/healthz", self._health)
        application.router.add_get("/readyz", self._readiness)
        application.router.add_get("/metrics", self._metrics)
        application.router.add_post("/webhook", self._webhook)
        return application

    async def _page(self, request: web.Request) -> web.Response:
        page = render_page(self._status_cache.overview()).encode(errors="replace")
        return web.Response(body=page, content_type="text/html", charset="utf-8", headers=_PAGE_HEADERS)

    async def _health(self, request: web.Request) -> web.Response:
        return _probe(self._daemon.faults())

    async def _readiness(self, request: web.Request) -> web.Response:
        return _probe(self._daemon.obstacles())

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    async def _webhook(self, request: web.Request) -> web.Response:
        result = await self._judge(request)
        self._status_cache.count("webhook", result)
        if result == "accepted":
            self._daemon.hint()
        code, text = _WEBHOOK_ANSWERS[result]
        return web.Response(status=code, text=f"{text}\n")

    async def _judge(self, request: web.Request) -> str:
        if not self._rate.allows():
            return "too-many"
        if not (secret := self._secrets.text("webhook-secret")):
            return "disabled"
        if (request.content_length or 0) > MAX_BODY_BYTES:
            return "too-large"
        signature, size = Signature(secret, request.headers), 0
        try:
            async with asyncio.timeout(_BODY_TIMEOUT):
                async for piece in request.content.iter_any():
                    size += len(piece)
                    if size > MAX_BODY_BYTES:
                        return "too-large"
                    signature.update(piece)
        except (TimeoutError, ConnectionError):
            return "too-slow"
        return "accepted" if signature.valid() else "unsigned"


def _probe(problems: list[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")


@contextlib.contextmanager
def serve(
    address: tuple[str, int], secrets: Secrets, status_cache: StatusCache, daemon: Subject
) -> Iterator[str]:
    """Serves on a thread of its own, and yields the URL."""
    host, port = address
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise Trouble(f"Can't listen on {shown}:{port}: {cause}.", "Give --listen another address.") from None
    # aiohttp logs a traceback, with the request's own bytes, for every malformed request.
    quiet = logging.Logger("http", logging.CRITICAL)
    runner = web.AppRunner(
        _Routes(secrets, status_cache, daemon).application(),
        access_log=None,
        logger=quiet,
        auto_decompress=False,
        keepalive_timeout=75,
        shutdown_timeout=1,
    )
    tasks = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = tasks.get_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    url = f"http://{shown}:{listener.getsockname()[1]}"
    say("listening", f"The status page is at {url}/", url=url)
    try:
        yield url
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        tasks.close()  # Also cancels any handler that is still draining a refused body.
