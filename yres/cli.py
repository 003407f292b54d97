"""The `yres` command, which is also `manage.py`."""

import io
import os
import sys
from difflib import get_close_matches
from functools import partial
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import DatabaseError, OperationalError, transaction
from django.db.models.signals import post_save

from yres import __version__
from yres.lib.errors import StackError
from yres.stack import schema
from yres.stack.folder import create_secret_key, data_folder
from yres.stack.postgres import PrivateDatabase
from yres.stack.variables import load_env_file

# These need no database, or start and stop it themselves.
WITHOUT_DATABASE = {"check", "collectstatic", "diffsettings", "down", "findstatic", "spectacular", "up"}
# These must find the schema as it is.
WITHOUT_SCHEMA = {"backup", "makemigrations", "migrate", "restore", "showmigrations", "sqlmigrate"}

OUR_PACKAGES = ("yres", "monitoring", "loadmanagement", "config_log")
# The commands of Django and its apps that the manual uses. The rest are for developers, and are not listed.
BORROWED = {
    "axes_reset": "End every lockout after wrong passwords.",
    "axes_reset_username": "End one user's lockout after wrong passwords.",
    "changepassword": "Change a user's password.",
    "check": "Check the settings. With --deploy, also those for production.",
    "createsuperuser": "Create a user who may do everything.",
    "migrate": "Bring the database up to this version, and put back the guards and views.",
}


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "yres.settings")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Names and exports are UTF-8, whatever the locale says.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    program, *arguments = sys.argv
    command = arguments[0].replace("-", "_") if arguments and not arguments[0].startswith("-") else None
    try:
        if arguments in (["version"], ["--version"]):
            print(__version__)
            return
        if arguments in ([], ["help"], ["-h"], ["--help"]):
            print(usage())
            return
        if command == "help":
            command = arguments[1].replace("-", "_")
            arguments = [command, "--help"]
        if command:
            arguments[0] = command
            if not {"-h", "--help"} & set(arguments):
                prepare(command)
            refuse_if_unknown(command)
        execute_from_command_line([program, *arguments])
    except (StackError, ImproperlyConfigured, OperationalError, OSError) as error:
        if "--traceback" in arguments:
            raise
        cause = " ".join(str(error).split())
        sys.exit(f"Cannot use the database: {cause}" if isinstance(error, OperationalError) else cause)
    except DatabaseError:
        if (
            command in ("migrate", "up")
            and "--traceback" not in arguments
            and (advice := schema.missing_grant())
        ):
            sys.exit(advice)
        raise


def listed_commands() -> dict[str, str]:
    """By name, what each does."""
    django.setup()
    ours = {
        name: load_command_class(app, name).help
        for name, app in get_commands().items()
        if app.partition(".")[0] in OUR_PACKAGES
    }
    return dict(sorted((name.replace("_", "-"), line) for name, line in (ours | BORROWED).items()))


def usage() -> str:
    commands = listed_commands() | {"version": "Print the version of Yres."}
    width = max(map(len, commands)) + 2
    lines = (f"  {name:{width}}{line}" for name, line in commands.items())
    return "\n".join(["Usage: yres COMMAND ...", "", *lines, "", "`yres COMMAND --help` explains one."])


def refuse_if_unknown(command: str) -> None:
    if not apps.ready:
        django.setup()
    if command not in get_commands():
        name = command.replace("_", "-")
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, listed_commands(), 1))
        sys.exit(f"Unknown command: {name!r}.{hint} `yres --help` lists them.")


def announce_environment(instance: Any, created: bool, **signal: Any) -> None:
    """Its name may be a typo, and what reports to it would then be missing from the one that was meant."""
    if created:
        others = ", ".join(type(instance).objects.exclude(pk=instance.pk).values_list("name", flat=True))
        words = f"Created the environment {instance.name!r}.{f' The others: {others}.' if others else ''}"
        transaction.on_commit(partial(print, words, file=sys.stderr))


def prepare(command: str) -> None:
    """Create what the settings read from the data folder, and start the private database if it is needed."""
    folder = data_folder()
    load_env_file(folder)
    if not os.environ.get("YRES_SECRET_KEY"):
        create_secret_key(folder)
    database = PrivateDatabase(folder)
    if not os.environ.get("DATABASE_URL"):
        database.reserve()
    django.setup()
    post_save.connect(announce_environment, "config_log.Environment")
    if settings.PRIVATE_DATABASE and command in get_commands().keys() - WITHOUT_DATABASE:
        database.start()
        if command not in WITHOUT_SCHEMA and schema.is_blank():
            schema.migrate()
