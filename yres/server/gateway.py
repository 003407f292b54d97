"""Stands between granian and Django, so that nothing else can keep a report waiting.

Bodies arrive and replies leave in an event loop, where a slow client costs next to nothing. In between,
Django works on the request in a thread, and each thread has one database connection. Every kind of request
has threads of its own, called a lane, so a kind that is slow only delays its like.

It is an ASGI application, because granian's WSGI cannot tell a chunked body that broke off from a whole one.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.db import DEFAULT_DB_ALIAS, connections
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse

from yres.lib.api.bodies import unzipped_size
from yres.lib.api.callers import Scope
from yres.lib.api.errors import RETRY_AFTER_SECONDS, refuse
from yres.server.lanes import Busy, Lane
from yres.server.middleware import API_PREFIX, Respond, find_view
from yres.server.uploads import Receive, Refused, receive_body

Send = Callable[[dict[str, Any]], Awaitable[None]]

# How long a request waits for a thread, and how many exports one web process streams at a time.
QUEUE_SECONDS = 20
MAX_EXPORTS = 4
# A pipeline's call with a larger body than this does not share the threads of small reports.
SMALL_BODY_BYTES = 32 * 1024

# Lineage calls come in bursts, cost several reports each, and wait for each other when they share a run.
_LINEAGE = f"{API_PREFIX}lineage"
_PROBES = ("/healthz", "/readyz")


class Gateway:
    def __init__(self, respond: Respond) -> None:
        self.respond = respond
        self.reports = Lane(self._ask_django, settings.WEB_THREADS, "reports")
        self.pages = Lane(self._ask_django, settings.WEB_THREADS, "pages")
        # These mostly compute. More threads would not make them faster, and would slow the reports down.
        self.large_bodies = Lane(self._ask_django, 2, "large-bodies")
        self.lineage = Lane(self._ask_django, 2, "lineage")
        self.exports = 0

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        environ = _environ(scope)
        try:
            await receive_body(environ, receive)
            response = await self._wait_for_django(environ)
            if isinstance(response, StreamingHttpResponse):
                await self._stream(response, receive, send)
                return
        except Refused as refusal:
            retry = {"Retry-After": str(RETRY_AFTER_SECONDS)} if refusal.status == 503 else {}
            response = refuse(str(refusal), refusal.status, {"Connection": "close", **retry})
        assert isinstance(response, HttpResponse)
        await send(_head(response))
        await send({"type": "http.response.body", "body": response.content})

    def _lane(self, environ: dict[str, Any]) -> Lane[dict[str, Any], HttpResponseBase]:
        path = environ["PATH_INFO"]
        if not (environ["REQUEST_METHOD"] == "POST" and _takes_reports(path)):
            return self.reports if path.startswith(_PROBES) else self.pages
        if path.startswith(_LINEAGE):
            return self.lineage
        return self.reports if unzipped_size(environ["wsgi.input"]) <= SMALL_BODY_BYTES else self.large_bodies

    async def _wait_for_django(self, environ: dict[str, Any]) -> HttpResponseBase:
        try:
            return await self._lane(environ).run(environ, QUEUE_SECONDS)
        except Busy:
            raise Refused("Yres is busy. Send this again.", 503) from None

    def _ask_django(self, environ: dict[str, Any]) -> HttpResponseBase:
        """Of all that Django's signals tidy up around a request, only the connection needs it here."""
        request = WSGIRequest(environ)
        try:
            return self.respond(request)
        finally:
            request.close()
            connections[DEFAULT_DB_ALIAS].close_if_unusable_or_obsolete()

    async def _stream(self, response: StreamingHttpResponse, receive: Receive, send: Send) -> None:
        """Send a static file or an export. It gets a thread, since an export queries as it goes."""
        is_export = not isinstance(response, FileResponse)
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1, "stream")
        hung_up = asyncio.create_task(_hang_up(receive))
        self.exports += is_export
        try:
            if is_export and self.exports > MAX_EXPORTS:
                raise Refused("Too many exports are running. Ask again shortly.", 503)
            await send(_head(response))
            chunks = filter(None, response)
            while not hung_up.done() and (chunk := await loop.run_in_executor(thread, next, chunks, b"")):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body", "body": b""})
        finally:
            self.exports -= is_export
            hung_up.cancel()
            thread.submit(response.close)
            thread.submit(connections.close_all)
            thread.shutdown(wait=False)


def _takes_reports(path: str) -> bool:
    """Whether pipelines call this path. Their keys have the scope `write`."""
    if not path.startswith(API_PREFIX):
        return False
    view = getattr(find_view(path, settings.ROOT_URLCONF).func, "cls", None)
    return getattr(view, "scope", None) == Scope.WRITE


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _environ(scope: dict[str, Any]) -> dict[str, Any]:
    """The request as WSGI gives it, still without its body."""
    environ = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "REMOTE_ADDR": scope["client"][0],
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
    }
    for name, value in scope["headers"]:
        # With an underscore, a client's header could pass for one that only the proxy may set.
        if b"_" not in name:
            key = name.decode("latin-1").upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            text = value.decode("latin-1")
            environ[key] = f"{environ[key]},{text}" if key in environ and key.startswith("HTTP_") else text
    return environ


def _head(response: HttpResponseBase) -> dict[str, Any]:
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    headers = [
        (name.encode("latin-1"), value.encode("latin-1")) for name, value in [*response.items(), *cookies]
    ]
    return {"type": "http.response.start", "status": response.status_code, "headers": headers}
