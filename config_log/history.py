"""Gives what people configure a history, and writes an audit event with each change.

django-simple-history makes the history tables, and adds a row at each save and delete. The receivers here
compare the stored row before and after, so that each history row says who changed what, and so that a save
which changes nothing leaves no row.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

import simple_history
from django.db import connection, models, transaction
from django.db.models import signals
from django.dispatch import receiver
from django.utils import timezone
from simple_history.models import HistoricalRecords
from simple_history.signals import pre_create_historical_record

from config_log.actors import current_actor
from config_log.events.models import EventLog
from config_log.revisions import Revision
from yres.lib.db.statements import insert_rows
from yres.lib.input.masking import MASK
from yres.lib.input.text import clean, clean_log

# Objects by primary key, as the database holds them.
Snapshot = Mapping[Any, models.Model]

_VERBS = {"+": "ADD", "~": "CHANGE", "-": "DELETE"}
# A longer list of related objects shows only what came and went, since nobody finds one among a hundred.
_MAX_LISTED = 10

_secret_fields: dict[type[models.Model], Collection[str]] = {}
# For each model that is inside `recording`, its rows as they were when the block began.
_recording: ContextVar[Mapping[type[models.Model], dict[Any, models.Model]]] = ContextVar("recording")


def track(
    model: type[models.Model],
    *,
    ignore: Collection[str] = (),
    secret: Collection[str] = (),
    app: str | None = None,
) -> None:
    """Record every `save`, `delete` and many-to-many change of a model. Call it below the class.

    Its history is `revisions`. Fields in `ignore` are no configuration; of those in `secret`, only the fact
    of a change is kept. A model that is not ours needs an `app` for its history, and a transaction around
    each save.
    """
    _secret_fields[model] = secret
    # Receivers run in the order of their connection, and these must come before the library's.
    signals.pre_save.connect(_read_before, model)
    signals.post_save.connect(_read_after_save, model)
    signals.pre_delete.connect(_read_before_delete, model)
    for field in model._meta.many_to_many:
        on_change = partial(_relation_changed, field)
        signals.m2m_changed.connect(on_change, field.remote_field.through, weak=False)
    simple_history.register(
        model,
        app,
        "revisions",
        records_class=partial(HistoricalRecords, app=app or model._meta.app_label),
        bases=[Revision],
        excluded_fields=[*ignore, *secret],
        history_user_id_field=models.BigIntegerField(null=True),
    )


@contextmanager
def recording(rows: models.QuerySet[Any]) -> Iterator[None]:
    """Record a bulk write, once for each row that it changed. `rows` must select all that it touches."""
    model: Any = rows.model._meta.concrete_model
    with transaction.atomic():
        before = _snapshot(model, rows.values("pk"))
        token = _recording.set({**_recording.get({}), model: before})
        try:
            yield
        finally:
            _recording.reset(token)
        record_changes(model, before, _snapshot(model, {*before, *rows.values_list("pk", flat=True)}))


def record_changes(model: Any, before: Snapshot, after: Snapshot) -> None:
    """Record a bulk write from two readings of its rows, in the transaction that makes it.

    Unlike `recording` this locks nothing, so the caller must lock the rows and find them still as `before`.
    """
    now, revisions, events = timezone.now(), [], []
    # Thousands of rows share most of their texts, and masking a text is slow.
    mask = cache(clean)
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if changes := _changes(model, old, new, mask):
            kind = "-" if new is None else "+" if old is None else "~"
            revision, event = _describe(model, new or before[key], changes, kind, now, mask)
            revisions.append(revision)
            events.append(event)
    insert_rows(model.revisions.model, revisions)
    insert_rows(EventLog, events)


def _read_before(sender: Any, instance: Any, **signal: Any) -> None:
    if sender not in _recording.get({}):
        instance._history_before = _snapshot(sender, [instance.pk]).get(instance.pk)


def _read_after_save(sender: Any, instance: Any, **signal: Any) -> None:
    instance.skip_history_when_saving = True
    if sender not in _recording.get({}):
        stored = _snapshot(sender, [instance.pk])[instance.pk]
        if changes := _changes(sender, vars(instance).pop("_history_before"), stored):
            instance._history_change = stored, changes
            del instance.skip_history_when_saving


def _read_before_delete(sender: Any, instance: Any, **signal: Any) -> None:
    # The library records every delete, so `recording` must forget the row.
    stored = _recording.get({}).get(sender, {}).pop(instance.pk, None)
    stored = stored or _snapshot(sender, [instance.pk]).get(instance.pk, instance)
    instance._history_change = stored, _changes(sender, stored, None)


@receiver(pre_create_historical_record)
def _complete_revision(instance: Any, history_instance: Any, **signal: Any) -> None:
    row, changes = vars(instance).pop("_history_change")
    kind, at = history_instance.history_type, history_instance.history_date
    revision, event = _describe(history_instance.instance_type, row, changes, kind, at)
    for name, value in revision.items():
        setattr(history_instance, name, value)
    EventLog.objects.create(**event)


def _relation_changed(field: Any, instance: Any, action: str, reverse: bool, **signal: Any) -> None:
    """The library's own `m2m_fields` cannot follow a change from the other side, as in `group.user_set`."""
    model = field.model
    if model in _recording.get({}):
        return
    if action.startswith("post_"):
        before = vars(instance).pop("_history_related")
        record_changes(model, before, _snapshot(model, before))
    elif not reverse:
        instance._history_related = _snapshot(model, [instance.pk])
    elif signal["pk_set"] is not None:
        instance._history_related = _snapshot(model, signal["pk_set"])
    else:
        related = model._base_manager.filter(**{field.name: instance})
        instance._history_related = _snapshot(model, related.values("pk"))


def _snapshot(model: Any, keys: Iterable[Any]) -> dict[Any, models.Model]:
    rows = model._base_manager.filter(pk__in=keys).order_by("pk")
    if connection.in_atomic_block:
        # Nobody may change the rows between two readings. Loads lock tables in this order too.
        rows = rows.select_for_update(no_key=True)
    related = [field.name for field in _compared_fields(model) if field.is_relation]
    return {row.pk: row for row in rows.prefetch_related(*related)}


@cache
def _copied_fields(model: Any) -> list[Any]:
    return list(model.revisions.model.tracked_fields)


@cache
def _compared_fields(model: Any) -> list[Any]:
    names = {field.name for field in _copied_fields(model)}.union(_secret_fields[model])
    fields = [field for field in model._meta.fields if field.name in names and not field.primary_key]
    return [*fields, *model._meta.many_to_many]


def _changes(
    model: Any, old: models.Model | None, new: models.Model | None, mask: Callable[[str], str] = clean
) -> list[list[str]]:
    changes = []
    for field in _compared_fields(model):
        if field.many_to_many:
            was, now = _related_texts(old, new, field)
        elif old and new and getattr(old, field.attname) == getattr(new, field.attname):
            continue
        else:
            was, now = _text(old and getattr(old, field.name)), _text(new and getattr(new, field.name))
        if was != now:
            if field.name in _secret_fields[model]:
                was, now = was and MASK, now and MASK
            else:
                was, now = mask(was), mask(now)
            changes.append([str(field.verbose_name), was, now])
    return changes


def _related_texts(old: models.Model | None, new: models.Model | None, field: Any) -> list[str]:
    sides = [{str(item) for item in getattr(row, field.name).all()} if row else set() for row in (old, new)]
    same = sides[0] & sides[1]
    hidden = same if len(same) > _MAX_LISTED else set()
    return [_text(sorted(side - hidden) + [f"{len(hidden)} unchanged"] * bool(hidden)) for side in sides]


def _text(value: Any) -> str:
    match value:
        case str():
            return str(value)
        case None:
            return ""
        case bool():
            return "on" if value else "off"
        case datetime():
            return f"{value.astimezone(UTC):%F %T} UTC"
        case list():
            return ", ".join(map(str, value))
    return str(value)


def _describe(
    model: Any,
    row: models.Model,
    changes: list[list[str]],
    kind: str,
    at: datetime,
    mask: Callable[[str], str] = clean,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values of a history row, from the stored row with secrets masked, and those of its audit event."""
    actor = mask(current_actor())
    revision = {"history_date": at, "history_type": kind, "history_actor": actor, "history_changes": changes}
    for field in _copied_fields(model):
        value = getattr(row, field.attname)
        revision[field.attname] = mask(value) if isinstance(value, str) else value

    object_type = str(row._meta.verbose_name).upper().replace(" ", "_")
    lines = [
        f"{name}: {old or '(empty)'} -> {new or '(empty)'}" if kind == "~" else f"{name}: {old or new}"
        for name, old, new in changes
    ]
    return revision, {
        "environment_id": row.pk if object_type == "ENVIRONMENT" else getattr(row, "environment_id", None),
        "timestamp": at,
        "source": EventLog.YRES,
        "event_type": f"{_VERBS[kind]}_{object_type}",
        "object_type": object_type,
        "object_name": mask(str(row)),
        "script": clean_log("\n".join(lines)),
        "changed_by": actor,
    }
