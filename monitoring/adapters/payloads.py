"""What the adapters share in reading a tool's JSON, and in answering it."""

import json
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from monitoring.ingest.reports import Receipt, StatusReport
from yres.lib.api import batches
from yres.lib.api.batches import BatchReceipt, Item
from yres.lib.errors import InvalidInput
from yres.lib.input.documents import parse_json
from yres.lib.input.parameters import MAX_WARNINGS, Parameters, Reading, plain

_MAX_REJECTIONS = 1000

_canonical_json = json.JSONEncoder(sort_keys=True, default=str).encode


def unpacked(value: Any) -> Any:
    """The value, or what it stands for if it is JSON text."""
    try:
        return parse_json(value) if isinstance(value, str) else value
    except InvalidInput:
        return value


def member(value: Any, *path: str) -> Any:
    """What is at a path of names in any letter case, or None."""
    for name in path:
        if not (value and isinstance(value, dict)):
            return None
        if name in value:
            value = value[name]
        else:
            wanted = plain(name)
            value = next((item for key, item in value.items() if plain(key) == wanted), None)
    return value


def exact_member(value: Any, *path: str) -> Any:
    """Like `member`, for names that a specification spells out. It is far quicker where one is absent."""
    for name in path:
        if not isinstance(value, dict):
            return None
        value = value.get(name)
    return value


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def read_known(parameters: Parameters, given: Any, subject: str) -> Reading:
    """Read an object that a tool wrote, where names that we have no use for deserve no warning."""
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if name in parameters}
    return parameters.read(given, subject)


def read_listed(
    listed: list[Any], read: Callable[[Any], Item], batch: BatchReceipt, expected: str
) -> dict[int, Item]:
    """The readable items by their place. Tools look only at the status, so having none is an error."""
    items = batches.read_each(listed, read, batch)
    if listed and not items:
        raise InvalidInput(f"{expected} Its first entry: {batch.rejected[0].detail}")
    del batch.rejected[_MAX_REJECTIONS:]
    return items


def fingerprint(*parts: Any) -> str:
    """An `EventID` made of what was said, so that saying it again changes nothing."""
    return blake2b(_canonical_json(parts).encode(), digest_size=16).hexdigest()


def carry_over(reading: Reading, report: StatusReport) -> None:
    """Give a report the warnings of the payload that it came from, and the values that were unreadable."""
    for warning in reading.warnings[:MAX_WARNINGS]:
        report.warn(warning)
    report.unread = reading.with_unread(report.unread)


def as_one(receipts: list[Receipt]) -> Receipt:
    """The answer to a payload that became several reports, of which the last was its own."""
    logged = all(receipt.logged for receipt in receipts)
    return replace(receipts[-1], logged=logged, warnings=warnings_of(receipts))


def warnings_of(parts: Iterable[Reading | Receipt]) -> list[str]:
    return list(dict.fromkeys(warning for part in parts for warning in part.warnings))[:MAX_WARNINGS]
