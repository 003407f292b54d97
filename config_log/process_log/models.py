from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from config_log.environments.models import InEnvironment
from yres.lib.db.words import ShortName, Words

MESSAGE_WORDS = Words("error_message", "message1", "message2", "message3", "message4")


class Level(models.IntegerChoices):
    INFORMATION = 0, "Information"
    WARNING = 4, "Warning"
    ERROR = 8, "Error"
    SYSTEM_ERROR = 12, "System Error"
    DUMP = 16, "Dump"

    @classmethod
    def label_of(cls, return_code: int) -> str:
        return cls(return_code).label if return_code in cls.values else "UNKNOWN"


class ProcessLog(InEnvironment):
    """One message from a stored procedure or a job. Its id is the `logID`."""

    timestamp = models.DateTimeField(default=timezone.now)
    process_id = models.CharField(null=True)
    # The `name_key` of the process id. A run with that PipelineID has the same key, which joins the two.
    run_key = models.UUIDField(null=True, editable=False)
    event_key = models.UUIDField(null=True, editable=False)
    return_code = models.BigIntegerField(default=Level.INFORMATION)
    call_source = models.CharField(null=True)
    app_user = models.CharField(null=True)
    sp_name = models.CharField("procedure", null=True)
    sp_step = models.CharField("step", null=True)
    sp_call = models.TextField("call", null=True)
    message1 = models.TextField(null=True)
    message2 = models.TextField(null=True)
    message3 = models.TextField(null=True)
    message4 = models.TextField(null=True)
    db_user = models.CharField(null=True)
    db_server = models.CharField(null=True)
    db_name = models.CharField(null=True)
    db_request = models.TextField(null=True)
    error_line = models.BigIntegerField(null=True)
    error_message = models.TextField(null=True)
    error_number = models.BigIntegerField(null=True)
    # Spelled as in the SQL Server framework whose queries must keep working.
    error_precedure = models.CharField("error procedure", null=True)
    error_severity = models.BigIntegerField(null=True)
    error_state = models.BigIntegerField(null=True)

    class Meta:
        app_label = "config_log"
        verbose_name = "process log line"
        constraints = [
            models.UniqueConstraint(
                fields=["event_key"],
                condition=Q(event_key__isnull=False),
                name="processlog_is_stored_once",
            )
        ]
        indexes = [
            models.Index(fields=["environment", "timestamp", "id"], name="processlog_by_time"),
            models.Index(fields=["run_key", "timestamp"], name="processlog_of_process"),
            models.Index(
                fields=["environment", "timestamp", "id", "return_code"],
                condition=Q(return_code__gt=Level.INFORMATION),
                name="processlog_trouble_by_time",
            ),
            GinIndex(
                MESSAGE_WORDS,
                condition=Q(return_code__gt=Level.INFORMATION),
                fastupdate=False,
                name="processlog_trouble_words",
            ),
            # The filter by procedure, and its choices.
            models.Index(
                F("environment"),
                ShortName("sp_name"),
                F("timestamp"),
                F("id"),
                name="processlog_of_procedure",
            ),
            models.Index(
                fields=["error_number"],
                condition=Q(error_number__isnull=False),
                name="processlog_error_number",
            ),
            # The error badge on every page.
            models.Index(
                fields=["environment", "id"],
                condition=Q(return_code__gte=Level.ERROR),
                name="processlog_errors",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.message_type} {self.pk}"

    @property
    def message_type(self) -> str:
        return Level.label_of(self.return_code)

    @property
    def message(self) -> str:
        return " ".join(filter(None, [self.message1, self.message2, self.message3, self.message4]))
