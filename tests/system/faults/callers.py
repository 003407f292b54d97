"""Calls and waits that outlast a kill."""

import random
import time

import requests

from tests.support.server import wait_until

# In seconds. It is spent only on a failure, so it allows for a busy machine.
PATIENCE = 180


def becomes(read, expected):
    """Wait until `read()` gives this, and else show how the two differ."""
    deadline = time.monotonic() + PATIENCE
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.5)
    assert found == expected


class Caller:
    def __init__(self, *stacks, environment):
        self.stack = stacks[0]
        self.urls = [stack.url for stack in stacks]
        self.key = self.stack.key(environment)
        self.refusals = []

    def send(self, path, body, method="POST"):
        reply = self.ask(path, body, method)
        assert reply.status_code in (200, 201, 424), (reply.status_code, reply.text)
        return reply.json()

    def ask(self, path, body, method="POST"):
        """Send until it is answered. Only silence and 503 are fair reasons to send again."""

        def attempt():
            url = f"{random.choice(self.urls)}/api/v1/{path}"
            try:
                with self.stack.http(self.key) as http:
                    reply = http.request(method, url, json=body, timeout=PATIENCE)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                self.refusals.append("no answer")
                return None
            if reply.status_code == 503 and "Retry-After" in reply.headers:
                self.refusals.append(503)
                return None
            return [reply]

        return wait_until(attempt, PATIENCE)[0]
