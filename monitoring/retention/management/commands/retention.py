import json
import time
from collections import Counter
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from config_log.actors import current_actor
from config_log.models import Environment
from monitoring.retention.runs import Progress, apply_retention
from yres.lib.errors import Refusal

_PROGRESS_SECONDS = 1


class Command(BaseCommand):
    help = "Apply the retention policy now, whether or not the weekly run may delete."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--environment", help="Only this one. Default: all.")
        parser.add_argument("--dry-run", action="store_true", help="Count the rows and remove none.")
        parser.add_argument("--json", action="store_true", help="Print the rows per table as JSON.")

    def handle(self, *args: Any, **options: Any) -> None:
        total: Counter[str] = Counter()
        for environment in self._environments(options["environment"]):
            try:
                run = apply_retention(
                    environment,
                    dry_run=options["dry_run"],
                    actor=current_actor(),
                    progress=self._progress(environment),
                )
            except Refusal as refusal:
                raise CommandError(refusal) from None
            total.update(run.rows)
            if not options["json"]:
                self.stdout.write(f"{environment}: {'would remove' if run.dry_run else 'removed'}")
                for name, rows in run.rows.items():
                    self.stdout.write(f"  {name:<16}{rows:>14,}")
        if options["json"]:
            self.stdout.write(json.dumps(total))

    def _environments(self, name: str | None) -> list[Environment]:
        try:
            return list(Environment.objects.all()) if name is None else [Environment.objects.existing(name)]
        except Refusal as refusal:
            raise CommandError(refusal) from None

    def _progress(self, environment: Environment) -> Progress:
        shown: dict[str, float] = {}

        def show(name: str, rows: int) -> None:
            if rows and (name not in shown or time.monotonic() - shown[name] >= _PROGRESS_SECONDS):
                shown[name] = time.monotonic()
                self.stderr.write(f"{environment}, {name}: {rows:,} rows so far", style_func=str)

        return show
