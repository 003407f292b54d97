from django.apps import AppConfig
from django.db.models.signals import post_migrate


class LoadManagementConfig(AppConfig):
    name = "loadmanagement"
    sql_views = ["tables/views.sql", "loads/mending.sql", "loads/views.sql"]

    def ready(self) -> None:
        from loadmanagement.tables.duplicates import key_after_migrating

        post_migrate.connect(key_after_migrating, sender=self)
