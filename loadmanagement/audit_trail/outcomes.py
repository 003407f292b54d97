"""Copies a load's outcome by trigger, and checks that each load still equals its newest copy."""

import re
from importlib.resources import files

from config_log.integrity.guards import AS_OWNER
from config_log.integrity.logs import COPIED_COLUMNS, PURGE_CUTOFF
from config_log.integrity.verifying import MAX_LISTED, Verification
from yres.lib.db.connections import query
from yres.lib.db.statements import query_text

# The outcome of a load `l`, as the SQL for each column of LoadOutcome.
COLUMNS = {
    "load_id": "l.id",
    "error_sha256": "encode(sha256(convert_to(l.error, 'UTF8')), 'hex')",
    **{name: f"l.{name}" for name in COPIED_COLUMNS.split()},
}
_OF_LOAD = ", ".join(COLUMNS.values())


def triggers() -> str:
    template = (files(__package__) / "triggers.sql").read_text()
    return template.format(
        as_owner=AS_OWNER,
        outcome_columns=", ".join(COLUMNS),
        old_outcome=re.sub(r"\bl\.", "OLD.", _OF_LOAD),
        new_outcome=re.sub(r"\bl\.", "NEW.", _OF_LOAD),
    )


def compare_with_loads(result: Verification) -> None:
    statement = query_text("loadmanagement.audit_trail", "damaged_loads").format(
        load=_OF_LOAD, outcome=", ".join(f"o.{name}" for name in COLUMNS), cutoff=PURGE_CUTOFF
    )
    damaged = query(statement, [MAX_LISTED])
    for load_id, what, _ in damaged:
        result.found(f"Load {load_id} was {what}.")
    if damaged:
        result.damaged += damaged[0][-1] - len(damaged)
