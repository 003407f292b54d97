from threading import Thread
from types import ModuleType

import jwt
import pytest
import requests
from django.contrib.auth import get_user
from django.contrib.auth.models import Group, User
from django.test import Client
from django.urls import include, path

from config_log.models import Environment, EventLog
from tests.yres.access.provider import CLIENT_ID, CLIENT_SECRET, Provider, new_key
from yres.access import guesses
from yres.access.accounts import user_for
from yres.access.roles import roles_of

OPERATORS = "5f0c1e7a-9b1d-4c58-8a55-0d6f2e3b7c11"
ANN = {"sub": "a1", "preferred_username": "ann@example.com", "name": "Ann", "groups": [OPERATORS, "other"]}


@pytest.fixture(scope="module")
def provider():
    with Provider() as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def sign_on(provider, settings, db, monkeypatch):
    """Logs a new browser in as someone with these claims. Gives it, and the page that it ends on."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    settings.SIGN_ON_ISSUER = provider.issuer
    settings.SIGN_ON_GROUPS = {"Operator": [OPERATORS.upper()], "Auditor": ["Yres.Audit"]}
    settings.OIDC_RP_CLIENT_ID, settings.OIDC_RP_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
    settings.AUTHENTICATION_BACKENDS = [
        *settings.AUTHENTICATION_BACKENDS,
        "yres.access.sign_on.SignOnBackend",
    ]
    urls = ModuleType("urls")
    urls.urlpatterns = [path("oidc/", include("yres.access.sign_on")), path("", include("yres.urls"))]
    settings.ROOT_URLCONF = urls

    def log_in(next="/admin/config_log/environment/", **claims):
        provider.claims, browser = ANN | claims, Client()
        address = browser.get("/oidc/authenticate/", {"next": next}).url
        if address.startswith(provider.issuer):
            address = requests.get(address, allow_redirects=False, timeout=10).headers["Location"]
        browser.callback = address
        return browser, browser.get(address, follow=True).text

    return log_in


def roles(browser):
    return sorted(map(str, get_user(browser).groups.all()))


def test_a_mapped_group_gives_a_user_with_that_role(sign_on):
    browser, page = sign_on()

    user = get_user(browser)
    assert (user.username, user.first_name, roles(browser)) == ("ann@example.com", "Ann", ["Operator"])
    assert not user.has_usable_password()
    assert "Production" in page
    assert browser.get("/admin/auth/user/").status_code == 403
    assert 7 * 3600 < browser.session.get_expiry_age() <= 8 * 3600
    added = EventLog.objects.get(event_type="ADD_USER")
    assert added.changed_by == "single sign-on"
    assert "groups: Operator" in added.script


def test_a_group_gives_a_role_in_some_environments_until_the_provider_takes_it_away(sign_on, settings):
    for name in ("Production", "Test", "Acceptance"):
        Environment.objects.named(name)
    settings.SIGN_ON_GROUPS_BY_ENVIRONMENT = {
        "Operator": [("test", "contractors"), ("Acceptance", "testers"), ("Gone", "contractors")],
        "Viewer": [("Acceptance", "contractors")],
    }

    browser, page = sign_on(groups=["contractors"])
    assert roles_of(get_user(browser)) == ["Operator in Test", "Viewer in Acceptance"]
    assert "Test" in page
    assert "Production" not in page

    browser, _ = sign_on(groups=["testers"])
    assert roles_of(get_user(browser)) == ["Operator in Acceptance"]
    taken = EventLog.objects.filter(event_type="DELETE_ROLE").values_list("changed_by", "object_name")
    assert ("single sign-on", "ann@example.com: Operator in Test") in taken

    assert "none of the groups" in sign_on(groups=[])[1]
    assert roles_of(User.objects.get()) == []
    assert Environment.objects.count() == 3


def test_roles_and_name_follow_the_provider_at_each_login(sign_on):
    sign_on()
    User.objects.get().groups.add(Group.objects.create(name="Night shift"))

    browser, _ = sign_on(groups=[], roles=["Yres.Audit"], preferred_username="ann.smith@example.com")

    assert roles(browser) == ["Auditor", "Night shift"]
    assert User.objects.get().username == "ann.smith@example.com"


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"groups": ["other", "Administrator", "yres.audit"]}, "none of the groups"),
        ({"groups": None}, "none of the groups"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "there are too many"),
    ],
)
def test_nobody_gets_in_without_a_mapped_group(sign_on, claims, cause):
    browser, page = sign_on(**claims)

    assert cause in page
    assert get_user(browser).is_anonymous
    assert not User.objects.exists()
    assert EventLog.objects.get(event_type="LOGIN_REFUSED").object_name == "ann@example.com"


def test_whoever_has_lost_their_groups_also_loses_their_open_sessions(sign_on):
    earlier, _ = sign_on()

    sign_on(groups=[])

    assert earlier.get("/admin/config_log/environment/").url.startswith("/admin/login/")


def test_a_user_who_is_switched_off_stays_out(sign_on):
    earlier, _ = sign_on()
    User.objects.update(is_active=False)

    assert "switched off" in sign_on()[1]
    assert get_user(earlier).is_anonymous


def test_an_entra_user_is_carried_over_to_oid_and_then_survives_a_new_app_registration(sign_on):
    ann = get_user(sign_on()[0])

    assert get_user(sign_on(oid="ann's oid")[0]) == ann
    assert get_user(sign_on(oid="ann's oid", sub="under the new registration")[0]) == ann
    assert "Another user of Yres is named" in sign_on(oid="her successor's oid", sub="b2")[1]
    assert User.objects.count() == 1


def test_the_oid_of_another_provider_does_not_make_two_people_one(sign_on):
    shared = ANN | {"iss": "https://login.example.com", "oid": "the organization"}

    assert user_for(shared) != user_for(shared | {"sub": "b2", "preferred_username": "bob"})


def test_guesses_at_passwords_do_not_stop_single_sign_on(sign_on, client, monkeypatch):
    monkeypatch.setattr(guesses, "FAILURES_IN_ALL", 1)
    tries = [client.post("/admin/login/", {"username": name, "password": "wrong"}) for name in "ab"]

    assert tries[-1].status_code == 429
    assert roles(sign_on()[0]) == ["Operator"]


def test_a_name_at_the_provider_never_takes_over_a_user(sign_on):
    User.objects.create_superuser("admin")

    browser, page = sign_on(preferred_username="admin")

    assert "Another user of Yres is named admin" in page
    assert get_user(browser).is_anonymous


def test_a_signed_on_user_cannot_be_given_a_password(sign_on, staff):
    user = get_user(sign_on()[0])

    assert staff("Administrator").get(f"/admin/auth/user/{user.pk}/password/").status_code == 403


@pytest.mark.parametrize(
    "claims", [{"aud": "another app"}, {"iss": "another tenant"}, {"exp": 1}, {"nonce": "old"}]
)
def test_a_token_that_is_not_for_this_login_is_refused(sign_on, claims):
    assert "Single sign-on failed" in sign_on(**claims)[1]
    assert not User.objects.exists()


@pytest.mark.parametrize("algorithm", ["RS256", "HS256", "none"])
def test_a_token_that_the_provider_did_not_sign_is_refused(sign_on, provider, monkeypatch, algorithm):
    key = {"RS256": new_key, "HS256": lambda: "k" * 32, "none": lambda: None}[algorithm]()
    monkeypatch.setattr(provider, "sign", lambda claims: jwt.encode(claims, key, algorithm, {"kid": "1"}))

    assert "Single sign-on failed" in sign_on()[1]
    assert not User.objects.exists()


def test_another_browser_cannot_use_the_answer(sign_on, client):
    client.get("/oidc/authenticate/")

    assert "Single sign-on failed" in client.get(sign_on()[0].callback, follow=True).text
    assert get_user(client).is_anonymous


def test_a_wrong_secret_or_issuer_gives_a_message_and_a_cause_in_the_log(sign_on, settings, caplog):
    settings.OIDC_RP_CLIENT_SECRET = "wrong"
    assert "Single sign-on failed" in sign_on()[1]
    assert "invalid_client" in caplog.text

    settings.SIGN_ON_ISSUER += "/typo"
    page = sign_on()[1]
    assert "Single sign-on failed" in page
    assert "Log in with single sign-on" in page
    assert "404" in caplog.text
