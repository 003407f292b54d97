from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser

from config_log.actors import current_actor
from monitoring.warehouse import ddl_audit
from monitoring.warehouse.connections import Warehouse
from monitoring.warehouse.errors import WarehouseError
from monitoring.warehouse.inbox.commands import add_actions
from yres.lib.errors import Refusal


class Command(BaseCommand):
    help = "List the warehouses, install the logging procedures in one, import its logs, or audit it."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="Show each warehouse, and whether it can be reached.")
        actions.add_parser("watch", help="Install the audit in a warehouse.").add_argument("name")
        actions.add_parser("unwatch", help="Collect its last events and remove the audit.").add_argument(
            "name"
        )
        add_actions(actions)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if "run" in options:
                options["run"](self, options)
            elif options["action"] == "list":
                self._list()
            elif options["action"] == "watch":
                self._watch(Warehouse.named(options["name"]))
            else:
                ddl_audit.unwatch(Warehouse.named(options["name"]), actor=current_actor())
                self.stdout.write("The audit is removed.")
        except Refusal as refusal:
            raise CommandError(refusal) from None

    def _watch(self, warehouse: Warehouse) -> None:
        if not ddl_audit.watch(warehouse, actor=current_actor()):
            raise CommandError(
                f"Only grants and roles are watched in {warehouse.name}. "
                "To see DDL, its role must be allowed to create event triggers."
            )
        self.stdout.write(f"Each sweep now collects the DDL and permission changes in {warehouse.name}.")

    def _list(self) -> None:
        if not settings.WAREHOUSES:
            self.stdout.write("There is no warehouse. Set YRES_WAREHOUSE_<NAME> to its URL.")
        for warehouse in map(Warehouse.named, sorted(settings.WAREHOUSES)):
            access = "writable" if warehouse.writable else "read-only"
            tables = f"{warehouse.linked_tables().count():,} linked"
            self.stdout.write(
                f"{warehouse.name}\t{warehouse.environment}\t{access}\t{tables}\t{_state(warehouse)}"
            )


def _state(warehouse: Warehouse) -> str:
    if warehouse.by_hand:
        return "scripts are run by hand"
    try:
        with warehouse.transaction() as connection:
            return "watched" if connection.audit().is_installed() else "not watched"
    except WarehouseError as error:
        return str(error)
