"""Reads the results of data-quality tests that an event has on its datasets."""

from typing import Any, NamedTuple

from loadmanagement.tables.references import Reference
from monitoring.adapters.openlineage.datasets import read_reference
from monitoring.adapters.payloads import as_list, exact_member
from monitoring.lineage.checks import read_severity
from yres.lib.errors import InvalidInput
from yres.lib.input import values
from yres.lib.input.parameters import MAX_WARNINGS, Parameter, Parameters, Reading

_FACET = "dataQualityAssertions"
_ASSERTION = Parameters(
    Parameter("assertion", "kind"),
    Parameter("name", "name"),
    Parameter("column", "column"),
    Parameter("success", "success", values.boolean),
    Parameter("status", "status"),
    Parameter("severity", "severity", read_severity),
    Parameter("expected", "expected", values.text),
    Parameter("actual", "actual", values.text),
)
_STATUSES = {"pass": True, "fail": False, "error": False}


class Assertion(NamedTuple):
    dataset: Reference
    check: str
    passed: bool
    severity: str
    failing_rows: int | None
    log: str | None


def read_assertions(datasets: list[Any], problems: Reading, *, from_dbt: bool) -> list[Assertion]:
    assertions: list[Assertion] = []
    for given in datasets:
        # Older producers put them among the dataset's own facets.
        facet = exact_member(given, "inputFacets", _FACET) or exact_member(given, "facets", _FACET)
        if not (facet and (dataset := read_reference(given))):
            continue
        for each in as_list(exact_member(facet, "assertions")):
            try:
                assertions += filter(None, [_read(dataset, each, from_dbt)])
            except InvalidInput as error:
                if len(problems.warnings) < MAX_WARNINGS:
                    problems.warnings.append(f"An assertion on {dataset.name} was left out: {error}")
    return assertions


def _read(dataset: Reference, given: Any, from_dbt: bool) -> Assertion | None:
    said = _ASSERTION.read(given, "It").values
    if (status := said.get("status", "").lower()) == "skip":
        return None
    passed, kind = _STATUSES.get(status, said.get("success")), said.get("kind", "")
    if passed is None or not (kind or "name" in said):
        raise InvalidInput("It needs an assertion or a name, and success.")
    check = said.get("name") or (f"{kind}({said['column']})" if "column" in said else kind)
    actual = said.get("actual", "")
    # For dbt this is the number of rows that failed.
    rows = int(actual) if from_dbt and actual.isdecimal() and len(actual) < 19 else None
    log = f"Expected {said['expected']}, and found {actual}." if actual and "expected" in said else None
    return Assertion(dataset, check, passed, said.get("severity", "error"), rows, log)
