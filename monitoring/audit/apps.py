from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "monitoring.audit"

    def ready(self) -> None:
        from monitoring.alerts.incidents.problems import add_stage
        from monitoring.audit.problems import add_audit_trail

        # After the maintenance windows, which excuse loads and not this.
        add_stage(add_audit_trail, order=200)
