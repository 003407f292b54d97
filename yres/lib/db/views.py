"""Keeps the database's views and functions equal to the files that each app lists in `sql_views`.

A column cannot change under a view, and a view cannot be dropped under a user's own. So before a migration
ours are hollowed out: they keep their columns and read no table. After it, the files are applied again.
For the same reason a released view keeps the names, order and types of its columns, and gains new ones last.
"""

import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from django.apps import apps
from django.core.management import CommandError
from django.db import InternalError, ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from yres.lib.db.connections import query

READERS_SCHEMAS = ("monitoring", "loadmanagement", "config", "log")
# `internal` holds the parts that views share with each other and with the ORM.
SCHEMAS = (*READERS_SCHEMAS, "internal")

_DEFINITION = re.compile(r"^CREATE OR REPLACE (VIEW|FUNCTION) (\w+\.\w+)", re.MULTILINE)
# A comment tells our objects from a user's, and survives a backup.
_MARK = "Maintained by Yres: "
HOLLOW = f"{_MARK}hollow"

_OURS = """
    SELECT kind, name, description, relation, coalesce(grants, '{}') FROM (
        SELECT 'VIEW', oid::regclass::text, tableoid, oid, oid, relacl, relowner
        FROM pg_class WHERE relkind = 'v'
        UNION ALL
        SELECT 'FUNCTION', oid::regprocedure::text, tableoid, oid, NULL, proacl, proowner FROM pg_proc
    ) object (kind, name, catalog, id, relation, acl, owner)
    JOIN pg_description ON classoid = catalog AND objoid = id AND objsubid = 0,
    LATERAL (
        SELECT array_agg(format(
            'GRANT %%s ON %%s %%s TO %%s', privilege_type, replace(kind, 'VIEW', 'TABLE'), name,
            coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC')
        ))
        FROM aclexplode(acl) WHERE grantee <> owner
    ) given (grants)
    WHERE starts_with(description, %s)
    ORDER BY id DESC
"""
_NULL_COLUMNS = """
    SELECT string_agg(
        format('NULL::%%s AS %%I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum
    )
    FROM pg_attribute WHERE attrelid = %s AND attnum > 0
"""
# During a migration a view raises this error. If it gave no rows, that would read as no failures.
_REFUSAL = """
    CREATE OR REPLACE FUNCTION internal.upgrading() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
        RAISE object_not_in_prerequisite_state
        USING MESSAGE = 'Yres is being upgraded: `yres migrate` has not finished.';
    END $$
"""


class Installed(NamedTuple):
    kind: str
    name: str
    mark: str
    relation: int | None
    grants: list[str]


def is_migrated() -> bool:
    """Whether every migration is applied. `post_migrate` also follows one that stops part of the way."""
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def before_migrating(plan: list[Any] | None = None, **signal: Any) -> None:
    if plan:
        with transaction.atomic():
            _hollow_out(installed())


def after_migrating(**signal: Any) -> None:
    scripts = _scripts()
    mark = _MARK + sha256("".join(scripts).encode()).hexdigest()[:12]
    present = installed()
    missing = {name.lower() for _, name in _definitions(scripts)} - {
        i.name.partition("(")[0] for i in present
    }
    is_current = {item.mark for item in present} == {mark} and not missing
    if not is_current and is_migrated():
        _apply(scripts, mark)


def installed() -> list[Installed]:
    """Our views and functions in the database, the newest first."""
    return [Installed._make(row) for row in query(_OURS, [_MARK])]


def is_for_readers(item: Installed) -> bool:
    return bool(item.relation) and item.name.partition(".")[0] in READERS_SCHEMAS


def _scripts() -> list[str]:
    """INSTALLED_APPS has the highest layer first, and a view may read only those of lower layers."""
    return [
        (Path(app.path) / name).read_text("utf-8")
        for app in reversed(list(apps.get_app_configs()))
        for name in getattr(app, "sql_views", ())
    ]


def _definitions(scripts: list[str]) -> list[tuple[str, str]]:
    return [definition for script in scripts for definition in _DEFINITION.findall(script)]


@transaction.atomic
def _apply(scripts: list[str], mark: str) -> None:
    for schema in SCHEMAS:
        query(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    before = installed()
    _hollow_out(before)
    # Functions first, since one may return a view's rows. What a user has built on stays, and is replaced.
    for item in sorted(before, key=lambda item: item.kind):
        with suppress(InternalError), transaction.atomic():
            query(f"DROP {item.kind} {item.name}")
    built_on = [item.name for item in installed()]
    for script in scripts:
        defined = {name.lower() for _, name in _definitions([script])}
        kept = ", ".join(name for name in built_on if name.partition("(")[0] in defined)
        try:
            query(script)
        except ProgrammingError as error:
            if not kept:
                raise
            raise CommandError(
                f"A view cannot be upgraded: {error}. Objects of your own depend on {kept}. "
                "Drop yours, run `yres migrate`, and create them again."
            ) from error
        for kind, name in _definitions([script]):
            query(f"COMMENT ON {kind} {name} IS %s", [mark])
    _keep_grants(before)


def _keep_grants(before: list[Installed]) -> None:
    after = {item.name: item for item in installed()}
    for item in before:
        if item.name in after:
            for grant in set(item.grants).difference(after[item.name].grants):
                query(grant)


def _hollow_out(objects: list[Installed]) -> None:
    views = [item for item in objects if item.relation]
    if views:
        query(_REFUSAL)
    for view in views:
        [(columns,)] = query(_NULL_COLUMNS, [view.relation])
        # Materialized, or the planner would answer a filter on these nulls without calling the function.
        hollow = f"WITH hollow AS MATERIALIZED (SELECT {columns} WHERE internal.upgrading()) TABLE hollow"
        query(f"CREATE OR REPLACE VIEW {view.name} AS {hollow}")
        query(f"COMMENT ON VIEW {view.name} IS %s", [HOLLOW])
