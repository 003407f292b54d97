import gc
import json
import math
import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from config_log.models import Environment
from loadmanagement.tables.importing.reports import as_lines
from monitoring.configuration.comparing import Comparison, ConfigurationReport
from monitoring.configuration.documents import MAX_FILE_BYTES
from monitoring.configuration.export import export
from monitoring.configuration.schema import json_schema
from yres.lib.errors import Refusal
from yres.lib.input.text import clean

# As for diff(1), so that a script can tell a difference from a mistake.
DIFFERS, MISTAKE = 1, 2


class Command(BaseCommand):
    help = "Export an environment's configuration as YAML, compare a file with it, or apply one."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        exporting = actions.add_parser("export", help="Print the configuration.")
        diff = actions.add_parser(
            "diff", help="Show what a file would change. Exits with 1 if anything would."
        )
        apply = actions.add_parser("apply", help="Make those changes, all or none.")
        actions.add_parser("schema", help="Print the file's JSON Schema, for editors.")
        for action in (diff, apply):
            action.add_argument("file", help="A YAML file, or - for standard input.")
            action.add_argument(
                "--prune",
                action="store_true",
                help="Also remove the entries, and reset the settings, that the file leaves out. "
                "Tables are only deactivated, and keep their loads.",
            )
        for action in (exporting, diff, apply):
            action.add_argument("--environment", default=Environment.DEFAULT, help="Default: %(default)s.")

    def run_from_argv(self, argv: list[str]) -> None:
        # What a large file makes lasts until the process ends, and looking for garbage in it takes seconds.
        gc.disable()
        super().run_from_argv(argv)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "schema":
            self.stdout.write(json.dumps(json_schema(), indent=2))
            return
        try:
            environment = Environment.objects.existing(options["environment"])
            if action == "export":
                self.stdout.write(export(environment), ending="")
                return
            comparison = Comparison(environment, _read(options["file"]), prune=options["prune"])
            if action == "apply":
                comparison.apply()
        except (Refusal, OSError) as error:
            raise CommandError(f"Nothing was changed.\n{clean(str(error))}", returncode=MISTAKE) from None
        report = comparison.report(max_bytes=math.inf)
        self.show(report, environment)
        if report.changed and not report.applied:
            sys.exit(DIFFERS)

    def show(self, report: ConfigurationReport, environment: Environment) -> None:
        for change in report.changes:
            self.stdout.write(
                "\n".join(as_lines(change.action, f"{change.kind} {change.name}", change.settings))
            )
        for warning in report.warnings:
            self.stderr.write(f"Warning: {warning}")
        counts = f"{report.created:,} new, {report.updated:,} changed, {report.deleted:,} deleted"
        if not report.changed:
            self.stdout.write(f"No changes in {environment}.")
        elif report.applied:
            self.stdout.write(f"Applied to {environment}: {counts}.")
        else:
            self.stdout.write(f"Would change {environment}: {counts}. Nothing was saved.")


def _read(name: str) -> bytes:
    if name == "-":
        return sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    with Path(name).open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)
