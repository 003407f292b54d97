from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.functions import Lower

from config_log.models import Environment
from yres.lib.errors import Conflict
from yres.lib.input.names import fold
from yres.lib.input.table_names import join_name, split_name

_NONE = "none"

ONE_LINK_PER_WAREHOUSE_TABLE = models.UniqueConstraint(
    "environment",
    Lower("warehouse"),
    Lower("warehouse_table"),
    condition=~models.Q(warehouse="") & ~models.Q(warehouse_table=""),
    name="one_link_per_warehouse_table",
    violation_error_message="Another table is linked to this warehouse table.",
)


def _schema_and_name(warehouse_table: str) -> tuple[str, str] | None:
    """A link never names a database, so any dot after the first belongs to the table's name."""
    schema, *rest = split_name(warehouse_table)
    return (schema, name) if schema and (name := ".".join(rest)) else None


def warehouses_of(environment: Environment) -> list[str]:
    """The names of those that its tables may link to."""
    known = settings.WAREHOUSES.items()
    return sorted(name for name, options in known if fold(options["environment"]) == fold(environment.name))


def why_not_linkable(warehouse: str, environment: Environment) -> str | None:
    if warehouse in (choices := warehouses_of(environment)):
        return None
    if known := settings.WAREHOUSES.get(warehouse):
        return f"The warehouse {warehouse} belongs to the environment {known['environment']}."
    return not_set_up(warehouse) + f" {environment} has {', '.join(choices)}." * bool(choices)


def not_set_up(warehouse: str) -> str:
    return f"There is no warehouse {warehouse}: YRES_WAREHOUSE_{warehouse.upper()} is not set."


def _setting(default: str, help_text: str) -> Any:
    return models.CharField(max_length=128, default=default, help_text=help_text)


class WarehouseLink(models.Model):
    """Where a table's rows are, and how they keep their history."""

    class History(models.TextChoices):
        SCD2 = "scd2", "SCD2"
        AUDIT_KEYS = "audit_keys", "Audit keys"

    LINK_FIELDS = (
        "warehouse",
        "warehouse_table",
        "history",
        "etl_date_column",
        "end_date_column",
        "is_current_column",
        "open_end_date",
        "insert_key_column",
        "update_key_column",
        "count_after_load",
    )

    warehouse = models.CharField(
        max_length=100, blank=True, help_text="Its name: dwh for the setting YRES_WAREHOUSE_DWH."
    )
    warehouse_table = models.CharField(
        max_length=300, blank=True, help_text="schema.table, in the letter case that the warehouse uses."
    )
    history = models.CharField(
        max_length=10, choices=History, blank=True, help_text="How a load's rows are told from the others."
    )
    etl_date_column = _setting("etl_date", "SCD2: the ETL date of the load that wrote a version.")
    end_date_column = _setting("etl_enddate", "SCD2: the ETL date of the load that closed a version.")
    is_current_column = _setting("is_current", "SCD2: true or 1 while a version is open.")
    open_end_date = _setting("2999-01-01", "SCD2: the end date of an open version, or none for NULL.")
    insert_key_column = _setting("insert_audit_key", "Audit keys: the load that inserted a row.")
    update_key_column = _setting("update_audit_key", "Audit keys: the load that last updated a row, or none.")
    count_after_load = models.BooleanField(
        default=False, help_text="Count each load's rows in the warehouse, as its Counted rows."
    )

    class Meta:
        abstract = True

    @property
    def is_linked(self) -> bool:
        return bool(self.warehouse and self.warehouse_table)

    @property
    def open_end(self) -> datetime | None:
        return None if self.open_end_date.lower() == _NONE else datetime.fromisoformat(self.open_end_date)

    @property
    def update_key(self) -> str | None:
        return None if self.update_key_column.lower() == _NONE else self.update_key_column

    @property
    def key_columns(self) -> list[str]:
        return list(filter(None, [self.insert_key_column, self.update_key]))

    def schema_and_name(self) -> tuple[str, str]:
        if not (parts := _schema_and_name(self.warehouse_table)):
            raise Conflict(f"warehouse_table must be schema.table, and is {self.warehouse_table!r}.")
        return parts

    def clean(self) -> None:
        super().clean()
        self.warehouse = self.warehouse.strip().lower()
        if self.warehouse_table:
            if not (parts := _schema_and_name(self.warehouse_table)):
                raise ValidationError({"warehouse_table": "Write it as schema.table."})
            # One spelling, so that two links to one table are seen to be that.
            self.warehouse_table = join_name(*parts)
        try:
            self.open_end  # noqa: B018
        except ValueError:
            raise ValidationError(
                {"open_end_date": "Write it as YYYY-MM-DD, with or without a time, or none."}
            ) from None
        if self.count_after_load and not (self.is_linked and self.history):
            raise ValidationError({"count_after_load": "This needs warehouse, warehouse_table and history."})
