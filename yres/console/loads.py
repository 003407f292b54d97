"""What several pages show of loads."""

from typing import Any, NamedTuple

from django import forms
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from config_log.admin.formats import web_url
from config_log.models import Environment
from loadmanagement.loads.statuses import Status
from loadmanagement.models import LoadLog
from monitoring.models import LS_Pipeline
from yres.lib.causes import without_long_errors
from yres.lib.input.names import name_key

_ORCHESTRATORS = {"adf": "ADF", "synapse": "Synapse", "fabric": "Fabric"}


def for_list(loads: QuerySet[LoadLog]) -> QuerySet[LoadLog]:
    """With its table, and `telling_error` in place of the large columns."""
    return without_long_errors(loads).select_related("table").defer("presumption", "script", "table__script")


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
