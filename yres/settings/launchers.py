"""`YRES_LAUNCHER_<NAME>` and its options: how to start a pipeline again."""

import re
from typing import Any
from urllib.parse import urlsplit

from .source import env

_OPTIONS = ("_ENVIRONMENT", "_PIPELINE", "_TOKEN", "_TIMEOUT_SECONDS")
_FORMS = {
    "webhook": r"https?://[^/\s]+(/\S*)?",
    "airflow": r"airflow\+https?://[^/\s]+(/[^?#\s]*)?/dags/[^/?#\s]+/?",
    "adf": r"adf://[^/]+/[^/]+/[^/]+/[^/]+/?",
}
_MUST = (
    "an http:// or https:// URL, airflow+https://user:password@host/dags/<dag>, "
    "or adf://<subscription>/<resource group>/<factory>/<pipeline>"
)


def _kind(url: str) -> str:
    parts = urlsplit(url)
    # Reading the port refuses one that is no number, as when a password has a slash that is not escaped.
    if parts.hostname and parts.port != 0:
        for kind, form in _FORMS.items():
            if re.fullmatch(form, url, re.IGNORECASE):
                return kind
    raise ValueError


def _launcher(variable: str) -> dict[str, Any]:
    return {
        "kind": env.parsed(variable, "", _kind, _MUST),
        "url": env.str(variable),
        "environment": env.str(f"{variable}_ENVIRONMENT", "Production"),
        "pipeline": env.str(f"{variable}_PIPELINE"),
        "token": env.str(f"{variable}_TOKEN"),
        "timeout_seconds": env.float(f"{variable}_TIMEOUT_SECONDS", 30),
    }


def _launchers() -> dict[str, dict[str, Any]]:
    return {name: _launcher(variable) for name, variable in env.named("YRES_LAUNCHER_", _OPTIONS).items()}


LAUNCHERS = _launchers()
