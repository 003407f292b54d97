"""Checks the chain and the rows that it vouches for. Higher apps add checks of their own."""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db import connection, transaction

from config_log.integrity.guards import missing_triggers
from config_log.integrity.logs import (
    BEFORE_ALL_IDS,
    ENTRY,
    LOGS,
    PURGE_CUTOFF,
    ROWS_A_SEAL,
    Entry,
    Log,
    digest_of,
    unpack,
)
from config_log.models import Amendment, Seal
from yres.lib.db.connections import query
from yres.lib.errors import Unreadable

MAX_LISTED = 100
# With at most 240 KB a seal, this bounds the memory.
SEALS_A_QUERY = 10

_PURGED = f"""
    SELECT row_id, {PURGE_CUTOFF} FROM config_log_purge, unnest(row_ids) row_id
    WHERE log = %(log)s AND first_id <= %(high)s AND last_id >= %(low)s
      AND row_id BETWEEN %(low)s AND %(high)s
"""


class Correction(NamedTuple):
    environment_id: int
    load_id: int
    # The words that follow the load's name.
    change: str

    def __str__(self) -> str:
        return f"Load {self.load_id} {self.change}"


@dataclass
class Verification:
    head: Seal | None = None
    rows: int = 0
    purged: int = 0
    unsealed: int = 0
    damaged: int = 0
    # By environment, how many corrections were not found to be damage.
    corrected: Counter[int] = field(default_factory=Counter)
    # Up to `MAX_LISTED` of each environment, with those most worth a look first.
    corrections: list[Correction] = field(default_factory=list)
    # How many edits were made while the guards were lifted, and the words for the newest.
    edited: int = 0
    edits: list[str] = field(default_factory=list)
    missing_triggers: list[str] = field(default_factory=list)
    _places: list[tuple[float, int, str]] = field(default_factory=list)

    @property
    def damage(self) -> list[str]:
        """The first damaged places, in the order of the chain."""
        return [text for *_, text in self._places]

    def found(self, text: str, seal_number: float = float("inf")) -> None:
        self.damaged += 1
        insort(self._places, (seal_number, self.damaged, text))
        del self._places[MAX_LISTED:]


_added_checks: list[Callable[[Verification], None]] = []


def add_check(check: Callable[[Verification], None]) -> None:
    _added_checks.append(check)


def read_digest(text: str) -> tuple[int, str]:
    if not (parts := re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", "".join(text.split()).lower(), re.ASCII)):
        raise Unreadable("takes what `yres audit digest` or the page gave: a number, a colon and 64 digits")
    return int(parts[1]), parts[2]


def verify(*kept_digests: tuple[int, str]) -> Verification:
    """Each kept digest is a seal's number and digest, as they were noted earlier."""
    result = Verification()
    checks = {log.name: _LogCheck(log, result) for log in LOGS}
    with one_snapshot():
        for seal in seals():
            number, previous = (result.head.number, result.head.digest) if result.head else (0, "")
            if seal.number != number + 1:
                result.found(f"Seal {number + 1} was removed.", number + 1)
            elif seal.digest != digest_of(seal, previous):
                result.found(f"Seal {seal.number} was changed, or the one before it.", seal.number)
            if seal.log in checks and not len(seal.entries) % ENTRY.size:
                checks[seal.log].add(seal)
            else:
                result.found(f"Seal {seal.number} cannot be read.", seal.number)
            result.head = seal
        for check in checks.values():
            check.finish()
        for added_check in _added_checks:
            added_check(result)
        for kept_digest in kept_digests:
            _compare(result, *kept_digest)
        result.edited = Amendment.objects.count()
        result.edits = list(map(str, Amendment.objects.order_by("-pk")[:MAX_LISTED]))
        result.missing_triggers = missing_triggers()
    return result


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Read the database as of one moment, while reports, sealing and retention go on."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # PostgreSQL would compile each of the many similar queries anew, which costs more than it saves.
        query("SET LOCAL jit = off")
        yield


def seals(after: int = BEFORE_ALL_IDS) -> Iterator[Seal]:
    while page := list(Seal.objects.filter(number__gt=after).order_by("number")[:SEALS_A_QUERY]):
        yield from page
        after = page[-1].number


def _compare(result: Verification, number: int, digest: str) -> None:
    stored = Seal.objects.filter(number=number).values_list("digest", flat=True).first()
    if stored is None:
        result.found(f"The chain was shortened: it has no seal {number}.", number)
    elif stored != digest:
        result.found(f"The chain was rewritten at or before seal {number}.", number)


class _LogCheck:
    """Compares one log with its seals, several small seals at a time."""

    def __init__(self, log: Log, result: Verification) -> None:
        self._log, self._result = log, result
        self._checked_id = BEFORE_ALL_IDS
        self._seals: list[Seal] = []
        self._waiting = 0

    def add(self, seal: Seal) -> None:
        self._seals.append(seal)
        self._waiting += len(seal.entries) // ENTRY.size
        if self._waiting >= ROWS_A_SEAL:
            self._check()

    def finish(self) -> None:
        if self._seals:
            self._check()
        later = self._log.model._base_manager.filter(pk__gt=self._checked_id)
        self._result.unsealed += later.count()
        # No sweep would ever reach a row whose id the sequence has not given out.
        undrawn = later.filter(pk__gt=self._log.last_drawn_id()).order_by("pk")
        for row_id in undrawn.values_list("pk", flat=True)[:MAX_LISTED]:
            self._result.found(f"{self._log.name} {row_id} was slipped in.")

    def _check(self) -> None:
        last_id = self._seals[-1].last_id
        sealed = b"".join(seal.entries for seal in self._seals)
        present = self._log.entries(self._checked_id, last_id, self._waiting + ROWS_A_SEAL)
        self._result.rows += len(present) // ENTRY.size
        if present != sealed:
            self._explain(sealed, {entry.row_id: entry.digest.hex() for entry in unpack(present)})
        self._checked_id, self._seals, self._waiting = last_id, [], 0

    def _explain(self, sealed: bytes, present: dict[int, str]) -> None:
        """Put each difference down to retention, to a recorded edit, or to damage."""
        cutoffs, edits = self._purged(), self._edits()
        for entry in unpack(sealed):
            expected: str | None = entry.digest.hex()
            for old, new in edits.get(entry.row_id, ()):
                expected = new if old == expected else expected
            actual = present.pop(entry.row_id, None)
            if actual == expected:
                continue
            if actual:
                self._found(entry.row_id, "changed")
            elif entry.row_id not in cutoffs:
                self._found(entry.row_id, "removed")
            elif _was_due(entry, expected, cutoffs[entry.row_id]):
                self._result.purged += 1
            else:
                self._found(entry.row_id, "removed before retention allowed it")
        for row_id in present:
            self._found(row_id, "slipped in")

    def _purged(self) -> dict[int, datetime]:
        span = {"log": self._log.name, "low": self._checked_id + 1, "high": self._seals[-1].last_id}
        return dict(query(_PURGED, span)) if self._log.policy else {}

    def _edits(self) -> dict[int, list[tuple[str | None, str | None]]]:
        edits = defaultdict(list)
        if self._log.amendable:
            span = self._checked_id + 1, self._seals[-1].last_id
            found = Amendment.objects.filter(log=self._log.name, row_id__range=span).order_by("pk")
            for row_id, old, new in found.values_list("row_id", "old_digest", "new_digest"):
                edits[row_id].append((old, new))
        return edits

    def _found(self, row_id: int, what: str) -> None:
        place = bisect_left(self._seals, row_id, hi=len(self._seals) - 1, key=lambda seal: seal.last_id)
        number = self._seals[place].number
        self._result.found(f"{self._log.name} {row_id} was {what} (seal {number}).", number)


def _was_due(entry: Entry, last_digest: str | None, cutoff: datetime) -> bool:
    # The sealed time says nothing of a row that was edited since, and that edit is listed.
    return last_digest != entry.digest.hex() or entry.time < cutoff
