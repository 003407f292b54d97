"""What sweeps and lists read must not follow the size of the errors. Work is counted, never timed."""

from random import Random

from django.db import connection

from monitoring.tasks import do_chores

PAGES = ["", "failures/", "loadmanagement/loadlog/", "loadmanagement/workflow/", "monitoring/ls_pipeline/"]


def blocks_of_long_values_read():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sum(pg_stat_get_xact_blocks_fetched(reltoastrelid)) "
            "FROM pg_class WHERE relname = ANY (%s)",
            [["loadmanagement_loadlog", "loadmanagement_workflow", "monitoring_ls_pipeline"]],
        )
        return cursor.fetchone()[0]


def test_a_sweep_and_the_lists_never_unpack_a_long_error(api, viewer):
    # Random text does not compress, so each copy of it fills 30 blocks.
    error = f"Login failed. {Random(1).randbytes(120_000).hex(' ', 50)}"
    api.load("load", status="Failed", Log=error)
    api.report("mailer", "Send", "Failed", Log=error)
    api.report("night", "End Workflow", "Failed", Process="Workflow", Log=error)
    before = blocks_of_long_values_read()

    assert None not in do_chores().values()
    texts = [viewer.open(page).text() for page in PAGES]

    assert blocks_of_long_values_read() - before < 30
    assert texts[1].count("Login failed.") == 3
