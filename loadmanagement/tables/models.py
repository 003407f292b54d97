from typing import Any
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from config_log.models import Environment, Tracked, track
from loadmanagement.loads.watermark_values import WatermarkKind
from loadmanagement.tables.expectations import Expectation
from loadmanagement.tables.names import TableName, dotted_key
from loadmanagement.tables.warehouse_link import ONE_LINK_PER_WAREHOUSE_TABLE, WarehouseLink
from yres.lib.input.names import MAX_NAME_LENGTH, name_key
from yres.lib.input.table_names import full_name
from yres.lib.input.text import MAX_LOG_BYTES, clean_name

DEFAULT_TIMEOUT_SECONDS = 12 * 3600
MAX_TIMEOUT_SECONDS = 366 * 24 * 3600


def _pointer_to_load() -> Any:
    return models.ForeignKey(
        "LoadLog",
        models.DO_NOTHING,
        null=True,
        editable=False,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )


class UsedTable(Expectation, WarehouseLink, Tracked):
    """A table in the registry. Its row is also what writers lock, to take turns with its loads."""

    # What loads write. It is no configuration: it has no history, and `save` never writes it.
    STATE_FIELDS = (
        "latest_load",
        "latest_record",
        "latest_record_as_sent",
        "watermark_load",
        "watermark_kind",
        "date_orders",
        "given_record",
        "given_at",
        "given_before",
        "voided_until",
        "last_load_at",
        "last_report_at",
        "last_result_at",
        "merges_into",
        "merge_reason",
    )

    # What `normalize` works out from the names.
    KEY_FIELDS = ("key", "target_key", "alias_keys", "likeness_key")

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="tables")
    source = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    schema = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    table = models.CharField(max_length=MAX_NAME_LENGTH)
    target = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    aliases = ArrayField(
        models.CharField(max_length=4 * MAX_NAME_LENGTH),
        default=list,
        db_default=[],
        blank=True,
        help_text="Other names that mean this table, such as old_erp.dbo.orders, with commas between them.",
    )
    depends_on = ArrayField(
        models.CharField(max_length=4 * MAX_NAME_LENGTH),
        default=list,
        db_default=[],
        blank=True,
        help_text="Tables that it is built from, besides those that loads name, with commas between them.",
    )
    load_type = models.CharField(max_length=MAX_NAME_LENGTH, blank=True, help_text="Such as FULL or DELTA.")
    source_type = models.CharField(max_length=MAX_NAME_LENGTH, blank=True)
    script = models.TextField(
        max_length=MAX_LOG_BYTES,
        blank=True,
        help_text="Handed to the pipeline with the plan. Yres never runs it.",
    )
    triggers = ArrayField(
        models.CharField(max_length=MAX_NAME_LENGTH),
        default=list,
        blank=True,
        help_text="The triggers that load this table. With none, every trigger does.",
    )
    active = models.BooleanField(default=True, help_text="Only active tables are planned by a filter.")
    plannable = models.BooleanField(
        default=True,
        db_default=True,
        help_text="Off for a table that its own tool loads, such as a dbt model, so that no filter plans it.",
    )
    watermark_may_be_future = models.BooleanField(
        default=False, db_default=False, help_text="Takes a watermark over 24 hours past its load's end."
    )
    timeout_seconds = models.PositiveIntegerField(
        default=DEFAULT_TIMEOUT_SECONDS,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_TIMEOUT_SECONDS)],
        help_text="A load that is silent for this long fails and frees the table.",
    )

    key = models.UUIDField(unique=True, editable=False)
    target_key = models.UUIDField(null=True, editable=False, db_index=True)
    alias_keys = ArrayField(models.UUIDField(), default=list, db_default=[], editable=False)
    likeness_key = models.UUIDField(null=True, editable=False, db_index=True)

    # While a certain merge waits for an open load, all of its tables have the id of the one to keep here.
    merges_into = models.BigIntegerField(null=True, editable=False)
    merge_reason = models.TextField(null=True, editable=False)

    latest_load = _pointer_to_load()
    # Masked, for people and readers. Pipelines get it as sent; a value stored by 0.1.0 has no other form.
    latest_record = models.CharField("watermark", null=True, editable=False)
    latest_record_as_sent = models.CharField(null=True, editable=False)
    watermark_load = _pointer_to_load()
    watermark_kind = models.CharField(choices=WatermarkKind, null=True, editable=False)
    # The orders of day, month and year that fit the dates that it has had.
    date_orders = ArrayField(models.CharField(), null=True, editable=False)
    # The watermark that an operator set. It stands until a load passes it.
    given_record = models.CharField(null=True, editable=False)
    given_at = models.DateTimeField(null=True, editable=False)
    # Those that were set before it, masked, each under its time.
    given_before = models.JSONField(default=dict, db_default={}, editable=False)
    # When an operator last voided loads. One from before then is void too, however late we hear of it.
    voided_until = models.DateTimeField(null=True, editable=False)
    # These tell a report that comes late from one that is the newest, without reading the table's loads:
    # the latest start, the latest report of a load that has ended, and the latest success with a watermark.
    last_load_at = models.DateTimeField(null=True, editable=False)
    last_report_at = models.DateTimeField(null=True, editable=False)
    last_result_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        app_label = "loadmanagement"
        verbose_name = "table"
        permissions = [("set_watermark", "Can set a table's watermark"), ("merge_tables", "Can merge tables")]
        constraints = [ONE_LINK_PER_WAREHOUSE_TABLE]
        indexes = [
            GinIndex(
                fields=["alias_keys"],
                condition=~models.Q(alias_keys=[]),
                fastupdate=False,
                name="table_by_alias",
            ),
            models.Index(
                fields=["merges_into"], condition=models.Q(merges_into__isnull=False), name="table_to_merge"
            ),
        ]

    def __str__(self) -> str:
        return full_name(self.source, self.schema, self.table)

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.normalize()
        if not self._state.adding:
            # A form that was opened before last night's load must not put its watermark back.
            names = kwargs.get("update_fields") or [
                f.name for f in self._meta.concrete_fields if not f.primary_key
            ]
            kwargs["update_fields"] = {*names, *self.KEY_FIELDS}.difference(self.STATE_FIELDS)
        super().save(*args, **kwargs)

    def clean(self) -> None:
        super().clean()
        if self.environment_id and self.table:
            self.normalize()

    @property
    def name(self) -> TableName:
        return TableName(self.source, self.schema, self.table, self.target)

    def take_name(self, name: TableName) -> None:
        """Go by this source, schema and table. A name that it had before becomes an alias."""
        former = self.name
        self.source, self.schema, self.table = name.parts
        self.remove_alias(name.alias_key(self.environment_id))
        if not former.is_placeholder:
            self.add_aliases(str(former))

    def add_aliases(self, *aliases: str) -> None:
        self.aliases = [*self.aliases, *aliases]

    def remove_alias(self, key: UUID) -> None:
        self.aliases = [alias for alias in self.aliases if dotted_key(self.environment_id, alias) != key]

    def normalize(self) -> None:
        """Hide secrets in names and work out the keys. `save` does this; a bulk write must call it."""
        for field in ("source", "schema", "table", "target", "load_type", "source_type"):
            setattr(self, field, clean_name(getattr(self, field).strip()))
        self.triggers = [clean_name(trigger.strip()) for trigger in self.triggers]
        self.depends_on = list(dict.fromkeys(filter(None, (clean_name(n.strip()) for n in self.depends_on))))
        environment_id, name = self.environment_id, self.name
        # A name that was stored with quotes keeps them until it is changed, since plans hand it to pipelines.
        if self.key not in (name_key(environment_id, *name[:3]), name.key(environment_id)):
            self.source, self.schema, self.table = name.parts
            self.key = name_key(environment_id, *name.parts)
        self.target_key = name.target_key(environment_id)
        self.likeness_key = name.likeness_key(environment_id)
        aliases: dict[UUID, str] = {}
        for alias in filter(None, (clean_name(alias.strip()) for alias in self.aliases)):
            aliases.setdefault(dotted_key(environment_id, alias), alias)
        self.alias_keys, self.aliases = list(aliases), list(aliases.values())


track(UsedTable, ignore=[*UsedTable.STATE_FIELDS, *UsedTable.KEY_FIELDS])


class FormerName(models.Model):
    """A rename. It lets a new table take the old name, and tells a repeated lineage event from a new one."""

    table = models.ForeignKey(UsedTable, models.CASCADE, related_name="former_names")
    # The old name's key among the table's `alias_keys`.
    key = models.UUIDField(db_index=True)
    renamed_at = models.DateTimeField()

    class Meta:
        app_label = "loadmanagement"
        default_permissions = []

    def __str__(self) -> str:
        return f"Rename of table {self.table_id}"


class PossibleDuplicate(models.Model):
    """Two tables whose names are alike. A person decides whether they are one."""

    table = models.ForeignKey(UsedTable, models.CASCADE, related_name="+", db_index=False)
    # The one with the fuller name, which a merge keeps.
    into = models.ForeignKey(UsedTable, models.CASCADE, related_name="+")
    dismissed = models.BooleanField(default=False)

    class Meta:
        app_label = "loadmanagement"
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint(fields=["table", "into"], name="one_row_per_pair")]

    def __str__(self) -> str:
        return f"{self.table} and {self.into}"


class TableSize(models.Model):
    """How large a table was when it was last measured, by us or by a pipeline."""

    table = models.OneToOneField(UsedTable, models.CASCADE, primary_key=True, related_name="size")
    table_bytes = models.BigIntegerField(null=True)
    index_bytes = models.BigIntegerField(null=True)
    record_count = models.BigIntegerField(null=True)
    estimated = models.BooleanField(default=False, help_text="The record count is the planner's estimate.")
    measured_at = models.DateTimeField(null=True)

    # Our own last try, and the link that it followed.
    tried_at = models.DateTimeField(null=True)
    warehouse = models.CharField(default="")
    warehouse_table = models.CharField(default="")
    error = models.TextField(null=True)

    class Meta:
        app_label = "loadmanagement"
        default_permissions = []

    def __str__(self) -> str:
        return f"Size of table {self.pk}"
