from django.apps import AppConfig, apps
from django.db.models.signals import post_init


class ThemeConfig(AppConfig):
    name = "config_log.admin"
    # Django's own admin has the label that this would get.
    label = "theme"

    def ready(self) -> None:
        from config_log.admin.policy import environment_field
        from config_log.admin.viewer import check_row

        for model in apps.get_models():
            if environment_field(model) == "environment":
                post_init.connect(check_row, model)
