"""Makes, checks and revokes API keys."""

import secrets
import time
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

from django.db import transaction
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated
from rest_framework.request import Request

from config_log.models import Environment
from yres.lib.api.callers import Caller, Scope
from yres.models import ApiKey

# How long a process trusts what it last read of a key, and so how long a revoked key may still work.
TRUST_SECONDS = 3
PREFIX_LENGTH = 13


@transaction.atomic
def create_key(
    name: str, environment_name: str = Environment.DEFAULT, scopes: Iterable[str] = (Scope.WRITE,)
) -> str:
    environment = Environment.objects.named(environment_name)
    return issue(ApiKey(name=name, environment=environment, scopes=sorted(set(scopes))))


def issue(key: ApiKey) -> str:
    """Give a new key its secret and save it. The secret cannot be had again."""
    secret = f"yres_{secrets.token_hex(32)}"
    key.prefix, key.digest = secret[:PREFIX_LENGTH], _digest(secret)
    key.save()
    return secret


def revoke(key: ApiKey) -> None:
    if key.revoked_at is None:
        key.revoked_at = timezone.now()
        key.save()


def identify(secret: str) -> Caller | None:
    return _look_up(_digest(secret), int(time.monotonic() // TRUST_SECONDS))


@lru_cache(maxsize=256)
def _look_up(digest: str, period: int) -> Caller | None:
    key = ApiKey.objects.filter(digest=digest, revoked_at=None).first()
    return Caller(str(key), key.environment_id, frozenset(key.scopes), key.confined) if key else None


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise NotAuthenticated("Authorization: send the header `Authorization: Bearer KEY`.")
        if not secret:
            raise NotAuthenticated("Authorization: there is no key after `Bearer`. Is its variable set?")
        if (caller := identify(secret.strip())) is None:
            raise AuthenticationFailed("Authorization: the key is unknown or revoked.")
        return None, caller

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
