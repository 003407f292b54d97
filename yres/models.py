from django.contrib.auth.models import Group, User
from django.contrib.postgres.fields import ArrayField
from django.db import models

from config_log.models import Environment, Tracked, track
from yres.lib.api.callers import Scope


class ApiKey(Tracked):
    """A pipeline's key. Only its prefix and its SHA-256 are stored."""

    name = models.CharField(max_length=200)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    scopes = ArrayField(models.CharField(max_length=10, choices=Scope))
    # Its maker may not see the audit events of the whole installation, so it does not get them either.
    confined = models.BooleanField(default=False, db_default=False, editable=False)
    prefix = models.CharField(max_length=20, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix})"


class SignOnAccount(models.Model):
    """Who a user is to the identity provider. Names and addresses pass from one person to another."""

    user = models.OneToOneField(User, models.CASCADE, related_name="sign_on")
    issuer = models.CharField()
    subject = models.CharField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_subject")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


track(ApiKey, ignore=["digest"])
track(User, ignore=["last_login"], secret=["password"], app="yres")
track(Group, app="yres")
