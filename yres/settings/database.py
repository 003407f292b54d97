from typing import Any

from django.core.exceptions import ImproperlyConfigured
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from yres.lib.db.connections import NETWORK_OPTIONS
from yres.stack.postgres import SERVICE, SOCKET, PrivateDatabase

from .source import DATA_DIR, env


def _connection(variable: str, url: str) -> dict[str, Any]:
    """Parsed by libpq, so that a URL means the same here as it does to psql."""
    try:
        options: dict[str, Any] = conninfo_to_dict(url)
    except ProgrammingError:  # Its message would repeat the password.
        raise ImproperlyConfigured(
            f"{variable} must look like postgresql://user:password@host/name."
        ) from None
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname", ""),
        **{name.upper(): options.pop(name, "") for name in ("user", "password", "host", "port")},
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": DATABASE_POOLED,
        "OPTIONS": NETWORK_OPTIONS | options,
    }


# Behind a pooler in transaction mode, nothing may outlive a transaction.
DATABASE_POOLED = env.bool("YRES_DATABASE_POOLED", False)

# The owner runs migrations and commands. The web server and the worker connect as the service role.
DATABASE_URL = env.str("DATABASE_URL")
SERVICE_DATABASE_URL = env.str("YRES_SERVICE_DATABASE_URL", DATABASE_URL)
PRIVATE_DATABASE = not DATABASE_URL
if PRIVATE_DATABASE and (_private := PrivateDatabase(DATA_DIR)).access_file.exists():
    DATABASE_URL, SERVICE_DATABASE_URL = _private.url(), _private.url(SERVICE)

DATABASES = {"default": _connection("DATABASE_URL", DATABASE_URL)}
SERVICE_DATABASE = _connection("YRES_SERVICE_DATABASE_URL", SERVICE_DATABASE_URL)
if PRIVATE_DATABASE and SOCKET:
    # A server that an earlier version started, and left running, has no socket.
    SERVICE_DATABASE["HOST"] = f"{SOCKET},{SERVICE_DATABASE['HOST']}"
# None when one role does everything.
SERVICE_ROLE = SERVICE_DATABASE["USER"] if SERVICE_DATABASE["USER"] != DATABASES["default"]["USER"] else None

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
