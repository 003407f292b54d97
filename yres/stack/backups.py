"""Backups are pg_dump archives, which any server of the same or a later version can restore."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from psycopg import sql

from config_log.actors import current_actor
from config_log.events.recording import record_event
from loadmanagement.loads import audit_keys
from yres.lib.db.connections import query
from yres.lib.errors import StackError
from yres.models import ApiKey
from yres.stack import schema
from yres.stack.programs import client, find_client
from yres.stack.service_role import grant_service_role

# A database is in use if one of these has a row. Data arrives through a user, a key, or a command that
# fills one of the other tables listed here. The remaining tables may hold rows that migrations put there.
SIGNS_OF_USE = [
    "auth.User",
    "yres.ApiKey",
    "monitoring.LS_Trans",
    "loadmanagement.UsedTable",
    "config_log.ProcessLog",
]
AUDIT_SCHEMA = "yres_audit"
TABLES_WITHOUT_MODELS = {"django_migrations", "kombu_message", "kombu_queue"}

# These need a superuser, or belong to the server that made the backup. Migrating makes ours again.
LEFT_OUT = re.compile(
    r"^\d+; \d+ \d+ (EVENT TRIGGER |SCHEMA - public |COMMENT - (EVENT TRIGGER|EXTENSION|SCHEMA public) )"
)

_TAKEN_BACK = """\
The backup was made at {made_at}, by the clock of the machine that made it. All that happened later is undone:
- Later revocations are undone. Revoke those keys again. The keys that work now: {keys}.
- Users have the passwords, roles and access that they had then.
- Later watermark changes are undone, whether a load, an operator or a rollback made them. Check the \
watermarks before the next load.
- Later loads and audit events are gone, so a digest that was taken later no longer verifies."""


def back_up(file: Path) -> None:
    # The finished backup is renamed over the target, which would destroy a link, a pipe or a device.
    target = file.resolve()
    if (file.exists() and not file.is_file()) or not target.parent.is_dir():
        raise StackError(f"Cannot write {file}: name an ordinary file in a folder that exists.")
    # A nightly job with the wrong settings would overwrite a good backup with an empty one.
    if schema.is_blank():
        where = settings.DATA_DIR if settings.PRIVATE_DATABASE else "this database"
        raise StackError(f"Yres has stored nothing in {where}: check YRES_DATA_DIR and DATABASE_URL.")
    pg_dump = client("pg_dump", schema.server_version())
    # Readable by its owner only, and never half-written under the name of a good backup.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".yres-backup-") as folder:
        draft = Path(folder) / "draft"
        draft.touch(mode=0o600)
        options = ["--format=custom", "--compress=1", "--exclude-table-data=kombu_message", f"--file={draft}"]
        _run([*pg_dump.command, *options], pg_dump.environment, "The backup failed")
        draft.replace(target)


def restore(file: Path) -> str:
    """Restore a backup, record that in the audit log, and say what it has taken back."""
    version = schema.server_version()
    archive = str(file.absolute())
    listing = [str(find_client("pg_restore", version)), "--list", archive]
    contents = _run(listing, dict(os.environ), f"Cannot read {file} as a backup").splitlines()
    contents = [line for line in contents if not LEFT_OUT.match(line)]
    if not any(" TABLE DATA public kombu_queue " in line for line in contents):
        raise StackError(f"{file} is not a backup of Yres.")
    _refuse_data()
    _drop_empty_installation(re.findall(r"\d SCHEMA - (\S+) ", "\n".join(contents)))
    grant_service_role()
    pg_restore = client("pg_restore", version)
    with tempfile.NamedTemporaryFile("w") as chosen:
        chosen.write("\n".join(contents))
        chosen.flush()
        options = ["--single-transaction", "--clean", "--if-exists", "--no-owner", "--no-privileges"]
        command = [*pg_restore.command, *options, f"--use-list={chosen.name}", archive]
        _run(command, pg_restore.environment, "Nothing was restored")
    audit_keys.skip_to(audit_keys.next_key() + audit_keys.KEYS_SKIPPED_BY_RESTORE)
    schema.migrate()
    query("ANALYZE")
    return _record_restore(file, re.findall(r"Archive created at (\S+ \S+)", "\n".join(contents))[0])


def _record_restore(file: Path, made_at: str) -> str:
    keys = ", ".join(map(str, ApiKey.objects.filter(revoked_at=None).order_by("name"))) or "none"
    notice = _TAKEN_BACK.format(made_at=made_at, keys=keys)
    record_event(
        None,
        "RESTORE_BACKUP",
        object_type="BACKUP",
        object_name=file.name,
        detail=notice,
        actor=current_actor(),
    )
    return notice


def _refuse_data() -> None:
    signs = {apps.get_model(label)._meta.db_table for label in SIGNS_OF_USE}
    harmless = _our_tables() - signs
    tables = query(
        "SELECT schemaname, tablename FROM pg_tables"
        " WHERE schemaname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"
    )
    for namespace, table in tables:
        if namespace == AUDIT_SCHEMA or (namespace == "public" and table in harmless):
            continue
        if query(f"SELECT 1 FROM {sql.Identifier(namespace, table).as_string()} LIMIT 1"):
            raise StackError(
                f"This database already holds data (in {table}): "
                "restore with a new YRES_DATA_DIR, or the DATABASE_URL of an empty database."
            )


def _drop_empty_installation(schemas: list[str]) -> None:
    """An earlier command may have migrated this database, perhaps further than the backup goes."""
    if schema.is_blank():
        return
    with transaction.atomic():
        # The audit's schema goes first, or its trigger would log each drop to a table that is dropped too.
        for kind, names in (("SCHEMA", [AUDIT_SCHEMA, *schemas]), ("TABLE", _our_tables())):
            for name in names:
                query(f"DROP {kind} IF EXISTS {sql.Identifier(name).as_string()} CASCADE")


def _our_tables() -> set[str]:
    return {*connection.introspection.django_table_names(), *TABLES_WITHOUT_MODELS}


def _run(command: list[str], environment: dict[str, str], failure: str) -> str:
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    if finished.returncode:
        raise StackError(f"{failure}: {' '.join(finished.stderr.split())}")
    return finished.stdout
