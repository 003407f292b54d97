"""What `yres` says of itself."""

import re

import pytest
from django.core.management import get_commands

from tests.support.server import ROOT
from yres import cli


@pytest.fixture
def yres(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["yres", *arguments])
        cli.main()
        return capsys.readouterr().out

    return run


def test_help_lists_what_the_manual_uses_each_with_a_line(yres):
    listed = dict(re.findall(r"^  (\S+) +(.*)$", yres("--help"), re.MULTILINE))

    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    used = {
        name for name in re.findall(r"`yres ([a-z-]+)", manual) if name.replace("-", "_") in get_commands()
    }
    assert {"up", "migrate", "audit-keys", "axes-reset-username"} <= used <= listed.keys()
    assert not {"flush", "shell", "runserver", "loaddata"} & listed.keys()
    assert all(line.endswith(".") for line in listed.values())
    assert cli.BORROWED.keys() <= get_commands().keys()
    assert yres() == yres("help") == yres("-h")


def test_help_on_one_command_and_on_a_typo(yres, capsys):
    with pytest.raises(SystemExit, match="0"):
        yres("help", "audit-keys")
    assert "start-at" in capsys.readouterr().out
    with pytest.raises(SystemExit, match=r"Unknown command: 'audit-key'\. Did you mean audit-keys\?"):
        yres("audit-key", "--help")
