"""Health between two sweeps, and when they have stopped."""

from datetime import timedelta

import pytest

from tests.support.callers import named

TERMS = [{"deadline": "06:00"}, {"max_age_seconds": 28 * 3600}]


@pytest.mark.parametrize("nights_since_the_sweep", [0, 3])
@pytest.mark.parametrize("terms", TERMS)
def test_a_table_and_a_product_turn_late_by_the_clock(api, night, tables, terms, nights_since_the_sweep):
    def load():
        night.load("orders"), night.load("items")

    def healths():
        return tables() | {row["name"]: row["health"] for row in api.get("products").json()["results"]}

    night.table("orders", **terms)
    load()
    api.post("products", {"name": "Sales", "tables": ["erp.dbo.items"], **terms})
    night.wait(hours=5)
    night.sweep()
    for number in range(nights_since_the_sweep):
        night.wait(hours=24 if number else 19, down=True)
        load()

    night.wait(hours=27 if nights_since_the_sweep else 22, minutes=59, down=True)
    assert healths() == {"orders": "ok", "items": "ok", "Sales": "ok"}
    night.wait(minutes=2, down=True)
    assert healths() == {"orders": "late", "items": "ok", "Sales": "late"}

    causes = tables("health_cause"), api.get("products").json()["results"][0]["health_cause"]
    night.sweep()
    assert (tables("health_cause"), api.get("products").json()["results"][0]["health_cause"]) == causes
    load()
    assert set(healths().values()) == {"ok"}


def test_yesterdays_rerun_does_not_meet_todays_deadline(night, tables):
    night.table("orders", deadline="05:00")
    night.history(7), night.load("orders")
    night.wait(hours=7)
    night.load("orders")
    night.sweep()

    night.wait(hours=20, minutes=1, down=True)

    assert tables() == {"orders": "late"}


@pytest.mark.parametrize("terms", TERMS)
def test_a_maintenance_window_or_new_terms_move_the_time(api, night, tables, terms):
    excused, relaxed = night.table("excused", **terms), night.table("relaxed", **terms)
    night.load("excused"), night.load("relaxed")
    night.wait(hours=5)
    night.sweep()
    span = {"starts_at": night.now + timedelta(hours=12), "ends_at": night.now + timedelta(hours=26)}
    window = {name: at.isoformat() for name, at in span.items()} | {"reason": "Move", "table_id": excused.pk}
    api.post("maintenance-windows", window)
    api.patch(f"tables/{relaxed.pk}", dict.fromkeys(terms))
    night.sweep()

    night.wait(hours=24, down=True)
    assert tables() == {"excused": "ok", "relaxed": "ok"}
    night.wait(hours=24, down=True)
    assert tables() == {"excused": "late", "relaxed": "ok"}


@pytest.mark.parametrize("trouble", ["late", "late at the sweep", "check"])
def test_what_is_built_on_a_late_table_or_a_failed_check_is_stale_at_once(api, night, build, tables, trouble):
    night.table("orders", deadline="" if trouble == "check" else "06:00")
    build("orders"), build("revenue", "orders"), build("board", "revenue")
    night.wait(hours=30 if trouble == "late at the sweep" else 5)
    night.sweep()
    night.wait(hours=25 if trouble == "late" else 1, down=True)
    if trouble == "check":
        api.post("checks", named("orders") | {"Check": "unique", "Passed": False})

    build("revenue"), build("board")

    assert (tables()["revenue"], tables()["board"]) == ("stale", "stale")
    causes = tables("health_cause")
    night.sweep()
    assert tables("health_cause") == causes
