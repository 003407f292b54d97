"""Reads the parts of an OpenLineage event that Yres uses. Only its run and its job have to be well formed."""

from typing import Any

from msgspec import Struct

from monitoring.adapters.openlineage.assertions import Assertion, read_assertions
from monitoring.adapters.openlineage.datasets import Output, read_input_rows, read_inputs, read_outputs
from monitoring.adapters.payloads import as_list, as_object, exact_member, member
from monitoring.lineage.inputs import Inputs
from yres.lib.errors import InvalidInput, PastLimit, Unreadable
from yres.lib.input import values
from yres.lib.input.parameters import Reading

EVENT_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")

# An integration and a type of job, as the jobType facet gives them.
AIRFLOW_DAG = ("AIRFLOW", "DAG")
AIRFLOW_TASK = ("AIRFLOW", "TASK")
DBT_TEST = ("DBT", "TEST")
SPARK_APPLICATION = ("SPARK", "APPLICATION")


class RunEvent(Struct, kw_only=True):
    type: str
    time: str | None
    run_id: str
    job_namespace: str | None
    job_name: str | None
    job_type: tuple[str, str]
    is_streaming: bool
    parent_id: str | None
    root_id: str | None
    outputs: list[Output]
    inputs: Inputs | None
    assertions: list[Assertion]
    read_rows: int | None
    error: str
    # As sent: `read_report` checks it.
    url: Any = None
    # Which of its instances this is, for a mapped Airflow task.
    map_index: int | None = None
    # Airflow's own id of the run, in the events of a DAG.
    dag_run_id: str | None = None
    # An Airflow task's own word on its state, and a DAG's on the state of each task.
    task_state: str | None = None
    task_states: dict[str, Any] = {}
    # The job names of the tasks that these states call skipped.
    skipped_tasks: list[str] = []
    # The warnings, and the values that could not be read.
    problems: Reading

    @property
    def has_failed(self) -> bool:
        return self.type in ("FAIL", "ABORT")

    @property
    def is_progress(self) -> bool:
        return self.type in ("RUNNING", "OTHER")


def read_event(given: Any) -> RunEvent | None:
    """The event, or None for a job or dataset event, which says nothing about a run."""
    if not isinstance(given, dict):
        raise InvalidInput(
            "An OpenLineage event must be a JSON object. Send an array of them to lineage/batch."
        )
    run, job = member(given, "run"), member(given, "job")
    if run is None:
        if not (as_object(job) or as_object(member(given, "dataset"))):
            raise InvalidInput("An OpenLineage event must have a run, a job or a dataset object.")
        return None
    run_id = _name(member(run, "runId"), "run.runId")
    if run_id is None:
        raise InvalidInput("run must be an object with a runId.")

    problems = Reading()
    facets, kind = member(run, "facets"), exact_member(job, "facets", "jobType")
    job_type = (_word(exact_member(kind, "integration")), _word(exact_member(kind, "jobType")))
    # A DAG that another one triggers may outlive it, so it is a workflow of its own.
    parent = (
        None
        if job_type == AIRFLOW_DAG
        else exact_member(facets, "parent") or exact_member(facets, "parentRun")
    )
    parent_id = _name(exact_member(parent, "run", "runId"), "The parent's runId")
    # Flink links a dataset to a name in the job's own catalog, which another job may give to another dataset.
    is_flink = job_type[0] == "FLINK" or "/integration/flink" in str(exact_member(given, "producer"))
    # dbt names the table in which a test would keep its failures, whether or not it makes one.
    outputs = None if job_type == DBT_TEST else member(given, "outputs")
    inputs = exact_member(given, "inputs")
    tested = [*as_list(inputs), *as_list(outputs)]
    time = member(given, "eventTime")
    event = RunEvent(
        type=_event_type(member(given, "eventType"), problems),
        # An unreadable time is kept in the log, so an absurdly long one is cut short.
        time=None if time is None else (time if isinstance(time, str) else values.text(time))[:100],
        run_id=run_id,
        job_namespace=_name(member(job, "namespace"), "job.namespace"),
        job_name=_name(member(job, "name"), "job.name"),
        job_type=job_type,
        is_streaming=_word(exact_member(kind, "processingType")) == "STREAMING",
        parent_id=None if parent_id == run_id else parent_id,
        root_id=_name(exact_member(parent, "root", "run", "runId"), "The root's runId"),
        outputs=read_outputs(outputs, problems, with_symlinks=not is_flink),
        inputs=None if job_type == DBT_TEST else read_inputs(inputs, problems, with_symlinks=not is_flink),
        assertions=read_assertions(tested, problems, from_dbt=job_type[0] == "DBT"),
        read_rows=read_input_rows(inputs, problems),
        error=_error(exact_member(facets, "errorMessage")),
        problems=problems,
    )
    if job_type == DBT_TEST and exact_member(job, "facets", "dbt_node") and not event.error:
        # A test that dbt skipped, because its model was not built, comes as a failure with no count.
        event.assertions = [each for each in event.assertions if each.passed or each.failing_rows is not None]
    if facets:
        _read_airflow_facets(event, facets)
        event.url = event.url or exact_member(facets, "spark_applicationDetails", "historyUrl")
    return event


def _read_airflow_facets(event: RunEvent, facets: Any) -> None:
    task = exact_member(facets, "airflow", "taskInstance")
    event.url = exact_member(task, "log_url")
    for index in (exact_member(task, "map_index"), exact_member(facets, "airflow_mappedTask", "mapIndex")):
        # Airflow numbers a task that is not mapped -1.
        if index is not None and (digits := str(index)).isdecimal() and len(digits) < 10:
            event.map_index = int(digits)
    if isinstance(dag_run_id := exact_member(facets, "airflowDagRun", "dagRun", "run_id"), str):
        event.dag_run_id = dag_run_id
    event.task_state = _word(exact_member(facets, "taskState", "state"))[:100] or None
    if states := as_object(exact_member(facets, "airflowState", "tasksState")):
        skipped = (name for name, state in states.items() if _word(state) == "SKIPPED")
        event.task_states = states
        event.skipped_tasks = [values.text(f"{event.job_name}.{name}") for name in skipped]


def _name(value: Any, subject: str) -> str | None:
    try:
        return None if value is None else values.name(value)
    except Unreadable as cause:
        refusal = PastLimit if isinstance(cause, values.TooLong) else InvalidInput
        raise refusal(f"{subject} {cause}.") from None


def _word(value: Any) -> str:
    return str(value).strip().upper() if value else ""


def _event_type(given: Any, problems: Reading) -> str:
    if (name := _word(given) or "OTHER") in EVENT_TYPES:
        return name
    problems.warnings.append(f"eventType is none of {', '.join(EVENT_TYPES)}, and was taken as OTHER.")
    return "OTHER"


def _error(facet: Any) -> str:
    parts = (exact_member(facet, "message"), exact_member(facet, "stackTrace")) if facet else ()
    return "\n\n".join(values.text(part) for part in parts if part)
