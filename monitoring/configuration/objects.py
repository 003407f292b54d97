"""Compares and writes the sections other than the tables, each with the rules that are its own."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.conf import settings
from django.utils import timezone

from config_log.changes import NOWHERE, Change, Changes, Place
from config_log.models import Environment, recording
from loadmanagement.models import UsedTable
from loadmanagement.tables.writing import Overtaken
from monitoring.alerts.notifications.channels import setting_of
from monitoring.configuration.documents import Items, Null
from monitoring.configuration.entries import Entry, Values, is_as_stored
from monitoring.configuration.sections import Section
from monitoring.configuration.tables import TableNames
from monitoring.lineage.models import Product
from monitoring.lineage.products import write_products
from monitoring.retention.models import DEFAULT_DAYS
from yres.lib.input.names import fold
from yres.lib.input.text import clean_name

# Of objects with the same name, an entry is compared with this many to find the one that it is about.
_MOST_COMPARED = 20

# An entry, and its values.
Wanted = tuple[Entry, dict[str, Any]]


class ObjectChanges(Changes):
    def __init__(self, environment: Environment, section: Section, tables: TableNames, prune: bool) -> None:
        super().__init__(environment)
        self.section, self.tables, self.prune = section, tables, prune
        self.values = Values(self)
        self._as_read = self._state()

    def compare(self, entries: list[Entry]) -> None:
        rows, wanted = defaultdict(list), defaultdict(list)
        for row in self.rows():
            rows[self._compared(self._values_of(row), self.section.naming)].append(row)
        for entry in entries:
            if (given := self.read(entry)) is not None:
                wanted[self._compared(given, self.section.naming)].append((entry, given))
        for name, alike in wanted.items():
            if len(alike) > 1 and not self.section.may_repeat:
                first, second = alike[0][0].place, alike[1][0].place
                self.refuse(second, f"This {self.section.noun} is listed in {first} already.")
                continue
            for (entry, given), row in self._paired(alike, rows[name]):
                if row is None:
                    self.create(given, entry.place)
                else:
                    self.update(row, self.settings_to_update(entry, given, row), entry.place)
        for unlisted in rows.values() if self.prune else ():
            for row in unlisted:
                self.remove(row)

    def rows(self) -> list[Any]:
        return list(self.section.stored(self.environment))

    def read(self, entry: Entry) -> dict[str, Any] | None:
        return self.values.of(entry, self.section.fields)

    def create(self, given: dict[str, Any], place: Place) -> None:
        if missing := [name for name in self.section.required if name not in given]:
            self.refuse(place, f"{missing[0]} is required.")
        else:
            self.set(self.section.model(environment=self.environment), given, place)

    def update(self, row: Any, given: dict[str, Any], place: Place) -> None:
        self.set(row, given, place)

    def remove(self, row: Any) -> None:
        self.items.append(Change("delete", row, row, NOWHERE, {}))

    def name_of(self, row: Any) -> str:
        values = (getattr(row, name) for name in self.section.naming)
        return ", ".join(str(value) for value in values if value)

    def write(self) -> None:
        """Call this with the lock on names held, so that two files do not both add one object."""
        if self._state() != self._as_read:
            raise Overtaken
        if unwanted := [change.row.pk for change in self.items if change.action == "delete"]:
            with recording(rows := self.section.stored(self.environment).filter(pk__in=unwanted)):
                rows.delete()
        self.save([change for change in self.items if change.action != "delete"])

    def save(self, changes: list[Change]) -> None:
        # Only what changes is written, since a sweep may have written the other fields meanwhile.
        stamps = [
            field.name for field in self.section.model._meta.fields if getattr(field, "auto_now", False)
        ]
        with recording(self.section.stored(self.environment)):
            for change in changes:
                change.row.save(update_fields=[*change.settings, *stamps] if change.row.pk else None)

    def _state(self) -> list[Any]:
        columns = [name for name, field in self.section.fields.items() if not field.many_to_many]
        return list(self.section.stored(self.environment).values_list("pk", *columns))

    def _values_of(self, row: Any) -> dict[str, Any]:
        return {name: getattr(row, name) for name, f in self.section.fields.items() if not f.many_to_many}

    def _compared(self, values: dict[str, Any], names: Any) -> tuple[Any, ...]:
        """These of the values, in the form in which two spellings are equal."""
        return tuple(_comparable(values.get(name, self.section.defaults.get(name))) for name in names)

    def _paired(self, wanted: list[Wanted], rows: list[Any]) -> Iterator[tuple[Wanted, Any]]:
        """Give each entry the object that is most like it, and take that out of `rows`."""
        names, equal = list(self.section.fields), defaultdict(list)
        if len(wanted) == 1 and len(rows) <= 1:
            yield wanted[0], rows.pop() if rows else None
            return
        for row in reversed(rows):
            equal[self._compared(self._values_of(row), names)].append(row)
        others = []
        for entry, given in wanted:
            if same := equal.get(self._compared(given, names)):
                yield (entry, given), same.pop()
            else:
                others.append((entry, given))
        left = {row.pk: row for same in equal.values() for row in same}
        for entry, given in others:
            candidates = islice(left.values(), _MOST_COMPARED)
            row = min(candidates, key=lambda row: _differences(row, given), default=None)
            yield (entry, given), row and left.pop(row.pk)
        rows[:] = left.values()

    def settings_to_update(self, entry: Entry, given: dict[str, Any], row: Any) -> dict[str, Any]:
        given = self.section.defaults_of(row) | given if self.prune else given
        # A value that stands in the file as it is stored stays so, even if reading would spell it otherwise.
        as_stored = {name for name, typed in entry.given.items() if is_as_stored(row, name, typed)}
        return {
            name: value for name, value in given.items() if name not in {*self.section.naming, *as_stored}
        }


def _comparable(value: Any) -> Any:
    if isinstance(value, UsedTable):
        return value.key
    return fold(clean_name(value.strip())) if isinstance(value, str) else value


def _differences(row: Any, given: dict[str, Any]) -> int:
    return sum(_comparable(getattr(row, name)) != _comparable(value) for name, value in given.items())


class ChannelChanges(ObjectChanges):
    """For alert rules and digests."""

    def create(self, given: dict[str, Any], place: Place) -> None:
        # What a rule matches no longer goes to the default channel, so nobody would hear of it.
        if (channel := given["channel"].lower()) not in settings.ALERT_CHANNELS:
            self.refuse(place, f"There is no channel {channel}: {setting_of(channel)} is not set.", "channel")
        else:
            super().create(given | {"channel": channel}, place)


class ProductChanges(ObjectChanges):
    def rows(self) -> list[Any]:
        self._members = defaultdict(list)
        for product_id, table_id in members_of_products(self.environment):
            self._members[product_id].append(self.tables.with_id(table_id))
        return super().rows()

    def read(self, entry: Entry) -> dict[str, Any] | None:
        given = super().read(entry)
        if given is None or (names := entry.given.get("tables")) is None:
            return given
        if not names:
            self.refuse(entry.place.of("tables"), "tables must name at least one table.")
            return None
        at = entry.place.of("tables").number
        listed = zip(names, names.lines, strict=True) if isinstance(names, Items) else [(names, at)]
        found = [self.tables.find(name, at, "tables", self) for name, at in listed]
        return given | {"tables": found} if all(found) else None

    def set(self, row: Any, settings: Any, place: Place = NOWHERE, **options: Any) -> Change | None:
        """Compares `tables` as the plain list `members`: a relation needs ids, which new rows lack."""
        row.members = _in_order(self._members[row.pk])
        settings = dict(settings)
        if "tables" in settings:
            settings["members"] = _in_order(settings.pop("tables"))
        if (change := super().set(row, settings, place, **options)) and "members" in change.settings:
            change.settings["tables"] = change.settings.pop("members")
        return change

    def save(self, changes: list[Change]) -> None:
        ids = [[table.pk for table in c.row.members] if "tables" in c.settings else None for c in changes]
        write_products(self.environment.pk, list(zip([c.row for c in changes], ids, strict=True)))


def members_of_products(environment: Environment) -> list[tuple[int, int]]:
    members = Product.tables.through.objects.filter(product__environment=environment)
    return list(members.values_list("product", "usedtable"))


def _in_order(tables: list[Any]) -> list[UsedTable]:
    return sorted({table.key: table for table in tables}.values(), key=lambda table: (str(table), table.key))


class WindowChanges(ObjectChanges):
    """What a window has excused stays excused."""

    def rows(self) -> list[Any]:
        windows = super().rows()
        for window in windows:
            window.table = window.table_id and self.tables.with_id(window.table_id)
        return windows

    def read(self, entry: Entry) -> dict[str, Any] | None:
        for scope in ("source", "table"):
            if entry.given.get(scope) == "":
                self.refuse(
                    entry.place, "It has no value. Leave it out to cover the whole environment.", scope
                )
        given = super().read(entry)
        if given is None or isinstance(name := entry.given.get("table", Null()), Null):
            return given
        if given.get("source"):
            self.refuse(entry.place, "Give a source or a table, not both.", "source")
            return None
        table = self.tables.find(name, entry.place.of("table").number, "table", self)
        return given | {"table": table} if table else None

    def update(self, row: Any, given: dict[str, Any], place: Place) -> None:
        if row.ends_at <= timezone.now() and given.pop("ends_at", row.ends_at) > row.ends_at:
            self.warnings.append(place.say("This window has been ended, and stays so. Add a new one."))
        super().update(row, given, place)

    def remove(self, row: Any) -> None:
        if not row.has_begun:
            super().remove(row)
        elif row.ends_at > (now := timezone.now()):
            self.set(row, {"ends_at": now})

    def name_of(self, row: Any) -> str:
        return f"of {row.scope} from {row.starts_at:%F %R %Z}"


class RetentionChanges(ObjectChanges):
    """What retention deletes is gone for good. So only what a file says shortens it, never what it omits."""

    def rows(self) -> list[Any]:
        stored = {policy.log_table: policy for policy in super().rows()}
        return [
            stored.get(name)
            or self.section.model(environment=self.environment, log_table=name, retention_days=days)
            for name, days in DEFAULT_DAYS.items()
        ]

    def create(self, given: dict[str, Any], place: Place) -> None:
        self.refuse(place, f"It is none of {', '.join(DEFAULT_DAYS)}.", "log_table")

    def settings_to_update(self, entry: Entry, given: dict[str, Any], row: Any) -> dict[str, Any]:
        return self._pruned(row, given) if self.prune else given

    def update(self, row: Any, given: dict[str, Any], place: Place) -> None:
        change = self.set(row, given, place, is_new=False)
        if (
            change
            and row.active
            and (row.retention_days < change.before.retention_days or not change.before.active)
        ):
            days = f"{row.retention_days:,} days"
            self.warnings.append(
                place.say(f"Retention may now delete what is over {days} old in {row.log_table}.")
            )

    def remove(self, row: Any) -> None:
        if (given := self._pruned(row, {})) and given["retention_days"] != row.retention_days:
            self.set(row, given, is_new=False)

    def _pruned(self, row: Any, given: dict[str, Any]) -> dict[str, Any]:
        default = DEFAULT_DAYS[row.log_table]
        kept = {"retention_days": row.retention_days > default, "active": not row.active}
        if names := [name for name, keeps_more in kept.items() if keeps_more and name not in given]:
            self.warnings.append(
                f"{row.log_table} keeps its {' and '.join(names)}, since pruning never makes retention "
                "delete more. To change that, say so in the file."
            )
        return {"retention_days": max(row.retention_days, default)} | given
