"""Migrating takes seconds and copying the result a tenth of one, so tests start from a copy."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path

from yres.stack.folder import locked, write_once
from yres.stack.ports import free_port
from yres.stack.postgres import PrivateDatabase
from yres.stack.programs import find_server

ROOT = Path(__file__).parents[2]
PACKAGES = ("config_log", "loadmanagement", "monitoring", "yres")


def copy_migrated(database):
    """Give a `PrivateDatabase` that does not exist yet a cluster with the schema, and no flushing."""
    template = _template()
    database.folder.mkdir(parents=True, exist_ok=True)
    # Unlike shutil, cp keeps the owner, who is not us when we are root.
    subprocess.run(["cp", "-pR", template.cluster, database.cluster], check=True)
    write_once(database.access_file, json.dumps(template.access | {"port": free_port()}))


@cache
def _template():
    """Kept between runs. Whoever takes a copy still runs `migrate`, which renews views, guards and roles."""
    folder = Path(tempfile.gettempdir(), f"yres-tests-{os.getuid()}", _fingerprint())
    template = PrivateDatabase(folder)
    done = folder / "done"
    with locked(folder.with_suffix(".lock"), 600):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            variables = {**os.environ, "YRES_DATA_DIR": str(folder)}
            variables.pop("DJANGO_SETTINGS_MODULE", None)
            try:
                template.start(durable=False)
                migrate = [sys.executable, ROOT / "manage.py", "migrate", "--verbosity=0"]
                subprocess.run(migrate, env=variables, check=True)
            finally:
                template.stop()
            done.touch()
    return template


def _fingerprint():
    sources = [path for package in PACKAGES for path in sorted((ROOT / package).glob("**/migrations/*.py"))]
    sources += [ROOT / "requirements.txt", ROOT / "yres/stack/postgres.py"]
    digest = sha256(str(find_server().folder).encode())
    for path in sources:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
