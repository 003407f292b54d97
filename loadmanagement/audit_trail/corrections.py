"""Checks the loads whose outcome changed after they had ended.

A load's result follows from its evidence, which is what its run reported. So a corrected result that the
evidence does not give was written by something other than Yres.
"""

import json
from collections import defaultdict
from datetime import UTC, datetime
from heapq import heappush, heappushpop
from itertools import chain, pairwise
from typing import Any

import msgspec
from django.db import connection

from config_log.integrity.verifying import MAX_LISTED, Correction, Verification
from loadmanagement.audit_trail.outcomes import COLUMNS
from loadmanagement.loads.evidence import COUNTS
from loadmanagement.loads.state import Load
from loadmanagement.loads.statuses import FailureKind
from yres.lib.db.statements import query_text
from yres.lib.input.text import clean

# A row of LoadOutcome.
Outcome = dict[str, Any]

_RESULT = {"status", "failure_kind", "error", "latest_record", *COUNTS}
_REPORTED_FAILURES = (FailureKind.ERROR, FailureKind.CANCELLED)


def check(result: Verification) -> None:
    by_environment: dict[int, list[tuple[bool, int, Correction]]] = defaultdict(list)
    with connection.chunked_cursor() as cursor:
        cursor.execute(query_text("loadmanagement.audit_trail", "corrected_loads"))
        for row, outcomes, edited in cursor:
            pairs = [(old, new, _differences(old, new)) for old, new in pairwise(outcomes)]
            changed = {name for *_, names in pairs for name in names}.difference(edited)
            if unexplained := _unexplained(row, outcomes, changed & _RESULT):
                columns = ", ".join(sorted(unexplained))
                result.found(
                    f"Load {outcomes[0]['load_id']} was changed in {columns} with no report of that."
                )
                continue
            for old, new, names in pairs:
                correction = Correction(new["environment_id"], new["load_id"], _in_words(old, new, names))
                result.corrected[correction.environment_id] += 1
                listed = by_environment[correction.environment_id]
                # The list is cut short, so changes of status come before all others, and then the newest.
                entry = "status" in names, new["id"], correction
                (heappush if len(listed) < MAX_LISTED else heappushpop)(listed, entry)
    result.corrections += [entry[-1] for entry in sorted(chain(*by_environment.values()), reverse=True)]


def _differences(old: Outcome, new: Outcome) -> list[str]:
    """The columns of the load in which two of its outcomes differ."""
    return [name.removesuffix("_sha256") for name in COLUMNS if old[name] != new[name]]


def _unexplained(row: str, outcomes: list[Outcome], changed: set[str]) -> set[str]:
    """The changed columns whose present value does not follow from the load's evidence."""
    if not changed:
        return set()
    try:
        load = msgspec.json.decode(row, type=Load)
    except msgspec.ValidationError:
        return changed
    # Evidence only grows: a failure that was reported stays in it, also when a success overrules it.
    if not load.evidence.failures and any(o["failure_kind"] in _REPORTED_FAILURES for o in outcomes):
        return changed
    expected = {"status": load.status, "latest_record": load.evidence.latest_record, **load.evidence.counts}
    if ending := load.ending:
        expected |= {"failure_kind": ending.kind, "error": ending.error}
    stored = json.loads(row)
    # The evidence has the watermark as it was sent, and the column has it masked.
    if (sent := load.evidence.latest_record) and stored["latest_record"] != sent:
        expected["latest_record"] = clean(sent)
    return {name for name in changed if stored[name] != expected.get(name)}


def _in_words(old: Outcome, new: Outcome, names: list[str]) -> str:
    if "status" in names:
        kind = f" ({old['failure_kind']})" if old["failure_kind"] else ""
        change = f"went from {old['status']}{kind} to {new['status']}"
    else:
        change = f"was corrected in {', '.join(names) or 'no sealed column'}"
    at = datetime.fromisoformat(new["recorded_at"]).astimezone(UTC)
    return f"{change}, by {new['recorded_by']} at {at:%F %T} UTC"
