"""Posts what to run again to a URL."""

from contextlib import suppress

from monitoring.reruns.launchers import Launched, Launcher
from monitoring.reruns.launchers.calls import call, check_status
from monitoring.reruns.models import Rerun
from yres.lib.errors import InvalidInput
from yres.lib.input.parameters import Parameter, Parameters

_ANSWER = Parameters(Parameter("WorkflowID", "workflow_id"))


def launch(launcher: Launcher, rerun: Rerun) -> Launched:
    body = {
        "RetryOf": rerun.retry_of,
        "tables": rerun.tables,
        "runs": rerun.runs,
        "pipeline": rerun.pipeline,
        "environment": rerun.environment.name,
        "rerun_id": rerun.pk,
        "reason": rerun.reason,
        "requested_by": rerun.requested_by,
    }
    status, answer = call(
        "POST", launcher.url, token=launcher.token, timeout=launcher.timeout_seconds, body=body
    )
    # The body of a refusal is not shown: many servers repeat the URL in it.
    check_status(status)
    with suppress(InvalidInput):
        return Launched(**_ANSWER.read(answer).values)
    return Launched()
