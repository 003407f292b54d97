"""Compares a file with an environment, and makes the changes: all of them or none."""

from collections.abc import Iterator
from copy import copy
from typing import Literal

from django.db import IntegrityError
from msgspec import Struct

from config_log.changes import NOWHERE, Change, Changes, Mistakes, settings_of
from config_log.models import Environment
from loadmanagement.tables import editing
from loadmanagement.tables.changes import TableChanges
from loadmanagement.tables.importing.reports import (
    MAX_LISTED_BYTES,
    Setting,
    as_many_as_fit,
    settings_shown,
)
from loadmanagement.tables.writing import Overtaken
from monitoring.configuration import objects, sections
from monitoring.configuration.entries import Entry, Values, read_file
from monitoring.configuration.sections import RETENTION_SWITCH, TABLES
from monitoring.configuration.tables import TableNames, compare_tables
from yres.lib.errors import Conflict
from yres.lib.input.names import fold
from yres.lib.input.parameters import MAX_WARNINGS

_COMPARED_BY = {
    sections.SOURCES: objects.ObjectChanges,
    sections.PRODUCTS: objects.ProductChanges,
    sections.ALERT_RULES: objects.ChannelChanges,
    sections.DIGESTS: objects.ChannelChanges,
    sections.WINDOWS: objects.WindowChanges,
    sections.RETENTION: objects.RetentionChanges,
}


class ConfigurationChange(Struct):
    action: Literal["create", "update", "delete"]
    kind: str
    name: str
    # What is pruned has no line.
    line: int | None
    settings: list[Setting]


class ConfigurationReport(Struct):
    applied: bool
    changed: bool
    created: int
    updated: int
    deleted: int
    unchanged: int
    changes: list[ConfigurationChange]
    # How many changes are not in the list, which would have grown too long.
    changes_not_listed: int
    warnings: list[str]


class Comparison:
    """What a file would change. Making it locks and writes nothing, and raises the file's mistakes."""

    def __init__(self, environment: Environment, data: bytes, *, prune: bool = False) -> None:
        self._environment, self._is_applied = environment, False
        self._tables, self._switch = TableChanges(environment), Changes(environment)
        file = read_file(data, self._tables)
        tables = compare_tables(self._tables, file.entries[TABLES.key], prune)
        names = TableNames(tables)
        self._others = [kind(environment, section, names, prune) for section, kind in _COMPARED_BY.items()]
        for changes in self._others:
            changes.compare(file.entries[changes.section.key])
        self._compare_switch(file.top, prune)
        self._all = [self._switch, *self._others, self._tables]
        if mistakes := [mistake for changes in self._all for mistake in changes.mistakes]:
            raise Mistakes(mistakes)

        self._warnings = [warning for changes in self._all for warning in changes.warnings]
        if emptied := [text for changes in self._all for text in changes.emptied()]:
            self._warnings.append(f"This empties {', '.join(emptied)}.")
        self._warnings += self._unknown_sources({fold(table.source) for table in tables.by_key.values()})

    def apply(self) -> None:
        if any(changes.items for changes in self._all):
            edits = self._tables.edits
            try:
                editing.save(self._environment.pk, edits, also=self._write_others)
            except (Overtaken, IntegrityError):
                raise Conflict(
                    "Someone else changed the configuration just now. Apply the file again."
                ) from None
            self._warnings += editing.follow_up(self._environment.pk, edits)
        self._is_applied = True

    def report(self, max_bytes: float = MAX_LISTED_BYTES) -> ConfigurationReport:
        created, updated, deleted = (
            sum(changes.count(action) for changes in self._all) for action in ("create", "update", "delete")
        )
        listed = list(as_many_as_fit(self._described(), max_bytes))
        return ConfigurationReport(
            applied=self._is_applied,
            changed=bool(created or updated or deleted),
            created=created,
            updated=updated,
            deleted=deleted,
            unchanged=sum(changes.unchanged for changes in [*self._others, self._tables]),
            changes=listed,
            changes_not_listed=created + updated + deleted - len(listed),
            warnings=self._warnings[:MAX_WARNINGS],
        )

    def _compare_switch(self, top: Entry, prune: bool) -> None:
        field = settings_of(Environment)[RETENTION_SWITCH]
        given = Values(self._switch).of(top, {RETENTION_SWITCH: field}) or {}
        place = top.place.of(RETENTION_SWITCH) if given else NOWHERE
        if prune and not given:
            given = {RETENTION_SWITCH: False}
        change = self._switch.set(copy(self._environment), given, place)
        if change and change.row.retention_enabled:
            self._switch.warnings.append(place.say("From now on, retention deletes old rows every week."))

    def _unknown_sources(self, sources: set[str]) -> Iterator[str]:
        for changes in self._others:
            for change in changes.items:
                if "source" in change.settings and fold(change.row.source) not in sources:
                    yield change.place.of("source").say(f"No table has the source {change.row.source!r}.")

    def _write_others(self) -> None:
        for changes in self._others:
            if changes.items:
                changes.write()
        for change in self._switch.items:
            change.row.save(update_fields=[RETENTION_SWITCH])

    def _described(self) -> Iterator[ConfigurationChange]:
        """The tables come last, and the new ones last of those, since they may be too many to list."""
        for change in self._switch.items:
            yield _describe(change, "environment", self._environment.name, ())
        for changes in self._others:
            for change in changes.items:
                yield _describe(
                    change, changes.section.noun, changes.name_of(change.row), changes.section.naming
                )
        for change in sorted(self._tables.items, key=lambda change: change.is_new):
            yield _describe(change, TABLES.noun, str(change.row), TABLES.naming)


def _describe(change: Change, kind: str, name: str, naming: tuple[str, ...]) -> ConfigurationChange:
    line = change.place.number if change.place.unit else None
    return ConfigurationChange(change.action, kind, name, line, settings_shown(change, naming))
