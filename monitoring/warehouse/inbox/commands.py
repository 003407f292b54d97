"""The actions `install`, `uninstall` and `import-history` of `yres warehouse`."""

import gc
import time
from argparse import ArgumentTypeError
from datetime import datetime
from typing import Any

from django.core.management import BaseCommand

from config_log.actors import current_actor
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.inbox import installation
from monitoring.warehouse.inbox.writers import Schemas
from monitoring.warehouse.old_logs.importing import Import, describe
from yres.lib.errors import Unreadable
from yres.lib.input import values
from yres.lib.wording import counted

_SECONDS_BETWEEN_LINES = 2


def add_actions(actions: Any) -> None:
    """Each action names the function that does it, as the option `run`."""
    parser = actions.add_parser("install", help="Create or update the inbox and the logging procedures.")
    parser.add_argument("name")
    parser.add_argument(
        "--print", action="store_true", help="Print the script for a DBA, and change nothing."
    )
    for option, default in Schemas()._asdict().items():
        parser.add_argument(
            f"--{option}-schema", default=default, metavar="SCHEMA", help=f"In place of {default}."
        )
    parser.set_defaults(run=_install)

    parser = actions.add_parser("uninstall", help="Collect what is left, and remove what install made.")
    parser.add_argument("name")
    parser.set_defaults(run=_uninstall)

    parser = actions.add_parser("import-history", help="Import the log tables that the warehouse has.")
    parser.add_argument("name")
    parser.add_argument("--since", type=_date, metavar="DATE", help="Leave out what began before it.")
    parser.add_argument("--dry-run", action="store_true", help="Count and check the rows, and store nothing.")
    parser.set_defaults(run=_import_history)


def _install(command: BaseCommand, options: dict[str, Any]) -> None:
    warehouse = Warehouse.named(options["name"])
    schemas = Schemas(options["monitoring_schema"], options["config_schema"])
    if options["print"]:
        command.stdout.write(installation.install_script(warehouse, schemas))
        if warehouse.by_hand:
            command.stderr.write(
                f"Yres collects the inbox only once {warehouse.variable} is an mssql:// URL."
            )
        return
    installation.install(warehouse, schemas, actor=current_actor())
    command.stdout.write(
        f"The writers are in {schemas.monitoring} and {schemas.config}. Loads need EXECUTE on them."
    )


def _uninstall(command: BaseCommand, options: dict[str, Any]) -> None:
    count = installation.uninstall(options["name"], actor=current_actor())
    command.stdout.write(f"The inbox and the writers are removed, after collecting {counted(count, 'row')}.")


def _import_history(command: BaseCommand, options: dict[str, Any]) -> None:
    warehouse, dry_run = Warehouse.named(options["name"]), options["dry_run"]
    work = Import(
        warehouse, _Terminal(command), since=options["since"], dry_run=dry_run, actor=current_actor()
    )
    # The garbage collector would spend a tenth of the time on looking at Django's own objects again.
    gc.freeze()
    counts = work.run()
    command.stdout.write(f"{'Would import' if dry_run else 'Imported'} {describe(counts)}.")
    if counts["waiting"]:
        command.stdout.write(
            f"Left for a later import, as still under way: {counted(counts['waiting'], 'run')}."
        )
    if counts["left out"]:
        command.stdout.write(f"Left out, and listed above: {counted(counts['left out'], 'row')}.")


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
