"""Filters from one day to another. Both days are included, and are those of the viewer's zone."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.contrib import messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from unfold.contrib.filters.admin import RangeDateFilter

from config_log.admin.pages import Filters, day_field


def midnight(day: date) -> datetime:
    """The start of a day in the viewer's zone."""
    return datetime.combine(day, time(), timezone.get_current_timezone())


def within_days(rows: QuerySet[Any], field: str, since: date | None, until: date | None) -> QuerySet[Any]:
    if since:
        rows = rows.filter(**{f"{field}__gte": midnight(since)})
    return rows.filter(**{f"{field}__lt": midnight(until + timedelta(days=1))}) if until else rows


class Days(Filters):
    since = day_field("From")
    until = day_field("To")

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "It is before the first day.")


class DaysFilter(RangeDateFilter):
    """For a list in the admin. Unfold's own leaves out the last day, and ignores a date it cannot read."""

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        since, until = map(self.used_parameters.get, self.expected_parameters())
        days = Days({"since": since, "until": until})
        for name, errors in days.errors.items():
            problem = (
                f"“{days.data[name]}” cannot be used as the {'first' if name == 'since' else 'last'} day."
            )
            messages.warning(request, f"{problem} {errors[0]}")
        if days.errors:
            # An export cannot show a message, and must not pass for that of the period.
            raise IncorrectLookupParameters
        return within_days(queryset, self.field_path, days.cleaned_data["since"], days.cleaned_data["until"])
