"""The warehouses that the settings name, and connections to them."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import QuerySet

from config_log.events.recording import record_event
from config_log.models import Environment
from loadmanagement.models import UsedTable
from loadmanagement.tables.warehouse_link import not_set_up
from monitoring.warehouse.dialects.connection import Connection
from monitoring.warehouse.dialects.postgres.connection import PostgresConnection
from monitoring.warehouse.dialects.sqlserver.connection import SqlServerConnection
from monitoring.warehouse.errors import Unreachable, WarehouseError
from yres.lib.input.names import fold

WRITE_SECONDS = 3600
# How long a chore works on one warehouse. The rest waits for the next sweep, so that others get their turn.
SECONDS_A_SWEEP = 45

_SCHEMES: dict[str, type[Connection]] = {
    "postgresql": PostgresConnection,
    "postgres": PostgresConnection,
    "mssql": SqlServerConnection,
}


@dataclass(frozen=True)
class Warehouse:
    name: str
    url: str = field(repr=False)
    environment: str
    writable: bool
    time_zone: str
    timeout_seconds: float

    @classmethod
    def named(cls, name: str) -> "Warehouse":
        name = name.strip().lower()
        if name not in settings.WAREHOUSES:
            raise WarehouseError(not_set_up(name))
        return cls(name, **settings.WAREHOUSES[name])

    @classmethod
    def of(cls, table: UsedTable) -> "Warehouse":
        if not table.is_linked:
            raise WarehouseError(f"{table} is not linked to a warehouse: set warehouse and warehouse_table.")
        warehouse = cls.named(table.warehouse)
        if fold(warehouse.environment) != fold(table.environment.name):
            raise WarehouseError(
                f"Warehouse {warehouse.name} belongs to {warehouse.environment}, not to {table.environment}."
            )
        return warehouse

    @classmethod
    def connected(cls) -> list["Warehouse"]:
        """Those that we connect to."""
        return [warehouse for warehouse in map(cls.named, settings.WAREHOUSES) if not warehouse.by_hand]

    @property
    def variable(self) -> str:
        return f"YRES_WAREHOUSE_{self.name.upper()}"

    @property
    def by_hand(self) -> bool:
        """We write its scripts, and an operator runs them."""
        return self.url.strip().lower() in ("sqlserver", "mssql")

    @property
    def connection_class(self) -> type[Connection]:
        """It knows the dialect, and quotes names and text, without connecting."""
        if self.by_hand:
            return SqlServerConnection
        scheme, is_url, _ = self.url.partition("://")
        if not is_url or scheme.lower() not in _SCHEMES:
            raise self.malformed()
        return _SCHEMES[scheme.lower()]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    def linked_tables(self) -> QuerySet[UsedTable]:
        tables = UsedTable.objects.filter(warehouse=self.name, environment__name__iexact=self.environment)
        return tables.exclude(warehouse_table="").defer("script")

    def floor(self, moment: datetime) -> datetime:
        """This moment or, in the hour that its clock repeats, the start of that hour's first pass.

        Times with no zone are out of order there, so no rollback can stop inside it.
        """
        local, minute = moment.astimezone(self.zone), timedelta(minutes=1)
        if not _is_repeated(local):
            return moment
        local = local.replace(second=0, microsecond=0, fold=0)
        while _is_repeated(local - minute):
            local -= minute
        return local.astimezone(UTC)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """One transaction on a new connection. It commits when the block ends well."""
        seconds = max(WRITE_SECONDS, self.timeout_seconds) if write else self.timeout_seconds
        with self._connect(seconds) as connection, connection.transaction(write=write):
            yield connection

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """A new connection in autocommit."""
        with self._connect(self.timeout_seconds) as connection:
            connection.configure()
            yield connection

    def malformed(self) -> Unreachable:
        return Unreachable(
            f"{self.variable} must be postgresql://user:password@host/database, "
            "mssql://user:password@host/database, or sqlserver. "
            "Percent-encode any @ / ? # % [ or ] in a password."
        )

    def refusal(self, driver_said: str, causes: Mapping[str, str]) -> Unreachable:
        """Our words for a connection that failed, by the first of the driver's words that we know."""
        found = (cause for sign, cause in causes.items() if sign in driver_said.lower())
        return Unreachable(
            f"Warehouse {self.name} {next(found, 'cannot be reached')}. Check {self.variable}."
        )

    def _connect(self, seconds: float) -> AbstractContextManager[Connection]:
        if self.by_hand:
            raise Unreachable(
                f"Yres does not connect to warehouse {self.name}: {self.variable} is not an mssql:// URL."
            )
        return self.connection_class.open(self, seconds)


def record_change(warehouse: str, environment: str, event_type: str, detail: str, actor: str) -> None:
    """Write an audit event about a warehouse. It goes by names, since the settings may no longer have it."""
    record_event(
        Environment.objects.named(environment).pk,
        event_type,
        object_type="WAREHOUSE",
        object_name=warehouse,
        detail=detail,
        actor=actor,
    )


def _is_repeated(local: datetime) -> bool:
    return local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
