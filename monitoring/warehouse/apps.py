from django.apps import AppConfig


class WarehouseConfig(AppConfig):
    name = "monitoring.warehouse"

    def ready(self) -> None:
        from loadmanagement.tables.editing import tables_edited
        from monitoring.warehouse.other_keys import pass_keys_of_new_links

        tables_edited.connect(pass_keys_of_new_links)
