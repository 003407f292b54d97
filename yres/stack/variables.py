"""Environment variables, and the `.env` file in the data folder."""

import builtins
import math
import os
import re
from collections.abc import Callable
from io import StringIO
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import parse_stream

T = TypeVar("T")
Number = TypeVar("Number", int, float)

TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def load_env_file(folder: Path) -> None:
    """Add the file's settings to the environment, which wins where both have one."""
    path = folder / ".env"
    try:
        text = path.read_text("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} must be saved as UTF-8.") from None
    values = {}
    for entry in parse_stream(StringIO(text)):
        # Skipped, a mistyped DATABASE_URL would quietly mean the private database.
        if entry.error or (entry.key and entry.value is None):
            blank_lines = entry.original.string.removesuffix(entry.original.string.lstrip()).count("\n")
            raise ImproperlyConfigured(f"{path}, line {entry.original.line + blank_lines}: write NAME=value.")
        values[entry.key] = entry.value
    for name, value in values.items():
        if name and value and not os.environ.get(name):
            os.environ[name] = value


class Variables:
    """Empty means not set. A value that cannot be read stops the start, and is named but never shown."""

    def parsed(
        self, name: builtins.str, default: T, parse: Callable[[builtins.str], T], must: builtins.str
    ) -> T:
        text = os.environ.get(name, "").strip()
        try:
            return parse(text) if text else default
        except (KeyError, ValueError):
            raise ImproperlyConfigured(f"{name} must be {must}.") from None

    def str(self, name: builtins.str, default: builtins.str = "") -> builtins.str:
        return self.parsed(name, default, str, "text")

    def list(self, name: builtins.str) -> builtins.list[builtins.str]:
        return [item.strip() for item in self.str(name).split(",") if item.strip()]

    def bool(self, name: builtins.str, default: builtins.bool) -> builtins.bool:
        return self.parsed(name, default, lambda text: TRUTH[text.lower()], "true or false")

    def int(self, name: builtins.str, default: builtins.int) -> builtins.int:
        return self.parsed(name, default, lambda text: _positive(int(text)), "a whole number above 0")

    def zone(self, name: builtins.str, default: builtins.str) -> builtins.str:
        return self.parsed(name, default, lambda text: ZoneInfo(text).key, "a zone such as Europe/Paris")

    def float(self, name: builtins.str, default: builtins.float) -> builtins.float:
        return self.parsed(name, default, lambda text: _positive(float(text)), "a number above 0")

    def named(
        self, prefix: builtins.str, options: tuple[builtins.str, ...]
    ) -> dict[builtins.str, builtins.str]:
        """The variables `<prefix><NAME>` that are set, by their names in lower case. Options are left out."""
        found = {}
        for variable in os.environ:
            if not (re.fullmatch(rf"{prefix}\w+", variable) and self.str(variable)):
                continue
            option = next((option for option in options if variable.endswith(option)), None)
            if option is None:
                found[variable.removeprefix(prefix).lower()] = variable
            # Skipped, a mistyped `_ENVIRONMENT` would quietly mean Production.
            elif (owner := variable.removesuffix(option)) not in os.environ:
                raise ImproperlyConfigured(f"{variable} is an option of {owner}, which is not set.")
        return found


def _positive(number: Number) -> Number:
    if not 0 < number < math.inf:
        raise ValueError(number)
    return number
