import os
import socket

import psycopg
import pytest
from django.db import Error, connection

from yres.lib.db.connections import is_outage


def failure_of(run):
    with pytest.raises(Error) as caught, connection.wrap_database_errors:
        run()
    return caught.value


def test_a_statement_that_could_not_be_sent_is_an_outage(postgres):
    """The driver gives this error no class of its own, and may still take the connection for good."""
    with psycopg.connect(postgres.url(), autocommit=True) as client:
        with socket.socket(fileno=os.dup(client.fileno())) as line:
            line.shutdown(socket.SHUT_WR)

        def send():
            raise psycopg.errors.error_from_result(client.pgconn.exec_(b"SELECT 1"))

        assert is_outage(failure_of(send))


@pytest.mark.parametrize("code", ["22012", "ZZ000"])
def test_an_error_that_the_server_answers_with_is_none(postgres, code):
    with psycopg.connect(postgres.url(), autocommit=True) as client:
        assert not is_outage(failure_of(lambda: client.execute(f"DO $$BEGIN RAISE SQLSTATE '{code}'; END$$")))
