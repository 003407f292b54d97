"""The inbox and the writers in PL/pgSQL."""

import re

from monitoring.warehouse.dialects.connection import Connection, Row
from monitoring.warehouse.dialects.postgres.connection import PostgresConnection
from monitoring.warehouse.inbox.writers import ANY, LOAD_STATUS, MARK, WRITERS, Schemas, Writer

_name, _text = PostgresConnection.name, PostgresConnection.text

HAS_SCHEMA = "SELECT to_regnamespace('yres_inbox') IS NOT NULL"
IS_INSTALLED = """SELECT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = to_regclass('yres_inbox.entry') AND attname = 'yres_key'
    )"""
# The writers need nothing but the table.
IS_WRITABLE = "SELECT true"
_READ = """
SELECT id, yres_key::text, written_at AT TIME ZONE 'UTC', writer, body
FROM (
    SELECT *, sum(size) OVER (ORDER BY id) - size AS bytes_before
    FROM (
        SELECT *, coalesce(octet_length(body), 0) AS size FROM yres_inbox.entry ORDER BY id LIMIT {rows}
    ) oldest
) sized
WHERE bytes_before < {bytes}
ORDER BY id"""
DELETE = "DELETE FROM yres_inbox.entry WHERE {condition}"

_INSTALL = """\
-- Installs or updates the inbox and the writers of Yres, on PostgreSQL 13 or later. Afterwards:
--   GRANT USAGE ON SCHEMA yres_inbox TO <the role that Yres connects as>;
--   GRANT SELECT, DELETE ON yres_inbox.entry TO <that role>;
--   GRANT EXECUTE ON PROCEDURE <each writer> TO <the roles that run loads>;
DO $install$
DECLARE
    clashes text;
    is_new boolean;
BEGIN
    SELECT string_agg(DISTINCT pronamespace::regnamespace || '.' || proname || ' exists. ', '') INTO clashes
    FROM pg_proc
    WHERE (pronamespace, proname) IN (
        {names}
    ) AND strpos(prosrc, {mark}) = 0;
    IF to_regclass('yres_inbox.entry') IS NOT NULL AND NOT ({is_installed}) THEN
        clashes := concat(clashes, 'yres_inbox.entry exists. ');
    END IF;
    IF clashes IS NOT NULL THEN
        RAISE EXCEPTION USING MESSAGE = clashes || {advice};
    END IF;

    IF to_regclass('yres_inbox.entry') IS NULL THEN
        CREATE SCHEMA IF NOT EXISTS yres_inbox;
        CREATE TABLE yres_inbox.entry (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            yres_key uuid NOT NULL DEFAULT gen_random_uuid(),
            written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            writer text NOT NULL,
            body text
        -- To give its empty pages back, vacuum would lock the writers out.
        ) WITH (vacuum_truncate = false);
    END IF;
{schemas}
{writers}
END
$install$;
"""

_SCHEMA = """\
    IF to_regnamespace({text}) IS NULL THEN
        CREATE SCHEMA {name};
        GRANT USAGE ON SCHEMA {name} TO PUBLIC;
    END IF;"""

_WRITER = """
    is_new := to_regproc({text}) IS NULL;
    CREATE OR REPLACE PROCEDURE {name}(
        {parameters}
    ) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $writer$
    -- {mark}
    BEGIN
        INSERT INTO yres_inbox.entry (writer, body) VALUES ('{writer}', json_strip_nulls(json_build_object(
            {members}
        )));
    EXCEPTION WHEN OTHERS THEN
        RAISE WARNING '{writer} could not log: %', SQLERRM;
    END
    $writer$;
    IF is_new THEN
        REVOKE ALL ON PROCEDURE {name} FROM PUBLIC;
    END IF;"""

_ORIGIN = ["'dbUser', session_user", "'dbServer', host(inet_server_addr())", "'dbName', current_database()"]

DROP_WRITERS = f"""\
DO $uninstall$
DECLARE
    writer regprocedure;
BEGIN
    FOR writer IN
        SELECT oid FROM pg_proc
        WHERE proname IN ({", ".join(_text(writer.name.lower()) for writer in WRITERS)})
          AND strpos(prosrc, {_text(MARK)}) > 0
    LOOP
        EXECUTE 'DROP PROCEDURE ' || writer;
    END LOOP;
END
$uninstall$;
"""

# Run in a transaction. It waits for those that have written to the inbox and not yet committed.
LOCK = "LOCK TABLE yres_inbox.entry"
DROP_INBOX = """\
DROP TABLE yres_inbox.entry;
DO $$ BEGIN DROP SCHEMA yres_inbox; EXCEPTION WHEN dependent_objects_still_exist THEN END $$;
"""


def read(connection: Connection, rows: int, size: int) -> list[Row]:
    return connection.rows(_READ.format(rows=rows, bytes=size))


def install_script(schemas: Schemas) -> str:
    """One statement, so that it does all or nothing."""
    advice, schemas = schemas.advice_on_clash(), Schemas(*map(_as_stored, schemas))
    names = (
        f"(to_regnamespace({_text(_name(schemas.of(writer)))})::oid, {_text(writer.name.lower())})"
        for writer in WRITERS
    )
    creations = (_SCHEMA.format(name=name, text=_text(name)) for name in dict.fromkeys(map(_name, schemas)))
    return _INSTALL.format(
        names=",\n        ".join(names),
        mark=_text(MARK),
        is_installed=IS_INSTALLED,
        advice=_text(advice),
        schemas="\n".join(creations),
        writers="\n".join(_definition(writer, schemas) for writer in WRITERS),
    )


def _as_stored(schema: str) -> str:
    """A name that callers can write without quotes is then found in any letter case."""
    return schema.lower() if re.fullmatch(r"[A-Za-z_]\w*", schema, re.ASCII) else schema


def _definition(writer: Writer, schemas: Schemas) -> str:
    parameters, members = [], []
    for parameter in writer.parameters:
        name = parameter.postgres_name or parameter.name
        default = "" if parameter.is_required else " DEFAULT NULL"
        # A time becomes ISO 8601 whatever the session's DateStyle, and a number keeps all its digits.
        value, cast = (f"to_json({name}) #>> '{{}}'", "::text") if parameter.type is ANY else (name, "")
        parameters.append(f"{name} {parameter.type.postgres}{default}{cast}")
        members.append(f"'{parameter.name}', {value}")
    procedure = _name(schemas.of(writer), writer.name.lower())
    return _WRITER.format(
        name=procedure,
        text=_text(procedure),
        writer=writer.name,
        mark=MARK,
        parameters=",\n        ".join(parameters),
        members=",\n            ".join(members if writer is LOAD_STATUS else members + _ORIGIN),
    )
