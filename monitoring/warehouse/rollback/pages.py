"""The pages on which staff preview and confirm a rollback or a reset, and follow it to its end."""

from datetime import date
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from config_log.actors import current_actor
from config_log.admin.pages import render_page, require
from loadmanagement.loads.audit_keys import live_and_purged
from loadmanagement.models import UsedTable
from monitoring.jobs.models import Job
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.rollback import execution, jobs
from monitoring.warehouse.rollback.selection import Target
from yres.lib.errors import Refusal
from yres.lib.input.names import fold
from yres.lib.input.table_names import without_quotes
from yres.lib.input.text import clean

_LOADS_SHOWN = 100


class Choice(forms.Form):
    load = forms.IntegerField(required=False, min_value=1)
    day = forms.DateField(required=False, input_formats=["%Y-%m-%d"])


class Confirmation(forms.Form):
    confirm = forms.CharField(max_length=100)
    name = forms.CharField()
    reason = forms.CharField(error_messages={"required": "Give a reason."})
    rows_deleted = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)

    def __init__(self, table: UsedTable, data: Any) -> None:
        super().__init__(data)
        self._table = table

    def clean_name(self) -> str:
        table, name = self._table, self.cleaned_data["name"]
        names = (table.warehouse_table, table.table, str(table))
        if fold(without_quotes(name)) not in (fold(without_quotes(each)) for each in names):
            raise forms.ValidationError(f"Type {table.warehouse_table} to confirm.")
        return name


def roll_back(request: HttpRequest, table_id: int) -> HttpResponse:
    table, choice = _table(request, table_id), Choice(request.GET)
    if not (choice.is_valid() and any(choice.cleaned_data.values())):
        return _render(request, table, "Roll back", refusal="Choose a load, or a day as YYYY-MM-DD.")
    day = choice.cleaned_data["day"]
    return _page(
        request, table, Target(table.pk, None if day else choice.cleaned_data["load"], day), "Roll back"
    )


def reset(request: HttpRequest, table_id: int) -> HttpResponse:
    table = _table(request, table_id)
    return _page(request, table, Target(table.pk), "Reset")


def progress(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id, kind=Job.Kind.ROLLBACK)
    target = jobs.target_of(job)
    table = _table(request, target.table_id)
    rollback = jobs.rollback_of(job)
    choice = f"day={target.day}" if target.day else f"load={target.load_id}" if target.load_id else ""
    return render_page(
        request,
        "warehouse/progress.html",
        f"{'Roll back' if choice else 'Reset'} {table}",
        job=job,
        table=table,
        rollback=rollback,
        # A job that lost its worker has failed, though the warehouse may have committed.
        status=rollback.status if rollback else job.status,
        error=_for_page((rollback and rollback.error) or job.error or ""),
        elapsed=job.started_at and (job.finished_at or timezone.now()) - job.started_at,
        preview_url=reverse("admin:roll_back" if choice else "admin:reset_table", args=[table.pk])
        + f"?{choice}",
    )


def _for_page(error: str) -> str:
    """A refusal starts with the name of the API's parameter, which a page does not have."""
    return capfirst(error.removeprefix("confirm: ")) or ""


def _table(request: HttpRequest, table_id: int) -> UsedTable:
    require(request, "loadmanagement.roll_back")
    return get_object_or_404(UsedTable, pk=table_id)


def _page(request: HttpRequest, table: UsedTable, target: Target, verb: str) -> HttpResponse:
    form = Confirmation(table, request.POST if request.method == "POST" else None)
    problems = [message for errors in form.errors.values() for message in errors]
    if form.is_valid():
        given = form.cleaned_data
        confirmed = jobs.Confirmed(
            table.environment_id,
            target,
            given["confirm"],
            given["reason"],
            current_actor(),
            given["rows_deleted"],
        )
        return redirect("admin:rollback_progress", jobs.request_rollback(confirmed).pk)
    try:
        preview = execution.preview(target)
    except Refusal as refusal:
        return _render(request, table, verb, refusal=clean(str(refusal)), problems=problems, day=target.day)
    both = live_and_purged(pk__in=preview.loads_undone[:_LOADS_SHOWN])
    loads = sorted((load for loads in both for load in loads), key=lambda load: load.happened_at)
    zone = Warehouse.of(table).zone
    day: date | None = target.day or (loads[0].happened_at.astimezone(zone).date() if loads else None)
    return _render(
        request,
        table,
        verb,
        preview=preview,
        loads=loads,
        more_loads=len(preview.loads_undone) - len(loads),
        day=day,
        zone=zone,
        form=form,
        problems=problems,
    )


def _render(request: HttpRequest, table: UsedTable, verb: str, **context: Any) -> HttpResponse:
    return render_page(
        request, "warehouse/confirm.html", f"{verb} {table}", table=table, verb=verb, **context
    )
