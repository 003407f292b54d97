"""The steps of a load or a run, for a grid and for a waterfall."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any, NamedTuple

from django.db.models import Case, DateTimeField, F, Func, QuerySet, TextField, Value, When
from django.db.models.functions import Concat, Left, Length, Right
from django.db.models.lookups import GreaterThan

from config_log.admin.formats import tone
from config_log.admin.pages import address
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog
from monitoring.models import LS_Trans
from yres.console.charts import Tick, TimeAxis
from yres.lib.status_words import is_failure

# Of a longer list, half come from each end: the last ones say how it ended.
MOST = 120
_EXCERPT_CHARACTERS = 2000
_LONGEST = timedelta(days=366)
# These steps stand for a whole load or workflow, and do no work of their own.
_FIRST, _LAST = ("start load", "start workflow"), ("end load", "end workflow")
_START = Func(
    "step", "datetime", "duration_ms", "metrics", function="internal.step_start", output_field=DateTimeField()
)


@dataclass
class Steps:
    rows: list[LS_Trans]
    # The row after which some are left out.
    before_gap: LS_Trans | None
    all_url: str
    # The step in which it failed, if that is known.
    failing: LS_Trans | None = None


class Bar(NamedTuple):
    step: LS_Trans
    length: timedelta | None
    style: str
    tone: str


class Waterfall(NamedTuple):
    ticks: list[Tick]
    bars: list[Bar]


def _excerpt(column: str) -> Case:
    """The head and the tail of a long text, so that a list of them stays small."""
    ends = Concat(Left(column, _EXCERPT_CHARACTERS), Value("\n … "), Right(column, _EXCERPT_CHARACTERS))
    # Measuring only the start saves unpacking the whole text.
    too_long = GreaterThan(Length(Left(column, 2 * _EXCERPT_CHARACTERS + 1)), 2 * _EXCERPT_CHARACTERS)
    return Case(When(too_long, then=ends), default=F(column), output_field=TextField())


def steps_of(**owner: Any) -> Steps:
    """The steps of `load=` or `run=`, given by id."""
    steps: QuerySet[LS_Trans] = (
        LS_Trans.objects.filter(**owner).defer("log").annotate(log_excerpt=_excerpt("log"), started_at=_START)
    )
    ids = LS_Trans.objects.filter(**owner).values_list("pk", flat=True)
    first = ids.order_by("datetime", "pk")[: MOST // 2 + 1]
    last = ids.order_by("-datetime", "-pk")[: MOST // 2]
    rows = list(steps.filter(pk__in=first.union(last)).order_by("datetime", "pk"))
    before_gap = None
    if len(rows) > MOST:
        del rows[MOST // 2]
        before_gap = rows[MOST // 2 - 1]
    return Steps(rows, before_gap, address("monitoring_ls_trans_changelist", **owner))


def steps_of_load(load: LoadLog) -> Steps:
    steps = steps_of(load=load.pk)
    if load.status == Status.FAILED:
        steps.failing = failing_step(steps)
    return steps


def failing_step(steps: Steps) -> LS_Trans | None:
    """Of something that has failed: the first step that said so, or else the one that was under way."""
    under_way = None
    for step in steps.rows:
        name = (step.step or "").lower()
        if is_failure(step.status):
            if not name or name in _LAST:
                break
            return step
        if name not in _FIRST:
            under_way = step if _only_begins(step) and step.rows is None else None
    return under_way


def waterfall(steps: Steps, open_until: datetime | None = None) -> Waterfall | None:
    if not steps.rows:
        return None
    spans = [
        _span(step, None if step is steps.before_gap else following.datetime if following else open_until)
        for step, following in zip_longest(steps.rows, steps.rows[1:])
    ]
    axis = TimeAxis(min(start for start, _ in spans), max(end for _, end in spans))
    bars = [
        Bar(step, (end - start) or None, axis.span(start, end), _tone_among(step, steps))
        for step, (start, end) in zip(steps.rows, spans, strict=True)
    ]
    return Waterfall(axis.ticks(), bars)


def _span(step: Any, next_at: datetime | None) -> tuple[datetime, datetime]:
    """A step with a duration lasts that long. One that only begins lasts until the next."""
    if step.duration_ms and 0 < step.duration_ms < _LONGEST / timedelta(milliseconds=1):
        length = timedelta(milliseconds=step.duration_ms)
        # The last step's duration is that of the work which it ends.
        is_last = (step.step or "").lower() in _LAST
        start = step.datetime - length if is_last else step.started_at
        return start, start + length
    if not _only_begins(step):
        return step.datetime, step.datetime
    return step.datetime, max(next_at or step.datetime, step.datetime)


def _only_begins(step: LS_Trans) -> bool:
    has_length = bool(step.duration_ms) and _tone(step) != "step"
    return not has_length and (_tone(step) == "step" or (step.step or "").lower().startswith("start"))


def _tone_among(step: LS_Trans, steps: Steps) -> str:
    if step is steps.failing:
        return "bad"
    # The last step only passes on the failure of the one that is named.
    return "step" if steps.failing and (step.step or "").lower() in _LAST else _tone(step)


def _tone(step: LS_Trans) -> str:
    # A step that said "Running" when it began is not running now.
    return found if (found := tone(step.status)) in ("good", "bad", "warn") else "step"
