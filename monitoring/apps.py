from django.apps import AppConfig
from django.db.models.signals import post_migrate


class MonitoringConfig(AppConfig):
    name = "monitoring"
    sql_views = [
        "runs/views/statuses.sql",
        "runs/views/runs.sql",
        "runs/views/loads.sql",
        "runs/views/timeline.sql",
        "adapters/ssis/views.sql",
        "retention/views.sql",
    ]

    def ready(self) -> None:
        from loadmanagement.loads import mending
        from loadmanagement.planning import plans
        from loadmanagement.tables.merging import about_to_merge
        from monitoring.alerts.merges import hold_off_chores
        from monitoring.reruns import launching
        from monitoring.runs import statuses

        about_to_merge.connect(hold_off_chores)
        mending.changed.connect(statuses.store_statuses)
        mending.finding_run_failures.connect(statuses.unmended_run_failures)
        plans.planning_retry.connect(launching.link_plan)
        # The app `yres` comes first, and its receivers have put the views back by then.
        post_migrate.connect(statuses.settle_after_migrating, sender=self)
