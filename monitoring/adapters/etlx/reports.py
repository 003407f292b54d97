"""An ETLX execution as status reports: a workflow, a run per section, a load per item, a step per phase.

The log has no ids. Those made here come from names and start times, and a section's does not depend on
what else is in the file, so uploads may overlap.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone

from loadmanagement.tables.names import TableName
from monitoring.adapters.etlx.log import Entry, Section, Upload, executions_of
from monitoring.adapters.etlx.missing_sections import missing_sections
from monitoring.adapters.payloads import carry_over, fingerprint
from monitoring.ingest.reports import Receipt, StatusReport, read_report
from monitoring.ingest.writing import write_load_statuses
from monitoring.lineage.checks import Result, record_results
from monitoring.models import LS_Pipeline
from yres.lib.db.statements import Statement, as_array
from yres.lib.errors import Unreadable
from yres.lib.input import values
from yres.lib.input.names import name_key

_find_workflows_of_sections = Statement("monitoring.adapters.etlx", "find_workflows_of_sections")

# Leaves room in an id for two names and a time.
_NAME_IN_ID = 400


def record_log(environment_id: int, upload: Upload) -> list[Receipt]:
    pipeline = upload.pipeline
    # An empty log is that of a run in which no section got anywhere.
    executions = executions_of(upload) or [[]]
    keys = [name_key(environment_id, _run_id(pipeline, s)) for sections in executions for s in sections]
    known: dict[UUID, str] = dict(_find_workflows_of_sections(runs=as_array(keys)))
    reports: list[StatusReport] = []
    for sections in executions:
        start = sections[0].start if sections else timezone.now()
        # A file that begins with a section we have seen continues that section's workflow.
        continued = known.get(name_key(environment_id, _run_id(pipeline, sections[0]))) if sections else None
        execution = _Execution(pipeline, continued or _id(start, pipeline), start, sections)
        reports += execution.work()
        problems = []
        if sections is executions[-1]:
            present = {section.key for section in sections} | _keys_stored(environment_id, continued)
            missing = missing_sections(environment_id, pipeline, start, present, upload.sections)
            reports += (report for key, items in missing.items() for report in execution.absence(key, items))
            problems = _problems(upload)
        reports += execution.end(problems)
    receipts = write_load_statuses(environment_id, reports)
    sections = [section for execution in executions for section in execution]
    record_results(environment_id, [result for section in sections for result in _checks(pipeline, section)])
    return receipts


def _checks(pipeline: str, section: Section) -> Iterator[Result]:
    """A data-quality item does not say which table it reads, so it is a check of the item's own table."""
    for item, entries in section.items.items():
        for entry in entries:
            if entry.success and (found := _count(entry, "nrows")) is not None:
                left = max(found - (_count(entry, "nrows_fixed") or 0), 0)
                yield Result(
                    table=TableName(pipeline, section.key, item),
                    check=item,
                    passed=not left,
                    failing_rows=left,
                    log=f"It found {found:,} rows, and fixed {found - left:,}." if left < found else None,
                    at=entry.end,
                    event_id=_run_id(pipeline, section),
                )


def _count(entry: Entry, name: str) -> int | None:
    try:
        return values.count(entry.metrics[name]) if name in entry.metrics else None
    except Unreadable:
        return None


def _keys_stored(environment_id: int, workflow_id: str | None) -> set[str]:
    """The sections that earlier uploads of an execution had."""
    if workflow_id is None:
        return set()
    runs = LS_Pipeline.objects.filter(parent_key=name_key(environment_id, workflow_id))
    return set(filter(None, runs.values_list("pipeline_name", flat=True)))


def _problems(upload: Upload) -> list[str]:
    if upload.unreadable:
        reasons = (f"Entry {index + 1}: {detail}" for index, detail in upload.unreadable.items())
        return ["The log could not be read whole, and may have held a failure.", *reasons]
    return [] if upload.entries else ["The log is empty: ETLX was stopped, or every section failed."]


@dataclass(frozen=True)
class _Execution:
    pipeline: str
    workflow_id: str
    start: datetime
    sections: list[Section]

    def work(self) -> Iterator[StatusReport]:
        yield self._report(Step="Start workflow", DateTime=self.start, EventID="start")
        for section in self.sections:
            yield from _section(self._run(section.key, section.start), self.pipeline, section)

    def absence(self, key: str, items: list[str]) -> Iterator[StatusReport]:
        """Fails a section that is not in the log, and the tables that it should have loaded."""
        run = self._run(key, self.start) | {"DateTime": self.start, "EventID": "missing"}
        log = (
            f"The section {key} is not in the log. ETLX leaves out one that failed whole, and prints why. "
            "If it was removed on purpose, list the remaining sections in the upload's `sections`."
        )
        for load in [run | _table(self.pipeline, key, item) for item in items] or [run]:
            yield _read(load | {"Step": "Start load"})
            yield _read(load | {"Step": "End load", "Status": "Failed", "Log": log})

    def end(self, problems: list[str]) -> Iterator[StatusReport]:
        """`problems` are what is wrong with the file itself."""
        if not problems and self.sections[-1].unfinished_item:
            return
        end = max((entry.end for s in self.sections for entry in s.entries), default=self.start)
        # A failed item fails the workflow by itself; what failed outside any item has to be said.
        outcome = _failure(entry for section in self.sections for entry in section.own)
        if problems:
            outcome = {"Status": "Failed", "Log": "\n".join([*problems, outcome.get("Log", "")]).rstrip()}
        yield self._report(Step="End Workflow", DateTime=end, EventID=end.isoformat(), **outcome)

    def _report(self, **parameters: Any) -> StatusReport:
        workflow = {"PipelineID": self.workflow_id, "PipelineName": self.pipeline, "Process": "Workflow"}
        return read_report(workflow | parameters)

    def _run(self, key: str, start: datetime) -> dict[str, Any]:
        return {
            "PipelineID": _id(start, self.pipeline, key),
            "PipelineName": key,
            "WorkflowID": self.workflow_id,
            "ParentPipelineID": self.workflow_id,
        }


def _section(run: dict[str, Any], pipeline: str, section: Section) -> Iterator[StatusReport]:
    loads = {item: entries for item, entries in section.items.items() if any(map(_is_work, entries))}
    unfinished = section.unfinished_item
    for item, entries in loads.items():
        load = run | _table(pipeline, section.key, item)
        yield _start(load, entries)
        yield from _phases(load, entries)
        # With no result, the workflow's end presumes a failure, which a whole log can still correct.
        if item != unfinished and item not in section.damaged_items:
            summary = next((_measures(entry) for entry in entries if entry.is_summary), {})
            yield _end(load | summary, entries)
    # The other entries belong to no table. The process `Maintenance` keeps them off the section's loads.
    idle = (entry for item, entries in section.items.items() if item not in loads for entry in entries)
    for entry in [*section.own, *idle]:
        yield _step(run | {"Process": "Maintenance"}, entry, entry.item or section.key)
    if not loads and any(map(_is_work, section.own)):
        yield from (_start(run, section.own), _end(run, section.own))


def _read(parameters: dict[str, Any], **options: Any) -> StatusReport:
    """The log comes after the run, so it asks for no table. Only ETLX can load those that it registers."""
    return read_report(parameters, takes_lock=False, plannable=False, **options)


def _table(pipeline: str, key: str, item: str) -> dict[str, str]:
    return {"Source": pipeline, "Schema": key, "Table": item}


def _start(load: dict[str, Any], entries: list[Entry]) -> StatusReport:
    ref = next(filter(None, (entry.ref for entry in entries)), None)
    start = {"Step": "Start load", "DateTime": entries[0].start, "ETL_Date": ref, "EventID": "start"}
    return _read(load | start)


def _phases(load: dict[str, Any], entries: list[Entry]) -> Iterator[StatusReport]:
    for entry in entries:
        if not entry.is_summary:
            yield _step(load, entry, entry.phase or entry.process or "Main")
        if entry.rows is not None:
            # Extract, transform and load handle the same rows, so the last to say stands.
            step = "Counted rows" if (entry.phase or "").endswith(":ROWS") else "Copied rows"
            count = {"Step": step, "Rows": entry.rows, "DateTime": entry.end, "EventID": _event_id(entry)}
            yield _read(load | count, replaces_count=True)


def _end(load: dict[str, Any], entries: list[Entry]) -> StatusReport:
    end = {"Step": "End load", "DateTime": max(entry.end for entry in entries), "EventID": "end"}
    if not (failure := _failure(entries)) and _was_skipped(entries):
        return _read(load | end | {"Status": "Skipped"}, skipped=True)
    return _read(load | end | {"Status": "Succeeded"} | failure)


def _was_skipped(entries: list[Entry]) -> bool:
    """Whether a condition stopped the item. Each step has its own, so a later step may still have loaded."""
    for entry in reversed(entries):
        if entry.has_unmet_condition:
            return True
        if entry.success and (entry.phase or "").endswith(":Main"):
            return False
    return False


def _step(shared: dict[str, Any], entry: Entry, name: str) -> StatusReport:
    status = {True: "Succeeded", False: "Failed", None: None}[entry.success]
    if entry.is_skip or entry.has_unmet_condition:
        status = "Skipped"
    step = {"Step": name, "Status": status, "Log": entry.message, "DateTime": entry.end}
    report = _read(shared | step | _measures(entry) | {"EventID": _event_id(entry)})
    carry_over(entry.reading, report)
    return report


def _measures(entry: Entry) -> dict[str, Any]:
    return {"DurationMs": entry.duration_ms, "Metrics": entry.metrics or None}


def _failure(entries: Iterable[Entry]) -> dict[str, Any]:
    if not (failures := [entry for entry in entries if entry.has_failed]):
        return {}
    names = dict.fromkeys(entry.phase or entry.item or entry.key for entry in failures)
    return {"Status": "Failed", "Log": f"Failed in {', '.join(names)}."}


def _is_work(entry: Entry) -> bool:
    return not (entry.is_summary or entry.is_skip)


def _event_id(entry: Entry) -> str:
    return fingerprint(entry.item, entry.phase, entry.start, entry.message)


def _run_id(pipeline: str, section: Section) -> str:
    return _id(section.start, pipeline, section.key)


def _id(start: datetime, *names: str) -> str:
    return "/".join([*(name[:_NAME_IN_ID] for name in names), f"{start:%Y%m%dT%H%M%S.%f}Z"])
