"""How values read on a page. Each serves as a template filter, and in an admin column."""

import json
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from yres.lib.status_words import ALL_FAILURES, status_word
from yres.lib.wording import NOTHING

_TONES = {
    "good": ("check_circle", ["succeeded", "success", "resolved", "delivered", "sent"]),
    "bad": ("cancel", [*ALL_FAILURES, "system error", "dump", "open"]),
    "busy": ("play_circle", ["running", "started", "inprogress"]),
    "warn": ("warning", ["warning", "late", "stuck", "blocked", "acknowledged"]),
    "wait": ("schedule", ["planned", "pending"]),
    "skip": ("skip_next", ["skipped", "muted"]),
    "plain": ("notes", []),
}
_TONE_OF_WORD = {status_word(word): tone for tone, (_, words) in _TONES.items() for word in words}


def tone(status: str | None) -> str:
    return _TONE_OF_WORD.get(status_word(status), "plain")


def status_icon(status: str | None) -> str:
    return _TONES[tone(status)][0]


@lru_cache(maxsize=256)
def badge(status: str | None, as_tone: str = "") -> str:
    """A status as a word, an icon and a colour. `as_tone` is good, bad, busy, warn, wait, skip or plain."""
    if not status:
        return NOTHING
    chosen = as_tone or tone(status)
    return format_html(
        '<span class="y-badge y-{}" data-icon="{}">{}</span>', chosen, _TONES[chosen][0], status
    )


def step_badge(status: str | None) -> str:
    """A step that said "Running" when it began is not running now, so only a result has a colour."""
    return format_html('<span class="y-faint">{}</span>', status) if tone(status) == "busy" else badge(status)


@lru_cache(maxsize=256)
def mark(status: str | None) -> str:
    """A status as an icon alone, where there is no room for the word."""
    return format_html(
        '<i class="y-icon y-{0}" data-icon="{1}" role="img" aria-label="{2}" title="{2}"></i>',
        tone(status),
        status_icon(status) if status else "radio_button_unchecked",
        status or "No status",
    )


def moment(value: datetime | None) -> str:
    """A time in the viewer's zone."""
    return _time(value, "%Y-%m-%d %H:%M:%S")


def clock(value: datetime | None) -> str:
    return _time(value, "%H:%M:%S")


def recent(value: datetime | None) -> str:
    """A time without its seconds, and without its year for the first half year."""
    is_recent = value and abs(timezone.now() - value) < timedelta(days=180)
    return _time(value, "%b %d, %H:%M" if is_recent else "%Y-%m-%d %H:%M")


def _time(value: datetime | None, pattern: str) -> str:
    if not value:
        return NOTHING
    local = timezone.localtime(value)
    exact = local.isoformat()
    return SafeString(f'<time datetime="{exact}" title="{exact}">{local:{pattern}}</time>')


def number(value: int | None) -> str:
    """A count. One that was not reported is not zero."""
    return f"{value:,}" if isinstance(value, int) else NOTHING


def facts(values: dict[str, Any]) -> str:
    """Named values, each under its name."""
    pairs = [(name, _readable(value)) for name, value in values.items()]
    items = format_html_join("", "<div><dt>{}</dt><dd>{}</dd></div>", pairs)
    return format_html('<dl class="y-facts">{}</dl>', items) if pairs else NOTHING


def _readable(value: Any) -> str:
    if isinstance(value, str):
        return value
    return number(value) if type(value) is int else json.dumps(value, ensure_ascii=False)


def web_url(url: str | None) -> str:
    """The address if it is safe to link to, else nothing."""
    try:
        parts = urlsplit(url or "")
    except ValueError:
        return ""
    return parts.geturl() if parts.scheme in ("http", "https") and parts.netloc else ""
