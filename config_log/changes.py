"""What some settings would change, worked out and checked before anything is written or locked.

The configuration file, the import of tables, and a table's API call and form all compare through this.
"""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError

from config_log.models import Environment
from yres.lib.errors import InvalidInput
from yres.lib.wording import counted

MAX_MISTAKES = 20


class Place(NamedTuple):
    """Where in a file something stands."""

    # "Line" or "Row". What came from no file has none.
    unit: str = ""
    number: int = 0
    # Where each setting has a line of its own, those numbers.
    of_settings: Mapping[str, int] = {}

    def __str__(self) -> str:
        return f"{self.unit.lower()} {self.number}"

    def of(self, setting: str) -> "Place":
        return Place(self.unit, self.of_settings.get(setting, self.number))

    def say(self, text: str) -> str:
        return f"{self.unit} {self.number}: {text}" if self.unit else text


NOWHERE = Place()


class Mistake(NamedTuple):
    place: Place
    setting: str
    text: str

    def __str__(self) -> str:
        return self.place.of(self.setting).say(f"{self.setting}: {self.text}" if self.setting else self.text)


class Mistakes(InvalidInput):
    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = sorted(mistakes, key=lambda mistake: mistake.place.of(mistake.setting).number)
        rest = ["The rest was not checked."] if len(mistakes) >= MAX_MISTAKES else []
        super().__init__("\n".join([*map(str, self.mistakes), *rest]))


@dataclass
class Change:
    action: Literal["create", "update", "delete"]
    # The object as it will be, and as it was read. A new one was read with its defaults.
    row: Any
    before: Any
    place: Place
    # By setting, the old value and the new.
    settings: dict[str, tuple[Any, Any]]

    @property
    def is_new(self) -> bool:
        return self.action == "create"


class Changes:
    """The changes to one kind of object in one environment."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.items: list[Change] = []
        self.unchanged = 0
        self.warnings: list[str] = []
        self.mistakes: list[Mistake] = []
        # Thousands of tables share a few deadlines, and checking one is slow.
        self._valid: set[tuple[str, str]] = set()

    def count(self, action: str) -> int:
        return sum(change.action == action for change in self.items)

    def set(
        self, row: Any, settings: Mapping[str, Any], place: Place = NOWHERE, *, is_new: bool | None = None
    ) -> Change | None:
        """Give an object these values, in memory. Gives None if that changes nothing, or is a mistake."""
        is_new = row.pk is None if is_new is None else is_new
        differing = {name: value for name, value in settings.items() if getattr(row, name) != value}
        if not (differing or is_new):
            self.unchanged += 1
            return None
        before = copy(row)
        for name, value in differing.items():
            setattr(row, name, value)
        if not self._is_valid(row, differing, place):
            return None
        # Cleaning may have changed other settings, or spelt a value as it is stored already.
        values = {
            name: (getattr(before, name), getattr(row, name)) for name in _plain(row._meta.model) | differing
        }
        changed = {name: pair for name, pair in values.items() if pair[0] != pair[1]}
        if not changed:
            self.unchanged += 1
            return None
        self.items.append(Change("create" if is_new else "update", row, before, place, changed))
        return self.items[-1]

    def refuse(self, place: Place, text: str, setting: str = "") -> None:
        self.mistakes.append(Mistake(place, setting, text))
        if len(self.mistakes) >= MAX_MISTAKES:
            raise Mistakes(self.mistakes)

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise Mistakes(self.mistakes)

    def emptied(self) -> list[str]:
        """Which settings lose their value, as in "deadline of 12 tables (first in row 3)"."""
        losers = defaultdict(list)
        for change in self.items:
            for name, (old, new) in change.settings.items():
                if change.action == "update" and old and new in ("", None, []):
                    losers[name].append(change)
        return [
            f"{name} of {counted(len(changes), changes[0].row._meta.verbose_name)} "
            f"(first in {changes[0].place.of(name)})"
            for name, changes in losers.items()
        ]

    def _is_valid(self, row: Any, settings: Mapping[str, Any], place: Place) -> bool:
        errors: dict[str, list[ValidationError]] = {}
        for name, value in settings.items():
            field = _plain(row._meta.model).get(name)
            if not field or (field.blank and value in field.empty_values):
                continue
            if (checked := (name, repr(value))) not in self._valid:
                try:
                    field.clean(value, row)
                    self._valid.add(checked)
                except ValidationError as error:
                    errors[name] = error.error_list
        if not errors:
            try:
                row.clean()
            except ValidationError as error:
                error.update_error_dict(errors)
        for name, (first, *_) in errors.items():
            self.refuse(place, first.messages[0], "" if name == NON_FIELD_ERRORS else name)
        return not errors


@cache
def settings_of(model: Any) -> dict[str, Any]:
    """The fields that people set. A new one reaches the API, the import and the file by itself."""
    fields = [*model._meta.fields, *model._meta.many_to_many]
    return {f.name: f for f in fields if f.editable and f.name not in ("id", "environment")}


@cache
def _plain(model: Any) -> dict[str, Any]:
    return {name: field for name, field in settings_of(model).items() if not field.is_relation}
