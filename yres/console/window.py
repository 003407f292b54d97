"""The period that the overview covers."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Q
from django.utils import dateformat, timezone

from config_log.admin.days import midnight

_DAY = timedelta(days=1)


@dataclass
class Window:
    """The last 24 hours, or the night that ends on the morning of `night`, from noon to noon."""

    start: datetime
    end: datetime
    night: date | None

    @classmethod
    def of(cls, night: date | None, now: datetime) -> "Window":
        if night is None:
            return cls(now - _DAY, now, None)
        noon = midnight(night).replace(hour=12)
        return cls(noon - _DAY, noon, night)

    def filters(self, column: str) -> dict[str, datetime]:
        """For a query, or for the address of a list."""
        # The last 24 hours have no end, since a caller's clock may be ahead of ours.
        return {f"{column}__gte": self.start} | ({f"{column}__lt": self.end} if self.night else {})

    def holds(self, column: str) -> Q:
        return Q(**self.filters(column))

    @property
    def title(self) -> str:
        return f"The night to {dateformat.format(self.night, 'l j F Y')}" if self.night else "Last 24 hours"

    @property
    def last_day(self) -> date:
        return timezone.localdate(self.end)

    @property
    def day_before(self) -> date:
        return self.last_day - _DAY

    @property
    def day_after(self) -> date:
        return self.last_day + _DAY
