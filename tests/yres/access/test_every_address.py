"""Walks every URL of the admin. A new page is covered without being listed."""

from contextlib import contextmanager
from typing import NamedTuple

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.http import HttpResponseForbidden, HttpResponseNotFound
from django.template import Template
from django.urls import URLResolver, path
from django.utils.regex_helper import normalize

from config_log.admin.pages import Filters
from config_log.admin.policy import environment_field
from loadmanagement.models import LoadLog
from tests.support.estate import fill
from tests.support.staff import Staff
from yres.console.addresses import PATH_IDS
from yres.lib.roles import Role

# Every row of the forbidden environment holds the word. Searches use its start, since a page repeats them.
FORBIDDEN, WORD, SEARCHED = "Vault", "classified", "classifi"
# What the ids in the query strings of our own pages stand for.
QUERY_IDS = {
    "line": "config_log.ProcessLog",
    "product": "lineage.Product",
    "steps": "loadmanagement.LoadLog",
    "table": "loadmanagement.UsedTable",
}
EVER = {"since": "2000-01-01", "until": "2998-01-01", "scope": "all"}
ABOUT_ONESELF = {"login", "logout", "password_change", "password_change_done", "jsi18n"}


class Address(NamedTuple):
    name: str
    path: str
    page: admin.ModelAdmin | None
    # The model whose row the path names, if any.
    model: type | None

    @property
    def is_in_environment(self):
        return bool(self.model and environment_field(self.model))


def addresses(rows, patterns=None, prefix="/admin/"):
    for pattern in admin.site.get_urls() if patterns is None else patterns:
        (route, parameters), *_ = normalize(pattern.pattern.regex.pattern)
        if isinstance(pattern, URLResolver):
            yield from addresses(rows, pattern.url_patterns, prefix + route)
        elif pattern.name not in ABOUT_ONESELF:
            page = getattr(pattern.callback, "model_admin", None)
            models = {name: apps.get_model(label) for name, label in PATH_IDS.items()}
            models |= {"object_id": page.model} if page else {}
            # Django's "view on site" takes the id of any model.
            models |= {"object_id": LoadLog} if pattern.name == "view_on_site" else {}
            values = {"app_label": "loadmanagement", "url": "nothing/"}
            values["content_type_id"] = ContentType.objects.get_for_model(LoadLog).pk
            named = [models[name] for name in parameters if name in models]
            values |= {name: rows[models[name]].pk for name in parameters if name in models}
            assert values.keys() >= set(parameters), f"Add the ids of {prefix}{route} to PATH_IDS."
            yield Address(pattern.name or "", prefix + route % values, page, named[0] if named else None)


def query_ids(rows, filters=Filters):
    ids = {}
    for form in filters.__subclasses__():
        for name, field in form.base_fields.items():
            if getattr(field, "max_value", None) == 2**63 - 1:
                assert name in QUERY_IDS, f"Add the id `{name}` of {form.__name__} to QUERY_IDS."
                ids[name] = rows[apps.get_model(QUERY_IDS[name])].pk
        ids |= query_ids(rows, form)
    return ids


def text_of(response):
    return (b"".join(response.streaming_content) if response.streaming else response.content).decode(
        errors="ignore"
    )


@contextmanager
def writes():
    """The statements that changed a row."""
    found = []

    def watch(execute, sql, parameters, many, context):
        result = execute(sql, parameters, many, context)
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and context["cursor"].rowcount:
            found.append(sql)
        return result

    with connection.execute_wrapper(watch):
        yield found


@contextmanager
def noting(faults):
    """So that one run names every address that is at fault."""
    try:
        yield
    except AssertionError as fault:
        faults.append(str(fault).partition("\n")[0])


@contextmanager
def walking(staff):
    """Gives their client. What is the same for all of a user's pages is checked once, and then left out."""
    whole = staff.get(environment="Test")
    assert 'id="nav-sidebar"' in whole.text
    if not staff.user.environment_roles.filter(environment__name=FORBIDDEN):
        assert WORD not in whole.text
        assert FORBIDDEN not in whole.text
    user, list_apps = whole.wsgi_request.user, admin.site.get_app_list
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("django.contrib.auth.get_user", lambda request: user)
        patch.setattr(admin.site, "enable_nav_sidebar", False)
        patch.setattr(admin.site, "get_sidebar_list", lambda request: [])
        patch.setattr(
            admin.site, "get_app_list", lambda request, app=None: list_apps(request, app) if app else []
        )
        patch.setattr("yres.console.site.forbidden", lambda request: HttpResponseForbidden())
        patch.setattr("yres.console.site.not_found", lambda request: HttpResponseNotFound())
        yield staff.client


def test_no_address_shows_or_changes_what_a_role_does_not_reach(db, settings, monkeypatch):
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.cache"
    # Or the test client would copy the context of each of a page's hundreds of templates.
    monkeypatch.setattr(Template, "_render", lambda self, context: self.nodelist.render(context))
    User.objects.bulk_create([User(username="colleague"), User(username=WORD)])
    forbidden, own = fill(FORBIDDEN, WORD), fill("Test", "ours")
    for row in forbidden.values():
        row.refresh_from_db()
    walk = list(addresses(forbidden))
    assert len(walk) > 150
    shown = Staff("victor", Role.VIEWER).get("loadmanagement/loadlog/", environment=FORBIDDEN)
    assert WORD in shown.text
    assert forbidden[LoadLog] in shown.context_data["cl"].queryset

    faults = []
    for role in Role:
        with walking(Staff(role.lower(), Test=role)) as client:
            for address in walk:
                with noting(faults):
                    _check_confined(client, role, address, forbidden)
            # They do reach their own rows, so it is the environment that is refused.
            for address in addresses(own) if role == Role.ADMINISTRATOR else ():
                with noting(faults):
                    _check_reached(client, address, own)

    # Someone who may only look at that environment changes nothing there, whichever one they have chosen.
    with walking(Staff("mixed", Test=Role.ADMINISTRATOR, Vault=Role.VIEWER)) as client:
        for address in walk:
            with noting(faults):
                _check_unchanged(client, address, forbidden)
    assert not faults, "\n".join(faults)


def _check_confined(client, role, address, forbidden):
    where = (role, address)
    if address.model:
        expected = 404 if address.is_in_environment and role != Role.CONSUMER else 403
        if not address.name and expected == 403:
            # Django's short address of a row only redirects to its page.
            assert client.get(address.path, follow=True).status_code == 403, where
            return
        assert client.get(address.path).status_code == expected, where
        if role == Role.ADMINISTRATOR:
            assert client.post(address.path, {"post": "yes"}).status_code == expected, where
        return

    queries = [{}]
    if role == Role.ADMINISTRATOR and address.name == "autocomplete":
        field = {"app_label": "lineage", "model_name": "product", "field_name": "tables"}
        queries = [field, field | {"term": SEARCHED}]
    elif role == Role.ADMINISTRATOR and not address.page and not address.name.endswith("_export"):
        queries += [{"q": SEARCHED}, {"q": forbidden[LoadLog].pk}, query_ids(forbidden) | EVER]
    for query in queries:
        # Asking for the forbidden environment by name gives the allowed one, with a note.
        response = client.get(address.path, query | {"environment": FORBIDDEN.upper()})
        text = text_of(response)
        # A 404 would mean that the page has loaded a forbidden row, and was stopped.
        assert response.status_code in (200, 302, 403, 405) or address.path == "/admin/nothing/", where
        assert WORD not in text, (*where, query)
        assert FORBIDDEN not in text, (*where, query)
        if role == Role.CONSUMER and address.name not in ("status", "index", ""):
            assert response.status_code == 403, where
        if address.name.endswith("_changelist") and (
            listed := getattr(response, "context_data", {}).get("cl")
        ):
            assert forbidden.get(address.page.model) not in listed.queryset, where


def _check_reached(client, address, own):
    if address.is_in_environment and not address.name.endswith(("_history", "_delete", "view_on_site")):
        assert client.get(address.path).status_code in (200, 302, 405), address
    elif address.name and not (address.model or address.page or address.name.endswith("_export")):
        assert client.get(address.path, query_ids(own)).status_code != 404, address


def _check_unchanged(client, address, forbidden):
    forms = []
    if address.model:
        forms = [{"post": "yes", "reason": "Because", "watermark": "1", "action": "acknowledge"}]
    elif address.name.endswith("_changelist") and (row := forbidden.get(address.page.model)):
        selected = {"_selected_action": row.pk, "post": "yes", "confirmed": "yes", "reason": "Because"}
        actions = (
            ["delete_selected", *(address.page.actions or ())] if address.page.actions is not None else []
        )
        forms = [selected | {"action": action} for action in actions]
    for form in forms:
        for environment in ("Test",) if address.model else ("Test", FORBIDDEN):
            with writes() as written:
                response = client.post(f"{address.path}?environment={environment}", form)
            assert not written, (address, form)
            if address.model and address.name and response.status_code not in (403, 404):
                # A page that only shows the row takes a POST for a GET.
                assert response.status_code == 200, address
                assert 'method="post"' not in response.text.partition('id="content"')[2], address


def test_the_walk_fails_for_an_address_that_it_cannot_fill_in(db):
    with pytest.raises(AssertionError, match="PATH_IDS"):
        list(addresses({}, [path("things/<int:thing_id>/", HttpResponseNotFound, name="thing")]))
