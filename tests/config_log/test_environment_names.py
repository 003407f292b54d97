from io import StringIO

import pytest
from django.core.management import call_command

from config_log.models import Environment
from yres.access.keys import create_key

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("name", "spelling"),
    [("Test", " test"), ("Straße", "STRASSE"), ("Qualité", "Qualite\N{COMBINING ACUTE ACCENT}")],
)
def test_a_key_makes_no_environment_that_the_console_would_take_for_another(name, spelling):
    create_key("first", name)
    create_key("second", spelling)

    assert [it.name for it in Environment.objects.exclude(name=Environment.DEFAULT)] == [name]


def test_a_command_finds_the_default_environment_in_any_case_before_its_first_use():
    assert not Environment.objects.exists()

    call_command("tables", "export", "--environment", "production", stdout=StringIO())

    assert Environment.objects.get().name == "Production"
