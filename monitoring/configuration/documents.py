"""Reads and writes YAML.

Every value is read as the text that was typed, and its setting decides what that means. So `06:00`, `no`
and `1.10` need no quotes. The document is built here from the parser's events, since a loader would keep
no lines, accept a repeated key, and set no limit to nesting or to what aliases repeat.
"""

import codecs
import re
from functools import cached_property
from typing import Any

import yaml

from config_log.changes import Place
from yres.lib.errors import InvalidInput, TooLarge

MAX_FILE_BYTES = 10 * 1024**2
MAX_ITEMS = 20_000
# These count what an alias stands for each time that it is used.
MAX_VALUES = 500_000
MAX_CHARACTERS = 32 * 1024**2
MAX_DEPTH = 20

_NULLS = {"", "~", "null", "Null", "NULL"}
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAGS = {None, "!", *(_STANDARD_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_ADVICE = "Indent with spaces, and quote a value that starts with one of [ { * & ! % @ ` or holds `: `."
_NO_BREAK_SPACE = "This line or the one above holds a no-break space. Type a plain space in its place."
# Such as the channel #data-team, or SQL Server's temporary table #orders.
_HASH_WORD = re.compile(r"\s+(#+\w[\w-]*)")
_SQL_COMMENT = re.compile(r"(^|\s)--\s")


class Null(str):
    """What YAML calls null, with its spelling, since a table may be named so."""


class Items(list[Any]):
    def __init__(self) -> None:
        self.lines: list[int] = []


class Members(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


def line(number: int) -> Place:
    return Place("Line", number)


def read_document(data: bytes) -> Any:
    """Text, `Null`, `Items` or `Members`. The file is UTF-8, or UTF-16 with a BOM."""
    if len(data) > MAX_FILE_BYTES:
        raise TooLarge(f"The file is larger than {MAX_FILE_BYTES // 1024**2} MB. Apply it in parts.")
    try:
        return _Reader(data).document()
    except yaml.reader.ReaderError as error:
        cause = "This is not UTF-8, or holds a control character. Save the file as UTF-8."
        raise InvalidInput(line(data.count(b"\n", 0, error.position) + 1).say(cause)) from None
    except yaml.MarkedYAMLError as error:
        start, end = ((mark.line + 1 if mark else 0) for mark in (error.context_mark, error.problem_mark))
        context = f" {error.context} that starts in line {start}" if start not in (0, end) else ""
        # A missing colon or closing quote is noticed only further down.
        if isinstance(error, yaml.scanner.ScannerError) and "expected" in str(error.problem):
            end, context = start or end, ""
        nearby = b"".join(data.splitlines()[max(end - 2, 0) : end])
        advice = _NO_BREAK_SPACE if "\N{NO-BREAK SPACE}".encode() in nearby else _ADVICE
        cause = f"This is not valid YAML: {error.problem}{context}. {advice}"
        raise InvalidInput(line(end).say(cause)) from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._next: Any = yaml.CBaseLoader(data).get_event
        self._values = self._characters = 0
        # By name, the value and how many values and characters it holds.
        self._anchors: dict[str, tuple[Any, int, int]] = {}

    def document(self) -> Any:
        document: Any = Null()
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) != "":
                if document != "":
                    raise InvalidInput(_at(event).say("A second document starts here. Remove the `---`."))
                document = value
        return document

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise InvalidInput(_at(event).say(f"There is no &{event.anchor!s:.100} above. {_ADVICE}"))
            value, values, characters = self._anchors[event.anchor]
            self._count(event, values, characters)
            return value
        if event.tag not in _TAGS:
            raise InvalidInput(_at(event).say(f"The tag {event.tag[:100]} is unknown. {_ADVICE}"))
        if depth > MAX_DEPTH:
            raise TooLarge(_at(event).say(f"This is nested more than {MAX_DEPTH} deep."))
        values, characters = self._values, self._characters
        if type(event) is yaml.ScalarEvent:
            value = event.value
            self._count(event, 1, len(value))
            if value in _NULLS and (event.implicit[0] or event.tag == f"{_STANDARD_TAG}null"):
                value = Null(value)
        else:
            self._count(event, 1, 0)
            value = (
                self._items(depth + 1) if type(event) is yaml.SequenceStartEvent else self._members(depth + 1)
            )
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values, self._characters - characters
        return value

    def _items(self, depth: int) -> Items:
        items = Items()
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            if len(items) == MAX_ITEMS:
                raise TooLarge(
                    _at(event).say(f"A list holds at most {MAX_ITEMS:,} items. Apply it in parts.")
                )
            items.lines.append(_line_of(event))
            items.append(self._value(event, depth))
        return items

    def _members(self, depth: int) -> Members:
        members = Members()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise InvalidInput(_at(event).say(f"A key must be a word. {_ADVICE}"))
            if (key := event.value) in members:
                cause = f"{key[:100]} is given in line {members.lines[key]} already."
                raise InvalidInput(_at(event).say(cause))
            members.lines[key] = _line_of(event)
            members[key] = self._value(event := self._next(), depth)
            if type(event) is yaml.ScalarEvent:
                self._refuse_if_cut(event, is_script=key.lower() == "script")
        if "<<" in members:
            merged, at = members.pop("<<"), members.lines.pop("<<")
            for other in merged if isinstance(merged, Items) else [merged]:
                if not isinstance(other, Members):
                    raise InvalidInput(line(at).say("<< takes an alias of some settings, such as *nightly."))
                for key in other:
                    if key not in members:
                        members[key], members.lines[key] = other[key], other.lines[key]
        return members

    def _refuse_if_cut(self, event: Any, is_script: bool) -> None:
        """YAML may drop a part of what was typed, and what is left of a script might still run."""
        start, end = event.start_mark, event.end_mark
        if not event.style and (is_script or not event.value):
            rest = "".join(self._lines[end.line : end.line + 1])[end.column : end.column + 100]
            if word := _HASH_WORD.match(rest):
                cause = f"{word[1]} is read as a comment. Quote the value, or put a space after the #."
                raise InvalidInput(line(end.line + 1).say(cause))
        if is_script and event.style != "|" and start.line != end.line:
            # A block ends at the start of the line after it.
            typed = self._lines[start.line : end.line + bool(end.column)]
            if any(map(_SQL_COMMENT.search, "\n".join(typed).rstrip().splitlines()[:-1])):
                cause = "These lines are joined, so the -- would hide what follows. Start with `script: |`."
                raise InvalidInput(_at(event).say(cause))

    @cached_property
    def _lines(self) -> list[str]:
        is_wide = self._data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return self._data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").splitlines()

    def _count(self, event: Any, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES:,} values and {MAX_CHARACTERS // 1024**2} MB of text"
            raise TooLarge(_at(event).say(f"A file holds at most {limits}, with its aliases written out."))


def _at(event: Any) -> Place:
    return line(_line_of(event))


def _line_of(event: Any) -> int:
    return event.start_mark.line + 1


class _Writer(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only an escape keeps a line end other than LF as it is.
        has_odd_line_end = any(end in text for end in "\r\x85\u2028\u2029")
        style = '"' if has_odd_line_end or text.endswith("\n\n") or not text.strip() else None
        return self.represent_scalar(f"{_STANDARD_TAG}str", text, style or ("|" if "\n" in text else None))


_Writer.add_representer(str, _Writer.represent_text)


def write_document(document: dict[str, Any]) -> str:
    """It has quotes where another program's YAML reader needs them, and no line is wrapped."""
    return yaml.dump(document, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=-1)
