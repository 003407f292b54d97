"""A status report that carries the output and the error of an ADF, Synapse or Fabric activity."""

from typing import Any, NamedTuple

from monitoring.adapters.adf.output import Measurement, measure
from monitoring.adapters.payloads import as_list, as_object, carry_over, fingerprint, member, unpacked
from monitoring.ingest import reports
from monitoring.ingest.reports import StatusReport, read_report
from yres.lib.errors import Unreadable
from yres.lib.input import values
from yres.lib.input.names import MAX_NAME_LENGTH, fold
from yres.lib.input.parameters import Parameter, Parameters, plain
from yres.lib.status_words import CANCELLATIONS, is_failure, status_word

# A successful activity's error can have these filled in.
_LABELS_OF_ERROR = {"failuretype", "target"}


def activity_object(value: Any) -> dict[str, Any] | None:
    """Unlike `values.json_object` this has no limit of its own: a Data Flow's lineage can take megabytes."""
    if (value := unpacked(value)) is not None and not isinstance(value, dict):
        raise Unreadable("is not a JSON object, such as @activity('Copy').output")
    return value


def error_text(value: Any) -> str | None:
    """None for the error of empty strings that a successful activity can carry."""
    if not (error := unpacked(value)):
        return None
    texts = map(_one_error, error if isinstance(error, list) else [error])
    return values.text("\n".join(filter(None, texts))) or None


def _one_error(error: Any) -> str | None:
    if not isinstance(error, dict):
        return values.text(error).strip() if error else None
    code = member(error, "errorCode") or member(error, "code")
    message = member(error, "message")
    # A Data Flow's message is JSON text with the real message inside.
    message = member(unpacked(message), "message") or message
    details = member(error, "details")
    if not (code or message or details):
        # An error of another shape, such as a called service's own, is still an error.
        says_more = any(item for key, item in error.items() if plain(key) not in _LABELS_OF_ERROR)
        return values.text(error) if says_more else None
    labels = [code, member(error, "failureType"), member(error, "target")]
    heading = ", ".join(values.text(label) for label in labels if label)
    lines = [message, heading and f"({heading})", details]
    return "\n".join(values.text(line) for line in lines if line)


PARAMETERS = Parameters(
    *reports.PARAMETERS,
    Parameter("Output", "output", activity_object, "`@activity('X').output`, or all of `@activity('X')`."),
    Parameter("Error", "error", error_text, "`@activity('X').error`. One that says anything is a failure."),
    Parameter(
        "Sink", "sink", help="The Data Flow's sinks that fill this table, comma separated. Default: all."
    ),
)
_NAMES = {parameter.attribute: parameter.name for parameter in reports.PARAMETERS}
_OF_THE_STEP = {"Step", "Status", "Rows", "Log", "DurationMs", "Metrics", "LatestRecord"}


class _Activity(NamedTuple):
    """Only `output` is known, unless the caller sent all of `@activity('X')`."""

    output: dict[str, Any]
    name: Any = None
    status: str = ""
    error: str | None = None

    @property
    def failure(self) -> str | None:
        """The status to report if the activity, or a part of its copy, did not succeed."""
        parts = as_list(member(self.output, "executionDetails"))
        has_failed_part = any(is_failure(str(member(part, "status"))) for part in parts)
        if status_word(self.status) in CANCELLATIONS:
            return "Cancelled"
        return "Failed" if is_failure(self.status) or has_failed_part else None


def _activity(sent: dict[str, Any]) -> _Activity:
    name, status = member(sent, "activityName"), member(sent, "status")
    if not (name and isinstance(status, str)):
        return _Activity(sent)
    output = as_object(unpacked(member(sent, "output")))
    return _Activity(output, name, status, error_text(member(sent, "error")))


def read_activity(given: Any) -> list[StatusReport]:
    """Steps for what the activity measured, and last the report itself, which may end the load."""
    reading = PARAMETERS.read(given)
    said = {_NAMES[attribute]: value for attribute, value in reading.values.items() if attribute in _NAMES}
    # Two runs that both call themselves UNKNOWN can send the same payload, so that is no sign of a retry.
    if "EventID" not in said and fold(said["PipelineID"]) != "unknown":
        said["EventID"] = fingerprint(reading.values)
    activity = _activity(reading.values.get("output") or {})
    if activity.name and "Status" not in said:
        # One activity's success, with no step, would end the load.
        said = {"Step": f"Activity: {activity.name}"[:MAX_NAME_LENGTH], "Status": activity.status} | said
    output, error = activity.output, reading.values.get("error") or activity.error
    sinks = [name for name in reading.values.get("sink", "").split(",") if name.strip()]
    measured = measure(output, sinks)

    copy_errors = error_text(member(output, "errors"))
    if log := "\n".join(filter(None, [said.get("Log"), error or copy_errors])):
        said["Log"] = log
    # A report that is itself a count step takes that count, or it would be stored twice.
    step = fold(said.get("Step", "")).capitalize()
    said.setdefault("Rows", measured.counts.pop(step, measured.looked_up if step.endswith(" rows") else None))
    said.setdefault("DurationMs", measured.duration_ms)
    said["Metrics"] = measured.metrics | said.get("Metrics", {}) or None
    report = read_report(said, compare_counts=measured.compare_counts)
    if not report.has_failed and (activity.failure or error or (copy_errors and not report.status)):
        failed = said | {"Status": activity.failure or "Failed"}
        report = read_report(failed, compare_counts=measured.compare_counts)
    carry_over(reading, report)
    carry_over(measured.remarks, report)
    return [*_measured_steps(measured, said, report), report]


def _measured_steps(measured: Measurement, said: dict[str, Any], own: StatusReport) -> list[StatusReport]:
    parts = [*measured.parts, *({"Step": name, "Rows": rows} for name, rows in measured.counts.items())]
    if not parts:
        return []
    event_id = own.event_id and fingerprint(fold(own.event_id), own.classification.step.capitalize())
    shared = {name: value for name, value in said.items() if name not in _OF_THE_STEP}
    shared |= {"DateTime": own.at, "EventID": event_id}
    return [read_report(shared | part) for part in parts]
