from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from yres.access.readers import create_reader
from yres.lib.errors import Refusal


class Command(BaseCommand):
    help = "Make database logins that can read the SQL views only."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Make a login and print its URL. It is shown this once.")
        create.add_argument("name")
        create.add_argument(
            "--environment", action="append", default=[], help="Read only this one. Repeatable. Default: all."
        )

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        try:
            self.stdout.write(create_reader(name.strip(), options["environment"]))
        except Refusal as refusal:
            raise CommandError(refusal) from None
