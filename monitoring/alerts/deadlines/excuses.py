"""When nothing is expected of a table: on its public holidays, and in maintenance windows."""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import QuerySet

from loadmanagement.models import UsedTable
from loadmanagement.tables.schedules import days_off, zone_named
from monitoring.alerts.deadlines.policy import Policy, policies_of
from monitoring.alerts.models import MaintenanceWindow
from yres.lib.input.names import fold

_DAY = timedelta(days=1)


class Pause(NamedTuple):
    """A holiday or a maintenance window."""

    starts_at: datetime
    ends_at: datetime
    # In words, such as "Holiday: Christmas Day".
    excuse: str


def midnight(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


class Excuses:
    """One table's. It is false if the table has none."""

    def __init__(self, holidays: str, zone: ZoneInfo, windows: Sequence[Pause] = ()) -> None:
        self.holidays, self.zone = holidays, zone
        self._windows = sorted(windows, key=attrgetter("ends_at"))

    def __bool__(self) -> bool:
        return bool(self.holidays or self._windows)

    def at(self, moment: datetime) -> Pause | None:
        """A window includes its end, since nothing can be delivered by the moment that it is over."""
        for window in self._windows_from(moment):
            if window.starts_at <= moment:
                return window
        return self._holiday(moment.astimezone(self.zone).date())

    def next_working_time(self, moment: datetime) -> datetime:
        """The same time of day, on the next day that is no weekend and on which that time is not excused."""
        local = moment.astimezone(self.zone)
        weekend = days_off(self.holidays, local.year).weekend if self.holidays else (5, 6)
        local += _DAY
        while local.weekday() in weekend or self.at(local):
            local += _DAY
        return local.astimezone(UTC)

    def expiry(self, loaded_at: datetime, max_age: timedelta) -> datetime:
        """When data of that moment reaches its maximum age, which stands still during every pause."""
        expires_at, counted_to = loaded_at + max_age, loaded_at
        if self:
            for pause in self.pauses_from(loaded_at):
                if pause.starts_at > expires_at:
                    break
                if pause.ends_at > counted_to:
                    expires_at += pause.ends_at - max(pause.starts_at, counted_to)
                    counted_to = pause.ends_at
        return expires_at

    def pauses_from(self, moment: datetime) -> Iterator[Pause]:
        """Those that are not over by then, in the order of their starts. They may overlap."""
        return heapq.merge(sorted(self._windows_from(moment)), self._holidays_from(moment))

    def _windows_from(self, moment: datetime) -> list[Pause]:
        return self._windows[bisect_left(self._windows, moment, key=attrgetter("ends_at")) :]

    def _holidays_from(self, moment: datetime) -> Iterator[Pause]:
        first = moment.astimezone(self.zone).date()
        # No maximum age lasts longer than these years.
        for year in range(first.year, first.year + 4) if self.holidays else ():
            pauses = _holidays(self.holidays, self.zone, year)
            yield from (pause for day, pause in pauses.items() if day >= first)

    def _holiday(self, day: date) -> Pause | None:
        return _holidays(self.holidays, self.zone, day.year).get(day) if self.holidays else None


@lru_cache(maxsize=512)
def _holidays(region: str, zone: ZoneInfo, year: int) -> dict[date, Pause]:
    """In the order of their days."""
    return {
        day: Pause(midnight(day, zone), midnight(day + _DAY, zone), f"Holiday: {name}")
        for day, name in sorted(days_off(region, year).holidays.items())
    }


class Calendar:
    """Reads the maintenance windows once, and gives each table's excuses."""

    def __init__(self) -> None:
        self._windows: dict[tuple[int, str, int | None], list[Pause]] = defaultdict(list)
        rows = MaintenanceWindow.objects.values_list(
            "environment_id", "source", "table_id", "starts_at", "ends_at", "reason"
        )
        for environment_id, source, table_id, starts_at, ends_at, reason in rows:
            pause = Pause(starts_at, ends_at, f"Maintenance: {reason}")
            self._windows[environment_id, fold(source), table_id].append(pause)
        self._shared = cache(self._build)

    def excuses(self, table: Policy) -> Excuses:
        own_id = table.id if (table.environment_id, "", table.id) in self._windows else None
        return self._shared(table.environment_id, table.source, own_id, table.holidays, table.zone)

    def _build(
        self, environment_id: int, source: str, table_id: int | None, holidays: str, zone: str
    ) -> Excuses:
        scopes = {("", None), (fold(source), None), ("", table_id)}
        windows = [window for scope in scopes for window in self._windows.get((environment_id, *scope), ())]
        return Excuses(holidays, zone_named(zone), windows)


def excuses_of(table_ids: Collection[int]) -> dict[int, Excuses]:
    calendar, tables = Calendar(), policies_of(UsedTable.objects.filter(pk__in=table_ids))
    return {pk: calendar.excuses(table) for pk, table in tables.items()}


def covers(window: MaintenanceWindow, table: Policy) -> bool:
    if window.environment_id != table.environment_id:
        return False
    return window.table_id == table.id if window.table_id else fold(window.source) in ("", fold(table.source))


def open_windows(now: datetime) -> QuerySet[MaintenanceWindow]:
    return MaintenanceWindow.objects.filter(starts_at__lte=now, ends_at__gt=now)
