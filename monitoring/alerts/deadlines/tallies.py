"""Each month's deliveries, summed up for the Service levels page.

Nothing keeps a tally up to date by itself: code that changes or deletes a delivery must write it again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

import msgspec
from django.db.models import QuerySet

from monitoring.alerts.deadlines.models import MonthTally
from yres.lib.db.statements import Statement, as_array, as_json

_NARROWED = "AND coalesce(table_id, -product_id) = ANY (%(subjects)s::bigint[])"


class Tally(msgspec.Struct, array_like=True, gc=False):
    # A table's id, or the negative of a product's. The rest is as in `MonthTally`.
    subject: int
    codes: str
    margins: list[int]


_write_tallies = Statement("monitoring.alerts.deadlines", "write_tallies")
_all_tallies = Statement("monitoring.alerts.deadlines", "tallies", narrowed="")
_some_tallies = Statement("monitoring.alerts.deadlines", "tallies", narrowed=_NARROWED)
_decode = msgspec.json.Decoder(list[Tally]).decode


def write_tallies(months: Iterable[tuple[int, date]]) -> None:
    """For each period's id and first day of a month."""
    if wanted := list(months):
        _write_tallies(months=as_json(wanted))


def renew(tallies: QuerySet[MonthTally]) -> None:
    write_tallies(tallies.values_list("period_id", "month"))


def read_tallies(
    environment_id: int, month: date, subjects: Collection[int] | None
) -> dict[int, list[Tally]]:
    """By subject, one for each of its periods. With no `subjects`, those of all."""
    statement = _all_tallies if subjects is None else _some_tallies
    ((text,),) = statement(environment=environment_id, month=month, subjects=as_array(subjects or ()))
    found = defaultdict(list)
    for tally in _decode(text):
        found[tally.subject].append(tally)
    return found
