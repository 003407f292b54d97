"""Reads what a Copy, Data Flow or Lookup activity measured. A figure that it did not measure stays absent."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from monitoring.adapters.count_names import read_count_name
from monitoring.adapters.payloads import as_list, as_object, member, read_known
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.names import fold
from yres.lib.input.parameters import Parameter, Parameters, Reading

MAX_PARTS = 5000

_COPY = Parameters(
    Parameter("rowsRead", "Read rows", values.count),
    Parameter("rowsCopied", "Copied rows", values.count),
    Parameter("rowsSkipped", "Rejected rows", values.count),
    Parameter("copyDuration", "seconds", values.number),
)
_SINK = Parameters(
    Parameter("rowsWritten", "Rows", values.count),
    Parameter("sinkProcessingTime", "DurationMs", values.milliseconds),
)
_SOURCE = Parameters(Parameter("rowsRead", "Rows", values.count))


@dataclass
class Measurement:
    # By the name of the count step.
    counts: Counter[str] = field(default_factory=Counter)
    # Whether the rows read should equal those copied and rejected.
    compare_counts: bool = True
    duration_ms: Decimal | int | None = None
    metrics: dict[str, Any] = field(default_factory=dict)
    # The parameters of a step for each sink and stage.
    parts: list[dict[str, Any]] = field(default_factory=list)
    # The one value that a Lookup found.
    looked_up: Any = None
    # What could not be read.
    remarks: Reading = field(default_factory=Reading)

    def read(self, parameters: Parameters, given: Any) -> dict[str, Any]:
        reading = read_known(parameters, as_object(given), "Output")
        self.remarks.warnings += reading.warnings
        self.remarks.unread |= reading.unread
        return reading.values


def measure(output: dict[str, Any], sink_names: list[str]) -> Measurement:
    """`sink_names` are the sinks of a Data Flow that fill the table; with none, all do."""
    measured = Measurement()
    if run_status := as_object(member(output, "runStatus")):
        _read_data_flow(measured, run_status, sink_names)
    elif row := as_object(member(output, "firstRow")):
        measured.looked_up = next(iter(row.values())) if len(row) == 1 else None
    elif output:
        _read_copy(measured, output)
    return measured


def _read_copy(measured: Measurement, output: dict[str, Any]) -> None:
    found = measured.read(_COPY, output)
    if (seconds := found.pop("seconds", None)) is not None:
        measured.duration_ms = seconds * 1000
    measured.counts.update(found)
    measured.metrics = _figures(output)
    # For XML and some other formats, ADF counts each file as one row read.
    files = member(measured.metrics, "filesRead")
    measured.compare_counts = files is None or files != found.get("Read rows")
    for details in as_list(member(output, "executionDetails"))[:1]:
        measured.metrics |= _figures(member(details, "detailedDurations"))


def _read_data_flow(measured: Measurement, run_status: dict[str, Any], sink_names: list[str]) -> None:
    sinks = as_object(member(run_status, "metrics"))
    # A logging branch ends in a cache sink that writes to the activity's output, and not to the table.
    caches = as_object(member(run_status, "output"))
    wanted = set(map(fold, sink_names or sinks.keys() - caches.keys()))
    if missing := wanted - set(map(fold, sinks)):
        measured.remarks.set_aside("Sink", ", ".join(sorted(missing)), "names no sink in Output")
    rows_of_source: dict[str, int] = {}
    for name, sink in sinks.items():
        found = measured.read(_SINK, sink)
        sources = as_object(member(sink, "sources"))
        # At logging level None, ADF names no source and says that it wrote 0 rows, whatever it wrote.
        if not (sources or found.get("Rows")):
            found.pop("Rows", None)
        _add_sink_steps(measured, name, sink, found)
        if fold(name) not in wanted:
            continue
        if "Rows" in found:
            measured.counts["Copied rows"] += found["Rows"]
        if "DurationMs" in found:
            measured.duration_ms = (measured.duration_ms or 0) + found["DurationMs"]
        # A source that feeds two sinks is listed under both.
        for source_name, source in sources.items():
            if (rows := measured.read(_SOURCE, source).get("Rows")) is not None:
                rows_of_source[source_name] = max(rows, rows_of_source.get(source_name, 0))
    if rows_of_source:
        measured.counts["Read rows"] = sum(rows_of_source.values())
    # A join or a lookup reads rows that it does not write.
    measured.compare_counts = len(rows_of_source) <= 1
    measured.metrics = _figures(
        {"computeAcquisitionDuration": member(run_status, "computeAcquisitionDuration")}
    )
    for cache in caches.values():
        _read_logging_branch(measured, cache)


def _add_sink_steps(measured: Measurement, name: str, sink: Any, found: dict[str, Any]) -> None:
    stages = as_list(member(sink, "stages"))
    if len(measured.parts) + len(stages) >= MAX_PARTS:
        raise InvalidInput(f"Output: a Data Flow has at most {MAX_PARTS:,} sinks and stages.")
    step = f"Sink {name[:200]}"
    measured.parts.append({"Step": step, **found})
    measured.parts += [
        {"Step": f"{step}, stage {number}", "DurationMs": member(stage, "time"), "Metrics": _figures(stage)}
        for number, stage in enumerate(stages, 1)
    ]


def _read_logging_branch(measured: Measurement, cache: Any) -> None:
    for row in as_list(member(cache, "value"))[:1]:
        for column, value in as_object(row).items():
            if (name := read_count_name(column)) and not name.rest:
                as_count = Parameters(Parameter(name.step, name.step, values.count))
                for step, rows in measured.read(as_count, {name.step: value}).items():
                    # The branch saw the rows too, so it replaces ADF's figure and never adds to it.
                    measured.counts[step] = rows


def _figures(value: Any) -> dict[str, Decimal | int]:
    """The members that are numbers."""
    figures: dict[str, Decimal | int] = {}
    for name, item in as_object(value).items():
        if type(item) is int and abs(item) <= values.MAX_INTEGER:
            figures[name] = item
        elif not isinstance(item, dict | list):
            with suppress(Unreadable):
                if (amount := values.number(item)) is not None:
                    figures[name] = int(amount) if amount == int(amount) else amount
    return figures
