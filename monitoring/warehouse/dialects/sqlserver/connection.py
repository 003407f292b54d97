"""Connections to SQL Server and Azure SQL, through Microsoft's mssql-python."""

import math
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

from loadmanagement.models import UsedTable
from monitoring.warehouse.dialects.connection import (
    LOCK_SECONDS,
    Connection,
    Parameters,
    Row,
    TransactionState,
)
from monitoring.warehouse.dialects.sqlserver import tsql
from monitoring.warehouse.dialects.sqlserver.audit import SqlServerAudit
from monitoring.warehouse.dialects.sqlserver.relation import SqlServerRelation
from monitoring.warehouse.errors import Unreachable, WarehouseError
from yres.lib.input.text import clean

if TYPE_CHECKING:
    from monitoring.warehouse.connections import Warehouse

# Microsoft's own default. A login to Azure SQL takes several round trips.
CONNECT_SECONDS = 15
# In a deadlock with a load, we are the one to give way.
_CONFIGURE = f"{tsql.SESSION_OPTIONS} SET LOCK_TIMEOUT {LOCK_SECONDS * 1000}; SET DEADLOCK_PRIORITY LOW;"
# The lock is held until the transaction ends. The result is below zero if another session has it.
_TAKE_LOCK = """
    DECLARE @result int;
    EXEC @result = sp_getapplock @Resource = {name}, @LockMode = 'Exclusive', @LockTimeout = 0;
    SELECT @result
"""

_LOCK_TIMED_OUT = 1222
# The driver's own words may quote a piece of a mistyped URL, and so of its password. The first match counts.
_REFUSALS = {
    "client with ip address": "does not admit this machine: its firewall has no rule for it",
    "cannot open database": "has no such database, or does not let this login use it",
    "does not exist": "has no such database, or does not let this login use it",
    "not currently available": "cannot be reached: its database is paused or being moved",
    "login failed": "refused the login, its password, or its use of the database",
    "certificate": (
        "has a certificate that this machine does not trust. Trust its issuer or, on a network that you "
        "trust, add TrustServerCertificate=yes"
    ),
    "token": "cannot be used: Entra ID gave no token for this login",
    "credential": "cannot be used: Entra ID gave no token for this login",
    "failed to authenticate": "cannot be used: Entra ID refused this login",
    "timeout expired": "cannot be reached: it did not answer in time",
}
# The driver names the option, and not its value.
_BAD_OPTION = re.compile(r"(?:keyword|connection string attribute) '([\w ]+)'", re.IGNORECASE)
# Options are often copied from .NET or JDBC, with their words for these and with semicolons between them.
_AS_IN_ODBC = {"true": "yes", "false": "no"}
_NEED_A_PERSON = ("activedirectoryinteractive", "activedirectorydevicecode")


class SqlServerConnection(Connection):
    dialect = "sqlserver"
    count_all = "COUNT_BIG(*)"
    driver: Any

    @classmethod
    @contextmanager
    def open(cls, warehouse: "Warehouse", seconds: float) -> Iterator[Self]:
        # The driver counts in whole seconds.
        connection, mssql = cls(warehouse, math.ceil(seconds)), _driver(warehouse)
        with connection._explained(mssql), closing(_connect(mssql, warehouse)) as connection.driver:
            connection.driver.timeout = connection.seconds
            yield connection

    def configure(self) -> None:
        self.execute(_CONFIGURE)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        self.execute(f"{_CONFIGURE} BEGIN TRANSACTION;")
        try:
            yield
        except BaseException:
            # If the connection is lost, the server rolls back, and the first error says more.
            with suppress(self.driver.Error):
                self.execute("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")
            raise
        # SQL Server has no read-only transaction.
        self.execute("COMMIT TRANSACTION" if write else "ROLLBACK TRANSACTION")

    def rows(self, statement: str, parameters: Parameters = None) -> list[Row]:
        """Of a batch, the rows of its last query: a trigger may have sent some of its own before."""
        with closing(self.driver.cursor()) as cursor:
            if parameters:
                cursor.execute(statement, dict(parameters))
            else:  # A prepared statement's settings and transaction would end with it.
                cursor.execute(statement, use_prepare=False)
            rows = []
            # The error of a later statement is raised only once its result is asked for.
            while True:
                if cursor.description:
                    rows = cursor.fetchall()
                if not cursor.nextset():
                    return list(map(tuple, rows))

    def execute(self, statement: str, parameters: Parameters = None) -> None:
        self.rows(statement, parameters)

    def relation(self, table: UsedTable) -> SqlServerRelation:
        return SqlServerRelation(self, table)

    def audit(self) -> SqlServerAudit:
        return SqlServerAudit(self)

    def transaction_id(self) -> str:
        """SQL Server forgets a transaction once it has ended. Until then, it holds a lock of this name."""
        name = f"yres-{uuid4()}"
        if not self._take_lock(name):
            raise WarehouseError(f"Warehouse {self.warehouse.name} did not grant an application lock.")
        return name

    def transaction_state(self, transaction_id: str) -> TransactionState:
        return TransactionState.UNKNOWN if self._take_lock(transaction_id) else TransactionState.IN_PROGRESS

    def has_right(self, right: str) -> bool:
        return bool(self.rows(f"SELECT 1 WHERE {tsql.has_right(right)}"))

    def require(self, right: str, purpose: str) -> None:
        if not self.has_right(right):
            raise WarehouseError(
                f"Warehouse {self.warehouse.name}: its login needs {right} on the database {purpose}."
            )

    name = staticmethod(tsql.name)
    text = staticmethod(tsql.text)

    def _take_lock(self, name: str) -> bool:
        return self.value(_TAKE_LOCK.format(name=tsql.text(name))) >= 0

    @contextmanager
    def _explained(self, mssql: ModuleType) -> Iterator[None]:
        try:
            yield
        except mssql.Error as error:
            state = error.sqlstate or ""
            if error.native_error == _LOCK_TIMED_OUT:
                raise self._locked() from None
            if state in ("HYT00", "HY008"):
                raise self._too_slow() from None
            if state.startswith(("08", "IMC")):
                raise self._lost() from None
            cause = re.sub(r"^[^[]*\[Microsoft\](\[[^]]*\])*", "", error.ddbc_error or error.driver_error)
            raise WarehouseError(
                clean(f"Warehouse {self.warehouse.name}: {' '.join(cause.split())}")
            ) from None


def connection_string(url: str) -> str:
    """The driver's form of `mssql://user:password@host:port/database?option=value`. Raises ValueError."""
    parts = urlsplit(url)
    host, database = unquote(parts.hostname or ""), unquote(parts.path[1:])
    # An @ further on means that the password was cut short at a character that should have been escaped.
    if not (host and database) or "#" in url or "@" in parts.path + parts.query:
        raise ValueError
    given = parse_qsl(parts.query.replace(";", "&").rstrip("&"), strict_parsing=True)
    options = [
        ("Server", f"{host},{parts.port}" if parts.port else host),
        ("Database", database),
        *([("UID", unquote(parts.username))] if parts.username else []),
        *([("PWD", unquote(parts.password))] if parts.password else []),
        *((key, _AS_IN_ODBC.get(value.lower(), value)) for key, value in given),
    ]
    if not all(re.fullmatch(r"[\w ]+", key) for key, _ in options):
        raise ValueError
    return ";".join(f"{key}={{{value.replace('}', '}}')}}}" for key, value in options)


def _driver(warehouse: "Warehouse") -> ModuleType:
    try:
        import mssql_python
    except ImportError:
        raise _no_driver(warehouse) from None
    # A pooled connection would keep our settings, and would not survive a worker's fork.
    mssql_python.pooling(enabled=False)
    return mssql_python


def _no_driver(warehouse: "Warehouse") -> Unreachable:
    return Unreachable(
        f"Warehouse {warehouse.name} needs the SQL Server driver: pip install 'yres[sqlserver]' and, on "
        "Debian or Ubuntu, apt install libltdl7 libgssapi-krb5-2."
    )


def _connect(mssql: ModuleType, warehouse: "Warehouse") -> Any:
    try:
        options = connection_string(warehouse.url)
    except ValueError:
        raise warehouse.malformed() from None
    if any(f"authentication={{{kind}}}" in options.lower() for kind in _NEED_A_PERSON):
        raise Unreachable(f"{warehouse.variable} has an Authentication that waits for a person to sign in.")
    try:
        return mssql.connect(options, autocommit=True, timeout=CONNECT_SECONDS)
    except (mssql.Error, mssql.ConnectionStringParseError, ValueError, RuntimeError) as error:
        if "failed to load" in str(error).lower():
            raise _no_driver(warehouse) from None
        if option := _BAD_OPTION.search(str(error)):
            raise Unreachable(
                f"{warehouse.variable} has an option or a value that the driver does not take: {option[1]}."
            ) from None
        raise warehouse.refusal(str(error), _REFUSALS) from None
