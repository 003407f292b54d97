from datetime import timedelta
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from yres.lib.roles import Role

from .source import env

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

AUTHENTICATION_BACKENDS = [
    # It comes first, and has the last word on every permission.
    "config_log.admin.viewer.PolicyBackend",
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

# Axes counts by name, since a guesser has many addresses. The handler adds the limits over all names.
AXES_HANDLER = "yres.access.guesses.Handler"
AXES_CLIENT_IP_CALLABLE = "yres.access.guesses.address_to_count"
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_USERNAME_CALLABLE = "yres.access.guesses.name_to_count"
SILENCED_SYSTEM_CHECKS = ["axes.W006"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "access/locked_out.html"
# The audit log has the logins.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False


def _issuer(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and (parts.scheme, parts.hostname) not in _LOOPBACK:
        raise ValueError(url)
    return url.removesuffix("/.well-known/openid-configuration").rstrip("/")


def _groups_by_environment(text: str) -> list[tuple[str, str]]:
    pairs = [tuple(map(str.strip, item.partition("="))) for item in text.split(",") if item.strip()]
    if not all(map(all, pairs)):
        raise ValueError(text)
    return [(environment, group) for environment, _, group in pairs]


_LOOPBACK = [("http", host) for host in ("localhost", "127.0.0.1", "::1")]

SIGN_ON_ISSUER = env.parsed("YRES_OIDC_ISSUER", "", _issuer, "an https address")
SIGN_ON_GROUPS = {role.value: env.list(f"YRES_OIDC_{role.name}_GROUPS") for role in Role}
SIGN_ON_GROUPS_BY_ENVIRONMENT: dict[str, list[tuple[str, str]]] = {
    role.value: env.parsed(
        f"YRES_OIDC_{role.name}_GROUPS_BY_ENVIRONMENT",
        [],
        _groups_by_environment,
        "pairs such as Test=contractors, with commas between them",
    )
    for role in Role
}
OIDC_RP_CLIENT_ID = env.str("YRES_OIDC_CLIENT_ID")
OIDC_RP_CLIENT_SECRET = env.str("YRES_OIDC_CLIENT_SECRET")
OIDC_RP_SCOPES = env.str("YRES_OIDC_SCOPES", "openid profile email")
OIDC_RP_SIGN_ALGO = "RS256"
OIDC_OP_USER_ENDPOINT = None
OIDC_USE_PKCE = True
OIDC_TIMEOUT = 10

if SIGN_ON_ISSUER:
    _has_groups = any([*SIGN_ON_GROUPS.values(), *SIGN_ON_GROUPS_BY_ENVIRONMENT.values()])
    if not (OIDC_RP_CLIENT_ID and OIDC_RP_CLIENT_SECRET and _has_groups):
        raise ImproperlyConfigured(
            "YRES_OIDC_ISSUER needs YRES_OIDC_CLIENT_ID, YRES_OIDC_CLIENT_SECRET, "
            "and groups for a role, such as YRES_OIDC_VIEWER_GROUPS."
        )
    AUTHENTICATION_BACKENDS.append("yres.access.sign_on.SignOnBackend")
