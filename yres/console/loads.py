"""What several pages show of loads."""

from typing import Any, NamedTuple

from django import forms
from django.db.models import Case, F, QuerySet, TextField, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Concat, Left, Length, Right
from django.db.models.lookups import GreaterThan

from config_log.admin.formats import web_url
from config_log.models import Environment
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog
from monitoring.models import LS_Pipeline
from yres.lib.input.names import name_key

_EXCERPT_CHARACTERS = 2000
_ORCHESTRATORS = {"adf": "ADF", "synapse": "Synapse", "fabric": "Fabric"}


def excerpt(column: str) -> Case:
    """The head and the tail of a long text, so that a list of them stays small."""
    ends = Concat(Left(column, _EXCERPT_CHARACTERS), Value("\n … "), Right(column, _EXCERPT_CHARACTERS))
    # Measuring only the start saves unpacking the whole text.
    too_long = GreaterThan(Length(Left(column, 2 * _EXCERPT_CHARACTERS + 1)), 2 * _EXCERPT_CHARACTERS)
    return Case(When(too_long, then=ends), default=F(column), output_field=TextField())


def for_list(loads: QuerySet[LoadLog]) -> QuerySet[LoadLog]:
    """With its table, and `error_excerpt` in place of the large columns."""
    return (
        loads.select_related("table")
        .defer("evidence", "presumption", "script", "error", "table__script")
        .annotate(error_excerpt=excerpt("error"))
    )


class Link(NamedTuple):
    url: str
    label: str


def deep_link(environment: Environment, run: LoadLog | LS_Pipeline) -> Link | None:
    """Where the orchestrator shows this run."""
    if url := web_url(run.run_url):
        return Link(url, "Link to the run")
    if url := web_url(environment.run_link(run.pipeline_id, run.pipeline_name)):
        return Link(url, f"Link to {_ORCHESTRATORS[environment.orchestrator]}")
    return None


# Callers name their own parents, so a chain can be a circle.
_DEEPEST = 20
_CHAIN = """
    WITH RECURSIVE chain AS (
        SELECT id, parent_key, 1 AS depth FROM monitoring_ls_pipeline WHERE key = %s
        UNION ALL
        SELECT run.id, run.parent_key, depth + 1
        FROM chain JOIN monitoring_ls_pipeline run ON run.key = chain.parent_key WHERE depth < %s
    )
    SELECT id FROM chain
"""


def chain_of_runs(environment_id: int, pipeline_id: str | None, parent_id: str | None) -> list[LS_Pipeline]:
    """From the topmost parent down to this run. One that never reported, or has expired, is unsaved."""
    if not pipeline_id:
        return []
    own = name_key(environment_id, pipeline_id)
    parent = name_key(environment_id, parent_id) if parent_id else None
    runs = LS_Pipeline.objects.defer("evidence", "shared_evidence", "error")
    found = {run.key: run for run in runs.filter(pk__in=RawSQL(_CHAIN, [parent, _DEEPEST]))}
    chain = [runs.filter(key=own).first() or LS_Pipeline(pipeline_id=pipeline_id)]
    seen = {own}
    while parent_id and (key := name_key(environment_id, parent_id)) not in seen:
        seen.add(key)
        chain.append(found.get(key) or LS_Pipeline(pipeline_id=parent_id))
        parent_id = chain[-1].parent_pipeline_id
    return chain[::-1]


class StatusField(forms.ChoiceField):
    def __init__(self) -> None:
        super().__init__(required=False, choices=Status.choices)

    def to_python(self, value: Any) -> str:
        return str(value or "").strip().upper()
