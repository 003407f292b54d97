"""Export, apply and export again changes nothing, whatever the names and texts are."""

from datetime import UTC, datetime, timedelta
from random import Random

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from config_log.models import EventLog
from monitoring.alerts.models import AlertRule, Digest, MaintenanceWindow, SourceExpectation
from monitoring.configuration.documents import Null, read_document, write_document
from monitoring.configuration.schema import json_schema
from monitoring.lineage.models import Product
from monitoring.retention.models import RetentionPolicy

NAMES = [
    *("no", "null", "NULL", "~", "1.10", "007", "1e3", "06:00", "18:30", "2024-01-01", "=", "<<", "---", "-"),
    *("a", "b", "a.b", "b.c", "a, b", "a;b", "[x]", "[x].[y]", '"', "it's", "a: b", "a #b", "*a", "&a", "!a"),
    *("{a}", "%a", "@a", "|", "Straße", "表", "🙂", "a\tb", "a\nb", "a\u2028b", "a\ufeffb", "x " * 90 + "x"),
    *("s3://bucket/a", "/data/a.csv", "\\\\host\\a", "password=hunter2"),
]
SCRIPTS = [
    "a\n",
    "a\n\n",
    "\n a",
    "  a\nb",
    "a \nb",
    "a\r\nb\r\n",
    "\ta\n\tb",
    "a\x85b",
    "# a\n---\n...",
    "null",
]
DEADLINES = [
    {},
    {"deadline": "06:00"},
    {"deadline": "*/5 * * * *"},
    {"max_age_seconds": 60},
    {"holidays": "NO"},
]


def fill(api, random):
    environment, name = api.environment, lambda: random.choice(NAMES)

    def some(**values):
        return {key: value for key, value in values.items() if random.random() < 0.5}

    # Both are `a.b.c`.
    api.post("tables", {"source": "a", "table": "b.c"})
    api.post("tables", {"source": "a", "schema": "b", "table": "c"})
    for number in range(12):
        others = some(source=name(), schema=name(), owner=name(), triggers=[name(), name()], active=False)
        others |= some(script=random.choice(SCRIPTS), target=f"{name()}.{number}", depends_on=["a.b.c"])
        others |= some(aliases=[f"{name()}.old{number}"], open_end_date="none", history="scd2")
        assert api.post("tables", {"table": name(), **others, **random.choice(DEADLINES)}).status_code in (
            201,
            409,
        )
    # As a form would store it.
    SourceExpectation.objects.create(environment=environment, source="crm", owner="password=hunter2")
    tables = list(environment.tables.order_by("pk"))
    start = datetime(2099, 1, 1, microsecond=random.choice([0, 123456]), tzinfo=UTC)
    here = {"environment": environment}
    for text in random.sample(NAMES[2:], 4):
        SourceExpectation.objects.create(
            **here, source=text, **some(owner=name()), **random.choice(DEADLINES)
        )
        product = Product.objects.create(**here, name=text, **random.choice(DEADLINES))
        product.tables.set([random.choice(tables[:2]), *random.sample(tables, 3)])
        AlertRule.objects.create(**here, channel="ops", **some(source="a", owner=name(), kind="late"))
        Digest.objects.create(**here, channel="ops", **some(schedule="18:30", zone="Europe/Oslo"))
        scope = random.choice([{}, {"source": "a"}, {"table": random.choice(tables)}])
        ends_at = start + timedelta(days=random.choice([1, 2]))
        MaintenanceWindow.objects.create(**here, starts_at=start, ends_at=ends_at, reason=name(), **scope)
    RetentionPolicy.objects.add_defaults()
    environment.retention_policies.filter(log_table="LoadLog").update(
        **some(retention_days=3650, active=False)
    )


@pytest.mark.parametrize("seed", range(3))
def test_an_export_changes_nothing_where_it_came_from_and_makes_a_copy_elsewhere(production, testing, seed):
    fill(testing, Random(seed))
    exported, events = testing.export(), EventLog.objects.count()

    assert "hunter2" not in exported
    assert not testing.apply(exported, prune=True)["changed"]
    assert (testing.export(), EventLog.objects.count()) == (exported, events)

    production.apply(exported)
    assert production.export() == exported
    assert not production.diff(exported, prune=True)["changed"]
    jsonschema.Draft7Validator(json_schema()).validate(yaml.safe_load(exported))


PIECES = st.sampled_from([*NAMES, *SCRIPTS, " ", "\n"]) | st.text(st.characters(codec="utf-8"), max_size=3)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(PIECES, max_size=4).map("".join))
def test_any_text_reads_back_as_it_was_written(text):
    sections = [{"first": [{"text": text}]}, {"second": text}]
    written = "\n".join(map(write_document, sections))
    read = read_document(written.encode())

    assert read == yaml.safe_load(written) == sections[0] | sections[1]
    assert not isinstance(read["second"], Null)
