import re
import subprocess
import sys

import psycopg

from tests.support.server import ROOT
from tests.system.upgrades.data_sets import FOLDER
from yres.stack.programs import find_client

DUMP = FOLDER / "0.1.0.dump"

# Olga has a role, and Conny is in a group of the users' own whose name is now that of a role.
PEOPLE = """
    INSERT INTO auth_group (name) VALUES ('Consumer');
    INSERT INTO auth_group_permissions (group_id, permission_id)
    SELECT g.id, p.id FROM auth_group g, auth_permission p
    WHERE g.name = 'Consumer' AND codename = 'view_loadlog';
    INSERT INTO auth_user (
        username, password, is_staff, is_active, is_superuser, first_name, last_name, email, date_joined
    ) SELECT name, '', true, true, false, '', '', '', now() FROM unnest(ARRAY['olga', 'conny']) AS name;
    INSERT INTO auth_user_groups (user_id, group_id)
    SELECT u.id, g.id FROM auth_user u, auth_group g
    WHERE (u.username, g.name) IN (('olga', 'Operator'), ('conny', 'Consumer'));
"""
# Runs `yres`, adds these people to the restored backup before it is migrated, and then prints their rights.
YRES_WITH_PEOPLE = f"""
from django.db import connection
from yres import cli
from yres.stack import schema

def migrate_with_people(migrate=schema.migrate):
    connection.cursor().execute({PEOPLE!r})
    migrate()

schema.migrate = migrate_with_people
cli.main()

from django.contrib.auth.models import User
from config_log.admin.policy import may
from config_log.models import Environment
from yres.access.roles import roles_of

places = [Environment.objects.get(name="Production"), Environment.objects.named("Made later")]
for user in User.objects.order_by("username"):
    asked = ("view_loadlog", "roll_back")
    rights = [r for r in asked if all(may(user, "loadmanagement." + r, e) for e in places)]
    print(user, *roles_of(user), *rights, sep=", ")
"""


def test_a_restore_of_a_release_keeps_roles_and_history_and_says_what_it_takes_back(new_stack):
    stack = new_stack(program=(sys.executable, "-c", YRES_WITH_PEOPLE), PYTHONPATH=str(ROOT))
    stack.database.start(durable=False)

    said = stack.run("restore", DUMP).stdout

    assert said.splitlines()[-3:] == [
        "admin, Superuser, view_loadlog, roll_back",
        "conny, Consumer (own group), view_loadlog",
        "olga, Operator in all environments, view_loadlog, roll_back",
    ]
    (event,) = stack.sql("SELECT * FROM config_log_eventlog WHERE event_type = 'RESTORE_BACKUP'")
    keys = ", ".join(
        f"{k['name']} ({k['prefix']})" for k in stack.sql("SELECT * FROM yres_apikey ORDER BY name")
    )
    assert (event["object_name"], event["script"] in said) == (DUMP.name, True)
    assert re.search(r"made at \d{4}-\d\d-\d\d \d\d:", said)
    for words in (
        "revocations are undone",
        "watermark changes are undone",
        f"now: {keys}.",
    ):
        assert words in said

    with psycopg.connect(stack.database_url, options="-c timezone=UTC") as connection:
        program = find_client("pg_restore", connection.info.server_version // 10_000)
        script = subprocess.check_output([program, "--data-only", "--file=-", DUMP], text=True)
        histories = re.findall(
            r"^COPY (\S+_historical\w+) \((.*?)\) FROM stdin;\n(.*?)^\\\.$", script, re.M | re.S
        )
        assert sum(bool(rows) for *_, rows in histories) >= 5
        for table, columns, rows in histories:
            with connection.cursor().copy(f"COPY {table} ({columns}) TO STDOUT") as copy:
                assert set(rows.splitlines()) <= set(b"".join(copy).decode().splitlines()), table
