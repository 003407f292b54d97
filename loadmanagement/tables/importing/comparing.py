"""Compares a sheet with the registry, and makes the changes that it finds."""

from typing import Any
from uuid import UUID

from django.conf import settings

from config_log.changes import Place
from config_log.models import Environment
from loadmanagement.models import UsedTable
from loadmanagement.tables import configuration, editing
from loadmanagement.tables.changes import TableChanges, Tables
from loadmanagement.tables.configuration import NAME, SETTINGS
from loadmanagement.tables.importing.sheets import WATERMARK, Sheet
from loadmanagement.tables.names import TableName
from loadmanagement.tables.writing import Overtaken
from yres.lib.errors import Conflict, InvalidInput
from yres.lib.input.parameters import MAX_WARNINGS
from yres.lib.spreadsheets import cell_text

# How SQL clients save an empty cell.
_NULL = "NULL"


def compare(environment: Environment, sheet: Sheet) -> TableChanges:
    """What the sheet would change. It locks nothing, so loads never wait for a file to be checked."""
    comparison = _Comparison(environment, sheet)
    for number, cells in sheet.rows.items():
        comparison.add(Place("Row", number), cells)
    return comparison.finish()


def apply(changes: TableChanges) -> list[str]:
    """Make all of the changes or none. Gives the warnings that making them brought up."""
    edits = changes.edits
    try:
        editing.save(changes.environment.pk, edits)
    except Overtaken:
        raise Conflict(
            "A table in the file was registered, changed or linked just now. Import the file again."
        ) from None
    return editing.follow_up(changes.environment.pk, edits)


class _Comparison:
    def __init__(self, environment: Environment, sheet: Sheet) -> None:
        self.changes = TableChanges(environment)
        self.changes.warnings += sheet.warnings
        self.tables = Tables(environment, map(_name, sheet.rows.values()))
        self.seen: dict[UUID, tuple[Place, dict[str, str]]] = {}
        self.other_watermarks: list[Place] = []

    def add(self, place: Place, cells: dict[str, str]) -> None:
        if self.tables.key(_name(cells)) not in self.tables.by_key:
            cells = cells | {part: "" for part in ("source", "schema") if cells.get(part) == _NULL}
        if not cells["table"].strip():
            self.changes.refuse(place, "table is empty.")
            return
        key = self.tables.key(_name(cells))
        first, first_cells = self.seen.setdefault(key, (place, cells))
        if first != place:
            if first_cells != cells:
                self.changes.refuse(place, f"{first} names the same table, with other values.")
            return
        table = self.tables.by_key.get(key) or self.tables.add(key, cells.get("target", ""))
        if cells.get(WATERMARK, "").strip() not in ("", (table.latest_record or "").strip()):
            self.other_watermarks.append(place)
        # The first spelling of a name is the one that stays.
        names = [name for name in cells if name in SETTINGS and not (name in NAME and table.key == key)]
        try:
            given = _read(_differing(table, {name: cells[name] for name in names}))
        except InvalidInput as error:
            self.changes.refuse(place, str(error))
            return
        # A warehouse that is not set up at all was more likely typed than exported.
        if given.get("warehouse", "").lower() in settings.WAREHOUSES:
            given = self.changes.without_foreign_link(table, given, place)
        self.changes.set(table, given, place)

    def finish(self) -> TableChanges:
        changes = self.changes
        changes.check()
        del changes.warnings[MAX_WARNINGS:]
        if emptied := changes.emptied():
            changes.warnings.insert(
                0,
                f"Blank cells empty {', '.join(emptied)}. To keep these, remove their columns. "
                "To promote from another environment, use `yres config`.",
            )
        if places := self.other_watermarks:
            changes.warnings.append(
                f"An import never sets {WATERMARK}. The file has other values, first in {places[0]}."
            )
        for part in ("source", "schema"):
            if without := [c.place for c in changes.items if c.is_new and not getattr(c.row, part)]:
                changes.warnings.append(f"There are new tables with no {part}, first in {without[0]}.")
        return changes


def _name(cells: dict[str, str]) -> TableName:
    return TableName(*(cells.get(part, "") for part in NAME))


def _differing(table: UsedTable, cells: dict[str, str]) -> dict[str, str]:
    """The cells that differ from what an export would show."""
    return {
        name: text if name in NAME else "" if text == _NULL else _one_kind_of_line(text)
        for name, text in cells.items()
        if _one_kind_of_line(text) != _one_kind_of_line(cell_text(getattr(table, name)))
    }


def _read(cells: dict[str, str]) -> dict[str, Any]:
    read = configuration.PARAMETERS.read({name: text for name, text in cells.items() if text.strip()}).values
    # A blank cell empties what can be empty. It never switches on a table that someone switched off.
    return {name: SETTINGS[name].get_default() for name in cells if SETTINGS[name].blank} | read


def _one_kind_of_line(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
