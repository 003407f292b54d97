"""Reads and writes `Assessment` rows, of which a sweep handles thousands."""

from collections.abc import Collection
from datetime import datetime

import msgspec

from yres.lib.db.statements import Statement, as_array, as_json


class Assessed(msgspec.Struct, gc=False):
    table_id: int
    load_id: int | None
    load_at: datetime | None
    late_since: datetime | None
    input_ids: list[int]
    root_id: int | None = None
    late_cause: str | None = None


_read = Statement("monitoring.lineage", "read_assessments")
_store = Statement("monitoring.lineage", "store_assessments")
_decode = msgspec.json.Decoder(list[Assessed]).decode


def read_assessments() -> dict[int, Assessed]:
    ((rows,),) = _read()
    return {row.table_id: row for row in _decode(rows)}


def replace_assessments(before: dict[int, Assessed], after: Collection[Assessed]) -> None:
    changed = [row for row in after if row != before.get(row.table_id)]
    gone = before.keys() - {row.table_id for row in after}
    if changed or gone:
        _store(assessments=as_json(changed), gone=as_array(gone))
