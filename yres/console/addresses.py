"""What the ids in a page's address stand for, so that the site can check them before the page runs."""

from collections.abc import Sequence
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Model
from django.http import Http404, HttpRequest

from config_log.admin.policy import environment_field
from config_log.admin.viewer import viewer_of

# By the name of the path's parameter. A page with any other is not found by someone who is confined.
PATH_IDS = {
    "delivery_id": "alerts.Delivery",
    "id": "auth.User",
    "job_id": "monitoring.Job",
    "load_id": "loadmanagement.LoadLog",
    "rerun_id": "monitoring.Rerun",
    "table_id": "loadmanagement.UsedTable",
    "workflow_id": "loadmanagement.Workflow",
}
# Of Django's index of an app, and of its view that adds a missing slash.
NOT_IDS = ("app_label", "url")


def follow_path(request: HttpRequest, parameters: dict[str, Any]) -> None:
    """Switch to the environment of the row that the path names.

    For someone who is confined, a row of another environment is not found, and so is one that does not exist.
    """
    viewer = viewer_of(request)
    for name in parameters.keys() - NOT_IDS:
        models = _models_of(request, name)
        if models and not environment_field(models[0]):
            continue
        if found := _environments(models, parameters[name]):
            viewer.follow(found[0])
        elif viewer.is_confined:
            raise Http404


def _models_of(request: HttpRequest, parameter: str) -> Sequence[type[Model]]:
    page = getattr(request.resolver_match and request.resolver_match.func, "model_admin", None)
    if page and parameter == "object_id":
        return [page.model, *getattr(page, "sharing_ids", ())]
    return [apps.get_model(PATH_IDS[parameter])] if parameter in PATH_IDS else []


def _environments(models: Sequence[type[Model]], key: Any) -> list[int | None]:
    """One environment's id, or None for a row of the whole installation. Empty if there is no such row."""
    for model in models:
        try:
            rows = model._default_manager.filter(pk=key).order_by()
        except (ValueError, ValidationError):
            continue
        if found := list(rows.values_list(str(environment_field(model)), flat=True)):
            return found
    return []
