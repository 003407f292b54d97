from datetime import datetime, timedelta
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from config_log.integrity.export import export
from config_log.integrity.sealing import seal_logs
from config_log.integrity.verifying import MAX_LISTED, read_digest, verify
from config_log.models import Environment, Seal
from yres.lib.errors import Refusal, Unreadable
from yres.lib.input import values


class Command(BaseCommand):
    help = "Verify the audit logs, print the chain's digest, or export a period."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        check = actions.add_parser("verify", help="Exit 0 if the audit logs are whole, and 1 if not.")
        check.add_argument("--digest", help="An earlier output of `yres audit digest`, to check against too.")
        actions.add_parser("digest", help="Seal what is new, and print a value to keep elsewhere.")
        period = actions.add_parser(
            "export", help="Print a period's loads, overrides and events as JSON lines."
        )
        period.add_argument("--from", dest="start", required=True, help="A date or a time.")
        period.add_argument("--to", dest="end", required=True, help="A date, which is included, or a time.")
        period.add_argument("--environment", help="Only this environment's rows, and no seals.")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        match action:
            case "verify":
                self.verify(options["digest"])
            case "digest":
                seal_logs()
                self.stdout.write(str(Seal.objects.latest("number")))
            case "export":
                self.export(options["start"], options["end"], options["environment"])

    def verify(self, digest: str | None) -> None:
        result = verify() if digest is None else verify(_read_digest(digest))
        for trigger in result.missing_triggers:
            self.stderr.write(f"Warning: the trigger {trigger} is off. `yres migrate` puts it back.")
        if result.edited:
            self.list("Edits made while AllowSettingsUpdates was on", result.edits, result.edited)
        if result.corrected:
            self.list("Corrections of loads that had ended", result.corrections, result.corrected.total())
        if result.damaged:
            self.list("Damage", result.damage, result.damaged)
            raise CommandError(f"The audit logs are damaged. {result.damage[0]}")
        self.stdout.write(
            f"The audit logs are whole: {result.rows:,} sealed rows checked, "
            f"{result.purged:,} removed by retention, {result.unsealed:,} not sealed yet."
        )
        if result.head:
            self.stdout.write(f"The last seal is from {result.head.sealed_at:%F %T} UTC: {result.head}")

    def list(self, title: str, items: Any, count: int) -> None:
        self.stdout.write(f"{title} ({count:,}):")
        for item in items[:MAX_LISTED]:
            self.stdout.write(f"  {item}")
        if count > MAX_LISTED:
            self.stdout.write(f"  and {count - MAX_LISTED:,} more")

    def export(self, first: str, last: str, name: str | None) -> None:
        start, end = _read_time("--from", first), _read_time("--to", last, end_of_day=True)
        if start >= end:
            raise CommandError("--from must be before --to.")
        try:
            environment_id = None if name is None else Environment.objects.existing(name).pk
        except Refusal as refusal:
            raise CommandError(refusal) from None
        for lines in export(start, end, environment_id):
            self.stdout.write(lines)


def _read_digest(text: str) -> tuple[int, str]:
    try:
        return read_digest(text)
    except Unreadable as cause:
        raise CommandError(f"--digest {cause}.") from None


def _read_time(option: str, text: str, end_of_day: bool = False) -> datetime:
    try:
        moment = values.time(text)
    except Unreadable as cause:
        raise CommandError(f"{option} {cause}.") from None
    if moment is None:
        raise CommandError(f"{option} is not a time.")
    if end_of_day and ":" not in text:
        # By the calendar, since a day on which the clock changes is not 24 hours long.
        return timezone.localtime(moment) + timedelta(days=1)
    return moment
