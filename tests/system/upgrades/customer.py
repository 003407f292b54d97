"""Uses a real Yres so that it stores some of everything, for a release's data set."""

import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from re import search

import requests

from tests.support.callers import at, named
from tests.support.launchers import launcher_server
from tests.support.lineage import dataset, event
from tests.support.procedures import OldLogs, call
from tests.support.receivers import webhook
from tests.support.server import Stack, wait_until
from tests.support.warehouses import PostgresDwh

PASSWORD = "correct horse battery"
PAGE = {"PipelineID": "open", "Step": "New rows", "Rows": 500, "EventID": "page 1"}
SECRET_NAME, SECRET_WATERMARK = "feed?token=abc123", "page_token=A1b2C3"
FAR_AHEAD = "2099-01-01T00:00:00Z"

# A user's own view on each of ours. It stops an upgrade that would drop, move or retype one of its columns.
OWN_VIEWS = """
    CREATE SCHEMA reports;
    DO $$ DECLARE v record; BEGIN
        FOR v IN SELECT * FROM pg_views WHERE schemaname IN ('monitoring', 'loadmanagement', 'config', 'log')
        LOOP
            EXECUTE format('CREATE VIEW reports.%I AS TABLE %I.%I', v.viewname, v.schemaname, v.viewname);
        END LOOP;
    END $$;
    CREATE VIEW reports.timeline AS SELECT * FROM Monitoring.ufnModuleStats(1);
    CREATE VIEW reports.table_loads AS SELECT * FROM Monitoring.fxGetTableLoads(1)
"""
_AMENDMENT = """
    UPDATE config_log_setting SET enabled = true;
    UPDATE config_log_processlog SET message1 = 'Removed' WHERE process_id = 'bad';
    UPDATE config_log_setting SET enabled = false
"""
_PEOPLE = f"""
from django.contrib.auth.models import Group, User
from config_log.models import Environment, EnvironmentRole

def user(name):
    return User.objects.create_user(name, password={PASSWORD!r}, is_staff=True)

user("audrey").groups.add(Group.objects.get(name="Auditor"))
for name, role, place in (("tess", "Administrator", "Test"), ("conny", "Consumer", "Production")):
    EnvironmentRole.objects.create(user=user(name), role=role, environment=Environment.objects.named(place))
"""
_CONFIGURATION = """
sources:
  - {source: crm, owner: Sales data, deadline: "0 6 * * 1-5", deadline_zone: Europe/Amsterdam, holidays: NL}
tables:
  - {source: erp, schema: dbo, table: ledger, deadline: "06:00", aliases: [old_erp.dbo.ledger]}
  - {source: crm, schema: dbo, table: accounts, holidays: DE-BY, plannable: false, may_be_empty: true}
  - {source: erp, schema: dbo, table: revenue, depends_on: [crm.dbo.accounts]}
  - {source: erp, schema: dbo, table: forecasts, watermark_may_be_future: true}
products:
  - {name: Board report, owner: Finance, deadline: "07:30", tables: [erp.dbo.ledger]}
alert_rules:
  - {channel: default, owner: Sales data, kind: check_failed}
digests:
  - {channel: default, schedule: "07:00"}
maintenance_windows:
  - {starts_at: 2098-03-02 22:00Z, ends_at: 2098-03-03 06:00Z, source: erp, reason: ERP upgrade}
retention:
  - {log_table: LS_Trans, retention_days: 36500}
"""


class Console:
    """Pages and forms, without a browser."""

    def __init__(self, stack, user, password=PASSWORD):
        self.url, self.session = f"{stack.url}/admin", requests.Session()
        self.session.trust_env = False
        self.get("login/")
        self.post("login/?next=/admin/", username=user, password=password)
        assert "sessionid" in self.session.cookies

    def get(self, path):
        return self.session.get(f"{self.url}/{path}")

    def post(self, path, **form):
        form["csrfmiddlewaretoken"] = self.session.cookies["csrftoken"]
        response = self.session.post(f"{self.url}/{path}", form, allow_redirects=False)
        assert response.status_code in (201, 302), response.text
        return response


class Customer:
    def __init__(self, stack):
        self.stack = stack
        stack.database.start()
        stack.sql("CREATE DATABASE dwh")
        self.dwh = PostgresDwh(stack.database.url(database="dwh"))
        self.dwh.run(
            "CREATE TABLE public.items (insert_audit_key bigint, update_audit_key bigint);"
            "CREATE VIEW public.new_items AS TABLE public.items"
        )
        stack.env |= {"YRES_WAREHOUSE_DWH": self.dwh.url, "YRES_WAREHOUSE_DWH_WRITABLE": "true"}
        # The first sweep, which comes at the start, reads that view.
        stack.start()
        self.key = stack.key("Production", "write", "read", "manage", "configure")
        self.http = stack.http(self.key)
        self.console = Console(stack, stack.admin_user, stack.admin_password)
        self.confined_key = None

    def use_everything(self):
        self.send("POST", "config/apply", data=_CONFIGURATION)
        self.use_the_warehouse()
        self.run_a_night()
        self.name_tables()
        self.send_watermarks()
        self.deliver_for_days()
        self.build_on_a_bad_input()
        self.stack.run("sweep")
        self.be_on_call()
        self.give_access()
        self.remove_what_must_go()
        self.stack.run("sweep")
        self.console.post("audit/verify/")
        wait_until(lambda: not self.stack.sql("SELECT FROM monitoring_job WHERE finished_at IS NULL"))

    def use_the_warehouse(self):
        OldLogs(self.dwh).load(5, datetime.fromisoformat("2024-03-04 02:00"), "imported")
        self.stack.run("warehouse", "import-history", "dwh")
        self.stack.run("warehouse", "install", "dwh")
        logged = {"PipelineID": "procedure", "Step": "End load", "Status": "Success", **named("merged")}
        self.dwh.run(call("postgres", **logged))
        wait_until(lambda: self.find("loads", pipeline_id="procedure"))

        link = {"warehouse": "dwh", "warehouse_table": "public.items", "history": "audit_keys"}
        self.post("tables", {"source": "erp", "schema": "dbo", "table": "items", **link})
        load_id = self.load("undone", "items", LatestRecord=7)["load_id"]
        self.dwh.run("INSERT INTO public.items VALUES (%s)", load_id)
        confirm = self.post(f"loads/{load_id}/rollback", {})["confirm"]
        self.post(f"loads/{load_id}/rollback", {"confirm": confirm, "reason": "Test rows"})

    def run_a_night(self):
        post, report = self.post, self.report
        table = post("tables", {"source": "erp", "schema": "dbo", "table": "orders", "deadline": "06:00"})
        post(f"tables/{table['id']}/watermark", {"latest_record": "2024-03-01", "reason": "Coming on board"})
        report("night", "Start workflow", Process="Workflow")
        post("workload", {"Workflow": "night", "Tables": [named(t) for t in ("orders", "équipe", "stock")]})
        post("workload", {"Workflow": "second", "Tables": [named("orders")]})
        report("good", "Start load", None, "orders", LoadType="DELTA", ETL_Date=at(0))
        report("good", "Counted rows", Rows=9125, Metrics={"sink": {"ms": 14913}})
        report("good", "End load", "Succeeded", Rows=9128, LatestRecord="2024-03-05")
        report("bad", "Load DWH", "Failed", "équipe", Log='It said "no"\r\n')
        post("process-log/error", {"processID": "bad", "spName": "spLoadDWH", "message1": "Timeout"})
        report("night", "End Workflow", "Succeeded", Process="Workflow")
        post(
            "ssis/events",
            {"Event": "OnBeginEvent", "ExecutionInstanceGUID": "package", "PackageName": "Load"},
        )
        post("adf/runs", {"value": [{"runId": "mirrored", "pipelineName": "Copy", "status": "Succeeded"}]})
        post("event-log", {"EventType": "ALTER_TABLE", "ObjectName": "orders", "ChangedBy": "dba"})
        load_id = report("open", "Start load", None, "customers", Heartbeats=True)["load_id"]
        post(f"loads/{load_id}/heartbeat", {})
        post("load-status", PAGE)

    def name_tables(self):
        for table in ("Clients", "klanten", SECRET_NAME):
            self.load(f"first of {table[:4]}", table)
        (merged,), (kept,) = (self.find("tables", table=table) for table in ("klanten", "Clients"))
        self.post(f"tables/{merged['id']}/merge", {"into": kept["id"], "reason": "One table"})
        self.post("load-status", {"PipelineID": "alike", "Table": "stock", "Status": "Success"})
        renamed = dataset("sales.archive", change="RENAME", previous="sales.old")
        self.post("lineage", event("COMPLETE", "before", 1, "sales.old"))
        self.post("lineage", event("COMPLETE", "rename", 2, renamed))

    def send_watermarks(self):
        values = {
            "versions": ["0x07D1"],
            "changes": ["16/B374D848"],
            "dates": ["13/11/2023"],
            "tokens": [SECRET_WATERMARK],
            "forecasts": [FAR_AHEAD],
            "numbers": [20, 10, "soon"],
        }
        for table, sent in values.items():
            for number, value in enumerate(sent):
                self.load(f"{table} {number}", table, LatestRecord=value)
        self.load("voided", "voided", LatestRecord=1)
        self.report("voided", "Check totals", "Failed", Log="Rows are missing")

    def deliver_for_days(self):
        """Ten nights of which one is late and one is missed, so that there is also a habit to forecast by."""
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        for days in (10, 9, 8, 7, 6, 5, 3, 2, 1):
            start = midnight - timedelta(days=days, hours=-7 if days == 7 else -2)
            run, end = f"ledger {days}", start + timedelta(minutes=10)
            self.report(run, "Start load", None, "ledger", DateTime=start.isoformat())
            self.report(run, "End load", "Succeeded", DateTime=end.isoformat(), Rows=100)

    def build_on_a_bad_input(self):
        self.post("checks", {**named("orders"), "Check": "unique id", "Passed": False, "FailingRows": 4})
        self.load("built", "revenue", Inputs=["erp.dbo.orders", "dwh.public.new_items", "elsewhere.stock"])

    def be_on_call(self):
        first, second, *_ = self.find("incidents", kind="failed")
        self.post(f"incidents/{first['id']}/acknowledge", {})
        self.post(f"incidents/{first['id']}/note", {"text": "Asked the source's team"})
        self.post(
            f"incidents/{second['id']}/mute", {"until": (datetime.now(UTC) + timedelta(days=7)).isoformat()}
        )
        (refused,) = self.find("incidents", kind="watermark_refused")
        self.post(f"incidents/{refused['id']}/dismiss", {"reason": "A test run"})
        self.post("reruns", {"WorkflowID": "night", "reason": "The source is back"})
        self.console.post("dwhlogs/clear-count/", last_line_id=1)
        self.console.post("alerts/alertrule/test/", channel="default")
        self.console.post("monitoring/auditchannel/add/", channel="default")
        self.console.post("lineage/matches/", name="elsewhere.stock", answer="no")

    def give_access(self):
        self.stack.run("shell", "--command", _PEOPLE)
        (test,) = self.stack.sql("SELECT id FROM config_log_environment WHERE name = 'Test'")
        made = Console(self.stack, "tess").post(
            "yres/apikey/add/", name="of Tess", environment=test["id"], scopes="read"
        )
        self.confined_key = search(r"yres_[0-9a-f]{64}", made.text)[0]
        self.stack.run("reader", "create", "contractor", "--environment", "Test")
        self.stack.sql(OWN_VIEWS)

    def remove_what_must_go(self):
        """An old load by retention, and a sealed text by hand."""
        self.report("expired", "End load", "Succeeded", "Clients", DateTime=at(0))
        self.stack.run("sweep")
        self.stack.run("retention", "--environment", "Production")
        self.stack.sql(_AMENDMENT)

    def send(self, method, path, **options):
        response = self.http.request(method, f"{self.stack.url}/api/v1/{path}", **options)
        assert response.ok, response.text
        return response.json()

    def find(self, path, **filters):
        return self.send("GET", path, params=filters)["results"]

    def post(self, path, body):
        return self.send("POST", f"{path}?raise=false", json=body)

    def report(self, run, step, status=None, table=None, **rest):
        return self.post(
            "load-status", {"PipelineID": run, "Step": step, "Status": status, **named(table), **rest}
        )

    def load(self, run, table, **rest):
        self.report(run, "Start load", None, table)
        return self.report(run, "End load", "Succeeded", **rest)


@contextmanager
def new_customer():
    with tempfile.TemporaryDirectory() as folder, webhook() as channel, launcher_server() as launcher:
        stack = Stack(
            folder,
            YRES_SWEEP_SECONDS="86400",
            YRES_PUBLIC_URL="http://yres.example.com",
            YRES_ALERT_DEFAULT=channel.url,
            YRES_LAUNCHER_NIGHT=f"http://{launcher.host}/",
        )
        try:
            yield Customer(stack)
        finally:
            stack.stop()
