from datetime import timedelta
from random import Random

import pytest

from monitoring.alerts.deadlines.record import record_deliveries
from monitoring.alerts.trends.fitting import rising
from monitoring.alerts.trends.sweep import measure_growth
from tests.support.deliveries import march
from tests.support.staff import Staff


def test_a_load_that_creeps_from_14_to_96_minutes_heads_the_list(night):
    night.go_to(march(12, 12))
    # By table: over how many days it loaded, and the minutes and rows of so many days ago.
    tables = {
        "creeps": (365, lambda back: (96 - 82 * back / 364, 1000)),
        "triples": (70, lambda back: (6 - 4 * back / 69, 50_000 - 500 * back)),
        "outlier": (70, lambda back: (400 if back == 1 else 20, 10**7 if back == 1 else 5000)),
        "weekly": (70, lambda back: (200 if back % 7 < 2 else 10, 90_000 if back % 7 < 2 else 5000)),
    }
    for name, (days, describe) in tables.items():
        night.table(name, deadline="04:00" if name == "creeps" else "")
        night.send(
            *(
                report
                for back in reversed(range(days))
                for minutes, rows in [describe(back)]
                for report in night.reports(name, at=march(12 - back, 2), seconds=60 * minutes, Rows=rows)
            )
        )
    record_deliveries(night.now)
    assert measure_growth(night.now) == 4

    viewer = Staff("viewer", "Viewer")
    page = viewer.open("trends/")
    text = page.section("trends")
    assert "CSV erp.dbo.creeps From 14m 00s to 1h 36m in 53 weeks. A week now adds 1m 35s." in text
    # With 24 minutes to spare, that takes 110 days.
    assert "reaches its deadline around 30 June 2024" in text
    assert "erp.dbo.triples From 2m 10s to 6m 02s in 10 weeks" in text
    assert "outlier" not in text
    assert "weekly" not in text
    assert page.html.count('title="Week of') == 53 + 10
    larger = viewer.open("trends/", by="larger").section("trends")
    assert larger.count("erp.dbo.") == 1
    assert "erp.dbo.triples From 17,000 rows to 50,250 rows" in larger
    exported = b"".join(viewer.get("trends/", export="csv").streaming_content).decode("utf-8-sig")
    assert exported.splitlines()[1].endswith(',"2024-06-30"')
    type(night.environment).objects.named("Test")
    assert "No load is getting slower" in viewer.open("trends/", environment="Test").text()


def test_a_table_is_measured_daily_and_when_its_past_changes(night):
    night.load()
    assert [measure_growth(night.now), measure_growth(night.now)] == [1, 0]
    night.wait(hours=1)
    night.load()
    assert measure_growth(night.now) == 0
    night.load(at=night.now - timedelta(days=30))
    assert measure_growth(night.now) == 1
    night.wait(hours=1)
    measure_growth(night.now)
    night.wait(hours=23)
    assert measure_growth(night.now) == 0
    night.wait(hours=1)
    assert measure_growth(night.now) == 1


@pytest.mark.parametrize(
    ("minutes", "span"),
    [
        pytest.param(lambda week: 14 + 1.5 * week, 53, id="all year"),
        pytest.param(lambda week: 14 * 1.04**week, 53, id="ever faster"),
        pytest.param(lambda week: 20 + 5 * max(week - 42, 0), 13, id="only lately"),
        pytest.param(lambda week: 20, None, id="flat"),
        pytest.param(lambda week: 20 if week < 20 else 60, None, id="one step"),
        pytest.param(lambda week: 300 if week == 52 else 20, None, id="one odd week"),
        pytest.param(lambda week: 60 if week % 4 == 0 else 20, None, id="monthly"),
        pytest.param(lambda week: 14 + 1.5 * week if week < 50 else 14, None, id="mended"),
        pytest.param(lambda week: 14 + 1.5 * week if week < 40 else None, None, id="stopped"),
        pytest.param(lambda week: 0.1 + week / 100, None, id="by seconds"),
    ],
)
def test_only_a_steady_rise_is_a_trend(minutes, span):
    for random in map(Random, range(20)):
        weeks = [value and 60 * value * random.gauss(1, 0.04) for value in map(minutes, range(53))]
        trend = rising(weeks, least=60)
        assert (trend and trend.span) == span
