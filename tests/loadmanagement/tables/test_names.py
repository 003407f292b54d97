"""One table has one lock, by whichever of its names a pipeline asks."""

import random
from datetime import timedelta

import pytest

from loadmanagement.models import LoadLog, PossibleDuplicate, UsedTable
from loadmanagement.tables import aliases
from loadmanagement.tables.duplicates import key_after_migrating
from loadmanagement.tables.merging import merge_waiting_tables
from loadmanagement.tables.names import TableName
from monitoring.tasks import do_chores
from tests.support.callers import NIGHT, Api, at, minutes_ago
from yres.access.keys import create_key
from yres.lib.api.callers import Scope
from yres.lib.input.names import name_key

FULL = {"Source": "erp", "Schema": "dbo", "Table": "items"}
PART = {"Schema": "dbo", "Table": "items"}
TARGET = {"Target": "dw.items"}


def start(api, run, **name):
    return api.start(run, None, **name)


def end(api, run, **name):
    return api.end(run, None, **name)


def load(api, run, **name):
    started = start(api, run, **name)
    end(api, run, **name)
    return started


def tables():
    return {str(table): table.aliases for table in UsedTable.objects.all()}


def pairs():
    return {(str(pair.table), str(pair.into)) for pair in PossibleDuplicate.objects.all()}


@pytest.mark.parametrize(
    "name",
    [
        {"Source": "[ERP]", "Schema": '"dbo"', "Table": "`items`"},
        {"Source": "erp", "Table": "[dbo].[items]"},
        {"Table": "[erp].[dbo].[items]"},
        {"Table": "[dbo].[items]", **TARGET},
        {"Source": "erp", "Table": "dbo.items", **TARGET},
        {"Source": "erp", "Table": "items", **TARGET},
        {"Table": "items", "Target": "[dw].[items]"},
        PART | TARGET,
        {"Target": '"DW".[items]'},
    ],
)
def test_another_spelling_of_a_running_table_is_refused(api, name):
    holder = start(api, "a", **FULL, **TARGET)

    refused = start(api, "b", **name)

    assert (refused["proceed"], refused["held_by"]["load_id"]) == (False, holder["load_id"])
    assert tables() == {"erp.dbo.items": []}


def test_a_name_registers_without_its_quotes_and_a_target_goes_back_as_it_was_given(api):
    listed = {"Source": "[erp]", "Schema": "[dbo]", "Table": "[orders.2024]", "Target": "[dw].[All orders]"}

    (planned,) = api.plan("w", Tables=[listed])["planned"]

    assert [planned[part] for part in TableName._fields] == ["erp", "dbo", "orders.2024", "[dw].[All orders]"]
    assert len(api.get("tables", table="[orders.2024]").json()["results"]) == 1


def test_two_full_names_with_one_target_stay_two_tables(api):
    start(api, "a", **FULL, **TARGET)

    other = start(api, "b", **FULL | {"Source": "crm"}, **TARGET)

    assert (other["proceed"], other["warnings"], pairs()) == (True, [], set())


@pytest.mark.parametrize("target", ["dw.items", "dw.stg_items"])
def test_a_full_name_then_a_target_alone_then_both_gives_a_warning_and_then_one_table(api, target):
    load(api, "a", **FULL)
    (warning,) = load(api, "b", Target=target)["warnings"]
    assert "may be the same as erp.dbo.items" in warning
    assert pairs() == {(target, "erp.dbo.items")}

    load(api, "c", **FULL, Target=target)

    assert (tables(), pairs()) == ({"erp.dbo.items": [target]}, set())
    assert UsedTable.objects.get().loads.count() == 3


def test_a_table_known_by_a_part_takes_the_full_name_that_comes_with_its_target(api):
    holder = start(api, "a", **PART, **TARGET)

    assert start(api, "b", **FULL, **TARGET)["held_by"]["load_id"] == holder["load_id"]
    assert end(api, "a", **PART)["load_id"] == holder["load_id"]
    assert tables() == {"erp.dbo.items": ["dbo.items"]}


def test_a_mere_likeness_registers_a_table_and_a_name_with_another_target_is_no_likeness(api):
    start(api, "a", **FULL, **TARGET)

    alike, unlike = start(api, "b", **PART), start(api, "c", Table="items", Source="erp", Target="mart.items")

    assert (alike["proceed"], len(alike["warnings"]), unlike["warnings"]) == (True, 1, [])
    assert pairs() == {("dbo.items", "erp.dbo.items")}


@pytest.mark.parametrize(("first", "last"), [("a", "b"), ("b", "a")])
def test_while_a_merge_waits_either_holder_blocks_both_names(api, first, last):
    holders = {"a": start(api, "a", **FULL)["load_id"], "b": start(api, "b", **TARGET)["load_id"]}
    api.report("a", "Copy", **FULL, **TARGET)

    assert end(api, first, **FULL, **TARGET)["load_id"] == holders[first]

    for number, name in enumerate([FULL, TARGET]):
        assert start(api, f"c{number}", **name)["held_by"]["load_id"] == holders[last]
    assert api.plan("w", "items")["skipped"][0]["held_by"]["load_id"] == holders[last]
    assert len(tables()) == 2

    assert end(api, last, **TARGET)["load_id"] == holders[last]
    assert tables() == {"erp.dbo.items": ["dw.items"]}


def test_a_plan_gives_way_to_a_run_that_turns_out_to_hold_its_table_under_another_name(api):
    holder = start(api, "a", **TARGET)["load_id"]
    api.plan("w", "items")

    refused = start(api, "b", **FULL, **TARGET, WorkflowID="w", DateTime=minutes_ago(5))

    assert not LoadLog.objects.exclude(moved_seconds=0)
    assert (refused["proceed"], refused["load_status"]) == (False, "SKIPPED")
    assert refused["held_by"]["load_id"] == holder


@pytest.mark.parametrize("path", ["load-status", "load-status/batch"])
def test_a_merge_waits_for_no_holder_that_is_past_its_timeout(api, path):
    load(api, "a", **TARGET)
    start(api, "b", **FULL)
    api.report("b", "Copy", **FULL, **TARGET)
    LoadLog.objects.update(heard_at=NIGHT)

    step = {"PipelineID": "b", "Step": "Copy", **FULL}
    api.post(path, {"events": [step]} if path.endswith("batch") else step)

    assert tables() == {"erp.dbo.items": ["dw.items"]}
    assert LoadLog.objects.get(pipeline_id="b").failure_kind == "timed_out"


def test_a_run_takes_its_workflows_plan_under_the_other_name(api):
    load(api, "a", **FULL)
    (planned,) = api.plan("w", Tables=[TARGET])["planned"]

    started = start(api, "b", **FULL, **TARGET, WorkflowID="w")

    assert (started["load_id"], started["proceed"]) == (planned["load_id"], True)


def test_the_sweep_finishes_a_merge_whose_last_load_was_released(api):
    load(api, "a", **FULL)
    holder = start(api, "b", **TARGET)
    api.patch(f"tables/{UsedTable.objects.get(source='erp').pk}", TARGET)
    api.post(f"loads/{holder['load_id']}/release", {"reason": "It hangs"})

    assert do_chores([merge_waiting_tables]) == {"merge_waiting_tables": 1}
    assert tables() == {"erp.dbo.items": ["dw.items"]}


def outcome(environment_name, reports, batched):
    api = Api(create_key(environment_name, environment_name, Scope.values))
    for call in [reports] if batched else reports:
        response = api.post("load-status/batch" if batched else "load-status", call)
        assert response.status_code == 200, response.content
    loads = LoadLog.objects.filter(environment__name=environment_name).select_related("table")
    registered = UsedTable.objects.filter(environment__name=environment_name)
    return (
        sorted((load.pipeline_id, str(load.table), load.status, load.holds_lock) for load in loads),
        sorted((table.name, sorted(table.aliases), bool(table.merges_into)) for table in registered),
    )


def test_a_batch_with_a_name_then_a_target_then_both_is_as_single_reports(db):
    reports = [
        {"PipelineID": "a", "Step": "Start load", "DateTime": at(0), **FULL},
        {"PipelineID": "b", "Step": "Start load", "DateTime": at(1), **TARGET},
        {"PipelineID": "a", "Step": "Copy", "DateTime": at(2), **FULL, **TARGET},
    ]

    together = outcome("Batch", reports, batched=True)

    assert together == outcome("Single", reports, batched=False)
    assert together[0] == [("a", "erp.dbo.items", "RUNNING", True), ("b", "dw.items", "RUNNING", True)]


@pytest.mark.parametrize("seed", [*range(10), 74, 111])
def test_any_mix_of_names_gives_the_same_in_a_batch_as_singly(db, seed):
    chance = random.Random(seed)
    names = [FULL, PART, TARGET, FULL | TARGET, PART | TARGET, FULL | TARGET | {"Source": "crm"}, {}]
    reports = [
        {"PipelineID": chance.choice("abc"), "DateTime": at(minute), **chance.choice(names)}
        | chance.choice(
            [{"Step": "Start load"}, {"Step": "Copy"}, {"Step": "End load", "Status": "Succeeded"}]
        )
        for minute in range(7)
    ]

    assert outcome("Batch", reports, batched=True) == outcome("Single", reports, batched=False)


def test_an_alias_means_its_table_and_no_other(api):
    holder = start(api, "a", **FULL)
    table, other = UsedTable.objects.get(), api.post("tables", {"table": "other"}).json()

    saved = api.patch(f"tables/{table.pk}", {"aliases": "[old].[dbo].[articles], OLD.dbo.articles"}).json()

    assert saved["aliases"] == ["[old].[dbo].[articles]"]
    for number, name in enumerate(
        [FULL | {"Source": "old", "Table": "articles"}, {"Target": "old.dbo.articles"}]
    ):
        assert start(api, f"b{number}", **name)["held_by"]["load_id"] == holder["load_id"]
    assert [row["id"] for row in api.get("tables", aliases="old.dbo.articles").json()["results"]] == [
        table.pk
    ]
    for taken in ("erp.dbo.items", "old.dbo.articles"):
        assert api.patch(f"tables/{other['id']}", {"aliases": [taken]}).status_code == 409
    assert api.post("tables", {"source": "old", "schema": "dbo", "table": "articles"}).status_code == 409


def test_a_rename_by_hand_keeps_the_old_name_until_a_table_is_registered_under_it(api):
    holder = start(api, "a", **FULL)
    api.patch(f"tables/{UsedTable.objects.get().pk}", {"table": "articles"})

    assert start(api, "b", **FULL)["held_by"]["load_id"] == holder["load_id"]
    assert api.post("tables", FULL).status_code == 201
    assert tables() == {"erp.dbo.articles": [], "erp.dbo.items": []}


def test_a_changed_target_still_means_its_table_until_another_table_takes_it(api):
    holder = start(api, "a", **FULL, **TARGET)
    items = f"tables/{UsedTable.objects.get().pk}"
    api.patch(items, {"target": "dw.articles"})

    assert start(api, "b", **TARGET)["held_by"]["load_id"] == holder["load_id"]
    assert api.patch(items, TARGET).json()["aliases"] == ["dw.articles"]
    assert api.post("tables", {"table": "news", "target": "dw.articles"}).status_code == 201
    assert tables() == {"erp.dbo.items": [], "news": []}


def test_a_shared_target_stays_with_the_table_that_keeps_it(api):
    api.post("tables", FULL | TARGET)
    other = api.post("tables", {"table": "news", **TARGET}).json()["id"]

    assert api.patch(f"tables/{other}", {"target": "dw.news"}).json()["aliases"] == []


def test_a_rename_to_a_name_that_a_report_has_registered_points_to_a_merge(api):
    items = api.post("tables", FULL).json()["id"]
    load(api, "a", **FULL | {"Table": "articles"})

    assert "merge them" in api.patch(f"tables/{items}", {"table": "articles"}).json()["detail"]


def dataset(table):
    return TableName("erp", "dbo", table)


def test_renames_and_creations_may_come_twice(api, environment):
    def events():
        aliases.created(environment.pk, dataset("items"), NIGHT)
        aliases.rename(environment.pk, dataset("items"), dataset("old"), NIGHT + timedelta(hours=1))

    api.load("a", "items")
    for _ in range(2):
        events()
        assert tables() == {"erp.dbo.old": ["erp.dbo.items"]}

    aliases.created(environment.pk, dataset("items"), NIGHT + timedelta(hours=2))
    api.load("b", "items")
    events()

    assert tables() == {"erp.dbo.old": [], "erp.dbo.items": []}


def test_a_table_that_is_swapped_in_each_night_keeps_its_history(api, environment):
    api.load("first", "items")
    table = UsedTable.objects.get()
    for day in range(2):
        night = NIGHT + timedelta(days=day)
        aliases.created(environment.pk, dataset("new"), night)
        api.load(f"run {day}", "new")
        aliases.rename(environment.pk, dataset("items"), dataset("backup"), night + timedelta(minutes=1))
        aliases.rename(environment.pk, dataset("new"), dataset("items"), night + timedelta(minutes=2))

    assert list(UsedTable.objects.values_list("pk", "table")) == [(table.pk, "items")]
    assert table.loads.count() == 3


def test_names_of_one_dataset_become_one_table(api, environment, monkeypatch):
    api.load("a", "items")
    api.load("b", "folder")
    names = [dataset("folder"), dataset("items"), dataset("third")]

    aliases.same_table(environment.pk, [names, [dataset("new"), dataset("newer")]])

    assert tables() == {
        "erp.dbo.items": ["erp.dbo.third", "erp.dbo.folder"],
        "erp.dbo.new": ["erp.dbo.newer"],
    }
    assert not UsedTable.objects.get(table="new").plannable
    # An event that tells nothing new locks nothing.
    monkeypatch.setattr(aliases, "lock_names", pytest.fail)
    aliases.same_table(environment.pk, [names])


def test_names_that_were_stored_with_quotes_find_their_tables(api, environment):
    def stored(*name, target=""):
        keys = {
            "key": name_key(environment.pk, *name),
            "target_key": target and name_key(environment.pk, target),
        }
        fields = dict(zip(TableName._fields, (*name, target), strict=True)) | {
            k: v or None for k, v in keys.items()
        }
        return UsedTable.objects.bulk_create([UsedTable(environment=environment, **fields)])[0].pk

    def table_of(run, **name):
        return LoadLog.objects.get(pk=load(api, run, **name)["load_id"]).table_id

    alone = stored("erp", "[dbo]", "[Order Details]", target="[dw].[details]")
    quoted, plain = stored("erp", "dbo", "[items]"), stored("erp", "dbo", "items")
    for day in (26, 27):
        stored("s3://lake", "", f"orders/day={day}")

    key_after_migrating()

    assert table_of("a", **FULL | {"Table": "order details"}) == table_of("b", Target="dw.details") == alone
    assert (table_of("c", **FULL | {"Table": "[items]"}), table_of("d", **FULL)) == (quoted, plain)
    assert pairs() == {
        ("erp.dbo.[items]", "erp.dbo.items"),
        ("s3://lake/orders/day=27", "s3://lake/orders/day=26"),
    }
    for pk, spelling in ((alone, "[Order Details]"), (quoted, "[items]")):
        assert api.patch(f"tables/{pk}", {"owner": "Sales"}).json()["table"] == spelling

    api.post(f"tables/{quoted}/merge", {"into": plain, "reason": "One table"})
    assert table_of("e", **FULL | {"Table": "[items]"}) == plain
