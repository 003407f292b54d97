"""Nothing acknowledged is lost, and no work is left half done, whichever process dies."""

import os
import random
from collections import Counter
from functools import partial
from itertools import cycle

import pytest

from tests.system.faults.callers import becomes
from tests.system.faults.gates import Gate
from tests.system.faults.killer import Killer
from tests.system.faults.ledger import LockedLoads
from tests.system.faults.merges import EVERY_MINUTE, Merges
from tests.system.faults.nights import WRITES, Nights
from tests.system.faults.verifications import Verifications

KILLS = int(os.environ.get("YRES_TEST_KILLS") or 26)
IN_A_ROW = 4
VICTIMS = ["web_worker", "web", "worker", "worker", "beat", "postgres", "postgres_backend"] * 4 + ["up"]

# Of the tables with a deadline every minute, those with a minute that has no delivery, or has several.
WRONG_MINUTES = f"""
    SELECT t.id, minute, count(d.id) AS deliveries
    FROM loadmanagement_usedtable t
    CROSS JOIN generate_series(
        (SELECT date_trunc('minute', min(starts_at)) FROM alerts_deadlineperiod WHERE table_id = t.id)
            + interval '1 minute',
        %s, '1 minute'
    ) minute
    LEFT JOIN alerts_delivery d ON d.table_id = t.id AND d.due_at = minute
    WHERE t.deadline = '{EVERY_MINUTE}'
    GROUP BY 1, 2 HAVING count(d.id) <> 1
"""
WRONG_TALLIES = """
    SELECT * FROM (SELECT period_id, count(*) AS n FROM alerts_delivery GROUP BY 1) deliveries
    FULL JOIN (SELECT period_id, sum(length(codes)) AS n FROM alerts_monthtally GROUP BY 1) tallies
        USING (period_id)
    WHERE coalesce(deliveries.n, 0) <> coalesce(tallies.n, 0)
"""
IN_NO_INCIDENT = """
    SELECT id, health FROM internal.table_health h
    WHERE health IN ('failed', 'stale')
        AND NOT EXISTS (SELECT FROM alerts_symptom WHERE table_id = h.id AND cleared_at IS NULL)
"""
# Sweeps write these without a lock on the table, so a merge may remove it meanwhile.
OF_NO_TABLE = " UNION ".join(
    f"SELECT '{name}' AS name, table_id FROM {name}"
    " WHERE table_id NOT IN (SELECT id FROM loadmanagement_usedtable)"
    for name in ("alerts_symptom", "alerts_delivery", "alerts_deadlineperiod", "alerts_forecast")
)


def assert_it_survived(ledger, alerts, killed):
    heard = Counter(alerts.times_heard())
    print(f"Killed {dict(Counter(killed))}: {ledger}. Alerts heard so many times: {dict(heard)}.")
    assert ledger.refusals, "The kills never touched a pipeline."
    ledger.assert_all_is_well()
    assert ledger.stack.sql("SHOW fsync") + ledger.stack.sql("SHOW synchronous_commit") == [
        {"fsync": "on"},
        {"synchronous_commit": "on"},
    ]


def test_nothing_is_lost_when_each_kind_of_process_is_killed_once(new_stack, alerts):
    stack = new_stack(YRES_SWEEP_SECONDS="1", **alerts.variables).start()
    victims = ["web_worker", "worker", "beat", "postgres"]
    with LockedLoads(stack) as ledger:
        for victim in victims:
            with alerts.under_way(ledger):
                getattr(Killer(stack), victim)()
            ledger.wait_for(40)
            alerts.times_heard()
    assert_it_survived(ledger, alerts, victims)


def choose_kills(moments, broker):
    """Half of all kills, as the name of a moment and its victims. The moments come in turn.

    At first each has one kill that must break it off. Later it has several, which also hit the recovery.
    """
    chance, kinds = random.Random(broker), VICTIMS + ["broker"] * 4 * (broker == "redis")
    left = (KILLS + (broker == "database")) // 2
    for turn, (name, (process, _)) in enumerate(cycle(moments.items())):
        first = [process if broker == "database" else "postgres"]
        if not (victims := (first if turn < len(moments) else chance.choices(kinds, k=IN_A_ROW))[:left]):
            return
        left -= len(victims)
        yield name, victims


@pytest.mark.faults
@pytest.mark.parametrize("broker", ["database", "redis"])
def test_nothing_is_lost_in_many_kills(request, new_stack, alerts, broker):
    redis = request.getfixturevalue("redis") if broker == "redis" else None
    stack = new_stack(
        YRES_SWEEP_SECONDS="1", CELERY_BROKER_URL=redis.url if redis else "", **alerts.variables
    )
    ledger, killer, killed = LockedLoads(stack.start(), pause=0.2), Killer(stack, redis), []
    merges, nights, verifications = Merges(ledger), Nights(stack, alerts), Verifications(stack, alerts)
    # What is under way at a kill, and which process is doing it.
    moments = {
        "a merge by the API": ("web", merges.by_the_api),
        "a merge at the end of a load": ("web", merges.at_the_end_of_a_load),
        "a merge by the sweep": ("worker", merges.by_the_sweep),
        **{work: ("worker", partial(nights.during, work)) for work in WRITES},
        "a notice": ("worker", partial(alerts.under_way, ledger)),
        "a seal": ("worker", Gate(stack, "INSERT ON config_log_seal").holding),
        "the end of a verification": ("worker", verifications.after_its_result),
        "a verification": ("worker", verifications.before_its_result),
    }

    with ledger:
        for name, victims in choose_kills(moments, broker):
            print(f"After {len(killed)} kills: {', '.join(victims)}, during {name}.")
            with moments[name][1]():
                for victim in victims:
                    getattr(killer, victim)()
            killed += victims
            ledger.wait_for(40)

    for work in (merges, nights, verifications):
        work.assert_all_is_well()
        print(work)
    (end,) = stack.sql("SELECT now()")
    becomes(lambda: stack.sql(WRONG_MINUTES, [end["now"]]), [])
    for query in (WRONG_TALLIES, IN_NO_INCIDENT, OF_NO_TABLE):
        becomes(partial(stack.sql, query), [])
    print(stack.sql("SELECT count(*) AS deliveries FROM alerts_delivery")[0])
    assert_it_survived(ledger, alerts, killed)
