"""The roles and groups that people had in version 0.1.0."""

from tests.system.upgrades.test_first_sweep import RESTORE_WITHOUT_MIGRATING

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
MIGRATE_AND_ASK = """
from django.contrib.auth.models import User
from config_log.admin.policy import may
from config_log.models import Environment
from yres.access.roles import roles_of
from yres.stack import schema
schema.migrate()
places = [Environment.objects.get(name="Production"), Environment.objects.named("Made later")]
for user in User.objects.order_by("username"):
    asked = ("view_loadlog", "roll_back")
    rights = [r for r in asked if all(may(user, f"loadmanagement.{r}", e) for e in places)]
    print(user, *roles_of(user), *rights, sep=", ")
"""


def test_whoever_had_a_role_keeps_it_in_all_environments(new_stack):
    stack = new_stack()
    stack.database.start(durable=False)
    stack.run("shell", "--command", RESTORE_WITHOUT_MIGRATING)
    stack.sql(PEOPLE)

    said = stack.run("shell", "--command", MIGRATE_AND_ASK).stdout

    assert said.splitlines()[-3:] == [
        "admin, Superuser, view_loadlog, roll_back",
        "conny, Consumer (own group), view_loadlog",
        "olga, Operator in all environments, view_loadlog, roll_back",
    ]
