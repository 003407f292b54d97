"""`YRES_WAREHOUSE_<NAME>` and its options. Without a URL that we connect to, the value is `sqlserver`."""

from typing import Any

from .apps import TIME_ZONE
from .source import env

_OPTIONS = ("_WRITABLE", "_ENVIRONMENT", "_TIME_ZONE", "_TIMEOUT_SECONDS")


def _warehouse(variable: str) -> dict[str, Any]:
    return {
        "url": env.str(variable),
        "environment": env.str(f"{variable}_ENVIRONMENT", "Production"),
        "writable": env.bool(f"{variable}_WRITABLE", False),
        "time_zone": env.zone(f"{variable}_TIME_ZONE", TIME_ZONE),
        "timeout_seconds": env.float(f"{variable}_TIMEOUT_SECONDS", 60),
    }


WAREHOUSES = {name: _warehouse(variable) for name, variable in env.named("YRES_WAREHOUSE_", _OPTIONS).items()}
