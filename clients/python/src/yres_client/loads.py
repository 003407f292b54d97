import threading
import uuid
from collections.abc import Iterable

from .connection import Connection
from .encoding import as_text, now
from .errors import Refused, TableBusy, Unavailable
from .heartbeats import start_heartbeats
from .outbox import logger
from .runs import Run, describe
from .tables import Table, TableName, input_names, parse_table

COUNTS = ("read", "copied", "new", "delta", "closed", "deleted", "rejected", "counted")
# The maximum of no rows. These are compared as text, so that pandas and NumPy need not be imported.
_MISSING = ("None", "nan", "NaN", "NaT", "<NA>")


class Load(Run):
    """One attempt to fill one table. `with` takes the table's lock, and leaving the block frees it.

    Each `with` is a new attempt, with a new id.
    """

    process = "Load"
    end_step = "End load"

    def __init__(
        self,
        connection: Connection,
        table: TableName,
        *,
        target: str | None = None,
        load_type: str | None = None,
        inputs: Iterable[TableName] | None = None,
        name: str | None = None,
        run_url: str | None = None,
        workflow_id: str | None = None,
        allow_unlocked: bool = False,
        failed_tables: set[Table] | None = None,
    ) -> None:
        super().__init__(connection, name, run_url)
        self.table = parse_table(table)
        self.target = target
        self.load_type = load_type
        self.inputs = input_names(inputs)
        # The table's script, for a load that comes from a plan.
        self.script: str | None = None
        self.allow_unlocked = allow_unlocked
        self.locked = False
        self._id: int | None = None
        self._watermark: str | None = None
        self._reached: str | None = None
        self._stop_heartbeats: threading.Event | None = None
        # The workflow's set of the tables whose last attempt failed.
        self._failed_tables = set() if failed_tables is None else failed_tables
        self._identity = {
            "WorkflowID": workflow_id,
            "Source_system": self.table.source,
            "Schema": self.table.schema,
            "Table": self.table.name,
            "Target": target,
            "LoadType": load_type,
        }

    @property
    def id(self) -> int:
        """The audit key to stamp on the rows that this load writes."""
        if self._id is None:
            raise self._unknown("id")
        return self._id

    @property
    def watermark(self) -> str | None:
        """The highest value that earlier loads reached, as text. None before the first."""
        if self._id is None:
            raise self._unknown("watermark")  # None would tell the job to load everything again
        return self._watermark

    def advance(self, watermark: object) -> None:
        """Says how far this load got: the table's watermark, once the load succeeds.

        The maximum of no rows (None, NaN, NaT or NA) is ignored.
        """
        text = as_text(watermark)
        if isinstance(watermark, str) or text not in _MISSING:
            self._reached = text

    def count(
        self,
        *,
        read: int | None = None,
        copied: int | None = None,
        new: int | None = None,
        delta: int | None = None,
        closed: int | None = None,
        deleted: int | None = None,
        rejected: int | None = None,
        counted: int | None = None,
    ) -> None:
        """Adds to the load's row counts. `counted`, what a query of the target found, replaces instead."""
        given = (read, copied, new, delta, closed, deleted, rejected, counted)
        for kind, rows in zip(COUNTS, given, strict=True):
            if rows is not None:
                self.report(f"{kind.title()} rows", "Succeeded", Rows=rows)

    def check(
        self,
        name: str,
        passed: object,
        *,
        severity: str = "error",
        failing_rows: int | None = None,
        log: str | None = None,
    ) -> bool:
        """Reports a test of the table's data, and gives `passed` back. A failed one does not fail the load.

        It makes the table suspect, and with the severity "error" also opens an incident. "warn" only shows.
        """
        result = {"Check": name, "Passed": bool(passed), "Severity": severity, "FailingRows": failing_rows}
        table = {field: self._identity[field] for field in ("Source_system", "Schema", "Table", "Target")}
        self.connection.outbox.put("checks", table | result | {"Log": log, "DateTime": now()})
        return bool(passed)

    def __enter__(self) -> "Load":
        if self._pid is not None:
            raise RuntimeError(f"This load of {self.table} has already started")
        self.pipeline_id = str(uuid.uuid4())
        self.locked, self._id, self._watermark, self._reached = False, None, None, None
        start = self._fields("Start load", "Started") | self._origin()
        start |= {
            "EventID": self.pipeline_id,
            "OwnPlansOnly": True,
            "Inputs": input_names(self.inputs) or None,
        }
        try:
            # A start that is sent later from the spool gets no id back, and so can promise no heartbeats.
            self._take_lock(start | {"Heartbeats": True})
        except (TableBusy, Refused):
            raise
        except BaseException as error:
            if not (self.allow_unlocked and isinstance(error, Unavailable)):
                # Yres may have granted the lock without our hearing of it. This gives it back.
                self.report_cancelled(f"Not started. {describe(error)}")
                self.connection.outbox.flush()
                raise
            logger.warning("Loading %s without its lock. %s", self.table, error)
            self.connection.outbox.put("load-status", start)
        self._begin()
        if self.locked:
            self._stop_heartbeats = start_heartbeats(self.connection.server, self.id, str(self.table))
        return self

    def _take_lock(self, start: dict[str, object]) -> None:
        reply = self.connection.ask("load-status", start, expect="proceed", patient=not self.allow_unlocked)
        if reply["proceed"]:
            self.locked, self._id, self._watermark = True, reply["load_id"], reply["latest_record"]
        elif reply["held_by"] or reply["load_status"] == "SKIPPED":
            holder = reply["held_by"] or {}
            raise TableBusy(self.table, holder.get("load_id"), holder.get("workflow_id"))
        else:
            raise Unavailable(
                f"Yres could not start the load of {self.table}: {'; '.join(reply['warnings'])}"
            )

    def _ending(self, error: BaseException | None) -> dict[str, object]:
        self.locked = False
        if self._stop_heartbeats:
            self._stop_heartbeats.set()
        ending = super()._ending(error)
        if ending["Status"] == "Succeeded":
            self._failed_tables.discard(self.table)
        else:
            self._failed_tables.add(self.table)
        return ending | {"LatestRecord": self._reached}

    def __getstate__(self) -> dict[str, object]:
        """A copy for another process reports steps and counts. This process keeps the load alive."""
        return self.__dict__ | {"_stop_heartbeats": None}

    def _unknown(self, what: str) -> Exception:
        if self._pid is None:
            return RuntimeError(f"A load has its {what} only once `with` has started it")
        return Unavailable(f"The load of {self.table} runs unlocked, so its {what} is unknown")
