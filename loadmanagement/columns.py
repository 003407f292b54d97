"""Expressions and matches that several lists share."""

from typing import Any

from django.db.models import CharField, FloatField, Func, Q, Value
from django.db.models.functions import NullIf

from loadmanagement.models import UsedTable, Workflow
from loadmanagement.tables.names import comparable
from yres.lib.api.lists import Field
from yres.lib.api.lists.fields import Match
from yres.lib.input.names import name_key

# Further fields of the list of tables. A higher layer adds its own when its app is ready.
TABLE_FIELDS: list[Field] = []


def seconds(since: Any, until: Any) -> Func:
    return Func(since, until, function="internal.seconds", output_field=FloatField())


def run_link(pipeline_id: str, pipeline_name: str) -> Func:
    return Func(
        "environment__link_template",
        pipeline_id,
        pipeline_name,
        function="internal.run_link",
        output_field=CharField(),
    )


def unless_blank(path: str) -> Func:
    return NullIf(path, Value(""), output_field=CharField())


def by_table_name(part: str, id_field: str) -> Match:
    """Compared here and not in SQL, so that a filter matches exactly as a name does."""

    def match(environment_id: int, name: str) -> Q:
        tables = UsedTable.objects.filter(environment_id=environment_id).values_list("pk", part)
        wanted = comparable(name)
        return Q(**{f"{id_field}__in": {pk for pk, value in tables if comparable(value) == wanted}})

    return match


def _in_workflow(environment_id: int, name: str) -> Q:
    # With the id in hand, the planner knows how few rows it has.
    found = Workflow.objects.filter(key=name_key(environment_id, name)).values_list("pk", flat=True)
    return Q(workflow_id__in=list(found))


WORKFLOW_ID = Field("workflow_id", "workflow__external_id", _in_workflow)
