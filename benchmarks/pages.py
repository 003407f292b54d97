"""How long the pages take, and whether that grows with the history."""

import re
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from statistics import median

import requests

from benchmarks.harness import Bench
from tests.support.server import Stack

LIMIT_MS, MOST_GROWTH, ROUNDS = 150, 2, 5

# Besides all that the sidebar has, and the first row of each of its lists.
# With common values, and with ones that no row has: those cannot stop early.
PAGES = """
    ?night={yesterday}
    ?page=200
    failures/
    failures/?night={yesterday}
    loadmanagement/monitoring/?status=FAILED
    loadmanagement/monitoring/?q=table_00
    loadmanagement/monitoring/?table=43
    loadmanagement/monitoring/?table={table}&steps={load}
    loadmanagement/loadlog/{load}/change/
    loadmanagement/workflow/{workflow}/change/
    loadmanagement/workflow/{workflow}/run-again/
    monitoring/ls_pipeline/{run}/change/
    loadmanagement/usedtable/43/change/
    loadmanagement/usedtable/43/history/
    loadmanagement/usedtable/43/merge/
    loadmanagement/usedtable/import/
    lineage/graph/?table=43
    forecast/?table=43
    alerts/sourceexpectation/late/
    alerts/sourceexpectation/suggestions/
    dwhlogs/?level=8&worse=on
    dwhlogs/?level=4
    dwhlogs/?procedure=spLoad3&level=8
    dwhlogs/?procedure=nothing
    dwhlogs/?since={yesterday}&until={yesterday}
    dwhlogs/?line=7
    search/?q=table_0042
    search/?q=timeout+expired
    search/?q=run-7
    search/?q=nightly
    search/?q=7
    search/?q=nothing
    loadmanagement/loadlog/?status__exact=FAILED
    loadmanagement/loadlog/?status__exact=RUNNING
    loadmanagement/loadlog/?status__exact=SKIPPED
    loadmanagement/loadlog/?kind=timed_out
    loadmanagement/loadlog/?q=table_0042
    loadmanagement/loadlog/?q=source_07
    loadmanagement/loadlog/?q=timeout
    loadmanagement/loadlog/?q=workflow-7
    loadmanagement/loadlog/?q=nothing
    loadmanagement/workflow/?status=FAILED
    loadmanagement/workflow/?status=RUNNING
    loadmanagement/workflow/?q=source_07
    loadmanagement/workflow/?q=nothing
    loadmanagement/usedtable/?status=FAILED
    loadmanagement/usedtable/?q=table_00
    monitoring/ls_pipeline/?q=run-7
    monitoring/ls_pipeline/?q=nothing
    monitoring/ls_trans/?q=run-7
    monitoring/ls_trans/?q=nothing
    config_log/processlog/?level=16
    config_log/processlog/?q=nothing
    config_log/eventlog/?q=nothing
    monitoring/adfloadmonitor/?status=Failed
    monitoring/adfloadmonitor/?q=nothing
    alerts/incident/?q=nothing
    alerts/finding/?q=nothing
    lineage/checkresult/?q=nothing
    lineage/checkresult/?passed__exact=0
"""
_VALUES = """
    SELECT l.id AS load, l.table_id AS table, l.workflow_id AS workflow, r.id AS run
    FROM loadmanagement_loadlog l JOIN monitoring_ls_pipeline r ON r.key = l.run_key
    WHERE l.status = 'FAILED' ORDER BY l.happened_at DESC LIMIT 1
"""

Reads = dict[str, Callable[[], object]]


def run(bench: Bench) -> None:
    full, tenth = _reads(bench.history()), _reads(bench.history(0.1))
    growth = {}
    for name in full:
        # In turns, so that a busy moment of the machine slows both.
        rounds = [(milliseconds(full[name]), milliseconds(tenth[name])) for _ in range(1 + ROUNDS)]
        at_full, at_a_tenth = map(median, zip(*rounds[1:], strict=True))
        bench.figure(name, at_full, "ms", at_most=limit_ms(bench))
        growth[name] = at_full / at_a_tenth

    print("  The full history against a tenth of it:")
    bench.figure("Median", median(growth.values()), "times")
    for name in sorted(growth, key=growth.__getitem__, reverse=True)[:10]:
        bench.figure(name, growth[name], "times", at_most=MOST_GROWTH)


def limit_ms(bench: Bench) -> int:
    """Ten times the full history may take twice as long."""
    return LIMIT_MS * (MOST_GROWTH if bench.scale >= 10 else 1)


def _reads(stack: Stack) -> Reads:
    staff = log_in(stack)
    (values,) = stack.sql(_VALUES)
    values["yesterday"] = date.today() - timedelta(days=1)  # noqa: DTZ011
    sidebar = (
        get(staff, f"{stack.url}/admin/").text.partition('id="nav-sidebar-apps"')[2].partition("</nav>")[0]
    )
    paths = {path: path for path in re.findall(r'href="/admin/([\w/-]*)"', sidebar)}
    for path in list(paths):
        if row := re.search(
            rf'href="/admin/({path}\d+/change/)', get(staff, f"{stack.url}/admin/{path}").text
        ):
            paths[f"{path}<first>/change/"] = row[1]
    paths |= {path: path.format(**values) for path in PAGES.split()}
    return {
        f"/admin/{name}": partial(get, staff, f"{stack.url}/admin/{path}") for name, path in paths.items()
    }


def log_in(stack: Stack) -> requests.Session:
    session, url = requests.Session(), f"{stack.url}/admin/login/?next=/admin/"
    session.trust_env = False
    token = session.get(url).cookies["csrftoken"]
    session.post(
        url, {"username": stack.admin_user, "password": stack.admin_password, "csrfmiddlewaretoken": token}
    )
    return session


def get(session: requests.Session, url: str) -> requests.Response:
    # A redirect leads to the login page or to an unfiltered list, and either would be quick.
    response = session.get(url, allow_redirects=False)
    if response.status_code != 200:
        raise RuntimeError(f"{url} answered {response.status_code}.")
    return response


def milliseconds(read: Callable[[], object]) -> float:
    began = time.perf_counter()
    read()
    return 1000 * (time.perf_counter() - began)


def median_ms(read: Callable[[], object]) -> float:
    """After a first time, which fills the caches."""
    read()
    return median(milliseconds(read) for _ in range(ROUNDS))
