"""Reads ETLX's log file into entries, and sorts them into the sections and executions that wrote them."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from msgspec import Struct

from yres.lib.errors import InvalidInput, PastLimit
from yres.lib.input import values
from yres.lib.input.documents import parse_json
from yres.lib.input.parameters import Parameter, Parameters, Reading

MAX_ENTRIES = 50_000

ENTRY = Parameters(
    Parameter("name", "name", help="`KEY`, `KEY->item` or `KEY->item->step:Phase`.", required=True),
    Parameter("key", "key"),
    Parameter("item_key", "item"),
    Parameter("process", "process"),
    Parameter("start_at", "start", values.time),
    Parameter("end_at", "end", values.time),
    Parameter("duration", "seconds", values.number, "In seconds."),
    Parameter("success", "success", values.boolean),
    Parameter("msg", "message", values.text),
    Parameter("ref", "ref", values.time, "The reference date."),
    Parameter("rows", "rows", values.count),
)
EXPECTED = "The body must be ETLX's log: a JSON array of entries, or one entry a line."

_SKIP = re.compile(r"Deactivated|(STEP \w+ )?Excluded from the process|Missing (metadata in item|Action \w+)")
_UNMET_CONDITION = "was not met!"
_MAX_SECONDS = 365 * 86400


class Entry(Struct, frozen=True, kw_only=True):
    key: str
    item: str | None
    # Such as `load:Main`. None for an entry about a whole item or section.
    phase: str | None
    start: datetime
    end: datetime
    duration_ms: int | None
    success: bool | None
    message: str | None
    process: str | None
    ref: datetime | None
    rows: int | None
    # Every key that has no column of its own.
    metrics: dict[str, Any]
    # For its warnings, and the values that could not be read.
    reading: Reading

    @property
    def is_summary(self) -> bool:
        return self.phase is None and self.success is None

    @property
    def is_skip(self) -> bool:
        return bool(self.success and _SKIP.fullmatch(self.message or ""))

    @property
    def has_unmet_condition(self) -> bool:
        """ETLX logs this as a failure. A condition that could not be evaluated has another ending."""
        message = (self.message or "").rstrip()
        return self.success is False and "COND: failed " in message and message.endswith(_UNMET_CONDITION)

    @property
    def has_failed(self) -> bool:
        return self.success is False and not self.has_unmet_condition


@dataclass
class Section:
    """One run of one top-level key. Its entries are in time order."""

    key: str
    start: datetime
    own: list[Entry] = field(default_factory=list)
    items: dict[str, list[Entry]] = field(default_factory=dict)
    # The items that may own an unreadable entry, which may have been a failure.
    damaged_items: set[str] = field(default_factory=set)

    @property
    def entries(self) -> list[Entry]:
        return [*self.own, *(entry for entries in self.items.values() for entry in entries)]

    @property
    def unfinished_item(self) -> str | None:
        """The item in which the file was cut short. ETLX writes an item's summary after its phases."""
        if not (self.items and any(entry.is_summary for entry in self.own)):
            return None
        item, entries = next(reversed(self.items.items()))
        has_time_left = max(entry.end for entry in entries) < max(entry.end for entry in self.own)
        return item if has_time_left and all(entry.phase for entry in entries) else None


@dataclass(frozen=True)
class Upload:
    pipeline: str
    # By their place in the file.
    entries: dict[int, Entry]
    # By their place, why the others could not be read.
    unreadable: dict[int, str]
    # The keys that the log must have, if the caller named them.
    sections: list[str] | None

    @property
    def beside_unreadable(self) -> set[int]:
        """The places of entries whose item may also own an unreadable one. Nothing follows a summary."""
        before = {i - 1 for i in self.unreadable if i - 1 in self.entries and self.entries[i - 1].phase}
        return before | {i + 1 for i in self.unreadable}


def entries_in(text: str) -> list[Any]:
    """The file's entries, still to be read. Those of a file with one a line are still text."""
    try:
        document = parse_json(text)
    except InvalidInput as error:
        if not text.lstrip().startswith("{"):
            raise InvalidInput(f"{EXPECTED} {error}") from None
        # Not `splitlines`, which would also split on a line separator inside a message.
        document = [line for line in re.split("[\r\n]+", text) if line.strip()]
    if not isinstance(document, list | dict):
        raise InvalidInput(EXPECTED)
    entries = document if isinstance(document, list) else [document]
    if len(entries) > MAX_ENTRIES:
        raise PastLimit(f"A log holds at most {MAX_ENTRIES:,} entries, and this one has {len(entries):,}.")
    return entries


class EntryReader:
    """Reads a file's entries in order. One with no time may be a failure, so it takes the time before it."""

    def __init__(self) -> None:
        self._time: datetime | None = None
        self._is_known = cache(ENTRY.__contains__)

    def __call__(self, given: Any) -> Entry:
        given = parse_json(given, "The line") if isinstance(given, str) else given
        if not isinstance(given, dict):
            raise InvalidInput("An entry must be a JSON object.")
        known: dict[str, Any] = {}
        metrics: dict[str, Any] = {}
        for name, value in given.items():
            if value is not None:
                (known if self._is_known(name) else metrics)[name] = value
        entry = _entry(ENTRY.read(known), metrics, self._time)
        self._time = entry.start
        return entry


def _entry(reading: Reading, metrics: dict[str, Any], time_before: datetime | None) -> Entry:
    said = reading.values
    start = said.get("start") or said.get("end") or time_before
    if start is None:
        raise InvalidInput(
            " ".join(["start_at is required: a log has no other identity.", *reading.warnings])
        )
    seconds = said.get("seconds")
    if seconds is not None and not 0 <= seconds < _MAX_SECONDS:
        seconds = None
    key, item, phase = _split_name(said["name"], said.get("key"), said.get("item"))
    return Entry(
        key=key,
        item=item,
        phase=phase,
        start=start,
        end=said.get("end") or start + timedelta(seconds=float(seconds or 0)),
        duration_ms=None if seconds is None else round(seconds * 1000),
        # A result that cannot be read must not leave its item green.
        success=False if "success" in reading.unread else said.get("success"),
        message=said.get("message"),
        process=said.get("process"),
        ref=said.get("ref"),
        rows=said.get("rows"),
        metrics=metrics,
        reading=reading,
    )


def _split_name(name: str, key: str | None, item: str | None) -> tuple[str, str | None, str | None]:
    """A heading may itself hold `->`, so the entry's own `key` and `item_key` go first."""
    key = key or name.partition("->")[0].strip() or name
    if not (path := name.removeprefix(key).strip()).startswith("->"):
        return key, None, None
    path = path.removeprefix("->").strip()
    if not (item and path.startswith(item)):
        item = path.partition("->")[0].strip()
    return key, item or None, path.removeprefix(item).strip().removeprefix("->").strip() or None


def executions_of(upload: Upload) -> list[list[Section]]:
    """A key runs once in an execution, so a key that starts again begins the file's next execution."""
    executions: list[dict[str, Section]] = [{}]
    summarized: dict[str, datetime] = {}
    damaged = upload.beside_unreadable
    for place, entry in sorted(upload.entries.items(), key=lambda pair: _time_order(pair[1])):
        opens_section = entry.is_summary and entry.item is None
        if opens_section and summarized.setdefault(entry.key, entry.start) != entry.start:
            executions.append({})
            summarized = {entry.key: entry.start}
        if (section := executions[-1].get(entry.key)) is None:
            section = executions[-1][entry.key] = Section(entry.key, entry.start)
        (section.items.setdefault(entry.item, []) if entry.item else section.own).append(entry)
        if entry.item and place in damaged:
            section.damaged_items.add(entry.item)
    return [list(sections.values()) for sections in executions if sections]


def _time_order(entry: Entry) -> tuple[datetime, bool, bool]:
    return entry.start, entry.item is not None, entry.phase is not None
