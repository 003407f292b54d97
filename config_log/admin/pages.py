"""What a page of our own needs: to check a permission, read its filters, page its rows, link and render."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

from django import forms
from django.contrib import admin, messages
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import reverse

from config_log.admin.viewer import viewer_of

Row = TypeVar("Row")


def require(request: HttpRequest, *permissions: str) -> None:
    """In the viewer's environment, and in any that the page follows a link to later."""
    viewer_of(request).require(*permissions)


def find(request: HttpRequest, rows: QuerySet[Any], key: int | None) -> Any:
    """The row with an id from the query string, whose environment the viewer switches to.

    It is None if there is none, and also if it is of an environment that the user may not see.
    """
    viewer = viewer_of(request)
    if row := rows.filter(pk=key, environment__in=viewer.open_environments).first():
        viewer.follow(row.environment_id)
    return row


def id_field() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)


def day_field(label: str | None = None) -> forms.DateField:
    return forms.DateField(
        label=label,
        required=False,
        input_formats=["%Y-%m-%d"],
        error_messages={"invalid": "Write a date as 2024-03-05."},
        validators=[MinValueValidator(date(1900, 1, 1)), MaxValueValidator(date(2999, 1, 1))],
    )


class Filters(forms.Form):
    page = forms.IntegerField(required=False, min_value=1, max_value=100_000)

    @classmethod
    def read(cls, request: HttpRequest) -> dict[str, Any]:
        """Every field's value. One that cannot be read is None, and the user is told."""
        form = cls(request.GET)
        for name, errors in form.errors.items():
            messages.warning(request, f"The filter “{name}” is not applied. {errors[0]}")
        return dict.fromkeys(form.fields) | form.cleaned_data


@dataclass
class Page(Generic[Row]):
    """Some rows of a list that is never counted."""

    rows: list[Row]
    previous: int | None
    next: int | None


def page_of(rows: Sequence[Row] | QuerySet[Any, Row], number: int | None, size: int) -> Page[Row]:
    number = number or 1
    found = list(rows[(number - 1) * size : number * size + 1])
    return Page(found[:size], number - 1 or None, number + 1 if len(found) > size else None)


def address(name: str, **parameters: Any) -> str:
    return f"{reverse(f'admin:{name}')}?{urlencode(parameters)}"


def render_page(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    """A page whose template extends `console/page.html`."""
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )
