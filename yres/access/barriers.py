"""Puts the views behind a security barrier for confined logins, and for no others.

Without a barrier, PostgreSQL may test a reader's own condition before ours, and an error in that would quote
a value of another environment. With one, `ILIKE`, a date or a `LIMIT` can read hundreds of times as much.
`readers.sql` makes every view a barrier, so that none is ever open by mistake.
"""

from yres.lib.db import views
from yres.lib.db.connections import query

_IS_FREE = "internal.confined_to() IS NULL"
# PostgreSQL knows the login while it plans. So it keeps one side, and makes that an inner join.
_BY_LOGIN = f"""
    SELECT {{columns}} FROM (SELECT) one
    LEFT JOIN ({{body}}) free ON {_IS_FREE}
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
                query(f"CREATE OR REPLACE VIEW {view.name} AS {_body_of(copy)}; DROP VIEW {copy}")
        # An audit event may have no environment, and `_BY_LOGIN` would lose it.
        elif is_any_confined and "eventlog" not in (body := _body_of(view.name)):
            _split(view, body, copy)
        elif bool(query(_HAS_BARRIER, [view.relation])) != is_any_confined:
            query(f"ALTER VIEW {view.name} SET (security_barrier = {str(is_any_confined).lower()})")


def _split(view: views.Installed, body: str, copy: str) -> None:
    """The barrier moves to a copy of the view, which only confined logins read."""
    query(f"CREATE VIEW {copy} WITH (security_barrier) AS {body}")
    # With this mark, a migration hollows it out and drops it like the others.
    query(f"COMMENT ON VIEW {copy} IS %s", [view.mark])
    columns = ", ".join(_COLUMN.format(name) for (name,) in query(_COLUMNS, [view.relation]))
    by_login = _BY_LOGIN.format(columns=columns, body=body, copy=copy)
    query(f"CREATE OR REPLACE VIEW {view.name} AS {by_login}")


def _body_of(view: str) -> str:
    return query("SELECT rtrim(pg_get_viewdef(%s::regclass), ';')", [view])[0][0]
