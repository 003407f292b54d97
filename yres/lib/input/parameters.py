"""Reads named parameters. Names match in any spelling, and a value that cannot be read gives a warning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.utils import timezone
from msgspec import Struct

from yres.lib.errors import InvalidInput, PastLimit, Unreadable
from yres.lib.input import values
from yres.lib.input.text import clean, clip

MAX_WARNINGS = 50
MAX_CLOCK_LEAD = timedelta(minutes=5)
_MAX_REMEMBERED_TEXTS, _MAX_REMEMBERED_LENGTH = 2048, 200

_IGNORED_IN_NAMES = str.maketrans("", "", "@_ ")


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    attribute: str
    read: Callable[[Any], Any] = values.name
    help: str = ""
    required: bool = False
    # Refuse the request when the value is unreadable, because going on without it would do something else.
    strict: bool = False
    aliases: tuple[str, ...] = ()
    # For OpenAPI, where the reader does not tell the type.
    schema: dict[str, Any] | None = field(default=None, compare=False)


class Reading(Struct):
    values: dict[str, Any] = {}
    warnings: list[str] = []
    # By parameter name, a line for each value that could not be read, to be kept in the log.
    unread: dict[str, str] = {}

    def set_aside(self, name: str, value: Any, cause: str) -> None:
        shown = values.text(value)
        self.warnings.append(f"{name} {cause}: {clip(shown, 200)!r} is kept in the log only.")
        self.unread[name] = f"[{name} {cause}: {shown}]"

    def drop_future(self, name: str, attribute: str) -> None:
        """Set aside a time in the future, or it would count as the latest until the clock caught up."""
        moment = self.values.get(attribute)
        if moment and moment > timezone.now() + MAX_CLOCK_LEAD:
            del self.values[attribute]
            self.set_aside(
                name, moment.isoformat(), "is over 5 minutes in the future and was replaced by now"
            )

    def with_unread(self, log: str) -> str:
        return clip("\n".join(filter(None, [log, *self.unread.values()]))) if self.unread else log


class Parameters:
    def __init__(self, *parameters: Parameter) -> None:
        self._all = parameters
        self._required = [parameter for parameter in parameters if parameter.required]
        self._by_spelling = {plain(name): p for p in parameters for name in (p.name, *p.aliases)}
        self._by_spelling |= {parameter.name: parameter for parameter in parameters}
        # Reports repeat most of their texts. This remembers the (name, text) pairs that needed no cleaning,
        # with the attribute that each goes to, so that a batch does not mask the same text again and again.
        self._fine_as_sent: dict[tuple[str, str], str] = {}

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._all)

    def __contains__(self, name: str) -> bool:
        return plain(name) in self._by_spelling

    def read(self, given: Any, subject: str = "The body") -> Reading:
        if not isinstance(given, dict):
            raise InvalidInput(f"{subject} must be a JSON object.")
        reading = Reading()
        read, fine_as_sent = reading.values, self._fine_as_sent.get
        for item in given.items():
            if type(raw := item[1]) is str and (attribute := fine_as_sent(item)) and attribute not in read:
                read[attribute] = raw
            else:
                self._read_one(reading, item[0], raw)
        for parameter in self._required:
            if parameter.attribute not in read:
                raise InvalidInput(f"{parameter.name} is required.")
        return reading

    def _read_one(self, reading: Reading, spelling: str, raw: Any) -> None:
        parameter = self._by_spelling.get(spelling) or self._by_spelling.get(plain(spelling))
        if parameter is None:
            # The value is dropped unseen: ADF adds parameters that hold connection strings.
            if len(reading.warnings) < MAX_WARNINGS:
                reading.warnings.append(f"{clean(spelling)[:100]} is unknown and was not stored.")
            return
        if raw is None or raw == "":
            return
        try:
            value = parameter.read(raw)
            if value is not None and reading.values.setdefault(parameter.attribute, value) != value:
                del reading.values[parameter.attribute]
                raise Unreadable("was given twice with different values")
        except Unreadable as cause:
            if isinstance(cause, values.TooLong):
                raise PastLimit(f"{parameter.name} {cause}.") from None
            if parameter.required or parameter.strict:
                raise InvalidInput(f"{parameter.name} {cause}.") from None
            reading.set_aside(parameter.name, raw, str(cause))
            return
        if parameter.read in (values.name, values.text) and value == raw:
            self._remember(spelling, raw, parameter)

    def _remember(self, spelling: str, raw: str, parameter: Parameter) -> None:
        if len(spelling) + len(raw) <= _MAX_REMEMBERED_LENGTH:
            if len(self._fine_as_sent) >= _MAX_REMEMBERED_TEXTS:
                self._fine_as_sent.clear()
            self._fine_as_sent[spelling, raw] = parameter.attribute


def plain(name: str) -> str:
    """The form in which `PipelineID`, `@pipelineid` and `pipeline_id` are one name."""
    return _plain(name[:100])


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return name.translate(_IGNORED_IN_NAMES).lower()
