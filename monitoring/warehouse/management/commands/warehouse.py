import gc
import time
from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from config_log.actors import current_actor
from monitoring.warehouse import ddl_audit
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.inbox import installation
from monitoring.warehouse.inbox.writers import Schemas
from monitoring.warehouse.old_logs.importing import Import, describe
from yres.lib.errors import Refusal, Unreadable
from yres.lib.input import values
from yres.lib.wording import counted

_SECONDS_BETWEEN_LINES = 2


class Command(BaseCommand):
    help = "List the warehouses, install the logging procedures in one, import its logs, or audit it."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        listing = actions.add_parser("list", help="Show each warehouse, and whether it can be reached.")
        listing.set_defaults(run=self._list)

        def add_action(name: str, run: Callable[..., None], help: str) -> CommandParser:
            action = actions.add_parser(name, help=help)
            action.add_argument("name")
            action.set_defaults(run=run)
            return action

        add_action("watch", self._watch, "Install the audit in a warehouse.")
        add_action("unwatch", self._unwatch, "Collect its last events and remove the audit.")

        install = add_action(
            "install", self._install, "Create or update the inbox and the logging procedures."
        )
        install.add_argument(
            "--print", action="store_true", help="Print the script for a DBA, and change nothing."
        )
        for option, default in Schemas()._asdict().items():
            install.add_argument(
                f"--{option}-schema", default=default, metavar="SCHEMA", help=f"In place of {default}."
            )
        add_action("uninstall", self._uninstall, "Collect what is left, and remove what install made.")

        history = add_action("import-history", self._import, "Import the log tables that the warehouse has.")
        history.add_argument("--since", type=_date, metavar="DATE", help="Leave out what began before it.")
        history.add_argument(
            "--dry-run", action="store_true", help="Count and check the rows, and store nothing."
        )

    def handle(self, *args: Any, run: Callable[..., None], **options: Any) -> None:
        try:
            run(**options)
        except Refusal as refusal:
            raise CommandError(refusal) from None

    def _list(self, **options: Any) -> None:
        if not settings.WAREHOUSES:
            self.stdout.write("There is no warehouse. Set YRES_WAREHOUSE_<NAME> to its URL.")
        for warehouse in map(Warehouse.named, sorted(settings.WAREHOUSES)):
            access = "writable" if warehouse.writable else "read-only"
            tables = f"{warehouse.linked_tables().count():,} linked"
            self.stdout.write(
                f"{warehouse.name}\t{warehouse.environment}\t{access}\t{tables}\t{_state(warehouse)}"
            )

    def _watch(self, name: str, **options: Any) -> None:
        warehouse = Warehouse.named(name)
        if not ddl_audit.watch(warehouse, actor=current_actor()):
            raise CommandError(
                f"Only grants and roles are watched in {warehouse.name}. "
                "To see DDL, its role must be allowed to create event triggers."
            )
        self.stdout.write(f"Each sweep now collects the DDL and permission changes in {warehouse.name}.")

    def _unwatch(self, name: str, **options: Any) -> None:
        ddl_audit.unwatch(Warehouse.named(name), actor=current_actor())
        self.stdout.write("The audit is removed.")

    def _install(self, name: str, monitoring_schema: str, config_schema: str, **options: Any) -> None:
        warehouse, schemas = Warehouse.named(name), Schemas(monitoring_schema, config_schema)
        if options["print"]:
            self.stdout.write(installation.install_script(warehouse, schemas))
            if warehouse.by_hand:
                self.stderr.write(
                    f"Yres collects the inbox only once {warehouse.variable} is an mssql:// URL."
                )
            return
        installation.install(warehouse, schemas, actor=current_actor())
        self.stdout.write(
            f"The writers are in {schemas.monitoring} and {schemas.config}. Loads need EXECUTE on them."
        )

    def _uninstall(self, name: str, **options: Any) -> None:
        count = installation.uninstall(name, actor=current_actor())
        self.stdout.write(f"The inbox and the writers are removed, after collecting {counted(count, 'row')}.")

    def _import(self, name: str, since: datetime | None, dry_run: bool, **options: Any) -> None:
        work = Import(
            Warehouse.named(name), _Terminal(self), since=since, dry_run=dry_run, actor=current_actor()
        )
        # The garbage collector would spend a tenth of the time on looking at Django's own objects again.
        gc.freeze()
        counts = work.run()
        self.stdout.write(f"{'Would import' if dry_run else 'Imported'} {describe(counts)}.")
        if counts["waiting"]:
            self.stdout.write(
                f"Left for a later import, as still under way: {counted(counts['waiting'], 'run')}."
            )
        if counts["left out"]:
            self.stdout.write(f"Left out, and listed above: {counted(counts['left out'], 'row')}.")


class _Terminal:
    """Shows progress in lines, which also read well in a job's log."""

    def __init__(self, command: BaseCommand) -> None:
        self._command, self._shown_at = command, time.monotonic()

    def progress(self, stage: str, done: int, total: int | None = None) -> None:
        if done == total or time.monotonic() - self._shown_at >= _SECONDS_BETWEEN_LINES:
            self._shown_at = time.monotonic()
            self._command.stdout.write(f"{stage}: {done:,}{f' of {total:,}' if total else ''} rows")
            self._command.stdout.flush()

    def warn(self, warning: str) -> None:
        self._command.stderr.write(warning)


def _date(text: str) -> datetime | None:
    try:
        return values.time(text)
    except Unreadable as cause:
        raise ArgumentTypeError(f"{text!r} {cause}. Write it as 2024-03-05.") from None


def _state(warehouse: Warehouse) -> str:
    if warehouse.by_hand:
        return "scripts are run by hand"
    try:
        with warehouse.transaction() as connection:
            return "watched" if connection.audit().is_installed() else "not watched"
    except WarehouseError as error:
        return str(error)
