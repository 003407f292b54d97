"""The Celery application. Its settings and the schedule are in `settings/celery.py`."""

import logging
import os
import threading
from typing import Any

from celery import Celery, Task
from celery.signals import setup_logging

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "yres.settings")

logger = logging.getLogger(__name__)


class OneAtATime(Task):
    """A task that is skipped while the same call is still running in this worker.

    A task that hangs therefore takes one thread, however often beat sends it, and the others go on.
    """

    _running: set[str] = set()
    _guard = threading.Lock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = f"{self.name}{args or ''}{kwargs or ''}"
        with self._guard:
            if call in self._running:
                logger.info("Skipped %s, which is still running.", call)
                return None
            self._running.add(call)
        try:
            return super().__call__(*args, **kwargs)
        finally:
            self._running.discard(call)


app = Celery("yres", task_cls=OneAtATime)
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.set_default()


@setup_logging.connect
def keep_django_logging(**signal: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
