import pytest

from config_log.models import Environment
from tests.support.callers import Api
from yres.access.keys import create_key
from yres.lib.api.callers import Scope


class Configurer(Api):
    """Calls with a key of one environment that has every scope."""

    def __init__(self, environment):
        super().__init__(create_key("ci", environment, Scope.values))
        self.environment = Environment.objects.named(environment)

    def export(self):
        return self.get("config").text

    def send(self, file, action="apply", prune=False):
        return self.post(f"config/{action}?prune={prune}", file, "application/yaml")

    def apply(self, file, prune=False, action="apply"):
        response = self.send(file, action, prune)
        assert response.status_code == 200, response.content
        return response.json()

    def diff(self, file, prune=False):
        return self.apply(file, prune, "diff")


@pytest.fixture
def configurer(db, settings):
    settings.ALERT_CHANNELS = {"ops": "json://127.0.0.1", "sales": "json://127.0.0.1"}
    options = {"url": "sqlserver", "writable": False, "time_zone": "UTC", "timeout_seconds": 1}
    settings.WAREHOUSES = {
        "dwh": {"environment": "Production", **options},
        "dwh_test": {"environment": "Test", **options},
    }
    return Configurer


@pytest.fixture
def production(configurer):
    return configurer("Production")


@pytest.fixture
def testing(configurer):
    return configurer("Test")
