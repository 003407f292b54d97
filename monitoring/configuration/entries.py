"""Checks the shape of a file, and reads its values by the types of their settings."""

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

from django.contrib.postgres.fields import ArrayField

from config_log.changes import Changes, Place
from loadmanagement.tables.configuration import reader_of
from monitoring.configuration.documents import MAX_VALUES, Items, Members, Null, line, read_document
from monitoring.configuration.sections import FREE_PREFIX, RETENTION_SWITCH, SECTIONS, Section
from yres.lib.errors import InvalidInput, TooLarge, Unreadable
from yres.lib.input.parameters import plain
from yres.lib.input.text import clean_name


class Entry(NamedTuple):
    place: Place
    # By setting, the value as it was typed.
    given: dict[str, Any]


class File(NamedTuple):
    # What stands at the top, such as the sections.
    top: Entry
    entries: dict[str, list[Entry]]


def read_file(data: bytes, changes: Changes) -> File:
    """Raises the mistakes in its keys and its shape."""
    document = read_document(data)
    # With pruning, a file that lost its content on the way would retire every table.
    if not isinstance(document, Members) or all(key.startswith(FREE_PREFIX) for key in document):
        raise InvalidInput(
            line(1).say("The file has no sections. Start one with `tables:`, as an export does.")
        )
    for key in [key for key in document if key.startswith(FREE_PREFIX)]:
        del document[key]
    advice = f"A key that only holds anchors starts with {FREE_PREFIX}."
    top = read_entry(document, 1, (*SECTIONS, RETENTION_SWITCH), changes, advice)
    entries = {key: list(_entries(section, top, changes)) for key, section in SECTIONS.items()}
    changes.raise_mistakes()
    return File(top, entries)


def read_entry(
    members: Members, at: int, names: Collection[str], changes: Changes, advice: str = ""
) -> Entry:
    """A key matches in any letter case, and with or without its underscores."""
    given: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for key, value in members.items():
        name = key if key in names else next((name for name in names if plain(name) == plain(key)), None)
        if name is None:
            meant = get_close_matches(key[:100].lower(), names, 1)
            hint = f"Did you mean {meant[0]}?" if meant else f"There are {', '.join(names)}. {advice}"
            changes.refuse(line(members.lines[key]), f"The key {key[:100]!r} is unknown. {hint}".rstrip())
        elif name in given:
            changes.refuse(line(members.lines[key]), f"{name} is given in line {lines[name]} already.")
        else:
            given[name], lines[name] = value, members.lines[key]
    return Entry(Place("Line", at, lines), given)


def _entries(section: Section, top: Entry, changes: Changes) -> Iterator[Entry]:
    items = top.given.get(section.key, Null())
    if isinstance(items, Null):
        return
    if not isinstance(items, Items):
        changes.refuse(top.place, f"This is no list. Start each {section.noun} with `- `.", section.key)
        return
    needed = [name for name in section.naming if name in section.required]
    for at, members in zip(items.lines, items, strict=True):
        if not isinstance(members, Members):
            changes.refuse(line(at), f"Give the {section.noun}'s settings by name, as in `{needed[0]}: ...`.")
            continue
        known = len(changes.mistakes)
        entry = read_entry(members, at, section.fields, changes)
        if missing := [name for name in needed if name not in entry.given and len(changes.mistakes) == known]:
            changes.refuse(entry.place, f"{missing[0]} is required.")
        yield entry


def as_exported(row: Any, name: str) -> Any:
    """The forms of version 0.1.0 stored texts unmasked. A script holds no secret, and stays exact."""
    value = getattr(row, name)
    return clean_name(value) if value and isinstance(value, str) and name != "script" else value


def is_as_stored(row: Any, name: str, given: Any) -> bool:
    if row is None or isinstance(given, Null):
        return False
    return bool(given == getattr(row, name) or given == as_exported(row, name))


class Values:
    """Reads values. Most come many times in a file, and are read once."""

    def __init__(self, changes: Changes) -> None:
        self._changes, self._items = changes, 0
        self._readers: Callable[[Any], Callable[[Any], Any]] = cache(reader_of)
        self._read_text = cache(self._read)

    def of(self, entry: Entry, fields: dict[str, Any], row: Any = None) -> dict[str, Any] | None:
        """The entry's values for these fields, or None after a mistake.

        What `row` holds already is taken as it is, so that applying an export never changes anything.
        """
        read, is_good = {}, True
        for name, given in entry.given.items():
            if (field := fields.get(name)) is None or field.is_relation:
                continue
            try:
                read[name] = getattr(row, name) if is_as_stored(row, name, given) else self.one(field, given)
            except Unreadable as cause:
                self._changes.refuse(entry.place.of(name), f"{name} {cause}.")
                is_good = False
        # An alias can repeat a text that holds a thousand names, which the document counts as one value.
        self._items += sum(len(value) for value in read.values() if isinstance(value, list))
        if self._items > MAX_VALUES:
            raise TooLarge(entry.place.say(f"A file's lists hold at most {MAX_VALUES:,} names."))
        return read if is_good else None

    def one(self, field: Any, given: Any) -> Any:
        if isinstance(given, Null):
            if field.blank or (given and field.has_default()):
                return field.get_default()
        elif isinstance(field, ArrayField):
            if isinstance(given, Members) or not all(isinstance(item, str) for item in given):
                raise Unreadable("is not a list of names. Quote a name that starts with [ or holds `: `")
            return self._read(field, given)
        elif not isinstance(given, str):
            raise Unreadable("is not a single value. Quote one that starts with [ or {")
        return self._read_text(field, str(given))

    def _read(self, field: Any, given: Any) -> Any:
        value = self._readers(field)(given) if given != "" else None
        if value is None and not field.blank:
            raise Unreadable("has no value")
        return field.get_default() if value is None else value
