import json
from typing import Any, ForwardRef, get_args, get_origin

import pytest
from azure.mgmt.datafactory import models

from loadmanagement.models import LoadLog, UsedTable, Workflow
from monitoring.models import AdfLoadMonitor, LS_Trans
from tests.monitoring.adapters.adf.factory import FOLDER, ActivityFailed, Factory
from tests.monitoring.adapters.stored import workflow_statuses

YRES = "https://yres.example.com/api/v1/"


def check_against(kind, value, path):
    """The SDK keeps names that it does not know, so walk its models and look for each."""
    if isinstance(kind, str | ForwardRef):
        kind = getattr(models, getattr(kind, "__forward_arg__", kind).removeprefix("_models."))
    if get_origin(kind) in (list, dict):
        assert isinstance(value, get_origin(kind)), path
        for item in value.values() if isinstance(value, dict) else value:
            check_against(get_args(kind)[-1], item, path)
    elif options := [option for option in get_args(kind) if option is not type(None)]:
        # A union with an enum lists `str` first.
        if not isinstance(options[-1], str):
            check_against(options[-1], value, path)
    elif hasattr(kind, "__members__"):
        assert value.lower() in [member.lower() for member in kind], path
    elif hasattr(kind, "as_dict"):
        if "__mapping__" in vars(kind):
            family = [kind]
            for member in family:
                family += member.__subclasses__()
            kind = next(m for m in family if get_args(m.__annotations__.get("type")) == (value["type"],))
        annotations = {
            name: hint
            for base in kind.__mro__[::-1]
            for name, hint in vars(base).get("__annotations__", {}).items()
        }
        fields = {field._rest_name: annotations[name] for name, field in kind({})._attr_to_rest_field.items()}
        required = {name for name, hint in fields.items() if type(None) not in get_args(hint)}
        assert required <= value.keys() <= fields.keys(), path
        for name, item in value.items():
            check_against(fields[name], item, f"{path}.{name}")
    else:
        assert kind is Any or isinstance(value, kind), path


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.json")), ids=lambda path: path.stem)
def test_every_definition_fits_the_models_of_azures_sdk(path):
    resource = {"pipeline": models.PipelineResource, "dataset": models.DatasetResource}[path.parent.name]
    check_against(resource, json.loads(path.read_text()), path.stem)


def test_a_misspelt_property_would_not_fit():
    text = (FOLDER / "pipeline" / "YresWorkflow.json").read_text().replace("waitOnCompletion", "wait")
    with pytest.raises(AssertionError, match="typeProperties"):
        check_against(models.PipelineResource, json.loads(text), "")


class Azure:
    """Key Vault, the run list and a database, around the real Yres."""

    def __init__(self, api):
        self.api, self.factory = api, Factory(self.web, self.work)
        self.broken_tables, self.copied, self.pages, self.warnings = set(), [], {}, []
        self.is_down = lambda body: False
        self.asked_pages, self.broken_pages = [], set()
        self.loses_replies, self.lost = False, []
        for table in ("orders", "customers"):
            api.load(f"earlier {table}", table, DateTime="2024-01-01")

    def web(self, url, body, headers):
        if ".vault.azure.net/" in url:
            return {"value": self.api.key}
        if url.startswith("https://management.azure.com/"):
            self.asked_pages.append(body["continuationToken"])
            if body["continuationToken"] in self.broken_pages:
                raise ActivityFailed("Throttled.")
            return self.pages[body["continuationToken"]]
        if self.is_down(body):
            raise ActivityFailed("No connection.")
        assert headers["Authorization"] == f"Bearer {self.api.key}"
        response = self.api.post(url.removeprefix(YRES), body)
        if response.status_code != 200:
            raise ActivityFailed(response.text)
        self.warnings += response.json()["warnings"]
        if self.loses_replies and body not in self.lost:
            self.lost.append(body)
            raise ActivityFailed("Timed out.")
        return response.json()

    def work(self, activity):
        if activity["type"] == "Lookup":
            return {"firstRow": {"counted": 41}}
        table = activity["inputs"][0]["parameters"]["Table"]
        assert (
            activity["typeProperties"]["sink"]["preCopyScript"] == f"TRUNCATE TABLE [stage].[erp_dbo_{table}]"
        )
        if table in self.broken_tables:
            raise ActivityFailed('Login failed for "etl".\r\n')
        self.copied.append(table)
        return {"rowsRead": 42, "rowsCopied": 42, "errors": []}

    def mirror(self):
        runs = [
            {"runId": run.system["RunId"], "status": run.status, "parameters": run.system["parameters"]}
            for run in self.factory.runs
        ]
        self.pages = {None: {"value": runs[:1], "continuationToken": "2"}, "2": {"value": runs[1:]}}
        return self.factory.run("YresMirrorRuns")


@pytest.fixture
def azure(api):
    return Azure(api)


def tonight(*columns):
    return set(LoadLog.objects.exclude(workflow=None).values_list("table__table", *columns))


@pytest.mark.parametrize("loses_replies", [False, True])
def test_the_workflow_loads_every_table_once_also_when_each_call_is_retried(azure, loses_replies):
    azure.loses_replies = loses_replies
    assert azure.factory.run("YresWorkflow").status == "Succeeded"

    found = tonight("status", "copied_rows", "counted_rows")
    assert found == {("orders", "SUCCEEDED", 42, 41), ("customers", "SUCCEEDED", 42, 41)}
    assert LS_Trans.objects.exclude(run__workflow=None).count() == 2 + 2 * 5
    assert (workflow_statuses(), azure.warnings) == (["SUCCEEDED"], [])


def test_a_load_can_be_given_its_inputs(azure, api):
    entry = {"source": "erp", "schema": "dbo", "table": "orders", "target": "orders", "load_type": "FULL"}
    addresses = {"YresUrl": "https://yres.example.com", "KeySecretUrl": "https://a.vault.azure.net/secrets/b"}
    azure.factory.run(
        "YresLoadTable", **addresses, WorkflowID="night", Entry=entry, Inputs="erp.dbo.customers"
    )

    ids = dict(UsedTable.objects.values_list("table", "pk"))
    edges = api.get(f"tables/{ids['orders']}/lineage").json()["edges"]
    assert edges == [{"from": ids["customers"], "to": ids["orders"]}]


def test_a_failure_is_red_in_both_places_and_a_retry_loads_only_that_table(azure):
    azure.broken_tables = {"orders"}
    first = azure.factory.run("YresWorkflow")
    assert first.status == "Failed"
    assert tonight("error") == {("orders", 'Login failed for "etl".\r\n\n(2200)'), ("customers", None)}

    azure.broken_tables = set()
    assert azure.factory.run("YresWorkflow", RetryOf=first.system["RunId"]).status == "Succeeded"
    assert (azure.copied, workflow_statuses()) == (["customers", "orders"], ["FAILED", "SUCCEEDED"])


def test_a_held_table_is_left_alone(azure, api):
    api.start("other", "orders")
    assert azure.factory.run("YresWorkflow").status == "Succeeded"
    assert azure.copied == ["customers"]


@pytest.mark.parametrize("call", ["Plan", "Start load"])
def test_nothing_loads_without_the_lock(azure, call):
    azure.is_down = lambda body: body.get("Step", "Plan") == call
    assert azure.factory.run("YresWorkflow").status == "Failed"
    assert (azure.copied, workflow_statuses()) == ([], ["FAILED"])


@pytest.mark.parametrize(("broken", "outcome"), [(set(), "Succeeded"), ({"orders"}, "Failed")])
def test_no_other_call_changes_the_outcome_and_the_mirror_ends_what_was_lost(azure, broken, outcome):
    azure.broken_tables = broken
    azure.is_down = lambda body: body.get("Step", "Start load") != "Start load"
    assert azure.factory.run("YresWorkflow").status == outcome
    assert tonight("status") == {("orders", "RUNNING"), ("customers", "RUNNING")}

    assert azure.mirror().status == "Succeeded"
    assert tonight("status") == {("orders", outcome.upper()), ("customers", "SUCCEEDED")}
    assert (AdfLoadMonitor.objects.count(), workflow_statuses()) == (3, [outcome.upper()])


def test_a_script_reaches_the_load_and_does_not_swell_the_list_of_runs(azure):
    script = "SELECT 1;\n" * 50_000
    UsedTable.objects.update(script=script)
    azure.factory.run("YresWorkflow")

    assert azure.factory.runs[1].results["Start load"]["output"]["script"] == script
    assert azure.mirror().status == "Succeeded"


def test_the_mirror_goes_past_a_page_that_yres_does_not_take_and_then_fails(azure):
    azure.factory.run("YresWorkflow")
    azure.is_down = lambda body: len(body["value"]) == 1
    assert azure.mirror().status == "Failed"
    assert (azure.asked_pages, AdfLoadMonitor.objects.count()) == ([None, "2"], 2)


def test_the_mirror_stops_at_a_page_that_azure_does_not_give(azure):
    azure.factory.run("YresWorkflow")
    azure.broken_pages = {"2"}
    assert azure.mirror().status == "Failed"
    assert azure.asked_pages == [None] + ["2"] * 4


@pytest.mark.parametrize(
    ("trigger", "parameters", "tables"),
    [
        (("ScheduleTrigger", "Nightly"), {}, ["customers"]),
        (("PipelineActivity", "an id"), {"TriggerName": "Nightly"}, ["customers"]),
        (("PipelineActivity", "an id"), {}, ["customers", "orders"]),
    ],
)
def test_a_parent_pipeline_hands_its_trigger_down(azure, trigger, parameters, tables):
    UsedTable.objects.filter(table="orders").update(triggers=["Hourly"])
    azure.factory.run("YresWorkflow", trigger, **parameters)
    assert sorted(azure.copied) == tables


def test_a_plan_that_is_refused_gives_the_workflow_its_reason(azure):
    assert azure.factory.run("YresWorkflow", RetryOf="no such run").status == "Failed"
    assert "RetryOf" in Workflow.objects.get().error


@pytest.mark.parametrize(
    "inputs", [["erp.dbo.customers", "lake.raw.rates"], "erp.dbo.customers, lake.raw.rates"]
)
def test_the_workflow_hands_each_table_its_inputs(azure, api, inputs):
    assert azure.factory.run("YresWorkflow", Inputs={"erp.dbo.orders": inputs}).status == "Succeeded"

    ids = dict(UsedTable.objects.values_list("table", "pk"))
    lineage = api.get(f"tables/{ids['orders']}/lineage").json()
    assert lineage["edges"] == [{"from": ids["customers"], "to": ids["orders"]}]
    assert (lineage["outside"], azure.warnings) == ([{"name": "lake.raw.rates", "to": [ids["orders"]]}], [])
