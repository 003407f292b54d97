"""Files as people write them, and their mistakes."""

import re

import jsonschema
import pytest
import yaml

from config_log.models import EventLog
from loadmanagement.models import UsedTable
from monitoring.configuration.documents import MAX_FILE_BYTES, MAX_ITEMS
from monitoring.configuration.sections import SECTIONS
from tests.support.server import ROOT

EXPORTED = """\
sources:
- source: erp
  deadline: '18:30'
  holidays: 'NO'

tables:
- source: erp
  table: '1.10'
  triggers:
  - 'on'
  - 'null'
  deadline: 06:00
- source: erp
  table: 'no'
  script: |
    SELECT 'é' # all
      FROM t
  active: false
  deadline: 06:00
- source: erp
  table: 'null'

products:
- name: '2024-01-01'
  tables:
  - erp.1.10
  - erp.no

maintenance_windows:
- starts_at: '2099-01-01T21:00:00Z'
  table: erp.no
  ends_at: '2099-01-02T00:00:00Z'
  reason: '010'
"""
TYPED = """\
---
# Our tables.
x-nightly: &nightly
  source: erp
  deadline: 6:00   # local time

products:
    - name: 2024-01-01
      tables: [ERP.no, "[erp].[1.10]"]
tables:
  - <<: *nightly
    table: no
    Active: no
    script: |
      SELECT 'é' # all
        FROM t

  - {<<: [*nightly], table: !!str 1.10, triggers: [on, null], owner: ~}
  - <<: *nightly
    table: null
    deadline:
sources:
  - {source: erp, deadline: 18:30, holidays: NO}
digests:
maintenance_windows:
  - starts_at: 2099-01-01 22:00:00+01:00
    ends_at: 2099-01-02
    reason: 010
    table: erp.no
---
"""
SAVED = {
    "as exported": EXPORTED.encode(),
    "as typed": TYPED.encode(),
    "by Notepad": TYPED.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": TYPED.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_write_it_gives_the_same_configuration(production, form):
    assert production.apply(SAVED[form])["created"] == 6
    assert production.export() == EXPORTED
    assert not production.diff(SAVED[form], prune=True)["changed"]


@pytest.mark.parametrize(
    ("typed", "script"),
    [
        ("SELECT 1  # all of it", "SELECT 1"),
        ("'SELECT * FROM #orders' #quoted", "SELECT * FROM #orders"),
        (">-\n    dbt run\n    --select a\n    --full-refresh", "dbt run --select a --full-refresh"),
        (">-\n    SELECT 1\n    FROM a -- all\n", "SELECT 1 FROM a -- all"),
    ],
)
def test_a_script_that_loses_nothing_is_read(production, typed, script):
    production.apply(f"tables:\n- table: a #the first\n  script: {typed}\n  owner: # nobody yet\n")

    assert UsedTable.objects.get().script == script


def test_a_dotted_name_makes_no_second_table(production):
    production.apply("tables:\n- {source: erp, schema: dbo, table: orders}\n")

    reply = production.send("tables:\n- table: ERP.dbo.orders\n  owner: Sales\n", prune=True)

    assert reply.json()["detail"] == (
        "Line 2: table: Give the parts of this table's name apart (source: erp, schema: dbo, table: orders)."
    )
    assert UsedTable.objects.get().active


GOOD = "sources:\n- source: erp\ntables:\n- table: a\n"
WINDOW = "maintenance_windows:\n- starts_at: 2099-01-02\n  reason: r\n"
MISTAKES = {
    "  dedline: 06:00": "Line 5: The key 'dedline' is unknown. Did you mean deadline?",
    "defaults: &d {}": "Line 5: The key 'defaults' is unknown. There are sources, tables",
    "  owner: x\n  owner: y": "Line 6: owner is given in line 5 already.",
    "  load_type: x\n  LoadType: y": "Line 6: load_type is given in line 5 already.",
    "tables: []": "Line 5: tables is given in line 3 already.",
    "- table: '[A]'": "Line 5: [A] is listed in line 4 already.",
    "- owner: x": "Line 5: table is required.",
    "- table:": "Line 5: table has no value.",
    "- b": "Line 5: Give the table's settings by name",
    "  active:": "Line 5: active has no value.",
    "  active: x\n- table: b\n  deadline: x": "Line 5: active is neither true nor false.\nLine 7: deadline",
    "  timeout_seconds: 0": "Line 5: timeout_seconds: Ensure this value is greater",
    "  deadline: 06:00\n  max_age_seconds: 5": "Line 6: max_age_seconds: Give a deadline or a maximum age",
    "  deadline: */5 * * * *": "Line 5: This is not valid YAML",
    "  target: [dw].[a]": "Line 5: This is not valid YAML",
    "  target: [dw]": "Line 5: target is not a single value.",
    "  triggers: [[a]]": "Line 5: triggers is not a list of names.",
    "  owner: 'x\n- table: b\n": "Line 5: This is not valid YAML",
    "  owner x\n- table: b": "Line 5: This is not valid YAML",
    "\towner: x": "Line 5: This is not valid YAML",
    "  owner: \udce9": "Line 5: This is not UTF-8",
    "  owner: !!python/name:os.getcwd x": "Line 5: The tag",
    "  owner: *nobody": "Line 5: There is no &nobody above.",
    "  triggers: &t [*t]": "Line 5: There is no &t above.",
    "  owner: #data-team": "Line 5: #data-team is read as a comment. Quote the value",
    "  script: SELECT 'é'\n    FROM ##orders": "Line 6: ##orders is read as a comment.",
    "  script: DELETE a -- old rows\n    WHERE old": "Line 5: These lines are joined, so the -- would hide",
    "  script: >\n    DELETE a -- old rows\n    WHERE old": "Line 5: These lines are joined",
    "  <<: x": "Line 5: << takes an alias",
    "---\ntables: []": "Line 6: A second document",
    "  script: Server=x;Password=hunter2;": "Line 5: script holds a secret",
    "  depends_on: [b]": "Line 5: depends_on: 'b' is no registered table.",
    "- table: b\n  aliases: [a]": "Line 6: aliases: a already means a.",
    "  <<: &w {warehouse: dwh, warehouse_table: s.t}\n- {table: b, <<: *w}": "Line 5: warehouse_table",
    "products: x": "Line 5: products: This is no list.",
    "products:\n- name: p": "Line 6: tables is required.",
    "products:\n- name: p\n  tables:\n  - a\n  - aa": "Line 9: tables: 'aa' is no registered table. The near",
    "products:\n- {name: p, tables: a}\n- {name: P, tables: a}": "Line 7: This product is listed in line 6",
    "alert_rules:\n- channel: opps": "Line 6: channel: There is no channel opps: YRES_ALERT_OPPS is not set.",
    "alert_rules:\n- channel: ops\n  kind: bad": "Line 7: kind: Value 'bad' is not a valid choice.",
    "digests:\n- channel: ops\n  zone: Mars": "Line 7: zone: Unknown time zone.",
    f"{WINDOW}  ends_at: 2099-01-01": "Line 8: ends_at: It must be after the start.",
    f"{WINDOW}  ends_at: 03/04/2099": "Line 8: ends_at is ambiguous",
    f"{WINDOW}  ends_at: 2099-01-03\n  table: a\n  source: erp": "Line 10: source: Give a source or a table",
    f"{WINDOW}  ends_at: 2099-01-03\n  source:": "Line 9: source: It has no value.",
    "retention:\n- log_table: EventLog": "Line 6: log_table: It is none of LS_Trans",
    "retention:\n- log_table: LoadLog\n  retention_days: 1": "Line 7: retention_days: Ensure",
    "retention_enabled: soon": "Line 5: retention_enabled is neither true nor false.",
}


def test_a_mistake_names_its_line_and_changes_nothing(production):
    events = EventLog.objects.count()
    for mistake, message in MISTAKES.items():
        response = production.send(f"{GOOD}{mistake}\n".encode(errors="surrogateescape"))

        assert response.status_code == 400, mistake[:100]
        assert response.json()["detail"].startswith(message), response.json()["detail"]
    assert "no-break space" in production.send(f"{GOOD}  owner:\xa0x\n- table: b").json()["detail"]
    assert production.export() == "tables: []\n"
    assert EventLog.objects.count() == events


def test_a_file_that_lost_its_content_prunes_nothing(production):
    production.apply(GOOD)
    for file in (
        "",
        "# Nothing\n",
        "{}",
        "x-anchors: []",
        "<html>502 Bad Gateway</html>",
        '{"detail": "No key."}',
    ):
        assert production.send(file, prune=True).status_code == 400, file
    assert UsedTable.objects.get().active


def test_a_file_past_a_limit_is_refused(production):
    laughs = "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    merges = "".join(f"x-{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(30))
    repeated = "".join(f"- {{table: t{n}, aliases: *a}}\n" for n in range(600))
    for file, message in {
        f"x-0: &a0 a\n{laughs}": "Line 7: A file holds at most",
        f"x-0: &a0 {{a: b}}\n{merges}": "Line 7: A file holds at most",
        f"x-0: &a {'a' * 1024**2}\ntables: [{'*a, ' * 100}]": "Line 2: A file holds at most",
        f"tables: {'[' * 100}": "Line 1: This is nested more than",
        "tables:\n" + "- a\n" * (MAX_ITEMS + 1): f"Line {MAX_ITEMS + 2}: A list holds at most",
        f"x-0: &a {'a,' * 999}\ntables:\n{repeated}": "Line 503: A file's lists hold at most",
        "#" * (MAX_FILE_BYTES + 1): "larger than 10 MB",
    }.items():
        response = production.send(file)

        assert response.status_code == 413, response.json()
        assert message in response.json()["detail"]
    # Here it may be the parser that refuses, in its own words.
    assert "nest" in production.send(f"tables: {'[' * 1_000_000}").json()["detail"]


def test_the_schema_takes_an_export_and_finds_mistakes(production):
    schema = production.get("config/schema").json()
    jsonschema.Draft7Validator.check_schema(schema)
    is_valid = jsonschema.Draft7Validator(schema).is_valid

    assert is_valid(yaml.safe_load(EXPORTED))
    assert is_valid({"x-shared": {}, "tables": [{"table": 1.1, "owner": None}]})
    for table in ({"tabel": "a"}, {}, {"table": "a", "timeout_seconds": 0}, {"table": "a", "history": "x"}):
        assert not is_valid({"tables": [table]})


def test_the_example_in_the_manual_applies(production):
    example = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[0]
    assert {change["kind"] for change in production.apply(example)["changes"]} == {
        "environment",
        *(section.noun for section in SECTIONS.values()),
    }
