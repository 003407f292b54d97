"""The method by itself. Day 0 is a Monday."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from monitoring.alerts.forecast.habits import Run, learn
from monitoring.alerts.forecast.method import State, Table, forecast
from tests.monitoring.alerts.forecast.synthetic_estates import USUAL_TIME, score

MONDAY = datetime(2024, 2, 26, tzinfo=UTC).timestamp()


def at(day, hour=0, minute=0):
    return MONDAY + 86400 * day + 3600 * hour + 60 * minute


def run(day, hour, minute=0, takes=10):
    return Run(at(day, hour, minute), at(day, hour, minute + takes))


def next_loads(now, *histories, zone=UTC, states=()):
    """Each table reads the one before it."""
    tables = {
        pk: Table(learn(runs, {pk - 1: histories[pk - 1]} if pk else {}, zone), zone, *runs[-1])
        for pk, runs in enumerate(histories)
    }
    return forecast(tables | {pk: tables[pk]._replace(**state) for pk, state in dict(states).items()}, now)


def usual_next(runs, **more):
    return next_loads(runs[-1].finish, runs, **more)[0][1:3]


def test_under_five_loads_are_too_few():
    assert learn([run(day, 2) for day in range(4)], {}, UTC) is None
    assert usual_next([run(day, 2) for day in range(5)]) == run(5, 2)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        pytest.param([run(d, 2) for d in range(19) if d % 7 < 5], run(21, 2), id="weekdays"),
        pytest.param([run(d, 2) for d in range(0, 42, 7)], run(42, 2), id="weekly"),
        pytest.param([run(d, 2) for d in range(0, 30, 2)], run(30, 2), id="every other day"),
        pytest.param([run(d, 2) for d in range(0, 30, 3)], run(30, 2), id="every third day"),
        pytest.param([run(d, 2) for d in range(26) if d % 7 in (0, 2, 4)], run(28, 2), id="three a week"),
        pytest.param([run(d, 2) for d in range(15) if d % 7 in (0, 3)], run(17, 2), id="two a week"),
        pytest.param(
            [run(d, 2, takes=10 if d % 7 else 50) for d in range(28)], run(28, 2, takes=50), id="Monday"
        ),
        pytest.param([run(d, 4 if d % 7 == 6 else 2) for d in range(27)], run(27, 4), id="later on Sundays"),
        pytest.param([run(d, 2 if d < 24 else 14) for d in range(28)], run(28, 14), id="a new schedule"),
        pytest.param(
            [run(d, 0, -5 if d % 2 else 5) for d in range(1, 8)], run(8, 0, -5), id="around midnight"
        ),
        pytest.param([run(d, 2) for d in range(9)] + [run(8, 9)], run(9, 2), id="after a rerun"),
        pytest.param([run(d, 2) for d in range(9)] + [run(8, 23)], run(10, 2), id="after an early load"),
        pytest.param([run(d, 2) for d in range(10) if d != 3], run(10, 2), id="one night lost"),
        pytest.param([run(d, h) for d in range(9) for h in (2, 8)][:-1], run(8, 8), id="twice a day"),
        pytest.param(
            [run(d, h) for d in range(19) if d % 7 < 5 for h in range(8, 18)], run(21, 8), id="office"
        ),
        pytest.param(
            [run(0, h) for h in (*range(0, 240, 24), *range(240, 270, 3))], run(0, 270), id="more often"
        ),
        pytest.param([run(0, h) for h in range(30)] + [run(0, 30, 25)], run(0, 31), id="hourly, once late"),
        pytest.param([run(0, 7 * n) for n in range(20)], run(0, 140), id="every seven hours"),
        pytest.param([run(0, 0, 5 * n, takes=1) for n in range(250)], run(0, 0, 1250, takes=1), id="all day"),
    ],
)
def test_the_next_load_follows_the_rhythm(runs, expected):
    assert usual_next(runs) == expected


def test_a_usual_time_is_on_the_wall_clock():
    """In Amsterdam the clock goes forward on day 34."""
    assert usual_next([run(d, 3) for d in range(24, 34)], zone=ZoneInfo("Europe/Amsterdam")) == run(34, 2)


def test_a_monthly_load_has_a_forecast_only_while_it_runs():
    runs = [run(30 * month, 2) for month in range(6)]
    assert next_loads(at(179), runs) == {}
    assert next_loads(at(180, 2), runs, states={0: {"running_since": at(180, 2)}})[0].finish == at(180, 2, 10)


def test_a_delay_is_taken_to_go_on_until_the_night_is_given_up():
    runs = [run(day, 2) for day in range(10)]
    assert next_loads(at(10, 2, 10), runs)[0][:2] == (State.OVERDUE, at(10, 2, 40))
    assert next_loads(at(10, 5), runs)[0][:2] == (State.OVERDUE, at(10, 5, 35))
    assert next_loads(at(10, 9), runs)[0][:2] == (State.SKIPPED, at(11, 2))
    assert next_loads(at(19), runs) == {}
    slow = next_loads(at(10, 2, 20), runs, states={0: {"running_since": at(10, 2)}})[0]
    assert (slow.state, slow.finish) == (State.SLOW, at(10, 2, 50))
    assert next_loads(at(10, 2, 15), runs, states={0: {"failed_at": at(10, 2, 5)}})[0][:2] == (
        State.FAILED,
        at(10, 2, 45),
    )
    assert next_loads(at(9, 12), runs, states={0: {"failed_at": at(9, 11)}})[0][:2] == (
        State.USUAL,
        at(10, 2),
    )


INPUT = [run(day, 2, takes=150 if day == 4 else 20 + day % 3 * 4) for day in range(12)]
LATE_TONIGHT = {0: {"running_since": at(12, 3, 50)}}


@pytest.mark.parametrize(
    ("starts", "waits"),
    [
        pytest.param([load.finish + 60 for load in INPUT], True, id="started by its input"),
        pytest.param([load.finish + 3600 for load in INPUT], True, id="an hour after its input"),
        pytest.param([max(at(d, 4), load.finish + 60) for d, load in enumerate(INPUT)], True, id="a sensor"),
        pytest.param([at(day, 4) for day in range(12)], False, id="it has run without its input"),
        pytest.param([at(day, 4) for day in range(5, 12)], False, id="by the clock"),
    ],
)
def test_history_tells_whether_a_table_waits_for_its_input(starts, waits):
    own = [Run(start, start + 600) for start in starts]
    found = next_loads(at(12, 3, 55), INPUT, own, states=LATE_TONIGHT)
    assert (found[1].after == 0, found[1].start > found[0].finish) == (waits, waits)


def test_a_table_that_has_not_started_at_its_time_is_waiting_after_all():
    own = [run(day, 4) for day in range(5, 12)]
    assert next_loads(at(12, 4, 6), INPUT, own, states=LATE_TONIGHT)[1].after == 0


def test_a_table_is_not_overdue_for_the_time_that_it_waited():
    own = [Run(load.finish + 60, load.finish + 660) for load in INPUT]
    found = next_loads(at(12, 11, 20), [*INPUT, run(12, 11, takes=20)], own)
    assert found[1][:2] == (State.USUAL, at(12, 11, 21))


def test_on_generated_estates_it_announces_misses_with_far_fewer_false_alarms_than_the_plain_rule():
    result = score(range(3), nights=4)
    assert result.foreseeable >= 5
    assert result.announced_percent() >= 80
    assert result.false_in_a_hundred() < result.false_in_a_hundred(USUAL_TIME) / 20
