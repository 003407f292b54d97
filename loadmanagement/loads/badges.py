"""How a load reads in a list."""

from typing import Any

from django.utils.html import format_html_join

from config_log.admin import formats
from loadmanagement.loads.statuses import Overruled, Status
from loadmanagement.models import LoadLog, PurgedLoad


def load_badge(load: LoadLog | PurgedLoad) -> str:
    """Its status and, of a success that is no good load, why not."""
    badges = [formats.badge(load.status)]
    if isinstance(load, LoadLog):
        if load.overruled == Overruled.UNDONE:
            badges.append(formats.badge("Rolled back", "warn"))
        elif load.status == Status.SUCCEEDED and not load.good:
            badges.append(formats.badge(*(("Backfill", "skip") if load.backfill else ("Voided", "warn"))))
    return format_html_join(" ", "{}", zip(badges))


def latest_badge(table: Any) -> str:
    """For a table with `latest_status`, which may be that of an earlier failure."""
    load = table.latest_load
    return (
        load_badge(load)
        if load and load.status == table.latest_status
        else formats.badge(table.latest_status)
    )
