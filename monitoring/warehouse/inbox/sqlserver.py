"""The inbox and the writers in T-SQL."""

from monitoring.warehouse.dialects.connection import Connection, Row
from monitoring.warehouse.dialects.sqlserver import tsql
from monitoring.warehouse.inbox.writers import LOAD_STATUS, MARK, WRITERS, Schemas, Writer

# The catalog hides a table from a login that has no right on it, and shows every schema.
HAS_SCHEMA = "SELECT COUNT(*) FROM sys.schemas WHERE name = N'yres_inbox'"
IS_INSTALLED = "SELECT CASE WHEN COL_LENGTH(N'yres_inbox.entry', N'yres_key') IS NULL THEN 0 ELSE 1 END"
IS_WRITABLE = "SELECT CASE WHEN OBJECT_ID(N'yres_inbox.add_entry') IS NULL THEN 0 ELSE 1 END"
# Rows whose transactions are open are passed over. Azure SQL reads from snapshots by default, and takes
# READPAST only together with the second hint.
_COMMITTED = "yres_inbox.entry WITH (READPAST, READCOMMITTEDLOCK)"
_READ = f"""
SELECT id, CAST(yres_key AS char(36)), written_at, writer, {{body}}
FROM (
    SELECT id, yres_key, written_at, writer, body,
           SUM(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS bytes_before
    FROM (
        SELECT TOP ({{rows}}) id, yres_key, written_at, writer, body, COALESCE(DATALENGTH(body), 0) AS size
        FROM {_COMMITTED} ORDER BY id
    ) AS oldest
) AS sized
WHERE bytes_before < {{bytes}}
ORDER BY id"""
DELETE = f"DELETE FROM {_COMMITTED} WHERE {{condition}}"

_INSTALL = """\
-- Installs or updates the inbox and the writers of Yres, as one batch. Afterwards:
--   GRANT SELECT, DELETE ON yres_inbox.entry TO <the user that Yres connects as>;
--   GRANT VIEW DEFINITION ON yres_inbox.add_entry TO <that user>;
--   GRANT EXECUTE ON <each writer> TO <the users that run loads>;
SET QUOTED_IDENTIFIER, ANSI_NULLS, XACT_ABORT, NOCOUNT ON;

DECLARE @clashes nvarchar(2047) = N'';
IF OBJECT_ID(N'yres_inbox.entry') IS NOT NULL AND COL_LENGTH(N'yres_inbox.entry', N'yres_key') IS NULL
    SET @clashes += N'yres_inbox.entry exists. ';
{checks}
IF @clashes <> N''
BEGIN
    SET @clashes += {advice};
    RAISERROR(N'%s', 16, 1, @clashes);
    RETURN;
END;

BEGIN TRANSACTION;
{schemas}
IF OBJECT_ID(N'yres_inbox.entry') IS NULL
    -- With no page locks, neither a writer nor Yres ever waits for the other's rows.
    CREATE TABLE yres_inbox.entry (
        id bigint IDENTITY NOT NULL PRIMARY KEY WITH (ALLOW_PAGE_LOCKS = OFF),
        yres_key uniqueidentifier NOT NULL DEFAULT NEWID(),
        written_at datetime2(6) NOT NULL DEFAULT SYSUTCDATETIME(),
        writer varchar(30) NOT NULL,
        body nvarchar(max) NULL
    );

-- EXECUTE is all that a caller needs only if a writer has the same owner as the inbox.
DECLARE @owner int = (SELECT principal_id FROM sys.schemas WHERE name = N'yres_inbox'), @sql nvarchar(max);
{writers}
COMMIT TRANSACTION;
"""

_CHECK = """\
IF OBJECT_ID({name}) IS NOT NULL
    AND CHARINDEX({mark}, COALESCE(OBJECT_DEFINITION(OBJECT_ID({name})), N'')) = 0
    SET @clashes += {clash};"""

# A procedure is altered, and not made anew, so that it keeps its grants.
_REPLACE = """
SET @sql = {definition};
SET @sql = CASE WHEN OBJECT_ID({name}) IS NULL THEN N'CREATE ' ELSE N'ALTER ' END + @sql;
EXEC(@sql);
IF (SELECT principal_id FROM sys.schemas WHERE name = {schema}) <> @owner
    AND NOT EXISTS (SELECT 1 FROM sys.objects WHERE object_id = OBJECT_ID({name}) AND principal_id = @owner)
BEGIN
    SET @sql = N'ALTER AUTHORIZATION ON OBJECT::' + {name} + N' TO ' + QUOTENAME(USER_NAME(@owner));
    EXEC(@sql);
END;"""

# TRY does not catch a missing table or column in its own procedure, only in one that it calls. Looking
# for the table first is not enough, since the catalog hides it from a caller who has only EXECUTE.
ADD_ENTRY = f"""\
PROCEDURE yres_inbox.add_entry @writer varchar(30), @body nvarchar(max)
AS
BEGIN
    -- {MARK}
    SET XACT_ABORT OFF;
    BEGIN TRY
        INSERT INTO yres_inbox.entry (writer, body) VALUES (@writer, @body);
    END TRY
    BEGIN CATCH
        PRINT @writer + N' could not log: ' + ERROR_MESSAGE();
    END CATCH;
END"""

_WRITER = """\
PROCEDURE {name}
    {parameters}
AS
BEGIN
    -- {mark}
    SET NOCOUNT ON;
    -- Left on, an error here would doom the transaction of the caller.
    SET XACT_ABORT OFF;
    BEGIN TRY
        DECLARE @body nvarchar(max) = (
            SELECT
                {members}
            FOR JSON PATH, WITHOUT_ARRAY_WRAPPER
        );
        -- Nothing is hidden from dbo, so there the error need not happen at all.
        IF USER_NAME() = N'dbo'
            AND (OBJECT_ID(N'yres_inbox.entry') IS NULL OR OBJECT_ID(N'yres_inbox.add_entry') IS NULL)
            PRINT N'{writer} could not log: the inbox is gone.';
        ELSE
            EXEC yres_inbox.add_entry '{writer}', @body;
    END TRY
    BEGIN CATCH
        PRINT N'{writer} could not log: ' + ERROR_MESSAGE();
    END CATCH;{ending}
END"""

_RAISE = """
    IF LOWER(LTRIM(RTRIM(@Status))) IN (N'failed', N'fail', N'error')
    BEGIN
        DECLARE @error nvarchar(2047) = COALESCE(@Log, N'No details provided');
        RAISERROR(N'%s', 16, 1, @error);
    END;"""

_ORIGIN = ["SUSER_SNAME() AS [dbUser]", "@@SERVERNAME AS [dbServer]", "DB_NAME() AS [dbName]"]

DROP_WRITERS = f"""\
SET XACT_ABORT, NOCOUNT ON;
DECLARE @sql nvarchar(max) = (
    SELECT STRING_AGG(N'DROP PROCEDURE ' + QUOTENAME(SCHEMA_NAME(schema_id)) + N'.' + QUOTENAME(name), N'; ')
    FROM sys.procedures
    WHERE LOWER(name) IN (N'add_entry', {", ".join(tsql.text(writer.name.lower()) for writer in WRITERS)})
      AND CHARINDEX({tsql.text(MARK)}, OBJECT_DEFINITION(object_id)) > 0
);
IF @sql IS NOT NULL EXEC(@sql);
"""

# Run in a transaction. It waits for those that have written to the inbox and not yet committed.
LOCK = "SELECT COUNT(*) FROM yres_inbox.entry WITH (TABLOCKX, HOLDLOCK)"
DROP_INBOX = """\
DROP TABLE yres_inbox.entry;
IF NOT EXISTS (SELECT 1 FROM sys.objects WHERE schema_id = SCHEMA_ID(N'yres_inbox')) DROP SCHEMA yres_inbox;
"""


def read(connection: Connection, rows: int, size: int) -> list[Row]:
    try:
        return connection.rows(_READ.format(rows=rows, bytes=size, body="body"))
    except UnicodeDecodeError:
        # LEFT can cut an emoji in two, and the driver then gives none of the rows as text.
        raw = connection.rows(_READ.format(rows=rows, bytes=size, body="CAST(body AS varbinary(max))"))
        return [(*row, body and body.decode("utf-16-le", "replace")) for *row, body in raw]


def install_script(schemas: Schemas) -> str:
    """One batch, since a tool goes on to the next batch after an error."""
    checks, writers = [], []
    procedures = [(schemas.of(writer), writer.name, definition(writer, schemas)) for writer in WRITERS]
    for schema, procedure, text in [("yres_inbox", "add_entry", ADD_ENTRY), *procedures]:
        name = tsql.name(schema, procedure)
        clash = tsql.text(f"{schema}.{procedure} exists. ")
        checks.append(_CHECK.format(name=tsql.text(name), mark=tsql.text(MARK), clash=clash))
        writers.append(
            _REPLACE.format(name=tsql.text(name), schema=tsql.text(schema), definition=tsql.text(text))
        )
    creations = (
        f"IF SCHEMA_ID({tsql.text(schema)}) IS NULL EXEC({tsql.text(f'CREATE SCHEMA {tsql.name(schema)}')});"
        for schema in dict.fromkeys(["yres_inbox", *schemas])
    )
    return _INSTALL.format(
        checks="\n".join(checks),
        advice=tsql.text(schemas.advice_on_clash()),
        schemas="\n".join(creations),
        writers="\n".join(writers),
    )


def definition(writer: Writer, schemas: Schemas) -> str:
    """All that follows CREATE or ALTER."""
    parameters = (
        f"@{p.name} {p.type.sqlserver}{'' if p.is_required else ' = NULL'}" for p in writer.parameters
    )
    members = [f"@{parameter.name} AS [{parameter.name}]" for parameter in writer.parameters]
    return _WRITER.format(
        name=tsql.name(schemas.of(writer), writer.name),
        writer=writer.name,
        mark=MARK,
        parameters=",\n    ".join(parameters),
        members=",\n                ".join(members if writer is LOAD_STATUS else members + _ORIGIN),
        ending=_RAISE if writer is LOAD_STATUS else "",
    )
