from django.apps import AppConfig


class AlertsConfig(AppConfig):
    name = "monitoring.alerts"
    verbose_name = "Alerts"
    sql_views = ["deadlines/views.sql", "incidents/views.sql", "findings/views.sql", "forecast/views.sql"]

    def ready(self) -> None:
        from loadmanagement.columns import TABLE_FIELDS
        from loadmanagement.tables.merging import merging
        from monitoring.alerts.deadlines import periods, table_fields
        from monitoring.alerts.forecast import fields
        from monitoring.alerts.incidents.reconcile import move_symptoms

        merging.connect(move_symptoms)
        merging.connect(periods.merge_records)
        TABLE_FIELDS.extend([*table_fields.FIELDS, *fields.TABLE_FIELDS])
