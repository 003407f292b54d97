"""The logs that are sealed, and the bytes that stand for a row.

Chains outlive versions of Yres and of PostgreSQL, so these bytes must never change. That is why each log
lists its sealed columns by name: a column that a model gains later stays outside the seals.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from django.db import models

from config_log.models import Amendment, EventLog, LoadOutcome, ProcessLog, Purge, Seal
from yres.lib.db.connections import query

# The SQL for the sealed text of a row `r` that has a log's `columns`, and for its hash.
RECORD = "row_to_json(r)::text"
DIGEST = f"sha256(convert_to({RECORD}, 'UTF8'))"

ENTRY = struct.Struct(">qq32s")
BEFORE_ALL_IDS = -(2**63)
ROWS_A_SEAL = 5000

_POSTGRES_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)

# What an outcome copies from its load, and what verification compares the two by.
COPIED_COLUMNS = """
    environment_id table_id happened_at planned_at started_at finished_at etl_date read_rows copied_rows
    new_rows delta_rows closed_rows deleted_rows rejected_rows counted_rows overlap status failure_kind
    process load_type pipeline_id pipeline_name started_by latest_record
"""


class Entry(NamedTuple):
    """What a seal holds of one row."""

    row_id: int
    microseconds: int
    digest: bytes

    @property
    def time(self) -> datetime:
        return _POSTGRES_EPOCH + timedelta(microseconds=self.microseconds)


@dataclass(frozen=True)
class Log:
    model: type[models.Model]
    # The column that holds a row's time.
    time: str
    # The names of the sealed columns, with white space between them.
    sealed: str
    # Whether rows may be edited while AllowSettingsUpdates is on.
    amendable: bool = False
    # The retention policy under which rows may go.
    policy: str | None = None

    @property
    def name(self) -> str:
        return self.model.__name__

    @property
    def table(self) -> str:
        return f"public.{self.model._meta.db_table}"

    @property
    def columns(self) -> str:
        """The sealed columns as SQL, sorted by name and with times in UTC whatever the session's zone."""
        return ", ".join(
            f"{name} AT TIME ZONE 'UTC' AS {name}"
            if isinstance(self.model._meta.get_field(name), models.DateTimeField)
            else name
            for name in sorted(self.sealed.split())
        )

    def entries(self, after_id: int, last_id: int, limit: int) -> bytes:
        """The entries of the rows as they are now."""
        [(entries,)] = query(
            f"""
            SELECT string_agg(int8send(id) || timestamp_send({self.time}) || {DIGEST}, '' ORDER BY id)
            FROM (SELECT {self.columns} FROM {self.table} WHERE id > %s AND id <= %s ORDER BY id LIMIT %s) r
            """,
            [after_id, last_id, limit],
        )
        return entries or b""

    def last_drawn_id(self) -> int:
        [(drawn,)] = query("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))", [self.table])
        return drawn or 0

    def last_sealed_id(self) -> int:
        ids = Seal.objects.filter(log=self.name).order_by("-last_id").values_list("last_id", flat=True)
        return ids.first() or BEFORE_ALL_IDS


EVENTS = Log(
    EventLog,
    "timestamp",
    """id environment_id timestamp source event_key event_type object_type server_name database_name
    schema_name object_name script full_command changed_by grantees permissions""",
    amendable=True,
)
PROCESS_LOG = Log(
    ProcessLog,
    "timestamp",
    """id environment_id timestamp process_id run_key event_key return_code call_source app_user sp_name
    sp_step sp_call message1 message2 message3 message4 db_user db_server db_name db_request error_line
    error_message error_number error_precedure error_severity error_state""",
    amendable=True,
    policy="ProcessLog",
)
OUTCOMES = Log(
    LoadOutcome,
    "happened_at",
    f"id recorded_at recorded_by load_id error_sha256 {COPIED_COLUMNS}",
    policy="LoadLog",
)
AMENDMENTS = Log(
    Amendment, "recorded_at", "id recorded_at recorded_by log row_id changed_columns old_digest new_digest"
)
PURGES = Log(
    Purge,
    "recorded_at",
    "id recorded_at recorded_by log environment_id retention_days first_id last_id row_ids",
)
LOGS = (EVENTS, PROCESS_LOG, OUTCOMES, AMENDMENTS, PURGES)

# The SQL for the time before which a `Purge` may have removed rows. No policy is shorter than 7 days, so a
# record that claims less is not believed.
PURGE_CUTOFF = "recorded_at - greatest(retention_days, 7) * interval '24 hours'"


def unpack(entries: bytes | memoryview) -> Iterator[Entry]:
    return map(Entry._make, ENTRY.iter_unpack(entries))


def heading(seal: Seal, previous_digest: str) -> str:
    sealed_at = seal.sealed_at.astimezone(UTC).isoformat(timespec="microseconds")
    return f"{previous_digest} {seal.number} {seal.log} {seal.last_id} {sealed_at}\n"


def digest_of(seal: Seal, previous_digest: str) -> str:
    return sha256(heading(seal, previous_digest).encode() + seal.entries).hexdigest()
