from django.apps import AppConfig


class LineageConfig(AppConfig):
    name = "monitoring.lineage"
    verbose_name = "Lineage"
    sql_views = ["views.sql"]

    def ready(self) -> None:
        from loadmanagement.columns import TABLE_FIELDS
        from loadmanagement.tables.merging import merging
        from monitoring.lineage import checks, health, products, reach

        TABLE_FIELDS.extend(health.TABLE_FIELDS)
        for receiver in (checks.move_checks, products.replace_table, reach.replace_table):
            merging.connect(receiver)
