"""Puts the views behind a security barrier for confined logins, and for no others.

Without a barrier, PostgreSQL may test a reader's own condition before ours, and an error in that would quote
a value of another environment. With one, `ILIKE`, a date or a `LIMIT` can read hundreds of times as much.
`readers.sql` makes every view a barrier, so that none is ever open by mistake.
"""

from typing import Any

from django.db import connection

from yres.lib.db import views

_IS_FREE = "internal.confined_to() IS NULL"
# PostgreSQL knows the login while it plans. So it keeps one side, and makes that an inner join.
_BY_LOGIN = f"""
    SELECT {{columns}} FROM (SELECT) one
    LEFT JOIN ({{query}}) free ON {_IS_FREE}
    LEFT JOIN {{copy}} confined ON NOT {_IS_FREE}
    WHERE CASE WHEN {_IS_FREE} THEN free.environment ELSE confined.environment END IS NOT NULL
"""
_COLUMN = f"CASE WHEN {_IS_FREE} THEN free.{{0}} ELSE confined.{{0}} END AS {{0}}"
_COLUMNS = "SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = %s AND attnum > 0 ORDER BY attnum"
_HAS_BARRIER = "SELECT 1 FROM pg_class WHERE oid = %s AND 'security_barrier=true' = ANY (reloptions)"


def set_barriers(is_any_confined: bool) -> None:
    # A migration that stops part of the way leaves the views hollow, and they give no rows.
    installed = [item for item in views.installed() if item.mark != views.HOLLOW]
    names = {item.name for item in installed}
    for view in filter(views.is_for_readers, installed):
        copy = f"internal.confined_{view.name.replace('.', '_')}"
        if copy in names:
            if not is_any_confined:
                _execute(f"CREATE OR REPLACE VIEW {view.name} AS {_query_of(copy)}; DROP VIEW {copy}")
        # An audit event may have no environment, and `_BY_LOGIN` would lose it.
        elif is_any_confined and "eventlog" not in (query := _query_of(view.name)):
            _split(view, query, copy)
        elif bool(_execute(_HAS_BARRIER, view.relation)) != is_any_confined:
            _execute(f"ALTER VIEW {view.name} SET (security_barrier = {str(is_any_confined).lower()})")


def _split(view: views.Installed, query: str, copy: str) -> None:
    """The barrier moves to a copy of the view, which only confined logins read."""
    _execute(f"CREATE VIEW {copy} WITH (security_barrier) AS {query}")
    # With this mark, a migration hollows it out and drops it like the others.
    _execute(f"COMMENT ON VIEW {copy} IS %s", view.mark)
    columns = ", ".join(_COLUMN.format(name) for (name,) in _execute(_COLUMNS, view.relation))
    by_login = _BY_LOGIN.format(columns=columns, query=query, copy=copy)
    _execute(f"CREATE OR REPLACE VIEW {view.name} AS {by_login}")


def _query_of(view: str) -> str:
    return _execute("SELECT rtrim(pg_get_viewdef(%s::regclass), ';')", view)[0][0]


def _execute(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []
