"""Reads what people configure on a table."""

import re
from collections.abc import Callable
from datetime import time
from typing import Any

from django.db import models

from config_log.changes import settings_of
from loadmanagement.models import UsedTable
from yres.lib.errors import Unreadable
from yres.lib.input import values
from yres.lib.input.masking import find_plain_secret
from yres.lib.input.names import fold
from yres.lib.input.parameters import Parameter, Parameters, Reading, plain
from yres.lib.input.text import MAX_LOG_BYTES, storable
from yres.lib.input.times import parse_time, time_of_day

MAX_TRIGGERS = 100
MAX_NAMES = 1000

NAME = ("source", "schema", "table")
# These lead the columns of an export. The other settings follow in the model's order.
_FIRST = (*NAME, "target", "load_type", "source_type", "script", "triggers", "active", "timeout_seconds")
SETTINGS = {name: settings_of(UsedTable)[name] for name in _FIRST} | settings_of(UsedTable)

_OTHER_SPELLINGS = {
    "source": ("Source_system",),
    "schema": ("SourceSchema",),
    "table": ("SourceTable",),
    "target": ("TargetTable",),
    "triggers": ("trigger", "TriggerName"),
}


def read_script(value: Any) -> str | None:
    """Plans hand a script out to be run, so it is never cut or masked: what is left might still run."""
    if not isinstance(value, str):
        raise Unreadable("is not text")
    if len(value.encode(errors="replace")) > MAX_LOG_BYTES:
        raise Unreadable(f"is larger than {MAX_LOG_BYTES // 1024} KB")
    if storable(value) != value:
        raise Unreadable("holds a NUL or half of a Unicode character")
    if (at := find_plain_secret(value)) is not None:
        line = value.count("\n", 0, at) + 1
        raise Unreadable(f"holds a secret in line {line}. Have the pipeline supply it, as in ${{PASSWORD}}")
    return value if value.strip() else None


def _triggers(value: Any) -> list[str]:
    return _names(value, MAX_TRIGGERS, json_start=r"\s*\[")


def table_names(value: Any) -> list[str]:
    # A bracket alone does not show JSON here, since it may start a name such as `[dbo].[orders]`.
    return _names(value, MAX_NAMES, json_start=r'\s*\[\s*["\]]')


def _names(value: Any, limit: int, json_start: str) -> list[str]:
    """A list, its JSON text, or names with commas, semicolons or line breaks between them."""
    is_plain = isinstance(value, str) and not re.match(json_start, value)
    names = re.split(r"[,;\n]", value) if is_plain else values.array(value)
    if len(names) > limit:
        raise Unreadable(f"holds more than {limit:,} names")
    return list(filter(None, map(values.name, names)))


def _end_date(value: Any) -> str | None:
    """A spreadsheet writes a date back in its own way."""
    text = values.name(value)
    if text is None or fold(text) == "none":
        return text
    moment = parse_time(text)
    return moment.date().isoformat() if moment.time() == time() else text


def _deadline(value: Any) -> str | None:
    """A spreadsheet writes 06:00 back as its language does, such as `6:00:00 AM`."""
    text = values.name(value)
    return text and (time_of_day(text) or text)


_READERS = {
    "script": read_script,
    "deadline": _deadline,
    "schedule": _deadline,
    "triggers": _triggers,
    "aliases": table_names,
    "depends_on": table_names,
    "open_end_date": _end_date,
}


def reader_of(field: Any) -> Callable[[Any], Any]:
    if isinstance(field, models.DateTimeField):
        return values.time
    if field.choices:
        choices = {plain(choice): choice for choice, _ in field.choices}
        return lambda value: (text := values.name(value)) and choices.get(plain(text), text)
    if isinstance(field, models.BooleanField):
        return values.boolean
    return values.count if isinstance(field, models.IntegerField) else _READERS.get(field.name, values.name)


# All are strict: half of a configuration would plan something else than was meant.
PARAMETERS = Parameters(
    *(
        Parameter(name, name, reader_of(field), strict=True, aliases=_OTHER_SPELLINGS.get(name, ()))
        for name, field in SETTINGS.items()
    )
)
_BY_SPELLING = {plain(spelling): p.name for p in PARAMETERS for spelling in (p.name, *p.aliases)}


def read_change(given: Any) -> Reading:
    """The settings in a PATCH. Null gives one its default, and an empty text leaves it as it is."""
    reading = PARAMETERS.read(given)
    for spelling, value in given.items():
        if (name := setting_named(spelling)) and name not in reading.values:
            if value is None:
                reading.values[name] = SETTINGS[name].get_default()
            else:
                reading.warnings.append(f"{name} has no value and was left as it is. Send null to empty it.")
    return reading


def setting_named(spelling: str) -> str | None:
    return _BY_SPELLING.get(plain(spelling))
