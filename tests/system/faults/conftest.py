import pytest

from tests.support.receivers import webhook

# So that their failures show the values.
HELPERS = ("alerts", "callers", "ledger", "merges", "nights", "verifications")
pytest.register_assert_rewrite(*(f"tests.system.faults.{name}" for name in HELPERS))

from tests.system.faults.alerts import Alerts  # noqa: E402


@pytest.fixture
def alerts():
    with webhook() as receiver:
        yield Alerts(receiver)
