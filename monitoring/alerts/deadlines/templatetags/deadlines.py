"""What pages show of deadlines, deliveries and maintenance windows: `{% load deadlines %}`."""

from datetime import date, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from django import template
from django.db.models import Q
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from config_log.admin import formats
from config_log.admin.viewer import environment_of
from loadmanagement.models import UsedTable
from monitoring.alerts.deadlines.deliveries import deliveries_of_night
from monitoring.alerts.deadlines.excuses import covers, open_windows
from monitoring.alerts.deadlines.lateness import lateness_of, next_due_times
from monitoring.alerts.deadlines.models import Delivery, Outcome
from monitoring.alerts.deadlines.policy import policies_of
from monitoring.alerts.deadlines.service_levels import Counts, Level
from monitoring.alerts.models import Incident, MaintenanceWindow
from yres.lib.wording import NOTHING, duration

_LATE_SHOWN = 4
_TONES = {Outcome.ON_TIME: "good", Outcome.LATE: "warn", Outcome.MISSED: "bad", Outcome.EXCUSED: "skip"}

register = template.Library()


@register.filter
def percent(counts: Counts) -> str:
    return NOTHING if counts.percent is None else f"{counts.percent:g}%"


@register.filter
def outcome_tone(counts: Counts) -> str:
    return _TONES[counts.worst] if counts.worst else "none"


@register.filter
def landing(margin_seconds: float | None) -> str:
    if margin_seconds is None:
        return NOTHING
    return f"{duration(abs(margin_seconds))} {'before' if margin_seconds >= 0 else 'after'}"


@register.filter
def outcome_badge(delivery: Delivery) -> str:
    outcome = Outcome(delivery.outcome)
    if outcome == Outcome.LATE:
        return late_badge(outcome.label, delivery.late_seconds)
    return formats.badge(outcome.label, _TONES[outcome])


@register.filter
def late_badge(reason: str, late_seconds: float | None) -> str:
    return formats.badge(f"Late by {duration(late_seconds)}" if late_seconds else reason, "warn")


@register.filter
def in_words(counts: Counts) -> str:
    said = zip(Outcome, counts, strict=True)
    return (
        ", ".join(f"{count:,} {outcome.label.lower()}" for outcome, count in said if count) or "Nothing due"
    )


@register.simple_tag
def strip_of_days(level: Level, days: list[date]) -> str:
    cells = "".join([_day(day.day, level.on_day(day)) for day in days])
    return SafeString(f'<span class="y-days" aria-hidden="true">{cells}</span>')


@lru_cache(maxsize=4096)
def _day(number: int, counts: Counts) -> str:
    """It shows its worst outcome by colour and, for print and for the colour-blind, by its shape."""
    return format_html('<i class="y-{}" title="{}: {}"></i>', outcome_tone(counts), number, in_words(counts))


@register.inclusion_tag("alerts/night.html", takes_context=True)
def deliveries_overview(context: Any, start: datetime, end: datetime, is_new: bool) -> dict[str, Any]:
    found = deliveries_of_night(environment_of(context["request"]).pk, start, end, timezone.now())
    return {
        "is_new": is_new,
        "period": urlencode({"since": start.isoformat(), "until": end.isoformat()}),
        "deliveries": found,
        "late": found.late[:_LATE_SHOWN],
    }


@register.inclusion_tag("alerts/table_deadline.html")
def table_deadline(table: UsedTable) -> dict[str, Any]:
    """Facts for a `y-facts` list."""
    now, policy = timezone.now(), policies_of(UsedTable.objects.filter(pk=table.pk))[table.pk]
    return {
        "policy": policy,
        "next_due_at": next_due_times([policy], now).get(table.pk),
        "lateness": next(iter(lateness_of([policy], now)), None),
        "windows": [
            window
            for window in open_windows(now).filter(environment=table.environment_id)
            if covers(window, policy)
        ],
    }


@register.inclusion_tag("alerts/windows.html")
def maintenance_banners(environment: Any) -> dict[str, Any]:
    windows = list(open_windows(timezone.now()).filter(environment=environment).select_related("table"))
    return {"windows": windows[:2], "more": len(windows) - 2}


@register.inclusion_tag("alerts/held_back.html")
def held_back(incident: Incident) -> dict[str, Any]:
    """The windows that the incident opened in, and that cover any of its tables."""
    during = Q(starts_at__lte=incident.opened_at, ends_at__gt=incident.opened_at)
    windows = list(MaintenanceWindow.objects.filter(during, environment=incident.environment_id))
    if windows:
        tables = policies_of(UsedTable.objects.filter(pk__in=incident.symptoms.values("table"))).values()
        windows = [w for w in windows if not (w.source or w.table_id) or any(covers(w, t) for t in tables)]
    return {"windows": windows}


@register.simple_tag(takes_context=True)
def narrowed_to(context: Any, by: str, key: str | int) -> str:
    """The address that shows the tables of an owner, a source or a product, or one table's month."""
    return _address(context, {by: key, "by": "table"})


@register.simple_tag(takes_context=True)
def without(context: Any, name: str) -> str:
    return _address(context, {name: None})


def _address(context: Any, changes: dict[str, Any]) -> str:
    parameters = context.request.GET.dict() | {"p": None, "late_page": None} | changes
    return "?" + urlencode({name: value for name, value in parameters.items() if value is not None})
