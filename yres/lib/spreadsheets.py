"""Writes CSV in which no cell can become a formula."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

# For `QuerySet.iterator`. A cell may hold a log of 256 KB, so its default of 2,000 could take gigabytes.
ROWS_A_FETCH = 100

_CHUNK_CHARACTERS = 64 * 1024
# Spreadsheets skip blanks before the sign, and some take its full-width form too.
# Text that starts with our own guard is guarded again, so that `unguard` always gives it back.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def csv_chunks(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    """UTF-8 CSV, made as `rows` is read."""
    buffer = io.StringIO()
    csv.writer(buffer).writerow(map(guard, header))
    # Quoted, text stays one cell in a spreadsheet that also splits at semicolons or tabs.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        writer.writerow(map(_cell, row))
        if buffer.tell() >= _CHUNK_CHARACTERS:
            yield buffer.getvalue().encode()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode()


def csv_response(
    filename: str, header: Sequence[str], rows: Iterable[Iterable[Any]], *, for_excel: bool = True
) -> StreamingHttpResponse:
    """A download. Excel takes a file for UTF-8 only if it starts with a BOM, which programs trip over."""
    return StreamingHttpResponse(
        chain([codecs.BOM_UTF8] if for_excel else [], csv_chunks(header, rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def cell_text(value: Any) -> str:
    """A value as its cell shows it."""
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case dict() | list() | tuple():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _cell(value: Any) -> Any:
    return value if type(value) in (int, float) else guard(cell_text(value))
