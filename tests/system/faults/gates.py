"""Stops Yres in the middle of a piece of work. A kill at a random time would seldom hit one."""

from contextlib import closing, contextmanager
from itertools import count

import psycopg

from tests.support.server import wait_until
from tests.system.faults.callers import PATIENCE

_SPACE = 17
_numbers = count(1)
_WAIT = f"""
    CREATE OR REPLACE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared({_SPACE}, TG_ARGV[0]::int); RETURN NULL; END'
"""
_WAITING = f"SELECT 1 FROM pg_locks WHERE classid = {_SPACE} AND objid = %s AND NOT granted"


class Gate:
    """While it is closed, whoever writes a row that fits the condition waits there."""

    def __init__(self, stack, write, condition="true"):
        self.stack, self.number = stack, next(_numbers)
        stack.sql(_WAIT)
        stack.sql(
            f"CREATE TRIGGER gate_{self.number} AFTER {write} FOR EACH ROW WHEN ({condition})"
            f" EXECUTE FUNCTION wait_at_gate({self.number})"
        )
        # Else the statement of a process that was killed would wait on, with its locks, and then finish.
        stack.sql("ALTER SYSTEM SET client_connection_check_interval = '200ms'")
        stack.sql("SELECT pg_reload_conf()")

    @contextmanager
    def holding(self, start=lambda: None):
        """Meanwhile the work that `start` brings about is waiting at the gate."""
        with closing(psycopg.connect(self.stack.database_url, autocommit=True)) as keeper:
            keeper.execute("SELECT pg_advisory_lock(%s::int, %s::int)", [_SPACE, self.number])
            start()
            wait_until(lambda: keeper.execute(_WAITING, [self.number]).fetchall(), PATIENCE)
            yield
