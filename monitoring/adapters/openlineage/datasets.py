"""Reads the datasets of an event, and says which table each is."""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from loadmanagement.loads.evidence import MAX_INPUTS
from loadmanagement.tables.names import TableName
from loadmanagement.tables.paths import ANY, stable_path
from loadmanagement.tables.references import Reference
from monitoring.adapters.payloads import as_list, exact_member, member
from monitoring.lineage.inputs import Inputs, too_many
from yres.lib.errors import InvalidInput, Unreadable
from yres.lib.input import values
from yres.lib.input.names import MAX_NAME_LENGTH
from yres.lib.input.parameters import Parameter, Parameters, Reading
from yres.lib.input.table_names import full_name, split_name

MAX_SYMLINKS = 20
# The values of `lifecycleStateChange` with which a run changes a dataset and loads nothing into it.
CHANGES = {"DROP": "drops", "TRUNCATE": "truncates", "ALTER": "alters", "RENAME": "renames"}
_WRITES = ("CREATE", "OVERWRITE")

# In these a name is a path, in which a dot separates nothing.
_FILE_STORES = {"abfs", "abfss", "dbfs", "file", "gs", "hdfs", "s3", "s3a", "wasb", "wasbs"}

_NAMES = Parameters(
    Parameter("namespace", "namespace", required=True), Parameter("name", "name", required=True)
)
_STATISTICS = Parameters(Parameter("Rows", "rows", values.count), Parameter("Size", "size", values.count))


class Dataset(Struct, frozen=True):
    table: TableName
    # The name as it was sent, if that is a path with times or ids that the table's name leaves out.
    path: str | None = None

    def __str__(self) -> str:
        return full_name(self.table.source, "", self.path) if self.path else str(self.table)


class Output(Struct, kw_only=True):
    dataset: Dataset
    # A key of CHANGES, CREATE, OVERWRITE, or empty if the event does not say.
    lifecycle: str = ""
    # The table's other names.
    symlinks: tuple[TableName, ...] = ()
    renamed_from: TableName | None = None
    rows: int | None = None
    size: int | None = None

    @property
    def is_load(self) -> bool:
        return self.lifecycle not in CHANGES


def read_outputs(given: Any, problems: Reading, *, with_symlinks: bool) -> list[Output]:
    """The outputs that can be read. What is wrong with the others goes to `problems`."""
    if given is not None and not isinstance(given, list):
        problems.warnings.append("outputs is not a list, and was left out.")
    outputs = []
    for index, each in enumerate(as_list(given)):
        if dataset := read_dataset(each):
            output = Output(dataset=dataset)
            _read_facets(output, exact_member(each, "facets"), with_symlinks)
            _read_statistics(output, _statistics(each, "output"), problems)
            outputs.append(output)
        else:
            problems.warnings.append(
                f"outputs[{index}] was left out: it needs a namespace and a name, "
                f"each of at most {MAX_NAME_LENGTH:,} characters."
            )
    if changed := {output.dataset for output in outputs if not output.is_load}:
        # One event lists a dataset twice for a run that empties it and fills it again.
        for output in outputs:
            if not output.lifecycle and output.dataset in changed:
                output.lifecycle = "OVERWRITE"
    return outputs


def read_inputs(given: Any, problems: Reading, *, with_symlinks: bool) -> Inputs | None:
    """The inputs that can be read. What is wrong with the others goes to `problems`."""
    if not given:
        return None
    read = [read_reference(each, with_symlinks=with_symlinks) for each in as_list(given)]
    if None in read:
        problems.warnings.append(
            f"inputs[{read.index(None)}] was left out, as is any that lacks a namespace or a name."
        )
    # A job may list each partition that it reads, and those are one input.
    references = list(dict.fromkeys(filter(None, read)))
    if len(references) > MAX_INPUTS:
        problems.warnings.append(too_many("inputs", len(references)))
    return Inputs.of(references[:MAX_INPUTS])


def read_reference(given: Any, *, with_symlinks: bool = True) -> Reference | None:
    """A dataset that a run reads or tests. It may know by a path what its writer knows by a table's name."""
    if not (dataset := read_dataset(given)):
        return None
    names = _lasting_names(dataset, exact_member(given, "facets")) if with_symlinks else []
    name, *symlinks = map(str, names or [dataset.table])
    return Reference(name, symlinks=tuple(symlinks))


def read_input_rows(inputs: Any, problems: Reading) -> int | None:
    """The sum of the inputs' row counts, if any has one."""
    counts = (exact_member(_statistics(dataset, "input"), "rowCount") for dataset in as_list(inputs))
    try:
        measured = [
            rows for count in counts if count is not None and (rows := values.count(count)) is not None
        ]
    except Unreadable as cause:
        problems.warnings.append(f"An input's rowCount {cause}, so the rows read were left out.")
        return None
    return min(sum(measured), values.MAX_INTEGER) if measured else None


def read_dataset(given: Any) -> Dataset | None:
    """The dataset with this `namespace` and `name`, or None if one of them is unusable."""
    try:
        said = _NAMES.read({"namespace": member(given, "namespace"), "name": member(given, "name")}).values
    except InvalidInput:
        return None
    return _dataset(said["namespace"], said["name"])


@lru_cache(maxsize=4096)
def _dataset(namespace: str, name: str) -> Dataset:
    if "/" in name or namespace.partition(":")[0] in _FILE_STORES:
        stable = stable_path(name)
        return Dataset(TableName(namespace, "", stable, stable), None if stable == name else name)
    *schemas, table = split_name(name)
    schema = ".".join(schemas)
    return Dataset(TableName(namespace, *((schema, table) if schema and table else ("", name)), name))


def _read_facets(output: Output, facets: Any, with_symlinks: bool) -> None:
    if not facets:
        return
    change = exact_member(facets, "lifecycleStateChange")
    lifecycle = str(exact_member(change, "lifecycleStateChange")).strip().upper()
    if lifecycle in CHANGES or lifecycle in _WRITES:
        output.lifecycle = lifecycle
    if lifecycle == "RENAME" and (previous := read_dataset(exact_member(change, "previousIdentifier"))):
        # To move one partition or a temporary folder is not to rename a table.
        output.renamed_from = None if previous.path or output.dataset.path else previous.table
    if with_symlinks and (names := _lasting_names(output.dataset, facets)):
        output.dataset, output.symlinks = Dataset(names[0], output.dataset.path), tuple(names[1:])


def _lasting_names(dataset: Dataset, facets: Any) -> list[TableName]:
    """Its own name and those of its symlinks."""
    links = map(read_dataset, as_list(exact_member(facets, "symlinks", "identifiers"))[:MAX_SYMLINKS])
    # Many tables may pass through temporary folders that differ only in their ids.
    return list(
        dict.fromkeys(each.table for each in (dataset, *links) if each and not _has_temporary_id(each))
    )


def _has_temporary_id(dataset: Dataset) -> bool:
    return dataset.path is not None and ANY in dataset.table.table


def _read_statistics(output: Output, statistics: Any, problems: Reading) -> None:
    if statistics:
        reading = _STATISTICS.read(
            {"Rows": exact_member(statistics, "rowCount"), "Size": exact_member(statistics, "size")}
        )
        output.rows, output.size = reading.values.get("rows"), reading.values.get("size")
        problems.warnings += reading.warnings
        problems.unread |= reading.unread


def _statistics(dataset: Any, side: str) -> Any:
    # Older producers put them among the dataset's own facets.
    name = f"{side}Statistics"
    return exact_member(dataset, f"{side}Facets", name) or exact_member(dataset, "facets", name)
