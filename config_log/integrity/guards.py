"""The triggers that keep the logs append-only, and retention's way through them.

They are put in place after every `migrate`, since a restored database has lost their grants.
A higher app adds its own in its `audit_trail` module.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from hashlib import sha256
from importlib.resources import files

from django.apps import apps
from django.conf import settings
from django.db import transaction
from psycopg import sql

from config_log.integrity.logs import DIGEST, LOGS
from config_log.models import Amendment, LoadOutcome, Purge, Seal
from config_log.revisions import Revision
from yres.lib.db.connections import query

AS_OWNER = "LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp"
_TRIGGER = re.compile(r"^CREATE OR REPLACE TRIGGER (\w+) .* ON (\S+)$", re.MULTILINE)
_WORKING = """
    SELECT tgname, 'public.' || relname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
    WHERE tgenabled = 'A' OR tgenabled = 'O' AND tgname NOT LIKE 'guard%'
"""


@dataclass(frozen=True)
class Guard:
    """Refuses changes to one table. `amendable`, `policy` and `time` mean what they do for a `Log`."""

    name: str
    table: str
    amendable: bool = False
    policy: str | None = None
    time: str = "recorded_at"
    # The SQL for the columns that go into a row's digest.
    columns: str = "id"
    # A condition on the rows that may not be deleted.
    guarded_rows: str = "true"
    # A condition on OLD and NEW for the updates that are refused. With None, all go through.
    guarded_updates: str | None = "true"
    # Whether to record which rows retention removed. Only verification needs to know.
    records_purges: bool = True

    def script(self) -> str:
        template = _read("guard.sql") + (_read("guard_update.sql") if self.guarded_updates else "")
        parts = asdict(self) | {"policy": sql.Literal(self.policy).as_string()}
        return template.format(**parts, digest=f"encode({DIGEST}, 'hex')", as_owner=AS_OWNER)


_guards = [
    *(Guard(log.name, log.table, log.amendable, log.policy, log.time, log.columns) for log in LOGS),
    Guard("Seal", "public.config_log_seal"),
]
_scripts: list[str] = []


def add_guard(guard: Guard) -> None:
    _guards.append(guard)


def add_script(script: str) -> None:
    """Add SQL that creates or replaces functions in the schema `yres_guards`, and triggers that call them."""
    _scripts.append(script)


@transaction.atomic
def install_guards() -> None:
    script = _script()
    version = sha256(script.encode()).hexdigest()
    # Replacing a trigger locks its table, which a mere restart should not do to the other machines.
    if missing_triggers() or query("SELECT obj_description(to_regnamespace('yres_guards'))") != [(version,)]:
        query(script)
        query("COMMENT ON SCHEMA yres_guards IS %s", [version])
    # Any login could otherwise attach these functions to a table of its own to write false records.
    query("REVOKE ALL ON ALL FUNCTIONS IN SCHEMA yres_guards FROM PUBLIC")
    if settings.SERVICE_ROLE:
        _restrict(sql.Identifier(settings.SERVICE_ROLE).as_string())


def missing_triggers() -> list[str]:
    """The guards' triggers that were dropped or switched off."""
    missing = set(_TRIGGER.findall(_script())).difference(query(_WORKING))
    return sorted(f"{trigger} on {table}" for trigger, table in missing)


@contextmanager
def purging() -> Iterator[None]:
    """A transaction in which log rows may be deleted, if they are older than their retention policy.

    The setting only states the intent. The database checks each row's age, and records what went.
    """
    with transaction.atomic():
        query("SET LOCAL yres.purging = on")
        yield
        # The setting would outlive this block inside a larger transaction.
        query("SET LOCAL yres.purging = off")


def _restrict(role: str) -> None:
    written_by_triggers = ", ".join(model._meta.db_table for model in (Amendment, LoadOutcome, Purge))
    append_only = ", ".join(m._meta.db_table for m in apps.get_models() if issubclass(m, Revision | Seal))
    query(f"""
        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA yres_guards FROM {role};
        REVOKE INSERT, UPDATE, DELETE ON {written_by_triggers} FROM {role};
        REVOKE UPDATE, DELETE ON {append_only} FROM {role};
    """)


def _script() -> str:
    shared = _read("guards.sql").format(as_owner=AS_OWNER)
    return "".join([shared, *_scripts, *(guard.script() for guard in _guards)])


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text()
