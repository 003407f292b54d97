"""Errors that differ only in ids, names, numbers and times have one cause."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

# What comes after this much of an error is a stack trace or a dump, which varies without telling more.
_READ_CHARACTERS = 1500
# A longer error is stored with its essence beside it, so that sweeps and lists never have to unpack it.
_LONG_ERROR = 4 * _READ_CHARACTERS
_CAUSE_WORDS = 50
_HEADLINE_CHARACTERS = 300

_TRACEBACK = "Traceback (most recent call last):"
# `yres-run` puts the script's error before this line. What follows differs from run to run.
_OTHER_OUTPUT = "\n\nThe rest of its output:\n"
_VARIABLE = re.compile(
    r"""
      (?<!\w) '[^'\s]{0,200}(?:\ [^'\s]{1,40}){0,2}' (?!\w)   # Longer quotations hold a whole message.
    | (?<!":)(?<!":\ ) "[^"\s]{1,200}" (?!:)                  # In JSON, quotes mark no name.
    | \[[^\]\s]{1,200}\] | `[^`]{1,200}`
    | (?<==\() [^)]{1,200} | (?<=value\ is\ \() [^)]{1,200}   # The value of a duplicate key.
    | \b(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6},?\ (?=\d)
    | \b(?:mon|tue|wed|thu|fri|sat|sun|am|pm)\b
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[\w./\\@$#-]+")
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")


class Cause(NamedTuple):
    """What failures are grouped by. Incidents store both readings."""

    words: str
    # The same with the table's or the pipeline's own name left in, which may be a plain word of the error.
    wording: str = ""

    @classmethod
    def of_failure(cls, kind: str, error: str | None, names: Iterable[str | None]) -> "Cause":
        return cls(f"{kind} {cause_of(error, names)}", f"{kind} {cause_of(error)}")

    @property
    def readings(self) -> list[str]:
        """Two failures have one cause if they share one of these."""
        return [self.words, self.wording] if self.wording else [self.words]

    def continues(self, earlier: "Cause") -> bool:
        """Whether this is the earlier cause. A load's error grows with each failure that it reports."""
        return any(f"{now} ".startswith(f"{then} ") for now in self.readings for then in earlier.readings)


Item = TypeVar("Item")


class ByCause(Generic[Item]):
    """Finds what was put in under the same cause. `scope` is whatever else must be equal."""

    def __init__(self) -> None:
        self._items: dict[tuple[Hashable, str], Item] = {}

    def put(self, cause: Cause, item: Item, scope: Hashable = None) -> None:
        self._items |= {(scope, reading): item for reading in cause.readings}

    def get(self, cause: Cause, scope: Hashable = None) -> Item | None:
        found = (self._items.get((scope, reading)) for reading in cause.readings)
        return next((item for item in found if item is not None), None)


def stored_essence(error: str | None) -> str | None:
    """For the column `error_essence`, which whoever stores a reported error must fill."""
    return _essence(error) if error and len(error) > _LONG_ERROR else None


def telling_part(column: str) -> Coalesce:
    """For a query: as much of an error as `cause_of` and `headline` read, since an error may be 256 KB."""
    return Coalesce(f"{column}_essence", column)


def without_long_errors(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Loads, runs or workflows for a list, with `telling_error` in place of the whole error."""
    return rows.defer("error", "error_essence", "evidence").annotate(telling_error=telling_part("error"))


def cause_of(error: str | None, names: Iterable[str | None] = ()) -> str:
    """The words of an error that say what went wrong. Errors with equal words have one cause.

    `names` are the load's own source, schema, table and target, which an error may name without quotes.
    A name may also be a plain word of it, such as User, so errors that are equal without `names` are one too.
    The result is for comparing, not for reading: show the `headline` of one of the errors.
    """
    own = {word for name in names if name for word in _WORD.findall(name.lower())}
    return " ".join([word for word in _plain_words(_essence(error)) if word not in own][:_CAUSE_WORDS])


def headline(error: str | None) -> str:
    """The error on one line."""
    line = " ".join(_essence(error).split())
    return line if len(line) <= _HEADLINE_CHARACTERS else f"{line[: _HEADLINE_CHARACTERS - 1]}…"


def _essence(error: str | None) -> str:
    """A Python traceback says what happened after its last frame; anything else does so at its start."""
    text = error or ""
    if _OTHER_OUTPUT in text[:_READ_CHARACTERS]:
        text = text.partition(_OTHER_OUTPUT)[0]
    if _TRACEBACK in text:
        lines = text.rpartition(_TRACEBACK)[2].splitlines()
        first = next((n for n, line in enumerate(lines) if line[:1].strip()), 0)
        text = "\n".join(lines[first:])
    return text.strip()[:_READ_CHARACTERS]


@lru_cache(maxsize=4096)
def _plain_words(text: str) -> tuple[str, ...]:
    # Ids, numbers, times, paths, hosts and most names hold a digit, a dot, a slash or an underscore.
    words = (word.strip(".-") for word in _WORD.findall(_VARIABLE.sub(" ", text.lower())))
    return tuple(word for word in words if _PLAIN_WORD.fullmatch(word))
