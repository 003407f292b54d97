"""Describes the changes that a file makes, the same for the page, the API and the command."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from config_log.changes import Change, Changes
from loadmanagement.tables.configuration import NAME
from yres.lib.spreadsheets import cell_text

MAX_LISTED_BYTES = 3_000_000
_MAX_VALUE_CHARACTERS = 300
_CHARACTERS_BEFORE_DIFFERENCE = 40

Described = TypeVar("Described")


class Setting(Struct):
    name: str
    old: str
    new: str


class TableChange(Struct):
    row: int
    table: str
    action: Literal["create", "update"]
    settings: list[Setting]


class Report(Struct):
    applied: bool
    created: int
    updated: int
    unchanged: int
    changes: list[TableChange]
    # How many changes are not in the list, which would have grown too long.
    changes_not_listed: int
    warnings: list[str]


def report(changes: Changes, *, applied: bool, max_bytes: int = MAX_LISTED_BYTES) -> Report:
    # Updates first: they overwrite something, so they most deserve a look.
    described = (
        TableChange(c.place.number, str(c.row), "create" if c.is_new else "update", settings_shown(c, NAME))
        for c in sorted(changes.items, key=lambda change: change.is_new)
    )
    listed = list(as_many_as_fit(described, max_bytes))
    counts = changes.count("create"), changes.count("update"), changes.unchanged
    return Report(applied, *counts, listed, len(changes.items) - len(listed), changes.warnings)


def as_many_as_fit(changes: Iterable[Described], max_bytes: float) -> Iterator[Described]:
    for change in changes:
        max_bytes -= len(msgspec.json.encode(change)) + 1
        if max_bytes < 0:
            return
        yield change


def settings_shown(change: Change, naming: Iterable[str]) -> list[Setting]:
    """The settings in `naming` are left out for a new object, whose name shows them."""
    return [
        Setting(name, *_excerpts("" if change.is_new else _text(old), _text(new)))
        for name, (old, new) in change.settings.items()
        if not (change.is_new and name in naming)
    ]


def as_lines(action: str, name: str, settings: list[Setting]) -> Iterator[str]:
    """One change, for a terminal."""
    yield f"{action} {name if name.isprintable() else repr(name)}"
    for setting in settings:
        old = f"{setting.old!r} -> " if action == "update" else ""
        yield f"    {setting.name}: {old}{setting.new!r}"


def _text(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else cell_text(value)


def _excerpts(*texts: str) -> list[str]:
    """Long texts are shown from just before where they differ."""
    if max(map(len, texts)) <= _MAX_VALUE_CHARACTERS:
        return list(texts)
    alike = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    start = max(alike - _CHARACTERS_BEFORE_DIFFERENCE, 0)
    end = start + _MAX_VALUE_CHARACTERS
    return ["…" * bool(start) + text[start:end] + "…" * (len(text) > end) for text in texts]
