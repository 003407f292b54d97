import pytest

from tests.support.launchers import launcher_server, work
from yres.settings.launchers import _launchers


@pytest.fixture
def set_launcher(settings, monkeypatch):
    """Reads a launcher from the environment, as a start of the service does."""
    settings.LAUNCHERS = {}

    def set(url, name="night", **options):
        variable = f"YRES_LAUNCHER_{name.upper()}"
        monkeypatch.setenv(variable, url)
        for option, value in options.items():
            monkeypatch.setenv(f"{variable}_{option.upper()}", value)
        settings.LAUNCHERS = _launchers()

    return set


@pytest.fixture
def hook(set_launcher):
    with launcher_server() as server:
        set_launcher(f"http://{server.host}/start/s3cret?sig=s3cret")
        yield server


@pytest.fixture
def night(api):
    """The workflow `night`, in which orders has loaded, and lines and stock have failed."""
    api.plan("night", "orders", "lines", "stock", Pipeline="Nightly")
    api.load("a", "orders", WorkflowID="night")
    for table in ("lines", "stock"):
        last = api.load(table, table, "Failed", WorkflowID="night", Log="The source is down.")
    api.report("night", "End Workflow", "Succeeded", Process="Workflow")
    return last


@pytest.fixture
def launch(api, night):
    """Asks for a rerun of the night, lets the worker launch it, and gives it as the API then shows it."""

    def launch():
        response = api.post("reruns", {"WorkflowID": "night", "reason": "The source is back."})
        assert response.status_code == 202, response.text
        work()
        return api.get(f"reruns/{response.json()['id']}").json()

    return launch
