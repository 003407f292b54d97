"""Reads and stores the lines of `spWriteMessage`, `spWriteWarning`, `spWriteError` and `spWriteLog`."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from config_log.models import Level, ProcessLog
from yres.lib.db.connections import renew_plans
from yres.lib.db.statements import Insert, Statement, as_array, as_json
from yres.lib.input import values
from yres.lib.input.names import name_key
from yres.lib.input.parameters import Parameter, Parameters

PARAMETERS = Parameters(
    Parameter(
        "processID", "process_id", help="Groups the lines of one process. A PipelineID ties them to that run."
    ),
    Parameter("spName", "sp_name", help="The procedure or job."),
    Parameter("spStep", "sp_step"),
    Parameter("spCall", "sp_call", values.text, "The call, with its arguments."),
    Parameter("appUser", "app_user", help="`id|name`"),
    *(Parameter(f"message{n}", f"message{n}", values.text) for n in (1, 2, 3, 4)),
    Parameter("dbRequest", "db_request", values.text),
    Parameter("returnCode", "return_code", values.integer, "The level. Only `/log` reads it."),
    Parameter("timestamp", "timestamp", values.time, "When it happened. Default: now."),
    Parameter(
        "EventID",
        "event_id",
        values.identity,
        "Makes a retry safe: the same line of a process is stored once.",
    ),
    Parameter("callSource", "call_source"),
    Parameter("dbUser", "db_user"),
    Parameter("dbServer", "db_server"),
    Parameter("dbName", "db_name"),
    Parameter("errorLine", "error_line", values.integer),
    Parameter("errorMessage", "error_message", values.text),
    Parameter("errorNumber", "error_number", values.integer),
    Parameter("errorPrecedure", "error_precedure", aliases=("errorProcedure",)),
    Parameter("errorSeverity", "error_severity", values.integer),
    Parameter("errorState", "error_state", values.integer),
)

# For a `returnCode` that was sent but cannot be read: it must not pass for Information.
_UNKNOWN_LEVEL = -1

_COLUMNS = [field.attname for field in ProcessLog._meta.concrete_fields]
_insert_lines, _row_of = Insert(ProcessLog, _COLUMNS), attrgetter(*_COLUMNS)
_BLANK = dict.fromkeys(_COLUMNS) | {"return_code": Level.INFORMATION.value}
_stored_keys = Statement("config_log.process_log", "stored_keys")
_next_ids = Statement("config_log.process_log", "next_ids")
_store_line = Statement("config_log.process_log", "store_line", columns=", ".join(_COLUMNS[1:]))


def read_line(environment_id: int, given: Any, level: Level | None = None) -> tuple[ProcessLog, list[str]]:
    """An unsaved line at `level`, or else at its own `returnCode`, and the warnings."""
    reading = PARAMETERS.read(given, "A line")
    reading.drop_future("timestamp", "timestamp")
    event_id = reading.values.pop("event_id", None)
    columns = {**_BLANK, "environment_id": environment_id, "timestamp": timezone.now(), **reading.values}
    # Django makes a model several times as fast from values in order as from named ones.
    line = ProcessLog(*columns.values())  # type: ignore[misc]
    if level is not None:
        line.return_code = level
    elif "returnCode" in reading.unread:
        line.return_code = _UNKNOWN_LEVEL
    if line.process_id:
        line.run_key = name_key(environment_id, line.process_id)
    if event_id:
        identity = line.process_id or "", line.sp_name or "", line.sp_step or "", str(line.return_code)
        line.event_key = name_key(environment_id, event_id, *identity)
    line.message4 = reading.with_unread(line.message4 or "") or None
    return line, reading.warnings


def write_lines(lines: Sequence[ProcessLog]) -> None:
    """Store the lines that are not stored yet. A duplicate is left without an id."""
    if len(lines) == 1:
        stored = _store_line(line=as_json(dict(zip(_COLUMNS, _row_of(lines[0]), strict=True))))
        lines[0].pk = stored[0][0] if stored else None
        return
    try:
        _write_new(lines)
    except IntegrityError:
        # A retry raced the first try, which has committed by now.
        _write_new(lines)


@transaction.atomic
def _write_new(lines: Sequence[ProcessLog]) -> None:
    renew_plans(len(lines))
    keys = [line.event_key for line in lines if line.event_key]
    seen = {key for (key,) in _stored_keys(keys=as_array(keys))} if keys else set()
    new = []
    for line in lines:
        if line.event_key is None or line.event_key not in seen:
            seen.add(line.event_key)
            new.append(line)
    # COPY gives no ids back, so they are drawn first.
    ids = [pk for (pk,) in _next_ids(count=len(new))]
    _insert_lines([(pk, *_row_of(line)[1:]) for pk, line in zip(ids, new, strict=True)])
    for pk, line in zip(ids, new, strict=True):
        line.pk = pk
