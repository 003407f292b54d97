"""What a search text finds. An index serves each condition, or narrows it down to failures."""

import re
from datetime import timedelta

from django.db.models import F, OrderBy, Q, QuerySet, Value
from django.db.models.lookups import Exact
from django.utils import timezone

from config_log.models import Environment, Level
from config_log.process_log.models import MESSAGE_WORDS
from loadmanagement.loads.audit_keys import loads_with_audit_key
from loadmanagement.loads.models import ERROR_WORDS
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog, Workflow
from loadmanagement.tables.search import named
from monitoring.warehouse.old_logs.ids import renumbered
from yres.lib.db.words import ShortName, Words
from yres.lib.input.names import name_key

_A_PAGE = 50
# As pages and spreadsheets show a number: 1,054 or 1.054 or 1 054.
_IN_THOUSANDS = re.compile(r"[0-9]{1,3}([,.'\s])[0-9]{3}(\1[0-9]{3})*")


def as_id(text: str) -> int | None:
    text = text.strip().removeprefix("#")
    if grouped := _IN_THOUSANDS.fullmatch(text):
        text = text.replace(grouped[1], "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 18 else None


def loads_by_id(environment: Environment, text: str) -> Q:
    """The text is their audit key or their run's id."""
    found = Q(run_key=name_key(environment.pk, text))
    if (key := as_id(text)) is not None:
        found |= Q(pk__in=list(loads_with_audit_key(key).values_list("pk", flat=True)))
        found |= Q(pk__in=renumbered(environment.pk, key))
    return found


def loads_by_error(text: str) -> Q:
    return Q(status=Status.FAILED) & _with_words(ERROR_WORDS, text)


def workflows_by_name(text: str) -> Q:
    """No index serves this one. Workflows are few, and their names short."""
    return Q(name__icontains=text) | Q(trigger_name__icontains=text)


def workflows_by_error(text: str) -> Q:
    return Q(failure_kind__isnull=False) & _with_words(ERROR_WORDS, text)


def runs_by_name(text: str) -> Q:
    return Q(Exact(ShortName("pipeline_name"), ShortName(Value(text))))


def runs_by_error(text: str) -> Q:
    return Q(own_status=Status.FAILED) & _with_words(ERROR_WORDS, text)


def _with_words(words: Words, text: str) -> Q:
    """A number is also found without the marks between its thousands."""
    number = as_id(text)
    return words.match(text) | (words.match(str(number)) if number and str(number) != text else Q())


def loads_matching(loads: QuerySet[LoadLog], environment: Environment, text: str) -> QuerySet[LoadLog]:
    """By an id if the text is one, else by their table's name or their error."""
    by_id = loads_by_id(environment, text)
    if workflow := Workflow.objects.filter(key=name_key(environment.pk, text)).first():
        by_id |= Q(workflow=workflow)
    if LoadLog.objects.filter(by_id, environment=environment).exists():
        return loads.filter(by_id)
    # Given the ids themselves, the planner can tell few tables from many.
    table_ids = list(named(environment.tables.exclude(latest_load=None), text).values_list("pk", flat=True))
    found = loads.filter(Q(table_id__in=table_ids) | loads_by_error(text))
    # In order of time, a common word soon fills a page. A rare one is quicker by the index of words.
    lately = found.filter(happened_at__gt=timezone.now() - timedelta(weeks=1))
    return (
        found
        if table_ids or lately[:_A_PAGE].count() == _A_PAGE
        else found.order_by(newest_match("happened_at"), "-pk")
    )


def lines_matching(environment: Environment, text: str) -> Q:
    """Process log lines by their process id or error number, and warnings and errors by their text."""
    by_text = Q(return_code__gt=Level.INFORMATION) & _with_words(MESSAGE_WORDS, text)
    by_number = Q(error_number=number) if (number := as_id(text)) else Q()
    return Q(run_key=name_key(environment.pk, text)) | by_text | by_number


def newest_match(time: str) -> OrderBy:
    """Adding 0 keeps the planner off the index by time, where a rare word means reading every text."""
    return (F(time) + timedelta()).desc()
