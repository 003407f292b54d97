"""Clients that stall or hang up, against the real server and against the gateway alone."""

import asyncio
import gzip
import json
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from itertools import repeat

import pytest
from django.http import HttpResponse, StreamingHttpResponse

from yres.lib.api.bodies import MAX_BODY_BYTES
from yres.server import gateway, uploads


@pytest.fixture(scope="module")
def key(stack):
    return stack.key("Slow clients")


def begin_post(stack, key, query, length, start):
    connection = socket.create_connection(("127.0.0.1", stack.port), timeout=60)
    connection.sendall(
        f"POST /api/v1/load-status?{query} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Type: text/plain\r\nContent-Length: {length}\r\n\r\n{start}".encode()
    )
    return connection


def test_reports_are_stored_while_sixty_uploads_stall(stack, key):
    with ExitStack() as open_connections:
        stalled = [begin_post(stack, key, "PipelineID=slow", 9, "half") for _ in range(60)]
        for connection in stalled:
            open_connections.enter_context(connection)

        # Sooner than the stalled ones are refused.
        patience = uploads.PIECE_SECONDS / 2
        reply = stack.http(key).post(
            f"{stack.url}/api/v1/load-status", json={"PipelineID": "quick"}, timeout=patience
        )
        assert reply.json()["logged"]

        stalled[0].sendall(b" done")
        assert stalled[0].recv(15) == b"HTTP/1.1 200 OK"


def test_a_body_that_is_cut_short_is_not_stored(stack, key):
    with begin_post(stack, key, "PipelineID=cut", 900, "cut short") as connection:
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1000)
    http = stack.http(key)
    assert http.post(f"{stack.url}/api/v1/load-status", json={"PipelineID": "after"}).ok
    assert stack.sql("SELECT log FROM monitoring_ls_trans WHERE log = 'cut short'") == []


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_too_much_before_it_reads_still_gets_its_413(stack, key, chunked):
    body = b" " * 2 * MAX_BODY_BYTES
    connection = HTTPConnection("127.0.0.1", stack.port)
    connection.request(
        "POST", "/api/v1/load-status", [body] if chunked else body, {"Authorization": f"Bearer {key}"}
    )
    reply = connection.getresponse()
    assert (reply.status, json.load(reply)) == (
        413,
        {"detail": "The body is larger than 10 MB. Send it in parts."},
    )


@pytest.mark.parametrize("tail", ["", "5\r\n20"], ids=["between chunks", "inside a chunk"])
@pytest.mark.parametrize(
    ("path", "start", "rest", "stored"),
    [
        (
            "tables/import",
            "table,timeout_seconds\n{name},43",
            "200",
            "SELECT timeout_seconds::text AS text FROM loadmanagement_usedtable WHERE \"table\" = '{name}'",
        ),
        (
            "load-status?PipelineID={name}&EventID=1",
            "{name} 43",
            "200",
            "SELECT log AS text FROM monitoring_ls_trans WHERE log LIKE '{name}%'",
        ),
    ],
    ids=["import", "log"],
)
def test_a_chunked_body_that_breaks_off_changes_nothing(stack, key, path, start, rest, stored, tail):
    path, start, stored = (text.format(name=f"broken{len(tail)}") for text in (path, start, stored))
    with socket.create_connection(("127.0.0.1", stack.port), timeout=60) as connection:
        connection.sendall(
            f"POST /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
            f"Transfer-Encoding: chunked\r\n\r\n{len(start):x}\r\n{start}\r\n{tail}".encode()
        )
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1000)
    http = stack.http(key)
    assert http.post(f"{stack.url}/api/v1/load-status", json={"PipelineID": "after"}).ok
    assert stack.sql(stored) == []

    assert http.post(f"{stack.url}/api/v1/{path}", iter([start.encode(), rest.encode()])).ok
    assert [row["text"][-5:] for row in stack.sql(stored)] == ["43200"]


class Call:
    """A request to the gateway, as granian makes it. With `length`, the body stalls before its end."""

    def __init__(self, application, method="GET", path="/", body=b"", length=None, reads=True):
        self.status, self.hung_up = asyncio.Future(), asyncio.Event()
        self.unsent, self.reads = [{"type": "http.request", "body": body, "more_body": bool(length)}], reads
        scope = {"method": method, "path": path, "query_string": b"", "http_version": "1.1", "scheme": "http"}
        scope |= {"server": ("127.0.0.1", 80), "client": ("127.0.0.1", 1)}
        scope["headers"] = [(b"content-length", b"%d" % (length or len(body)))]
        self.task = asyncio.create_task(application(scope, self.receive, self.send))

    async def receive(self):
        if self.unsent:
            return self.unsent.pop()
        await self.hung_up.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        if "status" in message:
            self.status.set_result(message["status"])
        elif not self.reads:
            await self.hung_up.wait()


def test_a_stalled_body_gets_408(monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_SECONDS", 0.01)

    async def stall():
        return await Call(gateway.Gateway(None), "POST", body=b"half", length=9).status

    assert asyncio.run(stall()) == 408


def test_exports_that_nobody_reads_are_limited_and_take_no_thread_from_pages():
    def django(request):
        return StreamingHttpResponse(repeat(b"row")) if request.path == "/export" else HttpResponse()

    async def export_too_much():
        application = gateway.Gateway(django)
        calls = []
        for path in ["/export"] * (gateway.MAX_EXPORTS + 1) + ["/page"]:
            calls.append(Call(application, path=path, reads=False))
            await calls[-1].status
        calls[0].hung_up.set()
        await calls[0].task
        calls.append(Call(application, path="/export", reads=False))
        return [await call.status for call in calls]

    assert asyncio.run(export_too_much()) == [200] * gateway.MAX_EXPORTS + [503, 200, 200]


LARGE = b"x" * (gateway.SMALL_BODY_BYTES + 1)
SLOW = {
    "pages": ("GET", "/admin/"),
    "queries": ("GET", "/api/v1/steps"),
    "rollbacks": ("POST", "/api/v1/loads/7/rollback"),
    "imports": ("POST", "/api/v1/tables/import"),
    "lineage": ("POST", "/api/v1/lineage"),
    "large logs": ("POST", "/api/v1/load-status", LARGE),
    "zipped logs": ("POST", "/api/v1/etlx/logs", gzip.compress(LARGE)),
}
QUICK = [
    ("POST", "/api/v1/load-status", b"{}"),
    ("POST", "/api/v1/load-status/batch", gzip.compress(b"[]")),
    ("POST", "/api/v1/workload"),
    ("POST", "/api/v1/tables/7/size"),
    ("GET", "/readyz"),
]


@pytest.mark.parametrize("kind", SLOW)
def test_twenty_slow_requests_keep_no_report_waiting(monkeypatch, kind):
    may_finish = threading.Event()

    def django(request):
        if (request.method, request.path, request.body) == slow:
            may_finish.wait(30)
        return HttpResponse()

    async def report_meanwhile():
        application = gateway.Gateway(django)
        waiting = [Call(application, *slow) for _ in range(20)]
        assert [await Call(application, *quick).status for quick in QUICK] == [200] * len(QUICK)
        assert not any(call.status.done() for call in waiting)

        monkeypatch.setattr(gateway, "QUEUE_SECONDS", 0.01)
        assert await Call(application, *slow).status == 503
        may_finish.set()
        assert [await call.status for call in waiting] == [200] * 20

    slow = (*SLOW[kind], b"")[:3]
    asyncio.run(report_meanwhile())
