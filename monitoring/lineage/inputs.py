"""Reads and stores the inputs that reports name."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.db import transaction

from loadmanagement.loads.evidence import MAX_INPUTS
from loadmanagement.planning.workloads import TABLE_PARAMETERS
from loadmanagement.tables.names import TableName
from loadmanagement.tables.paths import stable_path
from loadmanagement.tables.references import Reference
from monitoring.alerts.models import Progress
from monitoring.lineage.digests import digest
from yres.lib.db.statements import Statement, as_array, as_json
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.parameters import MAX_WARNINGS
from yres.lib.input.table_names import full_name

# A run may name its inputs long before it names its table, and until then no load holds their key.
UNUSED_LISTS_LAST = timedelta(days=30)
# Finding the unused lists takes a read of all loads.
REMOVE_LISTS_EVERY = timedelta(days=7)

# A name may start with a bracket too.
_JSON_LIST = re.compile(r'\s*\[\s*(?:["{\]]|null\b)')
# What stands between commas, semicolons and line ends that are not inside quotes.
_LISTED = re.compile(r'(?:\[[^\[\]\n]*\]|"[^"\n]*"|`[^`\n]*`|[^,;\n])+')

_store_lists = Statement("monitoring.lineage", "store_input_lists")
_read_lists = Statement("monitoring.lineage", "read_input_lists")
_remove_unused_lists = Statement("monitoring.lineage", "remove_unused_lists")
_decode = msgspec.json.Decoder(dict[str, list[Reference]]).decode


class Inputs(NamedTuple):
    """The inputs of one report."""

    references: list[Reference]
    key: str

    @classmethod
    def of(cls, references: Iterable[Reference]) -> "Inputs | None":
        if not (listed := sorted(set(references))):
            return None
        return cls(listed, str(digest(listed)))


def entries(value: Any) -> list[Any]:
    """A list, its JSON text, or names with commas between them."""
    if isinstance(value, dict):
        return [value]
    if isinstance(value, str) and not _JSON_LIST.match(value):
        return [] if value.strip().lower() == "null" else _LISTED.findall(value)
    return values.array(value)


def read_inputs(given: list[Any], warnings: list[str]) -> Inputs | None:
    """An entry that cannot be read gives a warning, and costs only itself."""
    if len(given) > MAX_INPUTS:
        warnings.append(too_many("Inputs", len(given)))
    references = []
    for index, entry in enumerate(given[:MAX_INPUTS]):
        try:
            references.append(_read_entry(entry))
        except (InvalidInput, Unreadable) as error:
            if len(warnings) < MAX_WARNINGS:
                cause = f"It {error}." if isinstance(error, Unreadable) else error
                warnings.append(f"Inputs[{index}] was left out. {cause}")
    return Inputs.of(references)


def too_many(subject: str, count: int) -> str:
    return f"{subject} has {count:,} entries. Only the first {MAX_INPUTS:,} were kept."


def _read_entry(entry: Any) -> Reference:
    if isinstance(entry, dict):
        said = TABLE_PARAMETERS.read(entry).values
        said.pop("load_type", None)
        name = TableName(**said)
        reference = Reference(full_name(*name.parts)) if name.table else Reference(name.target, True)
    elif isinstance(entry, str):
        text = values.name(entry) or ""
        reference = Reference(stable_path(text) if "/" in text else text)
    else:
        raise Unreadable("is neither a name nor an object")
    if not reference.name.strip(". "):
        raise Unreadable("names no table")
    return reference


def store_lists(lists: Collection[Inputs]) -> None:
    """Call this before the loads that hold their keys are written."""
    _store_lists(lists=as_json({inputs.key: inputs.references for inputs in lists}))


def read_lists(keys: Collection[str]) -> dict[str, list[Reference]]:
    if not keys:
        return {}
    ((lists,),) = _read_lists(keys=as_array(keys))  # type: ignore[arg-type]
    return _decode(lists)


@transaction.atomic
def remove_unused_lists(now: datetime) -> int:
    """The sweep's chore, for the lists whose loads retention has removed."""
    progress = Progress.objects.lock("unused input lists")
    if progress.at and now - progress.at < REMOVE_LISTS_EVERY:
        return 0
    progress.reach(now)
    ((removed,),) = _remove_unused_lists(now=now, before=now - UNUSED_LISTS_LAST)
    return int(removed)
