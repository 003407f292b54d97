"""Connections to a PostgreSQL warehouse."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

import psycopg
from psycopg import errors
from psycopg.sql import Identifier, Literal

from loadmanagement.models import UsedTable
from monitoring.warehouse.dialects.connection import (
    LOCK_SECONDS,
    Connection,
    Parameters,
    Row,
    TransactionState,
)
from monitoring.warehouse.dialects.postgres.audit import PostgresAudit
from monitoring.warehouse.dialects.postgres.relation import PostgresRelation
from monitoring.warehouse.errors import WarehouseError
from yres.lib.db.connections import NETWORK_OPTIONS
from yres.lib.input.text import clean

if TYPE_CHECKING:
    from monitoring.warehouse.connections import Warehouse

_CONNECT = {
    **NETWORK_OPTIONS,
    "client_encoding": "UTF8",
    "fallback_application_name": "yres",
}
# libpq's own words may quote a piece of a mistyped URL, and so of its password.
_REFUSALS = {
    "password": "refused the user name or the password",
    "does not exist": "has no such database or role",
    "pg_hba.conf": "does not admit this machine or user",
    "permission denied": "does not let this user connect",
    "too many": "has no connection to spare",
    "timeout expired": "cannot be reached: it did not answer in time",
}


class PostgresConnection(Connection):
    dialect = "postgres"
    count_all = "count(*)"
    driver: psycopg.Connection[Row]

    @classmethod
    @contextmanager
    def open(cls, warehouse: "Warehouse", seconds: float) -> Iterator[Self]:
        connection = cls(warehouse, seconds)
        with connection._explained(), _connect(warehouse) as connection.driver:
            yield connection

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self.driver.read_only = not write
        self.driver.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        with self.driver.transaction():
            self.configure(local=True)
            # Where the server can, it stops working, and frees its locks, as soon as we are gone.
            with suppress(errors.UndefinedObject, errors.InvalidParameterValue), self.driver.transaction():
                self.execute("SET LOCAL client_connection_check_interval = '1s'")
            yield

    def configure(self, *, local: bool = False) -> None:
        """Local settings end with the transaction, so that a pooler hands none on to another client."""
        wanted = {
            "statement_timeout": f"{self.seconds}s",
            "lock_timeout": f"{LOCK_SECONDS}s",
            "idle_in_transaction_session_timeout": "2min",
            "TimeZone": self.warehouse.time_zone,
            "DateStyle": "ISO",
            # An error is better than a count or a delete that sees only some of the rows.
            "row_security": "off",
        }
        self.driver.execute(
            "SELECT set_config(name, value, %s) FROM unnest(%s::text[], %s::text[]) wanted (name, value)",
            [local, list(wanted), list(wanted.values())],
        )

    def rows(self, statement: str, parameters: Parameters = None) -> list[Row]:
        return self.driver.execute(statement, parameters).fetchall()

    def execute(self, statement: str, parameters: Parameters = None) -> None:
        self.driver.execute(statement, parameters)

    def relation(self, table: UsedTable) -> PostgresRelation:
        return PostgresRelation(self, table)

    def audit(self) -> PostgresAudit:
        return PostgresAudit(self.driver)

    def transaction_id(self) -> str:
        return self.value("SELECT pg_current_xact_id()::text")

    def transaction_state(self, transaction_id: str) -> TransactionState:
        try:
            with self.driver.transaction():
                return TransactionState(
                    self.value("SELECT pg_xact_status(%(id)s::xid8)", {"id": transaction_id})
                )
        except errors.InvalidParameterValue:  # It never gave out this id, so it was restored or replaced.
            return TransactionState.UNKNOWN

    @staticmethod
    def name(*parts: str) -> str:
        return Identifier(*parts).as_string()

    @staticmethod
    def text(text: str) -> str:
        return Literal(text).as_string().strip()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except errors.LockNotAvailable:
            raise self._locked() from None
        except errors.QueryCanceled:
            raise self._too_slow() from None
        except psycopg.Error as error:
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                raise self._lost() from None
            raise WarehouseError(
                clean(f"Warehouse {self.warehouse.name}: {error.diag.message_primary or error}")
            ) from None


def _connect(warehouse: "Warehouse") -> psycopg.Connection[Row]:
    try:
        options: dict[str, Any] = _CONNECT | psycopg.conninfo.conninfo_to_dict(warehouse.url)
        return psycopg.connect(**options, autocommit=True, prepare_threshold=None)
    except psycopg.OperationalError as error:
        raise warehouse.refusal(str(error), _REFUSALS) from None
    except (psycopg.Error, UnicodeError):
        raise warehouse.malformed() from None
