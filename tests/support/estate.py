"""Fills an environment with a row of every model that a page can name, each showing a word of its own."""

from datetime import timedelta
from uuid import uuid4

from django.apps import apps
from django.contrib import admin
from django.db.models import Q
from django.utils import timezone

from config_log.admin.policy import environment_field
from config_log.models import Environment
from monitoring.alerts.incidents.sweep import update_incidents
from monitoring.models import RetentionPolicy
from tests.support.callers import Api
from yres.access.keys import create_key
from yres.console.addresses import PATH_IDS
from yres.lib.api.callers import Scope


def fill(name, word):
    """The row of each model. What pipelines report comes through the API, and the rest is made up."""
    api = Api(create_key(word, name, Scope.values))
    environment = Environment.objects.get(name=name)
    table = {"Source_system": word, "Schema": word, "Table": word}
    api.post("tables", {"source": word, "schema": word, "table": word, "owner": word, "deadline": "06:00"})
    api.report(f"{word}-night", "Start workflow", Process="Workflow", PipelineName=word)
    api.report(word, "End load", "Failed", WorkflowID=f"{word}-night", Log=word, **table)
    api.post("process-log/error", {"processID": word, "spName": word, "message1": word})
    api.post("ssis/events", {"Event": "OnBeginEvent", "ExecutionInstanceGUID": word, "PackageName": word})
    update_incidents(timezone.now())
    RetentionPolicy.objects.add_defaults()
    models = [*admin.site._registry, *map(apps.get_model, PATH_IDS.values())]
    return {model: _row(model, environment, word) for model in models}


def _row(model, environment, word):
    field = environment_field(model)
    rows = model._default_manager.filter(Q((field, environment.pk)) if field else Q())
    return rows.order_by("pk").first() or _make(model, environment, word)


def _make(model, environment, word):
    """If a new model needs more than a value in each required field, give it a line in `given`."""
    now = timezone.now()
    table = environment.tables.order_by("pk").first()
    given = {
        "alerts.DeadlinePeriod": {"table": table, "deadline": "06:00", "zone": "UTC"},
        "alerts.Delivery": {"table": table},
        "alerts.MaintenanceWindow": {"ends_at": now + timedelta(hours=1)},
        "alerts.Notice": {"error": word},
        "loadmanagement.DeletedLoad": {"id": 10**8 + environment.pk},
        "loadmanagement.PurgedLoad": {"id": 10**9 + environment.pk},
        "monitoring.Job": {
            "kind": "rollback",
            "arguments": {"table_id": table.pk, "load_id": None, "day": None},
        },
    }.get(model._meta.label, {})
    by_type = {
        "ArrayField": [],
        "BooleanField": False,
        "CharField": word,
        "DateField": now.date(),
        "DateTimeField": now,
        "JSONField": {},
        "TextField": word,
        "UUIDField": uuid4(),
    }
    for field in model._meta.fields:
        is_needed = not (field.null or field.blank or field.has_default() or field.generated)
        if field.name in given or not (is_needed or field.related_model is Environment):
            continue
        if field.is_relation:
            given[field.name] = _row(field.related_model, environment, word)
        else:
            given[field.name] = (
                field.choices[0][0] if field.choices else by_type.get(field.get_internal_type(), 1)
            )
    return model._default_manager.create(**given)
