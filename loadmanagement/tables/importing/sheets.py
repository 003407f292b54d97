"""Finds the header in a file, and gives each row's cells by the setting that they are for."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from loadmanagement.columns import TABLE_FIELDS
from loadmanagement.tables.configuration import SETTINGS, setting_named
from loadmanagement.tables.importing.grids import MAX_FILE_BYTES, Broken, Grid, read_grids
from yres.lib.errors import InvalidInput, TooLarge
from yres.lib.input.text import clean
from yres.lib.spreadsheets import unguard

MAX_TABLES = 10_000
HEADER_WITHIN_ROWS = 20

WATERMARK = "latest_record"
# What an export has besides the settings.
_STATE = {
    "id": None,
    "latestloadid": None,
    "lateststatus": None,
    "watermarkkind": None,
    "latestrecord": WATERMARK,
}

Row = tuple[int, list[str]]


class Sheet(Struct):
    # By row number, the cell of each setting.
    rows: dict[int, dict[str, str]]
    warnings: list[str]


class _Header(NamedTuple):
    worksheet: str
    number: int
    cells: list[str]
    settings: set[str]
    rows_below: Iterator[Row]


def read_sheet(data: bytes, charset: str = "") -> Sheet:
    header = _find_header(read_grids(data, charset))
    sheet = Sheet({}, [])
    columns = _columns(header, sheet.warnings)
    characters = 0
    for number, cells in header.rows_below:
        # Files that were joined repeat their header.
        if cells == header.cells:
            continue
        sheet.rows[number] = _settings(number, cells, header, columns)
        # A workbook stores a text once, however many cells show it.
        characters += sum(map(len, cells))
        if len(sheet.rows) > MAX_TABLES or characters > MAX_FILE_BYTES:
            limits = f"{MAX_TABLES:,} tables and {MAX_FILE_BYTES // 1024**2} MB of text"
            raise TooLarge(f"Row {number}: a file holds at most {limits}. Import it in parts.")
    return sheet


def _find_header(grids: list[Grid]) -> _Header:
    headers = sorted(filter(None, map(_best_header, grids)), key=lambda header: -len(header.settings))
    if not headers:
        raise InvalidInput(
            f"No header in the first {HEADER_WITHIN_ROWS} rows has the column `table`. "
            "Name the columns source, schema, table and so on."
        )
    best, *others = headers
    if rivals := [other.worksheet for other in others if other.worksheet and len(other.settings) > 1]:
        raise InvalidInput(
            f"The sheets {best.worksheet} and {rivals[0]} both list tables. Keep one in the file."
        )
    return best


def _best_header(grid: Grid) -> _Header | None:
    """The row that names the most settings, so that a title such as "Table" is not taken for it."""
    top: list[Row] = []
    rest = grid.rows
    try:
        top.extend(islice(grid.rows, HEADER_WITHIN_ROWS))
    except InvalidInput as error:
        if grid.name:
            raise
        # At the wrong delimiter, quotes look misplaced. That matters only if it is the right one.
        rest = _failing(error)
    found = [
        _Header(grid.name, number, cells, set(filter(None, map(_setting, cells))), chain(top[place:], rest))
        for place, (number, cells) in enumerate(top, 1)
    ]
    return max((h for h in found if "table" in h.settings), key=lambda h: len(h.settings), default=None)


def _failing(error: Exception) -> Iterator[Row]:
    yield from ()
    raise error


def _columns(header: _Header, warnings: list[str]) -> dict[int, str]:
    """By position, the setting that a column is for."""
    columns: dict[int, str] = {}
    missing = {_letters(name): name for name in SETTINGS if name not in header.settings}
    computed = {_letters(field.name) for field in TABLE_FIELDS}
    for place, heading in enumerate(header.cells):
        letters, shown = _letters(heading), repr(clean(heading.strip())[:100])
        if name := _setting(heading) or _STATE.get(letters):
            if name in columns.values():
                raise InvalidInput(f"Row {header.number}: there are two columns for {name}.")
            columns[place] = name
        elif letters in _STATE or letters in computed:
            continue
        # Skipping a misspelt `schema` column would register every table under a wrong name.
        elif meant := get_close_matches(letters, missing, 1, cutoff=0.82):
            raise InvalidInput(
                f"Row {header.number}: the column {shown} is unknown. "
                f"Name it {missing[meant[0]]}, or remove it."
            )
        elif letters:
            warnings.append(f"The column {shown} is unknown and was not read.")
    return columns


def _settings(number: int, cells: list[str], header: _Header, columns: dict[int, str]) -> dict[str, str]:
    first = min(columns)
    for place, cell in enumerate(cells):
        if place > first and cell.strip() and not "".join(header.cells[place : place + 1]).strip():
            raise InvalidInput(
                f"Row {number}: cell {place + 1} has no heading. Name its column, or if a value holds the "
                "delimiter, put it in quotes."
            )
        if isinstance(cell, Broken) and place in columns:
            raise InvalidInput(f"Row {number}: {columns[place]} holds {cell}, which is no value.")
    return {name: unguard(cells[place]) if place < len(cells) else "" for place, name in columns.items()}


def _setting(heading: str) -> str | None:
    letters = _letters(heading)
    return setting_named(letters) or setting_named(letters.removesuffix("name"))


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading[:200]).lower()
