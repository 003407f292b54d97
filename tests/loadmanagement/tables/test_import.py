import csv
import io
import re
import zipfile
from datetime import time
from itertools import dropwhile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from openpyxl import Workbook

from config_log.models import Environment, EventLog
from loadmanagement.models import UsedTable
from loadmanagement.tables.configuration import SETTINGS
from loadmanagement.tables.importing import sheets
from loadmanagement.tables.importing.comparing import apply, compare
from tests.support.callers import Api
from yres.access.keys import create_key
from yres.lib.errors import Conflict

ROWS = [
    ["source", "schema", "table", "active", "timeout_seconds", "triggers", "deadline", "script"],
    ["erp", "dbo", "Straße", "true", "600", "Nightly, Weekly", "06:00", 'SELECT a, "b";\n-- all'],
    ["erp", "dbo", "orders", "false", "", "", "", ""],
]
STORED = [
    ("erp", "dbo", "Straße", True, 600, ["Nightly", "Weekly"], "06:00", 'SELECT a, "b";\n-- all'),
    ("erp", "dbo", "orders", False, 43200, [], "", ""),
]


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(*worksheets, merge=None):
    book = Workbook()
    book.remove(book.active)
    for rows in worksheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def repacked(workbook, change):
    """The workbook with its sheet's XML changed."""
    old, file = zipfile.ZipFile(io.BytesIO(workbook)), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return file.getvalue()


def send(api, file, query=""):
    return api.post(f"tables/import{query}", file, "text/csv")


def counts(response):
    assert response.status_code == 200, response.content
    return [response.json()[name] for name in ("created", "updated", "unchanged")]


def stored():
    return list(UsedTable.objects.order_by("pk").values_list(*ROWS[0]))


TYPED = [
    ROWS[0],
    [*ROWS[1][:3], True, 600.0, ROWS[1][5], time(6), ROWS[1][7]],
    ["erp", "dbo", "orders", False],
]
AS_PEOPLE_SAVE_IT = {
    "clean": as_csv(ROWS),
    "semicolons and a BOM": as_csv(ROWS, "utf-8-sig", delimiter=";"),
    "Excel's plain CSV": as_csv(ROWS, "cp1252", delimiter=";"),
    "Unicode text": as_csv(ROWS, "utf-16", delimiter="\t"),
    "Windows line ends": as_csv(ROWS, lineterminator="\n").replace(b"\n", b"\r\n"),
    "a title and blank rows": as_csv([["Table"], [], ROWS[0], [""] * 8, ROWS[1], [" "], ROWS[2], []]),
    "other headings": as_csv(
        [["Source system", " SCHEMA", "Table name", "Active?", "Timeout (seconds)", *ROWS[0][5:]], *ROWS[1:]]
    ),
    "a margin and notes": as_csv([["", *row, "Notes"] for row in ROWS]),
    "two files joined": as_csv([*ROWS[:2], *ROWS]),
    "from a SQL client": as_csv([[cell or "NULL" for cell in row] for row in ROWS]),
    "xlsx": as_xlsx(TYPED),
    "xlsx with a cover and merged cells": as_xlsx([["Read me"]], [["Our tables"], *TYPED], merge="A3:A4"),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_file_as_people_save_it_gives_the_same_tables(api, form):
    assert counts(send(api, AS_PEOPLE_SAVE_IT[form])) == [2, 0, 0]
    assert stored() == STORED
    assert api.start("run", "STRASSE")["proceed"]
    assert UsedTable.objects.count() == 2


@pytest.mark.parametrize(
    ("owner", "encoding", "charset", "yes", "no", "morning", "evening"),
    [
        ("René", "cp1252", "", "WAAR", "ONWAAR", "6:00 AM", "6:30:00 PM"),
        ("Müller", "cp1252", "utf-8", "WAHR", "FALSCH", "06:00 Uhr", "18.30"),
        ("ÉTÉ ÀÈ", "cp1252", "", "Vrai", "Faux", "6h", "18 h 30"),
        ("™ → São", "utf-8", "ISO-8859-1", "sí", "Não", "6:00\u202fa.\xa0m.", "6.30pm"),
        ("Łódź", "cp1250", "windows-1250", "PRAWDA", "FAŁSZ", "6:00", "18:30:00"),
    ],
)
def test_a_file_as_excel_saves_it_in_other_languages(
    api, owner, encoding, charset, yes, no, morning, evening
):
    rows = [["table", "owner", "active", "deadline"], ["a", owner, yes, morning], ["b", "", no, evening]]
    file, label = as_csv(rows, encoding, delimiter=";"), f"text/csv; charset={charset}"
    assert counts(api.post("tables/import", file, label)) == [2, 0, 0]
    assert list(UsedTable.objects.order_by("pk").values_list(*rows[0])) == [
        ("a", owner, True, "06:00"),
        ("b", "", False, "18:30"),
    ]
    assert counts(api.post("tables/import", file, label)) == [0, 0, 2]


BAD_FILES = {
    "Row 2: deadline": b"table,deadline\na,0.25\n",
    "No header": b"erp,dbo,orders\n",
    "No header in": b"",
    "Row 1: the column 'shema' is unknown. Name it schema": b"source,shema,table\nerp,dbo,a\n",
    "Row 1: there are two columns for table": b"table,SourceTable\na,b\n",
    "Row 4: table is empty": b"source,table\nerp,a\n\nerp,\n",
    "Row 3: row 2 names the same table": b"table,owner\na,x\nA,y\n",
    "Row 3: timeout_seconds is ambiguous": b"table;timeout_seconds\na;60\nb;3.600\n",
    "Row 2: active is neither true nor false.\nRow 3: deadline": b"table,active,deadline\na,x,\nb,,soon\n",
    "Row 3: cell 3 has no heading": b"table,owner\na,x\nb,Smith, John\n",
    "Row 3: a quote is misplaced or never closed": b'table,owner\na,x\nb,"Smith\nc,y\n',
    "The file's encoding is unknown": "table\na\nStraße\n".encode("utf-16-le"),
    "Row 2: warehouse_table: Another table is linked to it: b": (
        b"table,warehouse,warehouse_table\na,w,s.t\nb,W,S.T\n"
    ),
    "Row 2: owner holds #N/A": as_xlsx([["table", "owner"], ["a", "#N/A"]]),
    "Row 2: owner holds a formula that was never calculated": as_xlsx([["table", "owner"], ["a", "=A2"]]),
    "The sheets Sheet and Sheet1 both list tables": as_xlsx(ROWS, ROWS),
    "The file is an xls workbook": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "The file cannot be read as xlsx": as_xlsx(ROWS)[:-50],
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_its_row_and_cause_and_imports_nothing(api, message):
    response = send(api, BAD_FILES[message])
    assert response.status_code == 400
    assert response.json()["detail"].startswith(message)
    assert not UsedTable.objects.exists()


def prefixed(xml):
    return re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x=")


AS_OTHER_PROGRAMS_WRITE_IT = {
    "with a namespace prefix": prefixed,
    "in single quotes": lambda xml: xml.replace(b'"', b"'"),
    "with attributes": lambda xml: xml.replace(b"<f>", b'<f aca="false">'),
    "indented": lambda xml: xml.replace(b"<f>", b"\n  <f>"),
    "with no coordinates": lambda xml: re.sub(rb' r="\w+"', b"", xml),
}


@pytest.mark.parametrize("form", AS_OTHER_PROGRAMS_WRITE_IT)
def test_formulas_and_merged_cells_are_seen_however_the_xml_is_written(api, form):
    rows, rewrite = [["table", "owner"], ["a", "Sales"], ["b", "=B2"]], AS_OTHER_PROGRAMS_WRITE_IT[form]

    refusal = send(api, repacked(as_xlsx(rows), rewrite)).json()
    assert refusal["detail"].startswith("Row 3: owner holds a formula that was never calculated")

    assert counts(send(api, repacked(as_xlsx(rows, merge="B2:B3"), rewrite))) == [2, 0, 0]
    assert UsedTable.objects.get(table="b").owner == "Sales"


def test_a_formula_whose_result_is_empty_is_a_blank_cell(api):
    book = as_xlsx([["table", "owner"], ["a", '=""']])
    assert counts(send(api, repacked(book, lambda xml: xml.replace(b'r="B2"', b'r="B2" t="str"')))) == [
        1,
        0,
        0,
    ]


def test_too_many_sheets_are_refused(api):
    assert send(api, as_xlsx(*[[["notes"]]] * 51)).status_code == 413


ENTITIES = b'<!DOCTYPE x [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;&a;&a;">]>'
HOSTILE = {
    "unpacks to over": lambda xml: xml + b" " * 33 * 1024**2,
    "cannot be read as xlsx": lambda xml: ENTITIES + xml.replace(b"<sheetData>", b"<sheetData>&b;"),
    "256 columns": lambda xml: xml.replace(b'r="H2"', b'r="XFD2"'),
    "1,048,576 rows": lambda xml: xml.replace(b'<row r="3"', b'<row r="999999999999"'),
}


@pytest.mark.parametrize("message", HOSTILE)
def test_a_hostile_workbook_is_refused(api, message):
    response = send(api, repacked(as_xlsx(ROWS), HOSTILE[message]))
    assert response.status_code in (400, 413)
    assert message in response.json()["detail"]


def test_too_many_tables_are_refused(api):
    response = send(api, as_csv([["table"], *([f"t{n}"] for n in range(sheets.MAX_TABLES + 1))]))
    assert response.status_code == 413


def test_a_preview_shows_old_and_new_and_writes_nothing(api):
    api.post("tables", {"source": "erp", "schema": "dbo", "table": "ORDERS", "script": "SELECT 1"})
    before = stored()
    response = send(api, as_csv(ROWS), "?preview=true")
    assert counts(response) == [1, 1, 0]
    assert response.json()["changes"][0] == {
        "row": 3,
        "table": "erp.dbo.ORDERS",
        "action": "update",
        "settings": [
            {"name": "script", "old": "SELECT 1", "new": ""},
            {"name": "active", "old": "true", "new": "false"},
        ],
    }
    for unclear in ("?previw=true", "?preview", "?preview=perhaps"):
        assert send(api, as_csv(ROWS), unclear).status_code == 400
    assert stored() == before


def test_an_import_is_recorded_and_leaves_alone_what_the_file_does_not_say(api):
    api.load("run", LatestRecord="7")
    api.load("other", "other")
    UsedTable.objects.update(active=False, load_type="FULL")
    file = SimpleUploadedFile(
        "t.csv", b"source,schema,table,owner,active,latest_record\nerp,dbo,orders,Sales,,9\n"
    )
    response = api.client.post("/api/v1/tables/import", {"file": file})
    assert counts(response) == [0, 1, 0]
    assert "never sets latest_record" in response.json()["warnings"][0]
    table = UsedTable.objects.get(table="orders")
    assert (table.owner, table.active, table.load_type, table.latest_record) == ("Sales", False, "FULL", "7")
    assert table.revisions.get().history_changes == [["owner", "", "Sales"]]
    assert "tests" in EventLog.objects.get(event_type="CHANGE_TABLE").changed_by
    assert UsedTable.objects.count() == 2


def statements_under_locks(api, file):
    """Those of an import, from the first that locks a row to the commit."""
    with CaptureQueriesContext(connection) as queries:
        counts(send(api, file))
    statements = [query["sql"] for query in queries]
    # Inside a test's transaction, the commit is the release of a savepoint.
    commit = max(index for index, statement in enumerate(statements) if statement.startswith("RELEASE"))
    return list(dropwhile(lambda statement: "FOR NO KEY UPDATE" not in statement, statements[: commit + 1]))


def test_an_import_holds_locks_for_a_few_statements_however_many_tables_it_changes(api):
    send(api, as_csv([["table"], *([f"t{n}"] for n in range(30))]))
    file = as_csv([["table", "owner", "triggers"], *([f"t{n}", f"team {n}", "a, b"] for n in range(40))])

    statements = statements_under_locks(api, file)

    assert 0 < len(statements) <= 6
    assert not [s for s in statements if EventLog._meta.db_table in s or "historical" in s]
    assert EventLog.objects.filter(event_type="CHANGE_TABLE").count() == 30
    for table in UsedTable.objects.all():
        revision = table.revisions.latest()
        assert (table.owner, table.triggers) == (f"team {table.table[1:]}", ["a", "b"])
        assert [getattr(revision, name) for name in SETTINGS] == [getattr(table, name) for name in SETTINGS]


@pytest.mark.parametrize("meanwhile", ["edited", "registered"])
def test_an_import_whose_tables_changed_since_they_were_compared_leaves_nothing(api, environment, meanwhile):
    table_id = api.post("tables", {"source": "erp", "schema": "dbo", "table": "orders"}).json()["id"]
    changes = compare(environment, sheets.read_sheet(as_csv(ROWS)))
    if meanwhile == "edited":
        api.patch(f"tables/{table_id}", {"owner": "Sales"})
    else:
        api.start("run", "Straße")
    before = stored(), UsedTable.revisions.count(), EventLog.objects.count()

    with pytest.raises(Conflict, match="Import the file again"):
        apply(changes)

    assert (stored(), UsedTable.revisions.count(), EventLog.objects.count()) == before


def test_a_load_during_an_import_neither_stops_it_nor_loses_its_watermark(api, environment):
    api.load("before", LatestRecord="7")
    changes = compare(environment, sheets.read_sheet(as_csv(ROWS)))
    api.load("during", LatestRecord="8")
    apply(changes)
    assert UsedTable.objects.values_list("active", "latest_record").get(table="orders") == (False, "8")


def test_an_import_names_tables_that_registered_by_target_and_can_swap_links(api):
    api.load("run", None, Target="dwh.orders", LatestRecord="7")
    header = b"source,schema,table,target,warehouse,warehouse_table\n"
    assert counts(send(api, header + b"erp,dbo,orders,dwh.orders,w,s.a\nerp,dbo,b,,w,s.b\n")) == [1, 1, 0]
    assert api.start("next")["latest_record"] == "7"
    assert counts(send(api, header + b"erp,dbo,orders,dwh.orders,w,s.b\nerp,dbo,b,dwh.b,w,s.a\n")) == [
        0,
        2,
        0,
    ]
    assert UsedTable.objects.get(warehouse_table="s.a").table == "b"
    api.load("by target", None, Target="DWH.B")
    assert UsedTable.objects.count() == 2


def test_an_export_imports_again_unchanged_and_copies_the_registry_to_another_environment(api):
    for settings in (
        {"table": "=cmd|' /C calc'!A0", "source": "-x", "owner": "'@quoted", "triggers": ["a,b", "[c]"]},
        {
            "table": "007",
            "source": "s",
            "script": "  -- first\n+ é;" + "x" * 200_000,
            "deadline": "0 6 * * 1-5",
        },
        {"table": "t", "script": "Password=${PASSWORD};", "max_age_seconds": 60, "active": False},
    ):
        assert api.post("tables", settings).status_code == 201
    api.load("run", None, Target="only a target", LatestRecord="=7")
    printed = io.StringIO()
    call_command("tables", "export", stdout=printed)
    served = api.get("tables", format="csv").getvalue()
    for export in (served, printed.getvalue().encode()):
        assert counts(send(api, export)) == [0, 0, 4]

    assert counts(send(Api(create_key("test", "Test", ["manage"])), served)) == [4, 0, 0]
    production, test = (
        list(Environment.objects.named(name).tables.order_by("pk").values(*SETTINGS))
        for name in ("Production", "Test")
    )
    assert test == production


@pytest.mark.parametrize("spelling", ["1/1/2999", "01.01.2999", "2999-01-01 00:00:00"])
def test_an_export_that_a_spreadsheet_saved_again_changes_nothing(api, spelling):
    api.load("run")
    export = api.get("tables", format="csv").getvalue().decode()
    assert "2999-01-01" in export
    saved = export.replace("2999-01-01", spelling).replace('"true"', "TRUE").replace('""', "")
    assert counts(send(api, saved)) == [0, 0, 1]


def test_importing_takes_the_manage_scope(environment):
    assert send(Api(create_key("pipeline", "Production", ["write", "read"])), as_csv(ROWS)).status_code == 403


def test_the_command_previews_imports_and_refuses(db, tmp_path):
    file, output = tmp_path / "tables.xlsx", io.StringIO()
    file.write_bytes(as_xlsx(ROWS))
    call_command("tables", "import", file, "--preview", stdout=output)
    assert "create erp.dbo.Straße" in output.getvalue()
    assert not UsedTable.objects.exists()
    with pytest.raises(CommandError, match="no environment named 'Prodution'"):
        call_command("tables", "import", file, "--environment", "Prodution")
    call_command("tables", "import", file, stdout=output)
    assert stored() == STORED
