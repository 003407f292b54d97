from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class YresConfig(AppConfig):
    name = "yres"
    # This app is the first in INSTALLED_APPS, so this file comes after every view.
    sql_views = ["access/readers.sql"]

    def ready(self) -> None:
        from yres.access import readers
        from yres.lib.db import views

        pre_migrate.connect(views.before_migrating, sender=self)
        post_migrate.connect(views.after_migrating, sender=self)
        post_migrate.connect(readers.grant_views, sender=self)
