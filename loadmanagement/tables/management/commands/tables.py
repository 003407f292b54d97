from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from config_log.models import Environment
from loadmanagement.tables.configuration import NAME, SETTINGS
from loadmanagement.tables.importing.comparing import apply, compare
from loadmanagement.tables.importing.grids import MAX_FILE_BYTES
from loadmanagement.tables.importing.reports import Report, as_lines, report
from loadmanagement.tables.importing.sheets import read_sheet
from yres.lib.errors import Refusal
from yres.lib.input.text import clean
from yres.lib.spreadsheets import csv_chunks


class Command(BaseCommand):
    help = "Import and export the registry of tables."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        importing = actions.add_parser("import", help="Add and change tables from a CSV or xlsx file.")
        importing.add_argument("file", type=Path)
        importing.add_argument("--preview", "--dry-run", action="store_true", help="Only show the changes.")
        exporting = actions.add_parser("export", help="Print the tables as CSV.")
        for action in (importing, exporting):
            action.add_argument("--environment", default=Environment.DEFAULT)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            environment = Environment.objects.existing(options["environment"])
            if action == "export":
                self.export(environment)
            else:
                self.import_file(environment, options["file"], options["preview"])
        except Refusal as refusal:
            raise CommandError(f"Nothing was {action}ed.\n{clean(str(refusal))}") from None

    def export(self, environment: Environment) -> None:
        rows = environment.tables.order_by(*NAME).values_list(*SETTINGS)
        for chunk in csv_chunks(list(SETTINGS), rows):
            self.stdout.write(chunk.decode(), ending="")

    def import_file(self, environment: Environment, path: Path, preview: bool) -> None:
        with path.open("rb") as file:
            changes = compare(environment, read_sheet(file.read(MAX_FILE_BYTES + 1)))
        if not preview:
            changes.warnings += apply(changes)
        self.show(report(changes, applied=not preview))

    def show(self, result: Report) -> None:
        for change in result.changes:
            self.stdout.write("\n".join(as_lines(change.action, change.table, change.settings)))
        if result.changes_not_listed:
            self.stdout.write(f"And {result.changes_not_listed:,} more.")
        for warning in result.warnings:
            self.stderr.write(warning)
        counts = f"{result.created:,} new, {result.updated:,} changed, {result.unchanged:,} unchanged"
        self.stdout.write(
            f"Imported: {counts}." if result.applied else f"Preview: {counts}. Nothing was saved."
        )
