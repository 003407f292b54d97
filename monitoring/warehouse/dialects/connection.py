"""What a connection to a warehouse can do, in either dialect."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from loadmanagement.models import UsedTable
from monitoring.warehouse.catalog import Relation
from monitoring.warehouse.errors import Unreachable, WarehouseError

if TYPE_CHECKING:
    from monitoring.warehouse.connections import Warehouse

# Others queue up behind a wait for a lock, so it is kept short.
LOCK_SECONDS = 10

Dialect = Literal["postgres", "sqlserver"]
Parameters = Mapping[str, Any] | None
Row = tuple[Any, ...]


class TransactionState(Enum):
    IN_PROGRESS = "in progress"
    COMMITTED = "committed"
    ABORTED = "aborted"
    # It has ended, and the warehouse does not say how.
    UNKNOWN = None


class Audit(Protocol):
    """The DDL and permission audit of a warehouse. Its connection must be in autocommit."""

    def install(self) -> bool:
        """Install or upgrade it. False if it sees grants and roles, but no DDL."""

    def is_installed(self) -> bool: ...

    def collect(self, environment_id: int, source: str) -> int:
        """Move its events into the audit log, each once, and say how many."""

    def uninstall(self) -> None:
        """Events that were not collected are lost."""


class Connection(ABC):
    """Statements name their parameters as `%(name)s`. One with no parameters is sent as it is."""

    dialect: ClassVar[Dialect]
    # The expression that counts rows, also past two billion.
    count_all: ClassVar[str]

    def __init__(self, warehouse: "Warehouse", seconds: float) -> None:
        self.warehouse = warehouse
        # The limit on each statement.
        self.seconds = seconds

    @classmethod
    @abstractmethod
    def open(cls, warehouse: "Warehouse", seconds: float) -> AbstractContextManager[Self]:
        """A new connection in autocommit. The driver's errors leave the block as a WarehouseError."""

    @abstractmethod
    def configure(self) -> None:
        """Set our limits and options for the statements outside a transaction too."""

    @abstractmethod
    def transaction(self, *, write: bool = True) -> AbstractContextManager[None]:
        """Commits when the block ends well, and else rolls back. It cannot be nested."""

    @abstractmethod
    def rows(self, statement: str, parameters: Parameters = None) -> list[Row]: ...

    @abstractmethod
    def execute(self, statement: str, parameters: Parameters = None) -> None:
        """Run one statement or, with no parameters, several."""

    def value(self, statement: str, parameters: Parameters = None) -> Any:
        [(value,)] = self.rows(statement, parameters)
        return value

    @abstractmethod
    def relation(self, table: UsedTable) -> Relation: ...

    @abstractmethod
    def audit(self) -> Audit: ...

    @abstractmethod
    def transaction_id(self) -> str:
        """Names the open transaction, so that another connection can ask how it ended."""

    @abstractmethod
    def transaction_state(self, transaction_id: str) -> TransactionState:
        """Of another connection's transaction. Ask this within one of our own."""

    @staticmethod
    @abstractmethod
    def name(*parts: str) -> str:
        """A quoted name, such as that of a table in a schema."""

    @staticmethod
    @abstractmethod
    def text(text: str) -> str:
        """A quoted string."""

    def _locked(self) -> WarehouseError:
        return WarehouseError(f"Warehouse {self.warehouse.name}: another session has the table locked.")

    def _too_slow(self) -> WarehouseError:
        return WarehouseError(
            f"Warehouse {self.warehouse.name} cancelled the statement. The limit is {self.seconds:g} seconds "
            f"({self.warehouse.variable}_TIMEOUT_SECONDS)."
        )

    def _lost(self) -> Unreachable:
        return Unreachable(f"The connection to warehouse {self.warehouse.name} was lost.")
