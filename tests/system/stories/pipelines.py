"""Puts a story's actions to Yres, as calls of the API in an environment of the story's own."""

from datetime import UTC, datetime, timedelta

from config_log.models import Environment
from loadmanagement.models import UsedTable
from monitoring.ingest.reports import read_report
from tests.support.callers import Api
from tests.system.stories.script import FOREIGN, FUTURE, ITEMS, OLD_ORDERS, ORDERS, TARGET, TIMEOUTS
from yres.access.keys import create_key
from yres.lib.api.callers import Scope

BEGINNING = datetime(2024, 3, 5, 2, 0, tzinfo=UTC)

# In each but times, the order of the texts differs from that of the values, or some look like numbers.
NOTATIONS = {
    "number": str,
    "time": lambda value: (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=value)).isoformat(),
    "row version": lambda value: f"{value:016x}",
    "log sequence number": lambda value: f"{value // 16:X}/{value % 16:08X}",
}
VALUES = {name: {spell(value): value for value in range(1, 600)} for name, spell in NOTATIONS.items()}


def moment(seconds):
    return BEGINNING + timedelta(seconds=seconds)


def name_of(source, schema, table):
    return ".".join(filter(None, (source, schema, table)))


def read_mapped_report(parameters):
    """Only the OpenLineage adapter can give a map index, so stories carry theirs in `Metrics`."""
    report = read_report(parameters)
    report.map_index = (report.metrics or {}).get("map_index")
    return report


class Pipelines:
    """The callers of one environment. Each story is rolled back, so the next one finds it as new."""

    def __init__(self, environment):
        self.environment, self.api = environment, Api(create_key("stories", environment, Scope.values))
        self.environment_id = Environment.objects.named(environment).pk
        self.table_ids = {}
        for name in (ORDERS, ITEMS, OLD_ORDERS):
            parts = dict(zip(("source", "schema", "table"), name.split("."), strict=True))
            table = UsedTable(environment_id=self.environment_id, timeout_seconds=TIMEOUTS[name], **parts)
            table.save()
            self.table_ids[name] = table.pk

    def begin(self, story):
        self.spell, self.values = NOTATIONS[story.notation], VALUES[story.notation]
        if story.target_is_known:
            assert self.api.patch(f"tables/{self.table_ids[ORDERS]}", {"target": TARGET}).status_code == 200

    def post(self, path, body=None, refusals=()):
        response = self.api.post(path, body or {})
        if response.status_code in refusals:
            return None
        assert response.status_code in (200, 201), f"{path} answers {response.status_code}: {response.text}"
        return response.json()

    def read(self, path):
        return self.api.get(path).json()["results"]

    def value(self, text):
        """The number that a watermark stands for. One that no story should make is left as it is."""
        return self.values.get(text, text)

    def send(self, report):
        reply = self.post("load-status?raise=false", self._body(report))
        assert reply["logged"], f"The report is not logged: {reply}"
        return reply

    def send_batch(self, reports):
        return self.post("load-status/batch", {"events": [self._body(report) for report in reports]})

    def plan(self, workflow, tables):
        parts = ("Source", "SourceSchema", "SourceTable")
        listed = [dict(zip(parts, table.split("."), strict=True)) for table in tables]
        return self.post("workload", {"Workflow": workflow, "Tables": listed}, refusals=[409])

    def to_retry(self, workflow):
        reply = self.post("workload", {"Workflow": "retry", "RetryOf": workflow, "Execute": False})
        return {
            name_of(it["source"], it["schema"], it["table"]) for it in reply["planned"] + reply["skipped"]
        }

    def heartbeat(self, load_id):
        return self.post(f"loads/{load_id}/heartbeat")

    def release(self, load_id):
        return self.post(f"loads/{load_id}/release", {"reason": "It hangs."}, refusals=[409])

    def set_watermark(self, table, value):
        body = {"latest_record": self.spell(value), "reason": "Counted in the warehouse."}
        self.post(f"tables/{self.table_ids[table]}/watermark", body)

    def merge(self):
        body = {"into": self.table_ids[ORDERS], "reason": "They are one table."}
        return self.post(f"tables/{self.table_ids[OLD_ORDERS]}/merge", body, refusals=[409])

    def _body(self, report):
        body = {
            "PipelineID": report.run,
            "Step": report.step,
            "Status": report.status,
            "EventID": "only",
            "DateTime": report.dated is not None and moment(report.dated).isoformat(),
            "WorkflowID": report.workflow,
            "PipelineName": report.name,
            "LoadType": report.load_type,
            "LatestRecord": self._latest_record(report.value),
            "Heartbeats": report.heartbeats,
            "OwnPlansOnly": report.own_plans_only,
            "Metrics": report.map_index is not None and {"map_index": report.map_index},
        }
        if report.table is None:
            body["Process"] = "Workflow"
        elif report.table != TARGET:
            parts = [f"[{part}]" if report.brackets else part for part in report.table.split(".")]
            body |= zip(("Source_system", "Schema", "Table"), parts, strict=True)
        if report.table == TARGET or report.with_target:
            body["Target"] = TARGET
        return {name: value for name, value in body.items() if value}

    def _latest_record(self, value):
        if isinstance(value, int):
            return self.spell(value)
        return {FUTURE: "2062-01-01T00:00:00", FOREIGN: "page-seven"}.get(value, value)
