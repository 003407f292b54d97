import json
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.support.server import ROOT
from yres.stack.variables import load_env_file


def settings_in(folder, *names, **variables):
    code = f"import json, yres.settings as s; print(json.dumps([getattr(s, n) for n in {names}]))"
    environment = {"HOME": str(folder), **variables}
    finished = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=ROOT, capture_output=True, text=True
    )
    return json.loads(finished.stdout) if finished.returncode == 0 else finished.stderr.splitlines()[-1]


def test_importing_the_settings_creates_nothing(tmp_path):
    assert settings_in(tmp_path, "PUBLIC_URL") == ["http://127.0.0.1:8000"]
    assert list(tmp_path.iterdir()) == []


def test_an_env_file_is_read_as_people_write_it_and_the_environment_wins(tmp_path):
    lines = [
        "YRES_PUBLIC_URL = https://Yres.example.com/  # ours",
        "export YRES_SECRET_KEY='$a#b ${c}'",
        "YRES_TIME_ZONE=Asia/Tokyo",
        "YRES_WEB_WORKERS=",
    ]
    (tmp_path / ".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    names = ("CSRF_TRUSTED_ORIGINS", "SECRET_KEY", "TIME_ZONE", "WEB_WORKERS", "SESSION_COOKIE_SECURE")
    values = settings_in(tmp_path, *names, YRES_DATA_DIR=str(tmp_path), YRES_TIME_ZONE="Europe/Paris")
    assert values == [["https://yres.example.com"], "$a#b ${c}", "Europe/Paris", 2, True]


@pytest.mark.parametrize(
    "line", ["DATABASE_URL: postgresql://db/yres", "DATABASE_URL='unclosed", "postgresql://db/yres"]
)
def test_a_line_of_the_env_file_that_is_no_setting_is_named(tmp_path, line):
    (tmp_path / ".env").write_text(f"# Ours\n\n{line}\n")
    with pytest.raises(ImproperlyConfigured, match="line 3: write NAME=value"):
        load_env_file(tmp_path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("YRES_PUBLIC_URL", "yres.example.com"),
        ("DATABASE_URL", "mysql://me:hush-hush@127.0.0.1/yres"),
        ("YRES_TIME_ZONE", "W. Europe Standard Time"),
        ("YRES_WEB_WORKERS", "two"),
        ("YRES_DATABASE_POOLED", "ture"),
    ],
)
def test_a_setting_that_cannot_be_read_is_named(tmp_path, name, value):
    error = settings_in(tmp_path, **{name: value})
    assert f"ImproperlyConfigured: {name} must" in error
    assert "hush-hush" not in error


def test_a_warehouses_option_with_a_mistyped_name_stops_the_start(tmp_path):
    error = settings_in(tmp_path, YRES_WAREHOUSE_DWH="sqlserver", YRES_WAREHOUSE_DHW_ENVIRONMENT="Test")
    assert "option of YRES_WAREHOUSE_DHW, which is not set" in error


def test_the_deployment_check_is_clean_behind_tls(new_stack):
    stack = new_stack(YRES_PUBLIC_URL="https://yres.example.com")
    assert "no issues" in stack.run("check", "--deploy", "--fail-level=WARNING").stdout
    assert not stack.database.cluster.exists()
