"""How health reads on a page: always as an icon or a word too, never as a colour alone."""

from functools import cache

from django.utils.html import format_html

from monitoring.lineage.health import Health

_LOOKS: dict[str, tuple[str, str]] = {
    Health.FAILED: ("bad", "cancel"),
    Health.LATE: ("warn", "alarm"),
    Health.STALE: ("wait", "history"),
    Health.SUSPECT: ("warn", "warning"),
    Health.UNKNOWN: ("plain", "help"),
    Health.OK: ("good", "check_circle"),
}
# A table that has never loaded is not well, but nothing has gone wrong with it.
PROBLEMS = (Health.FAILED, Health.LATE, Health.STALE, Health.SUSPECT)


def health_tone(health: str) -> str:
    return _LOOKS[health][0]


def health_icon(health: str) -> str:
    return _LOOKS[health][1]


def health_label(health: str) -> str:
    return Health(health).label


def health_badge(health: str, label: str = "") -> str:
    return format_html(
        '<span class="y-badge y-{}" data-icon="{}">{}</span>', *_LOOKS[health], label or health_label(health)
    )


@cache
def health_mark(health: str) -> str:
    """The icon alone, where there is no room for the word."""
    return format_html(
        '<i class="y-icon y-{0}" data-icon="{1}" role="img" aria-label="{2}" title="{2}"></i>',
        *_LOOKS[health],
        health_label(health),
    )
