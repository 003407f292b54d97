"""The chain of loads that decides a forecast, and how to say what each is doing."""

from collections.abc import Iterable

from monitoring.alerts.forecast.method import State
from monitoring.alerts.forecast.models import Forecast

# Each follows the name of a table.
DOING = {
    State.USUAL: "starts at its usual time",
    State.WAITING: "waits for its input",
    State.OVERDUE: "has not started yet",
    State.FAILED: "has failed, and has not run again",
    State.SKIPPED: "did not run at its usual time",
    State.RUNNING: "is running",
    State.SLOW: "is taking longer than usual",
}


def chains_of(forecasts: Iterable[Forecast]) -> list[list[Forecast]]:
    """For each, the forecasts of the tables that decide it, from the first to load to its own table."""
    forecasts = list(forecasts)
    known: dict[int | None, Forecast] = {each.table_id: each for each in forecasts if each.table_id}
    wanted = {forecast.after_id for forecast in forecasts}
    while wanted := wanted - known.keys() - {None}:
        found = list(Forecast.objects.filter(table__in=wanted))
        known |= {forecast.table_id: forecast for forecast in found}
        wanted = {forecast.after_id for forecast in found}
    chains = []
    for forecast in forecasts:
        chain, pk = {}, forecast.table_id or forecast.after_id
        # A merge may have moved a row since the last sweep, so a link can be missing or lead back.
        while pk in known and pk not in chain:
            chain[pk] = link = known[pk]
            pk = link.after_id
        chains.append(list(chain.values())[::-1])
    return chains


def doing(forecast: Forecast) -> str:
    return DOING[State(forecast.state)]
