"""One bad night, played again and again on new tables. Sweeps must make the same of it each time."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.system.faults.callers import Caller, becomes
from tests.system.faults.gates import Gate

INPUTS = {
    "orders": [],
    "sales": ["orders"],
    "revenue": ["sales"],
    "customers": [],
    "segments": ["customers"],
    "rates": [],
}
HEALTH = {
    "orders": "failed",
    "sales": "stale",
    "revenue": "late",
    "customers": "suspect",
    "segments": "stale",
    "rates": "ok",
}
INCIDENTS = [("check_failed", ["customers", "segments"]), ("failed", ["orders", "revenue", "sales"])]
DELIVERIES = {
    "rates": ["on_time"] * 3 + ["late"] + ["on_time"] * 4,
    "revenue": ["on_time"] * 7 + ["missed"],
}
DAYS = 8

# Where a sweep can be stopped: the row that it writes, and what tells it from the rows of other work.
WRITES = {
    "forecast": ("alerts_forecast", "NEW.environment_id = {}"),
    "staleness": ("alerts_finding", "NEW.kind = 'stale_input'"),
    "failed check": ("alerts_symptom", "NEW.kind = 'check_failed'"),
    "joining a root": ("alerts_symptom", "NEW.is_effect"),
    "announcement": ("alerts_notice", "NEW.environment_id = {}"),
    "deliveries": ("alerts_delivery", "NEW.environment_id = {}"),
}

OF_TABLES = """
    SELECT t.source, t.table, {} FROM monitoring.{}
    JOIN loadmanagement_usedtable t ON t.id = TableID AND t.source LIKE 'night%'
"""
FACTS = {
    "health": OF_TABLES.format("Health, HealthCause, LastGoodAt", "vwUsedTables"),
    "forecasts": OF_TABLES.format("State, ExpectedAt, DueAt", "vwForecasts"),
    "deliveries": OF_TABLES.format("DueAt, Outcome, DeliveredAt", "vwDeliveries"),
    "incidents": """
        SELECT t.source, i.kind, array_agg(t.table::text ORDER BY t.table) AS tables
        FROM alerts_incident i JOIN alerts_symptom s ON s.incident_id = i.id AND s.cleared_at IS NULL
        JOIN loadmanagement_usedtable t ON t.id = s.table_id AND t.source LIKE 'night%'
        GROUP BY t.source, i.id
    """,
}


class Nights(Caller):
    def __init__(self, stack, alerts):
        super().__init__(stack, environment="Nights")
        self.alerts, self.sources = alerts, []
        # So long ago that the forecast has given up on what did not load, and the clock changes nothing.
        self.began = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=9)
        (environment,) = stack.sql("SELECT id FROM config_log_environment WHERE name = 'Nights'")
        self._gates = {
            work: Gate(stack, f"INSERT ON {table}", condition.format(environment["id"]))
            for work, (table, condition) in WRITES.items()
        }

    def during(self, work):
        return self._gates[work].holding(self._play)

    def _play(self):
        """After a good week, orders fails and customers fails a check. Revenue does not load at all."""
        self.sources.append(source := f"night_{len(self.sources):04}")
        check = {
            "Check": self.alerts.expect(f"{source} is unique"),
            "Passed": False,
            "DateTime": self._at(0, 36),
        }
        self.send("checks", {"Source_system": source, "Schema": "dwh", "Table": "customers", **check})
        events = [
            event
            for days_ago in reversed(range(DAYS))
            for table in INPUTS
            if days_ago or table != "revenue"
            for event in self._load(source, table, days_ago)
        ]
        assert self.send("load-status/batch", {"events": events})["stored"] == len(events)
        deadline = {"deadline": f"{self.began + timedelta(hours=2):%H:%M}", "deadline_zone": "UTC"}
        query = 'SELECT id FROM loadmanagement_usedtable WHERE source = %s AND "table" = ANY (%s)'
        for table in self.stack.sql(query, [source, list(DELIVERIES)]):
            self.send(f"tables/{table['id']}", deadline, "PATCH")

    def _load(self, source, table, days_ago):
        minute = 10 * list(INPUTS).index(table) + (180 if (table, days_ago) == ("rates", 4) else 0)
        run = {"PipelineID": f"{source} {table} {days_ago}", "Source_system": source, "Schema": "dwh"}
        run |= {"Table": table, "Inputs": [f"{source}.dwh.{each}" for each in INPUTS[table]]}
        end = {"Status": "Succeeded"}
        if (table, days_ago) == ("orders", 0):
            end = {"Status": "Failed", "Log": self.alerts.expect()}
        yield run | {"Step": "Start load", "DateTime": self._at(days_ago, minute)}
        yield run | {"Step": "End load", "DateTime": self._at(days_ago, minute + 5), **end}

    def _at(self, days_ago, minute):
        return (self.began + timedelta(days=-days_ago, minutes=minute)).isoformat()

    def _facts(self, subject):
        """By source, its rows without the source's name."""
        found = defaultdict(list)
        for row in self.stack.sql(FACTS[subject]):
            source, *values = row.values()
            found[source].append(tuple(v.replace(source, "") if isinstance(v, str) else v for v in values))
        return defaultdict(list, {source: sorted(rows) for source, rows in found.items()})

    def assert_all_is_well(self):
        """Call it after the last kill. It plays one more night, to which nothing happens."""
        self._play()
        calm = self.sources[-1]

        def outcomes():
            rows = self._facts("deliveries")[calm]
            return {table: [row[2] for row in rows if row[0] == table] for table in DELIVERIES}

        becomes(lambda: dict(row[:2] for row in self._facts("health")[calm]), HEALTH)
        becomes(lambda: self._facts("incidents")[calm], INCIDENTS)
        becomes(lambda: [row[0] for row in self._facts("forecasts")[calm]], sorted(INPUTS))
        becomes(outcomes, DELIVERIES)
        becomes(lambda: self._differences(calm), {})

    def _differences(self, calm):
        return {
            (subject, source): (facts[source], facts[calm])
            for subject in FACTS
            for facts in [self._facts(subject)]
            for source in self.sources
            if facts[source] != facts[calm]
        }

    def __str__(self):
        return f"{len(self.sources) - 1} nights of {len(INPUTS)} tables"
