"""How far each chore of the sweep has got, and whether sweeps are running at all."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import models

# A change is dated before its commit, and by another machine's clock. So a chore that asks what has changed
# since it last ran looks back this much further.
LOOK_BACK = timedelta(minutes=10)
# The chore that tells people. Sweeps count as running only while this one gets to its end.
INCIDENTS = "incidents"
# After this many missed sweeps, pages show a banner.
STOPPED_AFTER = 3


class ProgressManager(models.Manager["Progress"]):
    def lock(self, name: str) -> "Progress":
        """The chore's row, held until the transaction ends, so that two workers take turns."""
        return self.select_for_update().get_or_create(name=name)[0]

    def of(self, name: str) -> datetime | None:
        return self.filter(name=name).values_list("at", flat=True).first()


class Progress(models.Model):
    """Up to what time a chore of the sweep has done its work."""

    name = models.CharField(primary_key=True)
    at = models.DateTimeField(null=True)

    objects = ProgressManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    def reach(self, at: datetime) -> None:
        self.at = at
        self.save(update_fields=["at"])


def last_sweep() -> datetime | None:
    return Progress.objects.of(INCIDENTS)


def has_stopped(last: datetime | None, now: datetime) -> bool:
    return last is None or now - last > timedelta(seconds=STOPPED_AFTER * settings.SWEEP_SECONDS)
